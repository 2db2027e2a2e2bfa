//! Where threads ran and where they blocked, by their samples.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::ThreadTimes;
use crate::binary::ModuleKind;
use crate::load::{Catalog, FunctionId, StackId};
use crate::process::{ModuleId, ThreadId};
use crate::profile::{Entry, Profile, Weight};

/// The libraries through which programs wait. Who called them says more than they do.
const SYSTEM_LIBRARIES: [&str; 6] = ["libc.", "libc-", "libpthread", "libstdc++", "ld-", "[vdso]"];
const RUNTIME_PREFIXES: [&str; 4] = ["std::", "<std::", "core::", "<core::"];

/// The samples in the kernel proper, or in one of its modules.
#[derive(Clone, Debug)]
pub struct KernelModule {
    /// Which.
    pub module: ModuleId,
    /// The sum of its functions.
    pub weight: Weight,
    /// Heaviest first.
    pub functions: Vec<(FunctionId, Weight)>,
}

/// A profile's samples, by thread.
pub struct HotCode<'a> {
    catalog: &'a Catalog,
    running: HashMap<ThreadId, Vec<&'a Entry>>,
    blocked: HashMap<ThreadId, Vec<&'a Entry>>,
}

impl<'a> HotCode<'a> {
    /// Takes the first event that samples by time, and the off-CPU event.
    pub fn new(profile: &'a Profile) -> Self {
        let events = || profile.events.iter();
        let timer = events().find(|event| event.description().time_per_sample().is_some());
        let (mut running, mut blocked) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for event in events() {
            let by_thread = match timer {
                _ if event.description().is_stretch() => &mut blocked,
                // A hybrid CPU has the same event once for each kind of core.
                Some(recorded)
                    if (recorded.attr.kind, recorded.attr.config as u32)
                        == (event.attr.kind, event.attr.config as u32) =>
                {
                    &mut running
                }
                _ => continue,
            };
            event
                .entries
                .iter()
                .for_each(|entry| by_thread.entry(entry.thread).or_default().push(entry));
        }
        Self { catalog: &profile.recording.catalog, running, blocked }
    }

    /// The functions in which `threads` were sampled, heaviest first.
    pub fn hottest(&self, threads: &[&ThreadTimes]) -> Vec<(FunctionId, Weight)> {
        sum(&self.running, threads, |stack| self.functions(stack).next())
    }

    /// The functions that made `threads` block, heaviest first: of each stack the innermost that
    /// is neither the kernel's nor a system library's. Periods are nanoseconds.
    pub fn blocked_in(&self, threads: &[&ThreadTimes]) -> Vec<(FunctionId, Weight)> {
        let is_own = |function: &FunctionId| {
            let (name, module) = (&self.catalog[*function].name, self.catalog.module_of(*function));
            module.key.kind != ModuleKind::Truncated
                && !self.is_kernel(*function)
                && !SYSTEM_LIBRARIES.iter().any(|prefix| module.name.starts_with(prefix))
                && !RUNTIME_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        };
        let is_telling = |function: &FunctionId| !self.catalog[*function].name.contains("schedule");
        sum(&self.blocked, threads, |stack| {
            let functions = || self.functions(stack);
            functions()
                .find(is_own)
                .or_else(|| functions().find(is_telling))
                .or_else(|| functions().next())
        })
    }

    /// The samples of `threads` in the kernel, by module, heaviest first.
    pub fn kernel(&self, threads: &[&ThreadTimes]) -> Vec<KernelModule> {
        let mut modules = HashMap::new();
        for (function, weight) in
            self.hottest(threads).into_iter().filter(|hot| self.is_kernel(hot.0))
        {
            let module = self.catalog[function].module;
            let empty = KernelModule { module, weight: Weight::default(), functions: Vec::new() };
            let entry = modules.entry(module).or_insert(empty);
            entry.weight += weight;
            entry.functions.push((function, weight));
        }
        let mut modules: Vec<_> = modules.into_values().collect();
        modules.sort_by_key(|module| (Reverse(module.weight), module.module));
        modules
    }

    fn functions(&self, stack: StackId) -> impl Iterator<Item = FunctionId> {
        self.catalog.frames(stack, false).map(|frame| frame.function)
    }

    fn is_kernel(&self, function: FunctionId) -> bool {
        self.catalog.module_of(function).key.is_kernel()
    }
}

fn sum(
    entries: &HashMap<ThreadId, Vec<&Entry>>,
    threads: &[&ThreadTimes],
    function_of: impl Fn(StackId) -> Option<FunctionId>,
) -> Vec<(FunctionId, Weight)> {
    let mut weights = HashMap::<_, Weight>::new();
    let ids = threads.iter().flat_map(|thread| &thread.ids);
    for entry in ids.filter_map(|id| entries.get(id)).flatten() {
        if let Some(function) = function_of(entry.stack) {
            *weights.entry(function).or_default() += entry.weight;
        }
    }
    let mut weights: Vec<_> = weights.into_iter().collect();
    weights.sort_by_key(|(function, weight)| (Reverse(*weight), *function));
    weights
}
