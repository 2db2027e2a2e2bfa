//! The event that adds up to each thread's life.

use super::{MILLISECOND, each_way, number, wait_in};
use crate::support::{Run, Scratch, User, row, rows};

#[test]
fn each_thread_adds_up_to_its_lifetime_with_or_without_the_stacks_of_waits() {
    for scratch in each_way("") {
        for flags in ["--wall", ""] {
            scratch.selfprof(&format!("record {flags} ./waits crowd 3 100")).succeed();
            let threads = scratch.selfprof("threads --format json").json();
            let report = scratch.report("--wall -s tid");
            assert_eq!(report["events"][0]["name"], "wall-clock");
            assert_eq!(rows(&report).len(), 4, "{report:#}");
            for thread in threads["threads"].as_array().unwrap() {
                let own = rows(&report).iter().find(|row| row["tid"] == thread["tid"]).unwrap();
                let states = ["running_ns", "preempted_ns", "blocked_ns", "unknown_ns"];
                let life: u64 = states.iter().map(|state| number(&thread[state])).sum();
                let time = number(&own["total_period"]);
                assert!(time.abs_diff(life) < life / 10, "{time} in {thread}");
            }
            let kinds = report["notices"].to_string();
            assert_eq!(kinds.contains("no-waits"), flags.is_empty(), "{kinds}");
        }
    }
}

#[test]
fn a_range_gets_its_part_of_a_wait_and_states_are_sort_keys() {
    for scratch in each_way("") {
        scratch.selfprof("record --wall ./waits mix 500").succeed();
        let report = scratch.report("--wall -s state,wait");
        let time_of = |state: &str, wait: Option<&str>| {
            let mut all = rows(&report).iter();
            let own = all.find(|row| row["state"] == state && row["wait"].as_str() == wait);
            number(&own.unwrap_or_else(|| panic!("no {state} in {report:#}"))["total_period"])
        };
        assert!(time_of("running", None) > 50 * MILLISECOND);
        assert!(time_of("blocked", Some("sleep")) > 450 * MILLISECOND);

        let script = scratch.selfprof("script --event off-cpu --focus ^napping$ -F time").succeed();
        let seconds = |word: &str| word.trim_end_matches(':').parse::<f64>().ok();
        let end = script.stdout.split_whitespace().filter_map(seconds).next_back().unwrap();
        let range = format!("--time {:.6},{:.6}", end - 0.25, end - 0.2);
        for event in ["--event off-cpu", "--wall"] {
            let part = scratch.report(&format!("{event} {range}"));
            let waited = number(&wait_in(&part, "napping")["blocked_ns"]);
            assert!(waited.abs_diff(50 * MILLISECOND) < 10_000, "{part:#}");
            assert_eq!(part["events"][0]["period"], waited);
        }
    }
}

#[test]
fn comparisons_and_exports_show_it_too() {
    let scratch = Scratch::of(User::Ordinary);
    scratch.build("waiting/workloads/waits.c", "waits", "");
    let commands = "'exec ./waits mix 40' 'exec ./waits mix 240'";
    let text =
        scratch.selfprof(&format!("ab --wall --runs 2 --keep runs {commands}")).succeed().stdout;
    assert!(text.contains("wall-clock") && text.contains("napping [sleep]"), "{text}");
    let folded =
        scratch.selfprof("export --wall -i runs/new-1.data --format folded -o -").succeed();
    assert!(folded.stdout.contains("main;napping;"), "{}", folded.stdout);
    let report = scratch.report("--wall --children -i runs/new-1.data");
    assert!(number(&row(&report, "main")["total_period"]) > 250 * MILLISECOND);
}
