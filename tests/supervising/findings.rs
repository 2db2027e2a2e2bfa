//! Each finding, provoked.

use serde_json::Value;

use super::{find, list, number, scratch, supervise, supervise_planted};
use crate::support::{Run, User, is_root, perf_events};

#[track_caller]
fn finding(outcome: &Value, kind: &str) -> String {
    find(&outcome["findings"], "kind", kind).to_string()
}

fn lacks(outcome: &Value, kind: &str) -> bool {
    list(&outcome["findings"]).iter().all(|finding| finding["kind"] != kind)
}

#[test]
fn a_ring_too_small() {
    if !perf_events() {
        return;
    }
    let outcome = supervise(&scratch(User::Ordinary), "-m 64K -F 9999 -- ./shares 150").json();
    assert!(finding(&outcome, "ring_too_small").contains("-m 4M"));
    assert!(number(&outcome["ring"]["lost_samples"]) > 0.0);
    assert!(lacks(&outcome, "unwinding_behind") && lacks(&outcome, "slow_disk"));
}

#[test]
fn a_starved_recorder() {
    if !perf_events() {
        return;
    }
    let workload = "sh -c 'kill -STOP $PPID; ./shares 300; sleep 0.1; kill -CONT $PPID'";
    let outcome = supervise(&scratch(User::Ordinary), &format!("-m 1M -- {workload}")).json();
    assert!(finding(&outcome, "starved_recorder").contains("root"));
    let ring = &outcome["ring"];
    assert!(number(&ring["longest_delay_ns"]) > 1e8 && number(&ring["peak_fill"]) > 0.9, "{ring}");
    assert!(number(&ring["lost_samples"]) > 100.0 && lacks(&outcome, "ring_too_small"));
}

#[test]
fn a_slow_disk() {
    if !perf_events() {
        return;
    }
    let outcome = supervise_planted(&scratch(User::Ordinary), "disk", "-- ./shares 200").json();
    assert!(finding(&outcome, "slow_disk").contains("-z"));
}

#[test]
fn unwinding_that_falls_behind() {
    if !perf_events() {
        return;
    }
    let outcome = supervise(&scratch(User::Ordinary), "--queue-size 16K -- ./shares 150").json();
    assert!(finding(&outcome, "unwinding_behind").contains("--queue-size"));
    assert!(number(&outcome["ring"]["dropped_copies"]) > 0.0);
}

/// One hit of this tracepoint counts a tick's nanoseconds, which is many periods at once.
#[test]
fn throttling() {
    if is_root() {
        let flags = "-e sched:sched_stat_runtime -c 100 --call-graph none";
        let outcome = supervise(&scratch(User::Current), &format!("{flags} -- ./shares 8")).json();
        assert!(finding(&outcome, "throttled").contains("perf_event_max_sample_rate"));
    }
}

#[test]
fn a_binary_that_is_slow_to_load() {
    let outcome = supervise_planted(&scratch(User::Ordinary), "open", "-- ./shares 50").json();
    let found = find(&outcome["findings"], "problem", "shares is slow to load");
    assert!(found["evidence"].as_str().unwrap().contains("report.symbolize"), "{found}");
}
