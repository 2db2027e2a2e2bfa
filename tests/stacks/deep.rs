//! Stacks that are deeper than the kernel's chain, or larger than their copy.

use super::folded::{FRAME_POINTERS, Stacks, assert_cut_is_reported, built};
use crate::support::perf_events;

/// The dynamic loader has no frame pointers, so a sample in its lazy binding would be cut.
const BOUND_AT_START: &str = "-Wl,-z,now";

fn recursion(function: &str, depth: usize) -> String {
    format!("main;{}spin", format!("{function};").repeat(depth))
}

#[test]
fn small_frames_have_no_cap() {
    let scratch = built("");
    for depth in [300, 1500] {
        let stacks = Stacks::of(&scratch, &format!("recurse {depth}")).with("spin");
        stacks.whole(&recursion("recurse", depth));
    }
}

#[test]
fn frame_pointers_go_on_past_the_copy() {
    let scratch = built(&format!("{FRAME_POINTERS} {BOUND_AT_START}"));
    let stacks = Stacks::of(&scratch, "recurse-large 100").with("spin");
    stacks.whole(&recursion("recurse_large", 100));
    Stacks::of(&scratch, "large").with("spin").whole("main;hold_large;spin");
    Stacks::of(&scratch, "large-thread").with("spin").whole("in_thread;hold_large;spin");
}

#[test]
fn past_both_the_copy_and_the_kernels_chain_a_stack_is_cut() {
    let scratch = built(FRAME_POINTERS);
    Stacks::of(&scratch, "recurse-large 300").with("spin").cut_above("recurse_large");
    assert_cut_is_reported(&scratch, "past its copy");
}

#[test]
fn without_frame_pointers_a_stack_is_cut_where_its_copy_ends() {
    let scratch = built("");
    Stacks::of(&scratch, "recurse-large 100").with("spin").cut_above("recurse_large");
    Stacks::of(&scratch, "large").with("spin").cut_above("hold_large;spin");
    assert_cut_is_reported(&scratch, "past its copy");
}

#[test]
fn the_kernels_chain_is_not_followed_over_a_missing_frame() {
    let stacks = Stacks::of(&built(FRAME_POINTERS), "mixed").with("spin");
    stacks.cut_above("without_record;hold_large;spin");
}

#[test]
fn a_page_that_was_never_touched_stops_the_copy() {
    if !perf_events() {
        return;
    }
    let scratch = built("-fno-stack-clash-protection");
    Stacks::of(&scratch, "untouched").with("spin").cut_above("hold_untouched;spin");
    assert_cut_is_reported(&scratch, "-fstack-clash-protection");
    let stacks =
        Stacks::of(&built(&format!("{FRAME_POINTERS} {BOUND_AT_START}")), "untouched").with("spin");
    stacks.whole("main;far_down;hold_untouched;spin");
}
