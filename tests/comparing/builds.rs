//! Real programs, built twice and recorded.

use std::process::Command;

use super::{assert_near, called, diff, warns};
use crate::support::{Run, Scratch, User, have, perf_events, row, rows};

pub const THREE: &str = "comparing/workloads/three.c";

pub fn record_both(scratch: &Scratch) {
    scratch.shell("selfprof record -- ./old; selfprof record -- ./new").succeed();
}

#[test]
fn only_the_function_that_does_more_is_slower() {
    if !perf_events() {
        return;
    }
    for user in User::both() {
        let scratch = Scratch::of(user);
        scratch.build(THREE, "app", "");
        scratch.selfprof("record -- ./app").succeed();
        scratch.build(THREE, "app", "-DF2=4");
        scratch.selfprof("record -- ./app").succeed();
        let changes = diff(&scratch, "");
        for (symbol, ratio) in [("f1", 1.0), ("f2", 4.0), ("f3", 1.0)] {
            assert_near(&changes, symbol, ratio);
        }
        assert_eq!(called(&diff(&scratch, "--dsos app"), "slower"), ["f2"]);
        assert_eq!(changes["events"][0]["verdict"], "slower");
        assert!(warns(&changes, "run-to-run noise is unknown"));
        scratch.selfprof("diff --fail-above 5%").fail(3);
        scratch.selfprof("diff --fail-above 200%").succeed();
        scratch.selfprof("diff --fail-above 5% perf.data perf.data.old").succeed();
    }
}

#[test]
fn rust_rows_match_whatever_the_hashes_and_the_mangling() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::new();
    let source = scratch.write("three.rs", include_str!("workloads/three.rs"));
    for (name, mangling, flags) in [
        ("one", "legacy", "-Cmetadata=1"),
        ("two", "legacy", "--cfg=slow"),
        ("v0", "v0", "--cfg=slow"),
    ] {
        let mut rustc = Command::new("rustc");
        rustc.env("RUSTC_BOOTSTRAP", "1").args([
            "-O",
            "-g",
            "--edition=2024",
            "-Zunstable-options",
        ]);
        rustc.arg(format!("-Csymbol-mangling-version={mangling}")).arg(flags).arg(&source);
        rustc.arg("-o").arg(scratch.path(name)).succeed();
        scratch.selfprof(&format!("record -o {name}.data -- ./{name}")).succeed();
    }
    for (new, f1) in [("two", "three::Work<T>::f1"), ("v0", "three::Work::f1")] {
        let changes = diff(&scratch, &format!("one.data {new}.data --dsos one,{new}"));
        for (symbol, ratio) in [(f1, 1.0), ("three::f2", 4.0), ("three::f3", 1.0)] {
            assert_near(&changes, symbol, ratio);
        }
        assert_eq!(called(&changes, "slower"), ["three::f2"]);
    }
}

#[test]
fn a_function_inlined_in_one_build_is_one_unchanged_row() {
    if !have("c++") {
        return;
    }
    for (compiler, f3) in [("cc", "f3"), ("c++", "f3()")] {
        let scratch = Scratch::new();
        scratch.build_with(compiler, THREE, "old", "");
        scratch.build_with(compiler, THREE, "new", "-DINLINE");
        record_both(&scratch);
        for files in ["perf.data.old perf.data", "perf.data perf.data.old"] {
            let changes = diff(&scratch, &format!("{files} --dsos old,new"));
            assert_near(&changes, f3, 1.0);
            assert!(rows(&changes).iter().all(|row| row["verdict"] == "unclear"), "{changes:#}");
        }
        assert_near(&diff(&scratch, "--children"), "main", 1.0);
    }
}

#[test]
fn without_lines_inlining_is_named_as_a_possible_cause() {
    let scratch = Scratch::new();
    scratch.build(THREE, "old", "-g0");
    scratch.build(THREE, "new", "-g0 -DINLINE");
    record_both(&scratch);
    let changes = diff(&scratch, "");
    assert_eq!(row(&changes, "f3")["presence"], "gone");
    assert!(warns(&changes, "build both with -g"));
}
