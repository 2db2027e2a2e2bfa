//! Advice for programs that run in a language's runtime, where a C compiler's flags are no help.

use super::{Catalog, Notice};
use crate::binary::ModuleKind;
use crate::event::{AttrFlags, Event};
use crate::perfdata::Metadata;
use crate::process::Module;
use crate::symbol::Symbolizer;
use crate::unwind::Cut;

#[derive(Clone, Copy, PartialEq)]
enum Runtime {
    Java,
    Node,
    Python,
    DotNet,
}

impl Runtime {
    fn of(module: &Module) -> Option<Self> {
        let stem = module.name.split(['.', '-']).next().unwrap_or_default();
        match stem.strip_prefix("lib").unwrap_or(stem) {
            "jvm" => Some(Self::Java),
            "node" | "nodejs" => Some(Self::Node),
            "python" | "python3" => Some(Self::Python),
            "coreclr" => Some(Self::DotNet),
            _ => None,
        }
    }

    fn to_name_code(self) -> &'static str {
        match self {
            Self::Java => {
                "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or run \
                 `jcmd PID Compiler.perfmap` before the recording ends"
            }
            Self::Node => "run node with --perf-basic-prof --interpreted-frames-native-stack",
            Self::Python => "run python with -X perf",
            Self::DotNet => "run dotnet with DOTNET_PerfMapEnabled=1",
        }
    }
}

/// Whether it is an interpreter or a virtual machine.
pub(super) fn runs_programs(module: &Module) -> bool {
    Runtime::of(module).is_some()
}

fn runtimes(catalog: &Catalog) -> Vec<Runtime> {
    let all = [Runtime::Java, Runtime::Node, Runtime::Python, Runtime::DotNet];
    let mapped: Vec<_> = catalog.modules.iter().filter_map(|module| Runtime::of(module)).collect();
    all.into_iter().filter(|runtime| mapped.contains(runtime)).collect()
}

/// `problem`, which is that of JIT code without names, with the flags of the recorded runtimes.
pub(super) fn with_own_flags(problem: String, catalog: &Catalog) -> String {
    let remedies: Vec<_> = runtimes(catalog).into_iter().map(Runtime::to_name_code).collect();
    match problem.rsplit_once("; ") {
        Some((cause, _)) if !remedies.is_empty() => format!("{cause}; {}", remedies.join(", or ")),
        _ => problem,
    }
}

/// The runtimes of one recording.
pub(super) struct Runtimes<'a> {
    catalog: &'a Catalog,
    symbolizer: &'a Symbolizer,
    /// The samples in each module's own code.
    by_module: Vec<u64>,
}

impl<'a> Runtimes<'a> {
    /// `by_location` counts the samples at each of the catalog's locations.
    pub fn new(catalog: &'a Catalog, symbolizer: &'a Symbolizer, by_location: &[u64]) -> Self {
        let mut by_module = vec![0; catalog.modules.len()];
        for (location, samples) in catalog.locations.iter().zip(by_location) {
            by_module[location.place.module.0 as usize] += samples;
        }
        Self { catalog, symbolizer, by_module }
    }

    fn samples_in(&self, such: impl Fn(&Module) -> bool) -> u64 {
        let sampled =
            self.catalog.modules.iter().zip(&self.by_module).filter(|(_, samples)| **samples > 0);
        sampled.filter(|(module, _)| such(module)).map(|(_, samples)| samples).sum()
    }

    /// Why stacks are cut, and the remedy. Only causes that were seen are named, and only remedies
    /// that are open to whoever recorded it.
    pub fn explain_cut(&self, cut: Cut, metadata: &Metadata, has_loss: bool) -> String {
        let events = &metadata.events;
        let has_largest_copy = metadata.command_line.iter().any(|word| word.ends_with(",65528"))
            || events.iter().any(|event| event.attr.sample_stack_user >= 65528);
        let lacks_chain = |event: &Event| {
            event.attr.has_stack_copy()
                && event.attr.flags.contains(AttrFlags::EXCLUDE_CALLCHAIN_USER)
        };
        let is_go = |module: &Module| self.symbolizer.is_go(&module.key);
        let is_managed = |module: &Module| Runtime::of(module).is_some() || is_go(module);
        let half = || self.samples_in(|module| !module.key.is_kernel()) / 2;
        let is_mostly_managed = || {
            let own = self.samples_in(is_managed);
            let generated = if own > 0 { self.samples_in(is_generated) } else { 0 };
            own + generated > half()
        };
        let is_installed_program = |module: &Module| {
            module.key.path.starts_with("/usr")
                && !module.key.path.starts_with("/usr/local")
                && !module.name.contains(".so")
        };
        let takes_no_flags =
            || is_mostly_managed() || self.samples_in(is_installed_program) > half();
        match cut {
            Cut::NoTables if runtimes(self.catalog).contains(&Runtime::Java) => {
                "Java's compiled code keeps no frame pointers; run java with \
                 -XX:+PreserveFramePointer"
            }
            Cut::OtherStack if self.samples_in(is_go) > 0 && events.iter().any(lacks_chain) => {
                "Go left the goroutine's stack, and only one stack was copied; record with \
                 selfprof, without --keep-stacks"
            }
            Cut::OtherStack if self.samples_in(is_go) > 0 => {
                "Go left the goroutine's stack, to grow it or to call C; only for C does \
                 CGO_CFLAGS='-O2 -g -fno-omit-frame-pointer' help"
            }
            Cut::CopyEnded if has_largest_copy && takes_no_flags() => {
                "the stack goes on past the largest copy that the kernel makes, which no flag mends"
            }
            Cut::CopyEnded if has_largest_copy => {
                "the stack goes on past the largest copy that the kernel makes; build with frame \
                 pointers"
            }
            Cut::CopyEnded if takes_no_flags() => {
                "the stack goes on past its copy; record with --call-graph dwarf,65528"
            }
            Cut::CopyStopped if takes_no_flags() => {
                "the stack copy stopped at a page that the program had not touched yet, which no \
                 flag mends"
            }
            Cut::NoTables if takes_no_flags() => {
                "code has neither unwind tables nor frame pointers, which only its makers can mend"
            }
            Cut::Unmapped if has_loss => {
                "an address is in no known mapping, whose record may be among those that were \
                 lost; record with a larger -m"
            }
            Cut::Unmapped => {
                "an address is in no known mapping, because a return probe replaced it or unwind \
                 tables are wrong"
            }
            Cut::FramesNeverCame if !has_loss => {
                "the kernel deferred the process's frames, and the recording ended before they came"
            }
            _ => return cut.to_string(),
        }
        .into()
    }

    /// An interpreter's own functions are no answer for whoever wrote the interpreted program.
    pub fn notices(&self) -> impl Iterator<Item = Notice> + use<> {
        notice_of_bytecode(self.catalog).into_iter().chain(self.notice_of_python())
    }

    fn notice_of_python(&self) -> Option<Notice> {
        let in_python = self.samples_in(|module| Runtime::of(module) == Some(Runtime::Python));
        let all = self.by_module.iter().sum();
        let has_names = |module: &Module| {
            is_generated(module) && self.symbolizer.problem(&module.key).is_none()
        };
        let text = "stacks show the Python interpreter's functions, and not the program's; run \
                    python 3.12 or later with -X perf, or with PYTHONPERFSUPPORT=1";
        (in_python > all / 5 && !self.catalog.modules.iter().any(|module| has_names(module)))
            .then(|| Notice::new("interpreter", text).touching(in_python, all))
    }
}

/// Whether it runs programs of another language, whose authors have no use for its lines.
pub(super) fn is_runtime(module: &Module) -> bool {
    Runtime::of(module).is_some()
}

fn is_generated(module: &Module) -> bool {
    matches!(module.key.kind, ModuleKind::Anonymous { .. })
}

/// Until it is compiled, a JavaScript function has only the interpreter's frame.
fn notice_of_bytecode(catalog: &Catalog) -> Option<Notice> {
    let has =
        |such: fn(&str) -> bool| catalog.functions.iter().any(|function| such(&function.name));
    let text = "JavaScript functions that are still interpreted show as InterpreterEntryTrampoline; \
                run node with --interpreted-frames-native-stack to name them";
    // V8 marks compiled code with `*` or `^`, and interpreted code with `~`.
    (has(|name| name.ends_with("InterpreterEntryTrampoline"))
        && has(|name| name.contains(":*") || name.contains(":^"))
        && !has(|name| name.starts_with("JS:~") || name.starts_with("LazyCompile:~")))
    .then(|| Notice::new("interpreter", text))
}
