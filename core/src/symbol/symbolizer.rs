//! Sends each module's addresses to whatever can name them.

use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashMap;

use super::jit::Jit;
use super::kernel::Kernel;
use super::{Detail, KnownNames, Names, Query, Resolved, Symbol};
use crate::address::ElfAddress;
use crate::binary::{Binaries, Missing, ModuleKey, ModuleKind, lock};
use crate::perfdata::Note;
use crate::process::Mapping;

type NamesByModule = Memo<ModuleKey, Result<Arc<Names>, Missing>>;
/// By path first, since a note outdates all that is known of one.
pub(super) type NamesByPath = Memo<String, Arc<NamesByModule>>;

/// Names the addresses of one recording.
pub struct Symbolizer {
    known: KnownNames,
    pub(super) kernel: Kernel,
    pub(super) jit: Jit,
}

impl Symbolizer {
    /// Reads nothing yet.
    pub fn new(binaries: Arc<Binaries>) -> Self {
        Self::knowing(KnownNames::new(binaries))
    }

    /// One that uses what others have read, and adds to it.
    pub(crate) fn knowing(known: KnownNames) -> Self {
        known.begin_load();
        Self { kernel: Kernel::new(known.kernel.clone()), jit: Jit::default(), known }
    }

    /// Where its binaries come from.
    pub fn binaries(&self) -> &Arc<Binaries> {
        &self.known.binaries
    }

    /// Takes in a note of the recording; those that are not about names are ignored.
    pub fn learn(&mut self, note: &Note) {
        if let Some(path) = self.known.binaries.learn(note) {
            self.known.by_path.forget(&path);
            self.known.note_use(&path);
        }
        self.kernel.learn(note);
        self.jit.learn(note);
    }

    /// Takes in a new mapping of process `pid`, whose perf map may describe it.
    pub(crate) fn mapped(&mut self, pid: i32, mapping: &Mapping) {
        self.jit.mapped(pid, mapping);
    }

    /// The last time up to `time` at which process `pid` loaded JIT code over other code, or 0.
    /// Within one epoch an address has one name.
    #[inline]
    pub fn jit_epoch(&self, pid: i32, time: u64) -> u64 {
        self.jit.epoch(pid, time)
    }

    /// The names in a module's ELF file.
    pub fn names(&self, module: &ModuleKey) -> Result<Arc<Names>, Missing> {
        let path = module.path.to_string_lossy().into_owned();
        self.known.note_use(&path);
        let of_path = self.known.by_path.get(&path, Arc::default);
        of_path.get(module, || Ok(Arc::new(Names::new(self.known.binaries.open(module)?))))
    }

    /// One answer for each query, in their order.
    pub fn resolve(&self, module: &ModuleKey, queries: &[Query], detail: Detail) -> Vec<Resolved> {
        let found = match module.kind {
            ModuleKind::File | ModuleKind::Vdso => match self.names(module) {
                Ok(names) => {
                    let addresses =
                        queries.iter().map(|query| names.binary().address_of(query.offset));
                    Some(match detail == Detail::Lines && self.known.serves_many_loads() {
                        true => names.resolve_remembering(addresses.collect()),
                        false => names.resolve_known(addresses, detail),
                    })
                }
                Err(_) => self.jit.resolve_in_file(module, queries, &self.known.binaries.search),
            },
            ModuleKind::Kernel { .. } | ModuleKind::KernelModule { .. } => {
                self.resolve_kernel(module, queries, detail)
            }
            ModuleKind::KernelGenerated { start } => {
                let name: Arc<str> = module.path.to_string_lossy().into();
                let (linkage_name, start) = (name.clone(), ElfAddress(start));
                let symbol = Arc::new(Symbol { name, linkage_name, start, size: 0, unit: None });
                Some(name_each(queries, |_| Some(symbol.clone())))
            }
            ModuleKind::Anonymous { pid } => {
                Some(self.jit.resolve(pid, queries, &self.known.binaries.search))
            }
            ModuleKind::Truncated | ModuleKind::Unknown => None,
        };
        found.unwrap_or_else(|| vec![Resolved::default(); queries.len()])
    }

    /// The first address of the function around an address that has no name, by the unwind tables.
    pub(crate) fn unnamed_function(&self, module: &ModuleKey, at: ElfAddress) -> Option<u64> {
        let is_file = matches!(module.kind, ModuleKind::File | ModuleKind::Vdso);
        Some(is_file.then(|| self.names(module).ok())??.extent_at(at)?.start)
    }

    pub(crate) fn is_go(&self, module: &ModuleKey) -> bool {
        module.kind == ModuleKind::File
            && self.names(module).is_ok_and(|names| names.binary().go().is_some())
    }

    /// Why addresses of a module lack names, and the remedy.
    pub fn problem(&self, module: &ModuleKey) -> Option<String> {
        match module.kind {
            ModuleKind::File | ModuleKind::Vdso => match self.names(module) {
                Ok(names) => names.problem(),
                Err(missing) => Some(missing.to_string()),
            },
            ModuleKind::Kernel { .. } | ModuleKind::KernelModule { .. } => {
                self.kernel_problem(module)
            }
            ModuleKind::Anonymous { pid } => self.jit.problem(pid, &self.known.binaries.search),
            _ => None,
        }
    }

    /// Whether [`Detail::Lines`] can find anything in a module.
    pub fn has_lines(&self, module: &ModuleKey) -> bool {
        self.line_problem(module).is_none()
    }

    /// Why a module has no lines, and the remedy.
    pub fn line_problem(&self, module: &ModuleKey) -> Option<String> {
        match module.kind {
            ModuleKind::File | ModuleKind::Vdso => match self.names(module) {
                Ok(names) => names.line_problem(),
                Err(missing) => Some(missing.to_string()),
            },
            ModuleKind::Kernel { .. } => match self.names(module) {
                Ok(names) => names.line_problem(),
                Err(_) => {
                    Some("pass --vmlinux the recorded kernel's file with debug information".into())
                }
            },
            _ => Some("it has no file with debug information".into()),
        }
    }
}

/// Answers for code whose own addresses are those that it ran at.
pub(super) fn name_each(
    queries: &[Query],
    name: impl Fn(&Query) -> Option<Arc<Symbol>>,
) -> Vec<Resolved> {
    let answer = |query: &Query| Resolved {
        address: Some(ElfAddress(query.offset.0)),
        symbol: name(query),
        frames: Vec::new(),
    };
    queries.iter().map(answer).collect()
}

/// Computes each key's value once; a slow key delays no other. The computation must not use rayon,
/// whose waiting threads could steal a task that asks for the same key.
pub(super) struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Memo<K, V> {
    pub fn forget(&self, key: &K) {
        lock(&self.0).remove(key);
    }

    pub fn get(&self, key: &K, compute: impl FnOnce() -> V) -> V {
        let known = lock(&self.0).get(key).cloned();
        let slot = known.unwrap_or_else(|| lock(&self.0).entry(key.clone()).or_default().clone());
        slot.get_or_init(compute).clone()
    }
}
