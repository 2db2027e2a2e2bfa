//! Advice for programs that run in a language's runtime, where a C compiler's flags are no help.

use super::{Catalog, Notice};
use crate::binary::ModuleKind;
use crate::process::Module;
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

/// Why stacks are cut, and the remedy.
pub(super) fn explain_cut(cut: Cut, catalog: &Catalog) -> String {
    match cut {
        Cut::NoTables if runtimes(catalog).contains(&Runtime::Java) => {
            "Java's compiled code keeps no frame pointers; run java with -XX:+PreserveFramePointer"
                .into()
        }
        Cut::OtherStack if has_go(catalog) => {
            "Go left the goroutine's stack, to grow it or for C code that reuses the frame \
             pointer; build the latter with CGO_CFLAGS='-O2 -g -fno-omit-frame-pointer'"
                .into()
        }
        Cut::CopyEnded | Cut::CopyStopped if has_go(catalog) => {
            "the stack goes on past its copy and past the kernel's chain; record with \
             --call-graph dwarf,65528, or raise kernel.perf_event_max_stack"
                .into()
        }
        _ => cut.to_string(),
    }
}

fn has_go(catalog: &Catalog) -> bool {
    catalog.functions.iter().any(|function| function.name.starts_with("runtime."))
}

/// Until it is compiled, a JavaScript function has only the interpreter's frame.
pub(super) fn notice_of_bytecode(catalog: &Catalog) -> Option<Notice> {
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

/// An interpreter's own functions are no answer for whoever wrote the interpreted program.
/// `by_location` counts the samples at each of the catalog's locations.
pub(super) fn notice_of_interpreter(catalog: &Catalog, by_location: &[u64]) -> Option<Notice> {
    let is_generated = |module: &Module| matches!(module.key.kind, ModuleKind::Anonymous { .. });
    if catalog.modules.iter().any(|module| is_generated(module)) {
        return None;
    }
    let is_python: Vec<_> =
        catalog.modules.iter().map(|module| Runtime::of(module) == Some(Runtime::Python)).collect();
    let in_python: u64 = (catalog.locations.iter().zip(by_location))
        .filter(|(location, _)| is_python[location.place.module.0 as usize])
        .map(|(_, samples)| samples)
        .sum();
    let all = by_location.iter().sum();
    let text = "stacks show the Python interpreter's functions, and not the program's; run python \
                3.12 or later with -X perf, or with PYTHONPERFSUPPORT=1";
    (in_python > all / 5).then(|| Notice::new("interpreter", text).touching(in_python, all))
}
