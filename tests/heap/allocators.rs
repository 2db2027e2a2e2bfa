//! The languages and allocators that are seen, and what is said of those that are not.

use std::path::Path;

use serde_json::Value;

use super::{ALLOCATED, LEAKED, bytes, figure, profile, with_known};
use crate::support::{Run, Scratch, have, is_root, skip};

const OBJECTS: &str = "heap/workloads/objects.cpp";

#[track_caller]
fn assert_objects(report: &Value, context: &str) {
    let of = |name| {
        ["by_new", "by_new_array", "by_nothrow", "by_aligned"]
            .map(|symbol| bytes(report, name, symbol))
    };
    assert_eq!(
        [of(ALLOCATED), of(LEAKED)],
        [[10_000, 2000, 3000, 512], [0, 2000, 0, 0]],
        "{context}"
    );
}

#[track_caller]
fn assert_counted_once(report: &Value, context: &str) {
    let estimate = figure(report, ALLOCATED, "by_new", "total_period");
    assert!((170_000_000..230_000_000).contains(&estimate), "{context}: {estimate}");
}

#[test]
fn new_is_charged_to_its_caller_once_and_may_throw() {
    if !have("c++") {
        return;
    }
    let scratch = with_known(Scratch::new());
    scratch.build(OBJECTS, "objects", "");
    assert_objects(&profile(&scratch, "--heap=1 -- ./objects"), "a program");
    assert_counted_once(&profile(&scratch, "--heap=128K -- ./objects many"), "a program");
    scratch.build(OBJECTS, "plugin.so", "-shared -fPIC");
    assert_objects(&profile(&scratch, "--heap=1 -- ./known plugin"), "a C program's plugin");
}

#[test]
fn jemalloc_and_mimalloc_are_seen_preloaded_or_linked() {
    if !have("c++") {
        return;
    }
    let scratch = with_known(Scratch::new());
    scratch.build(OBJECTS, "objects", "-DALLOCATOR_ABORTS");
    for name in ["libjemalloc.so.2", "libmimalloc.so.2"] {
        let found = scratch.command("cc").arg(format!("-print-file-name={name}")).succeed().stdout;
        let library = Path::new(found.trim());
        if !library.is_absolute() {
            skip(name);
            continue;
        }
        let preloaded = |arguments: &str| {
            scratch.selfprof(&format!("record {arguments}")).env("LD_PRELOAD", library).succeed();
            scratch.report("")
        };
        assert_objects(&preloaded("--heap=1 -- ./objects"), name);
        assert_counted_once(&preloaded("--heap=128K -- ./objects many"), name);
        let flags = format!("-ldl -Wl,--no-as-needed {}", library.display());
        scratch.build("heap/workloads/known.c", "linked", &flags);
        let report = profile(&scratch, "--heap=1 -- ./linked forms");
        let of = |name| {
            ["by_realloc", "by_strdup", "by_posix_memalign"]
                .map(|symbol| bytes(&report, name, symbol))
        };
        assert_eq!([of(ALLOCATED), of(LEAKED)], [[90_000, 13, 555], [0, 0, 555]], "{name}");
    }
}

#[test]
fn rust_is_charged_to_its_own_code() {
    let scratch = Scratch::new();
    scratch.build("heap/workloads/strings.rs", "strings", "");
    scratch.selfprof("record --heap=1 -- ./strings").succeed();
    let report = scratch.report("--own");
    assert!(
        figure(&report, ALLOCATED, "strings::formats", "total_period") >= 124_000,
        "{report:#}"
    );
    assert_eq!(bytes(&report, LEAKED, "strings::forgets"), 50_000);
    assert_eq!(figure(&report, LEAKED, "strings::formats", "total_period"), 0);
}

#[test]
fn what_cannot_be_seen_is_named_with_what_does_work() {
    let scratch = with_known(Scratch::new());
    scratch.build("heap/workloads/own_malloc.c", "own", "-fno-builtin");
    scratch.build("heap/workloads/known.c", "fixed", "-static -ldl");
    for (command, cause) in [
        ("./fixed sizes", "static"),
        ("./own", "built in"),
        ("./known mapped", "mmap"),
        ("sh -c './fixed service; true'", "fixed: it is linked statically"),
        ("env -i ./known service", "LD_PRELOAD"),
    ] {
        let run = scratch.selfprof(&format!("run --heap -- {command}")).succeed();
        let mut warnings = run.stderr.lines().filter(|line| line.contains("--heap cannot see"));
        assert!(
            warnings.any(|line| line.contains(cause) && line.contains("page-faults")),
            "{run:?}"
        );
        assert!(!run.stdout.contains(" 0 B"), "{run:?}");
    }
    let said = scratch.selfprof(&format!("record --heap -p {}", std::process::id())).fail(125);
    assert!(said.contains("already runs") && said.contains("page-faults"), "{said}");
}

#[test]
fn a_process_in_a_container_is_not_taken_for_the_one_that_has_its_number_outside() {
    if !is_root() || !have("unshare") {
        return;
    }
    let scratch = with_known(Scratch::new());
    let report = profile(&scratch, "--heap -- unshare --pid --fork ./known peak");
    assert_eq!(bytes(&report, LEAKED, "leaks"), 50_000_000);
    let report = profile(&scratch, "--heap -- unshare --pid --fork --mount-proc ./known service");
    assert_eq!(bytes(&report, ALLOCATED, "held"), 0);
    assert!(report["warnings"].to_string().contains("known: it runs in a container"), "{report:#}");
}

#[test]
fn go_is_told_of_its_own_profiler() {
    if !have("go") {
        return;
    }
    let scratch = Scratch::new();
    let root = scratch.command("go").args(["env", "GOROOT"]).succeed().stdout;
    let script = format!("sleep 1 | {}/bin/gofmt", root.trim());
    let run = scratch.selfprof("run --heap -- sh -c").arg(script).succeed();
    assert!(run.stderr.contains("gofmt: Go has an allocator of its own"), "{run:?}");
}
