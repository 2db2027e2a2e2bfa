//! Unwind tables that are in an unusual place, missing or wrong.

use super::folded::{Stacks, assert_cut_is_reported, built, built_with};
use crate::support::{Run, Scratch, have};

const NO_TABLES: &str = "-fno-asynchronous-unwind-tables -fno-unwind-tables";

/// Only tables describe the frame of a function that never returns.
#[track_caller]
fn assert_whole(scratch: &Scratch) {
    Stacks::of(scratch, "noreturn").with("spin").whole("main;never_return;spin");
}

#[test]
fn every_linker_gives_whole_stacks_also_in_its_stubs() {
    for linker in ["bfd", "lld", "mold"] {
        if have(&format!("ld.{linker}")) {
            let stacks = Stacks::of(&built(&format!("-fuse-ld={linker}")), "plt");
            stacks.mostly_whole(97, "*");
            stacks.only_called_by("sched_getcpu@plt", &["call_library"]);
            stacks.with("call_library").whole("main;call_library");
        }
    }
}

#[test]
fn tables_without_a_search_index() {
    assert_whole(&built("-Wl,--no-eh-frame-hdr"));
    assert_whole(&built("-static"));
}

#[test]
fn tables_in_debug_frame_here_or_in_the_debug_file() {
    let scratch = built(&format!("{NO_TABLES} -gz"));
    assert_whole(&scratch);
    let split = "rm -rf cache; objcopy --only-keep-debug stacks stacks.debug
                 objcopy --strip-all --add-gnu-debuglink=stacks.debug stacks";
    scratch.shell(split).succeed();
    assert_whole(&scratch);
}

#[test]
fn tables_without_section_headers() {
    let scratch = built("");
    let mut binary = std::fs::read(scratch.path("stacks")).unwrap();
    // e_shoff, and e_shnum with e_shstrndx.
    binary[0x28..0x30].fill(0);
    binary[0x3c..0x40].fill(0);
    scratch.write("headless", binary);
    scratch.shell("cp headless stacks").succeed();
    Stacks::of(&scratch, "noreturn").mostly_whole(90, "*;*;*;*;*;*");
}

#[test]
fn code_without_any_tables_is_left_by_its_instructions() {
    let scratch = built(&format!("{NO_TABLES} -g0"));
    Stacks::of(&scratch, "recurse 20").with("spin").whole("main;recurse;recurse");
    Stacks::of(&scratch, "library").with("use_library").whole("main;use_library");
    Stacks::of(&scratch, "noreturn").with("spin").cut_above("never_return;spin");
}

#[test]
fn static_musl_has_whole_stacks() {
    if have("musl-gcc") {
        let scratch = built_with("musl-gcc", "-static");
        let stacks = Stacks::of(&scratch, "library");
        stacks.mostly_whole(97, "main;use_library");
        stacks.only_called_by("vfprintf", &["vsnprintf"]);
        stacks.only_called_by("printf_core", &["vfprintf"]);
        stacks.only_called_by("compare", &["sift", "trinkle", "__qsort_r", "qsort_r"]);
        Stacks::of(&scratch, "thread").with("spin").whole("in_thread;outer;spin");
        let stacks = Stacks::of(&scratch, "signal").with("spin");
        stacks.whole("main;interrupted;faulting;*;skip_fault;handler;spin");
    }
}

#[test]
fn wrong_tables_cut_the_stack_and_add_no_frame() {
    let scratch = built("");
    Stacks::of(&scratch, "misdescribed").with("spin").cut_above("misdescribed;spin");
    assert_cut_is_reported(&scratch, "do not match the stack");
}
