//! Work belongs to the goroutine that asked for it, on whichever stack it runs.

use std::fs;
use std::path::Path;

use super::folded::{Stacks, assert_cut_is_reported};
use crate::support::{Run, Scratch, have, perf_events, runtime};

const ROOT: &str = "runtime.goexit;runtime.main;main.main;main.repeat";

/// Debian's, whose switches of stacks keep no frame record, and a recent one.
fn releases() -> Vec<String> {
    if !perf_events() {
        return Vec::new();
    }
    let newest = runtime("go").map(|folder| folder.join("go").display().to_string());
    have("go").then(|| "go".to_owned()).into_iter().chain(newest).collect()
}

fn recorded(go: &str, with_c: bool, flags: &str) -> (Scratch, Stacks) {
    let scratch = Scratch::new();
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/stacks/workloads/go");
    for name in &["main.go", "foreign.go", "foreign.c"][..if with_c { 3 } else { 1 }] {
        scratch.write(name, fs::read(sources.join(name)).unwrap());
    }
    scratch.write("go.mod", "module phases\n");
    let mut build = scratch.shell(&format!("{go} build -buildvcs=false {flags} -o phases"));
    // Compiling the standard library takes longer than all else, so the tests share it.
    let cache = std::env::temp_dir().join(format!("selfprof-test-go-{}", nix::unistd::geteuid()));
    build.env("GOCACHE", cache).env_remove("GOROOT");
    build.env("CGO_ENABLED", if with_c { "1" } else { "0" }).env("CC", "cc").succeed();
    let stacks = Stacks::record(&scratch, "-e cpu-clock:u -- ./phases 250");
    (scratch, stacks)
}

#[track_caller]
fn assert_callers_are_true(stacks: &Stacks) {
    let assert_whole = |leaf, frames| {
        stacks.clone().with(leaf).mostly_whole(95, &format!("{ROOT};{frames}"));
    };
    assert_whole("main.spins", "main.spins;main.leaf");
    assert_whole("main.inlinedStep", "*");
    assert_whole(
        "runtime.callers.func1",
        "main.tracesBack;runtime.Callers;runtime.callers;runtime.systemstack",
    );
    assert_whole("time.now", "*");
    stacks.only_called_by("main.repeat", &["main.main"]);
}

#[test]
fn go_has_its_callers_and_names_even_when_stripped() {
    for go in releases() {
        for flags in ["", "-ldflags='-s -w'"] {
            let (scratch, stacks) = recorded(&go, false, flags);
            assert_callers_are_true(&stacks);
            stacks.mostly_whole(98, "*");
            let lines = scratch.selfprof("report --sort srcline").succeed().stdout;
            assert!(lines.contains("main.go:18"), "{go} {flags}: {lines}");
        }
    }
}

#[test]
fn c_code_belongs_to_the_goroutine_that_called_it() {
    for go in releases() {
        for flags in ["", "-buildmode=pie -ldflags='-s -w'"] {
            let (scratch, stacks) = recorded(&go, true, flags);
            assert_callers_are_true(&stacks);
            let into_c = "main.callsC;main._Cfunc_c_spins;runtime.cgocall;runtime.asmcgocall;*;*";
            stacks.clone().with("main.callsC").mostly_whole(90, &format!("{ROOT};{into_c}"));
            let back = format!("{ROOT};main.isCalledBack");
            stacks.clone().with("main.goCallback").mostly_whole(95, &back);
            stacks.only_called_by("runtime.asmcgocall", &["runtime.cgocall", "runtime.newm1"]);
            assert_cut_is_reported(&scratch, "CGO_CFLAGS");
        }
    }
}

#[test]
fn c_code_that_reuses_the_frame_pointer_gets_its_own_goroutine_or_none() {
    let mut with_callers = Vec::new();
    for go in releases() {
        let (scratch, _) = recorded(&go, true, "");
        for turn in ["1ms", "100ms"] {
            let stacks =
                Stacks::record(&scratch, &format!("-e cpu-clock:u -- ./phases 1500 {turn}"));
            for (caller, other) in [
                ("main.callsGreedyC", "c_takes_it_too"),
                ("main.callsOtherGreedyC", "c_takes_frame_pointer"),
            ] {
                assert_eq!(stacks.clone().with(other).share(caller), 0.0, "{go} {turn}");
            }
            with_callers.push(stacks.with("c_takes_frame_pointer").share("main.callsGreedyC"));
        }
    }
    // Each change of callers that looks brief leaves stacks cut for a second, so few are completed.
    assert!(with_callers.is_empty() || with_callers.iter().any(|share| *share > 0.0));
}
