//! Each wait is found at its function, with its kind and its length.

use serde_json::json;

use super::{MILLISECOND, each_way, number, wait_in};
use crate::support::{Run, Scratch, User, have, is_root, perf_events};

const KINDS: [(&str, &str); 8] = [
    ("napping", "sleep"),
    ("napping_on_alloca", "sleep"),
    ("polling", "poll"),
    ("locking", "lock"),
    ("reading_pipe", "pipe"),
    ("reading_fifo", "pipe"),
    ("reading_socket", "socket"),
    ("reaping", "child"),
];

fn printed_time(printed: &str, function: &str) -> u64 {
    let time = printed.lines().find_map(|line| line.strip_prefix(function)?.strip_prefix(' '));
    time.unwrap().parse().unwrap()
}

/// The workload's clock also counts its waits for a CPU, which on a busy machine are long.
fn preempted_time(scratch: &Scratch) -> u64 {
    let threads = scratch.selfprof("threads --format json --sort start").json();
    number(&threads["threads"][0]["preempted_ns"])
}

#[test]
fn each_kind_has_its_function_its_length_and_a_whole_stack() {
    for flags in ["", "-fno-omit-frame-pointer"] {
        for scratch in each_way(flags) {
            let printed = scratch.selfprof("record --off-cpu ./waits kinds").succeed().stdout;
            let (report, preempted) = (scratch.report("--event off-cpu"), preempted_time(&scratch));
            let folded = "export --event off-cpu --format folded -o -";
            let stacks = scratch.selfprof(folded).succeed().stdout;
            let mut close = 0;
            for (function, kind) in KINDS {
                let (wait, truth) = (wait_in(&report, function), printed_time(&printed, function));
                assert_eq!(wait["wait"], kind, "{wait}");
                let found = number(&wait["blocked_ns"]);
                assert!(found < truth + truth / 4, "{wait} of {truth}");
                assert!(found + preempted > truth - truth / 4, "{wait} of {truth}");
                let bounds = truth.saturating_sub(truth / 20 + preempted)..=truth + truth / 20;
                close += usize::from(bounds.contains(&found));
                let path = format!(";main;each_kind;{function};");
                assert!(stacks.contains(&path), "{stacks}");
            }
            // A busy machine delays some looks.
            assert!(close > KINDS.len() / 2, "only {close} are within 5%: {printed} {report:#}");
            assert_eq!(wait_in(&report, "locking")["objects"][0]["name"], "table_lock");
            let fifo = &wait_in(&report, "reading_fifo")["objects"][0]["name"];
            assert!(fifo.as_str().is_some_and(|path| path.ends_with("/named")), "{fifo}");

            assert!(number(&report["events"][0]["idle_ns"]) > 600 * MILLISECOND, "{report:#}");
            if !flags.is_empty() {
                continue;
            }
            let text = scratch.selfprof("report").succeed().stdout;
            assert!(text.starts_with("off-cpu: "), "{text}");
            let text = scratch.selfprof("report --event off-cpu").succeed().stdout;
            assert!(text.contains("idle, and left out below") && !text.contains("idle_worker"));
            assert!(text.contains("on table_lock") && !text.contains("schedule"), "{text}");
        }
    }
}

#[test]
fn many_short_waits_are_right_in_sum_and_marked_as_sampled() {
    for scratch in each_way("") {
        let printed = scratch.selfprof("record --off-cpu ./waits short").succeed().stdout;
        let (report, truth) =
            (scratch.report("--event off-cpu"), printed_time(&printed, "many_short"));
        let wait = wait_in(&report, "napping_briefly");
        let found = number(&wait["blocked_ns"]);
        assert!(found > 220 * MILLISECOND && found < truth + truth / 10, "{wait} of {truth}");
        // The kernel's samples miss none.
        let has_all = number(&wait["samples"]) >= 1490;
        assert!(has_all || number(&wait["sampled_ns"]) > found / 4, "{wait}");
    }
}

#[test]
fn a_crowd_of_sleepers_is_seen_whole() {
    for scratch in each_way("") {
        scratch.selfprof("record --off-cpu ./waits crowd 100 300").succeed();
        let report = scratch.report("--event off-cpu");
        assert!(number(&report["events"][0]["idle_ns"]) > 100 * 250 * MILLISECOND, "{report:#}");
        assert!(number(&wait_in(&report, "napping")["blocked_ns"]) > 250 * MILLISECOND);
    }
}

#[test]
fn a_join_is_idle_and_a_wait_from_before_the_recording_counts() {
    for scratch in each_way("") {
        scratch.selfprof("record --off-cpu ./waits join").succeed();
        let report = scratch.report("--event off-cpu");
        assert!(number(&report["events"][0]["idle_ns"]) > 50 * MILLISECOND, "{report:#}");

        scratch
            .selfprof("record --off-cpu --delay 200 --duration 0.3 ./waits crowd 0 20000")
            .succeed();
        let report = scratch.report("--wall");
        assert!(number(&wait_in(&report, "napping")["blocked_ns"]) > 100 * MILLISECOND);
    }
}

#[test]
fn a_lock_is_shown_with_the_function_that_released_it() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("waiting/workloads/waits.c", "waits", "");
    let text = scratch.selfprof("run --wall ./waits kinds").succeed().stdout;
    assert!(text.contains("on table_lock; released by holding"), "{text}");
}

#[test]
fn an_async_task_that_blocks_is_flagged_and_its_calls_are_polls() {
    if !have("rustc") {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    scratch.build("waiting/workloads/tasks.rs", "tasks", "");
    scratch.selfprof("record --off-cpu ./tasks").succeed();
    let report = scratch.report("--event off-cpu");
    assert!(number(&wait_in(&report, "tasks::read_settings")["in_async_task_ns"]) > 0);
    assert_eq!(wait_in(&report, "tasks::warm_up")["in_async_task_ns"], 0);
    if perf_events() {
        let text = scratch.selfprof("run --time-calls answer ./tasks").succeed().stdout;
        assert!(text.contains("polls were timed and not requests"), "{text}");
        let latency = scratch.report("--latency tasks::answer");
        assert_eq!(json!([latency["calls"], latency["polls"]]), json!([2, true]));
    }
}
