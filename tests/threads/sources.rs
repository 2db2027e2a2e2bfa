//! Recordings that perf made, and those without switches.

use super::{assert_matches_truth, is_within, list, thread, with_workload};
use crate::support::{Run, User, perf_events, perfs};

#[test]
fn perfs_switch_records_give_the_same_times() {
    let scratch = with_workload(User::Current, "waits");
    for perf in perfs() {
        let script = format!(
            "{perf} record -q -N -B -o perf.data -e cpu-clock -F 99 --switch-events -- ./waits
             selfprof threads --format json"
        );
        let document = scratch.shell(&script).json();
        assert_matches_truth(&scratch, &document);
        assert_eq!(list(&document["threads"]).len(), 5);
        assert!(thread(&document, "locker")["migrations"].is_null(), "it has no CPUs");
    }
}

#[test]
fn without_switches_only_estimates_are_given() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "waits");
    scratch.selfprof("record --no-switch-events --call-graph none -- ./waits").succeed();
    let document = scratch.selfprof("threads --format json").json();
    let spinner = thread(&document, "spin-1");
    assert!(spinner["running_ns"].is_null() && spinner["unknown_ns"] == spinner["lifetime_ns"]);
    assert!(is_within(0.25, &spinner["estimated_user_ns"], 120e6), "{spinner}");
    assert!(document["warnings"][0].as_str().unwrap().contains("--switch-events"));
}
