//! Stacks that go on past their copy are completed from the live process, but never wrongly.

use crate::support::{Run, Scratch, User, perf_events};

/// Records `./turns`, checks every caller, and returns the completed and all samples.
#[track_caller]
fn record_turns(scratch: &Scratch, flags: &str, arguments: &str) -> (u64, u64) {
    scratch.selfprof(&format!("record {flags} -- ./turns {arguments}")).succeed();
    let folded = scratch.selfprof("export --format folded -o -").succeed().stdout;
    let mut with_callers = 0;
    for (stack, samples) in folded.lines().filter_map(|line| line.rsplit_once(' ')) {
        if let Some((callers, callees)) = stack.split_once(";huge")
            && !callers.contains("[truncated]")
        {
            let wrong = if callers.ends_with(";main;left") { "for_right" } else { "for_left" };
            assert!(callers.contains(";main;") && !callees.contains(wrong), "{arguments}: {stack}");
            with_callers += samples.parse::<u64>().unwrap();
        }
    }
    let report = scratch.report("");
    let completed = report["quality"]["completed_stacks"].as_u64().unwrap();
    let all = report["events"][0]["samples"].as_u64().unwrap();
    // On the way in and out a stack is shallow, and needs no completing.
    assert!(
        (completed..completed + 30 + all / 10).contains(&with_callers),
        "{completed} in {folded}"
    );
    (completed, all)
}

fn with_turns() -> Scratch {
    let scratch = Scratch::of(User::Ordinary);
    scratch.build("stacks/workloads/turns.c", "turns", "");
    scratch
}

#[test]
fn no_sample_gets_the_other_caller() {
    let scratch = with_turns();
    for turns in ["100 100", "1000 1000", "1000 50000", "3000 3000", "20000 20000"] {
        for call in ["direct", "pointer", "deep"] {
            record_turns(&scratch, "", &format!("{turns} 600 {call}"));
        }
    }
}

#[test]
fn a_watchpoint_proves_a_call_through_a_pointer() {
    if perf_events() {
        let (completed, all) = record_turns(&with_turns(), "", "1000000 1000000 1 pointer");
        assert!(completed > all / 4, "{completed} of {all}");
    }
}

#[test]
fn a_stopped_thread_is_completed_however_short_its_turns() {
    let scratch = with_turns();
    for call in ["direct", "pointer", "deep"] {
        let (completed, all) =
            record_turns(&scratch, "--sampler ptrace", &format!("100 100 1500 {call}"));
        assert!(completed > all / 10, "{call}: {completed} of {all}");
    }
    // At this rate some looks are skipped, and those samples must not borrow another's.
    record_turns(&scratch, "--sampler ptrace -F 10000", "100 100 1000 deep");
}

#[test]
fn long_turns_are_completed_unless_that_is_turned_off() {
    let scratch = with_turns();
    for (flags, call) in [("", "direct"), ("--sampler ptrace", "direct")] {
        let (completed, all) = record_turns(&scratch, flags, &format!("1000000 1000000 1 {call}"));
        assert!(completed > all / 4, "{flags} {call}: {completed} of {all}");
    }
    assert!(scratch.selfprof("report").succeed().stdout.contains("completed stacks"));
    assert_eq!(record_turns(&scratch, "--no-complete-stacks", "300000 300000 1").0, 0);
}
