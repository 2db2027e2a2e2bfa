//! Too little memory or time: what is given up is counted, and shown.

use std::fs::File;

use nix::sys::signal::Signal;

use super::running::{Running, line_of};
use super::{Totals, assert_time, samples, with_workload};
use crate::support::{Run, User, perf_events};

fn lost(report: &serde_json::Value) -> u64 {
    report["quality"]["lost_samples"].as_u64().unwrap()
}

#[test]
fn what_a_stopped_recorder_missed_is_counted_whether_or_not_more_follows() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "phases");
    // The kernel reports a loss with the next record, and in the second run there is none.
    for (rest, expected) in [("wait second 50", 350.0), ("", 300.0)] {
        let script = format!(
            "selfprof record -m 128K --no-switch-events ./phases say wait first 300 say {rest}"
        );
        let (mut recorder, _) = Running::until_ready(&scratch, &script);
        recorder.signal(Signal::SIGSTOP);
        recorder.go();
        line_of(&mut recorder.stdout);
        recorder.signal(Signal::SIGCONT);
        if !rest.is_empty() {
            recorder.go();
        }
        assert!(recorder.succeed().contains("raise -m"));
        let report = scratch.totals("");
        assert!(lost(&report) > 200, "{report:#}");
        let ratio = (lost(&report) + samples(&report)) as f64 / expected;
        assert!((0.8..1.4).contains(&ratio), "{ratio} in {report:#}");
        for view in ["report", "script", "export --format folded -o folded"] {
            let shown = scratch.selfprof(view).succeed();
            assert!((shown.stdout + &shown.stderr).contains("lost"), "{view}");
        }
    }
}

/// At this rate a virtual machine's timer is often late.
#[test]
fn rings_with_room_lose_nothing() {
    let scratch = with_workload(User::Ordinary, "phases");
    let flags = "-e cpu-clock -c 20000 --call-graph none -m 2M";
    let recorded = scratch.selfprof(&format!("record {flags} ./phases first 300")).succeed();
    assert!(!recorded.stderr.contains("did not fit"), "{recorded:?}");
    assert_eq!(lost(&scratch.totals("")), 0);
}

#[test]
fn behind_a_stalled_reader_copies_go_first_then_samples_and_never_a_mapping() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "phases");
    let workload = "sh -c 'cp phases late; ./phases first 700; ./late say'";
    let mut recorder =
        scratch.selfprof(&format!("record -F 4999 --queue-size 128K -o - -- {workload}"));
    let mut recorder = Running::start(&mut recorder);
    line_of(&mut recorder.stderr);
    std::io::copy(&mut recorder.stdout, &mut File::create(scratch.path("perf.data")).unwrap())
        .unwrap();
    recorder.succeed();
    let report = scratch.totals("--strict");
    assert!(lost(&report) > 500, "{report:#}");
    assert!(lost(&report) + samples(&report) > 2800, "{report:#}");
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("the recorder gave up") && !warnings.contains("gave up 0"),
        "{warnings}"
    );
    let late = scratch.path("late").into_os_string().into_string().unwrap();
    assert!(
        String::from_utf8_lossy(&std::fs::read(scratch.path("perf.data")).unwrap()).contains(&late)
    );
}

#[test]
fn without_locked_memory_rings_shrink_or_the_limit_is_named() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "phases");
    let message = scratch.shell("ulimit -l 0; selfprof record -m 64M -- true").fail(125);
    assert!(message.contains("ulimit -l") && message.contains("perf_event_mlock_kb"), "{message}");
    // A user's recorders share one allowance, which a second one, or another test's, may have used.
    let inner = "selfprof record -o inner.data ./phases first 60";
    for script in [inner.into(), format!("selfprof record -- {inner}")] {
        let finished = scratch.shell(&format!("ulimit -l 0; {script}")).finish();
        match finished.status.code() {
            Some(0) => assert!(samples(&scratch.totals("-i inner.data")) > 0),
            code => {
                assert!(code == Some(125) && finished.stderr.contains("ulimit -l"), "{finished:?}")
            }
        }
    }
}

#[test]
fn two_recorders_at_once_both_get_their_samples() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "phases");
    scratch
        .selfprof("record --call-graph fp --")
        .arg(scratch.binary())
        .args(["record", "-o", "inner.data", "./phases", "first", "100"])
        .succeed();
    assert_time(&scratch.totals(""), "first", 100.0);
    assert_time(&scratch.totals("-i inner.data"), "first", 100.0);
}

#[test]
fn a_ring_that_cannot_hold_a_sample_is_refused() {
    if !perf_events() {
        return;
    }
    let message = with_workload(User::Ordinary, "phases").selfprof("record -m 4 -- true").fail(125);
    assert!(message.contains("-m 64K"), "{message}");
}
