//! Stacks that are more than a row of ordinary calls.

use super::folded::{FRAME_POINTERS, Stacks, assert_cut_is_reported, built};
use crate::support::{Run, Scratch, User, have, is_root, skip};

#[test]
fn the_vdso_reaches_main() {
    for user in User::both() {
        let scratch = Scratch::of(user);
        scratch.build("stacks/workloads/stacks.c", "stacks", "");
        let stacks = Stacks::of(&scratch, "clock");
        stacks.mostly_whole(97, "*");
        stacks.with("read_clock;*;*").whole("main;read_clock");
        let report = scratch.report("--dsos [vdso]");
        assert!(report["events"][0]["samples"].as_u64().unwrap() >= 10, "{report:#}");
    }
}

#[test]
fn a_signal_handler_goes_on_through_the_interrupted_code() {
    let stacks = Stacks::of(&built(""), "signal").with("spin");
    stacks.whole("main;interrupted;faulting;*;skip_fault;handler;spin");
}

#[test]
fn a_handler_on_another_stack_is_cut_after_the_interrupted_code() {
    let scratch = built("");
    Stacks::of(&scratch, "altstack").with("spin").cut_above("faulting;*;skip_fault;handler;spin");
    assert_cut_is_reported(&scratch, "another stack");
}

#[test]
fn a_forked_child_has_whole_stacks_after_its_parent_is_gone() {
    // The pipe keeps the recorded command alive for as long as the child.
    let stacks = Stacks::record(&built(""), "-e cpu-clock:u -- sh -c './stacks fork | cat'");
    stacks.with("spin").whole("main;outer;spin");
}

#[test]
fn threads_and_coroutines_end_where_they_began() {
    let scratch = built("");
    Stacks::of(&scratch, "thread").with("spin").whole("in_thread;outer;spin");
    Stacks::of(&scratch, "coroutine").with("spin").whole("outer;spin");
}

#[test]
fn a_realigned_stack_is_whole() {
    Stacks::of(&built(""), "realign").with("spin").whole("main;realign;spin");
}

#[test]
fn generated_code_is_left_by_its_frame_pointer() {
    Stacks::of(&built(""), "generated 1").with("spin").whole("main;generated;*;spin");
}

#[test]
fn generated_code_does_not_borrow_its_callers_frame_pointer() {
    let scratch = built(FRAME_POINTERS);
    // Once the process has ended, nothing shows the code.
    let arguments = "--keep-stacks -e cpu-clock:u -- ./stacks generated 0";
    Stacks::record(&scratch, arguments).with("spin").cut_above("*;spin");
    assert_cut_is_reported(&scratch, "neither unwind tables nor frame pointers");
}

#[test]
fn exceptions_in_flight_make_up_no_frames() {
    if !have("c++") {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("stacks/workloads/exceptions.cpp", "exceptions", "-std=c++17");
    let stacks = Stacks::record(&scratch, "-e cpu-clock:u -- ./exceptions 400");
    stacks.mostly_whole(98, "*");
    stacks.with("__cxa_throw").mostly_whole(98, "main");
}

#[test]
fn starting_and_ending_processes_is_no_cut() {
    if is_root() {
        Stacks::record(&built(""), "-e cpu-clock -- ./stacks churn").mostly_whole(95, "*");
    }
}

#[test]
fn a_32_bit_process_is_whole_by_tables_or_by_frame_pointers() {
    for flags in ["", "-g0 -fno-asynchronous-unwind-tables -fno-omit-frame-pointer"] {
        let scratch = Scratch::new();
        scratch.build(
            "stacks/workloads/i386.c",
            "i386",
            &format!("-m32 -static -nostdlib {flags}"),
        );
        if !scratch.shell("./i386").finish().status.success() {
            return skip("a kernel that runs 32-bit programs");
        }
        let stacks = Stacks::record(&scratch, "-e cpu-clock:u -- ./i386").with("inner");
        stacks.mostly_whole(99, "_start;start;outer;inner");
    }
}

#[test]
fn copies_that_were_kept_are_unwound_by_the_report() {
    let scratch = built("");
    let expected = "main;interrupted;faulting;*;skip_fault;handler;spin";
    let arguments = "--keep-stacks -e cpu-clock:u -- ./stacks signal";
    Stacks::record(&scratch, arguments).with("spin").whole(expected);
    if have("perf") {
        let record = "perf record -q -N --no-bpf-event -e cpu-clock:u --user-callchains --call-graph dwarf,16384";
        scratch.shell(&format!("{record} ./stacks signal")).succeed();
        Stacks::read(&scratch).with("spin").whole(expected);
    }
}
