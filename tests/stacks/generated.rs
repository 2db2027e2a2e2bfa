//! Code that was generated at run time, and keeps no frame pointer.

use super::folded::{FRAME_POINTERS, Stacks};
use crate::support::{Run, Scratch, User, share};

const FRAMES: &str = "main;run;outer;inner";

#[test]
fn a_jitdumps_tables_and_code_are_used_while_recording_and_later() {
    // With frame pointers around it, following them would skip frames unnoticed.
    for flags in ["", FRAME_POINTERS] {
        let scratch = Scratch::new();
        scratch.build("stacks/workloads/generated.c", "generated", flags);
        for (record, held) in
            [("", "tables"), ("--keep-stacks", "tables"), ("--keep-stacks", "code")]
        {
            let arguments = format!("{record} -e cpu-clock:u -- ./generated {held}");
            Stacks::record(&scratch, &arguments).with("inner").whole(FRAMES);
        }
    }
}

#[test]
fn the_code_in_the_live_process_is_used() {
    for user in User::both() {
        let scratch = Scratch::of(user);
        scratch.build("stacks/workloads/generated.c", "generated", FRAME_POINTERS);
        Stacks::record(&scratch, "-e cpu-clock:u -- ./generated names").with("inner").whole(FRAMES);
    }
}

#[test]
fn the_ptrace_sampler_finds_new_code_that_only_calls() {
    let scratch = Scratch::new();
    scratch.build("stacks/workloads/growing.c", "growing", FRAME_POINTERS);
    scratch.selfprof("record --sampler ptrace -- ./growing").succeed();
    let report = scratch.report("--children --focus ^work$");
    assert!(share(&report, "main") > 90.0, "{report:#}");
}
