//! Events, rates and stack modes, against known counts and perf's reading.

use serde_json::Value;

use super::{Totals, assert_time, samples, samples_by, sum, with_workload};
use crate::support::{Run, Scratch, User, is_root, perf_events, perfs};

fn names(report: &Value) -> Vec<&str> {
    report["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["name"].as_str().unwrap())
        .collect()
}

#[test]
fn perf_finds_our_samples_and_stacks_in_every_mode() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("recording/workloads/phases.c", "phases", "-O0 -fno-omit-frame-pointer");
    for flags in ["", "-z", "--keep-stacks", "--call-graph fp", "-e '{cpu-clock,faults}' -D 1"] {
        scratch.selfprof(&format!("record {flags} ./phases sleep 100 first 60")).succeed();
        let report = scratch.totals("--strict");
        assert_time(&report, "main", 60.0);
        for perf in perfs() {
            assert_eq!(samples_by(&perf, &scratch), samples(&report), "{perf} {flags}");
            let script =
                scratch.command(&perf).args(["script", "-F", "ip,sym", "--no-inline"]).succeed();
            let callers = script.stdout.lines().filter(|line| line.ends_with(" main")).count();
            assert!(callers > 40, "{perf} {flags}: {}", script.stdout);
        }
    }
}

#[test]
fn stack_memory_reaches_the_file_only_when_asked_for() {
    let scratch = with_workload(User::Ordinary, "phases");
    for (flags, expected) in [("", false), ("--keep-stacks", true)] {
        // A randomised stack may have an untouched page below its environment, where a copy stops.
        let mut recorder =
            scratch.shell(&format!("setarch -R selfprof record {flags} ./phases first 30"));
        recorder.env("SECRET", "only-on-the-stack").succeed();
        let file = std::fs::read(scratch.path("perf.data")).unwrap();
        assert_eq!(String::from_utf8_lossy(&file).contains("only-on-the-stack"), expected);
    }
}

#[test]
fn a_fixed_period_takes_one_sample_in_so_many() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "phases");
    scratch
        .selfprof("record -e page-faults -c 100 --call-graph none ./phases touch 5000")
        .succeed();
    let report = scratch.totals("");
    // Each CPU counts towards a period of its own.
    assert!((45..=52).contains(&sum(&report, "touch", "samples")), "{report:#}");
    assert_eq!(sum(&report, "touch", "period"), 100 * sum(&report, "touch", "samples"));
}

#[test]
fn each_event_of_a_group_has_its_own_name_and_rate() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Current, "phases");
    let events = "{task-clock/freq=499/u,faults/period=1,name=all/}";
    scratch
        .selfprof(&format!("record --call-graph fp -e {events} ./phases first 200 touch 300"))
        .succeed();
    let report = scratch.totals("");
    assert_eq!(names(&report)[0], "task-clock/freq=499/u");
    assert!((75..140).contains(&sum(&report, "first", "samples")), "{report:#}");
    let faults = scratch.totals(&format!("--event {}", names(&report)[1]));
    assert_eq!(sum(&faults, "touch", "samples"), 300);
}

#[test]
fn what_an_ordinary_user_cannot_have_is_refused_with_the_setting() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    if selfprof_core::sys::perf_setting("perf_event_paranoid") < Some(2) {
        return crate::support::skip("kernel.perf_event_paranoid=2");
    }
    for flags in ["-e context-switches", "-e cpu-clock:k"] {
        let message = scratch.selfprof(&format!("record {flags} -- true")).fail(125);
        assert!(message.contains("perf_event_paranoid=1"), "{flags}: {message}");
    }
    assert!(scratch.selfprof("record -e sched:sched_switch true").fail(125).contains("root"));
    let granted = scratch.selfprof("record -e cpu-clock -- true").succeed().stderr;
    assert!(granted.contains("cpu-clock:u at 999 Hz in user code"), "{granted}");
}

#[test]
fn a_rate_above_the_kernels_limit_is_lowered_with_a_warning() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::new();
    scratch.selfprof("record -F 2000000000 -e major-faults -- true").succeed();
    assert!(scratch.totals("")["warnings"].to_string().contains("perf_event_max_sample_rate"));
}

#[test]
fn tracepoints_by_glob_and_filter_are_readable_by_perf() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    let flags =
        "-e 'sched:sched_process_e*' -e sched:sched_process_fork --filter 'parent_pid == 0'";
    let workload = "sh -c '/bin/true; /bin/true; exit'";
    for output in ["", "-o - > perf.data"] {
        scratch.shell(&format!("selfprof record {flags} {output} -- {workload}")).succeed();
        for perf in perfs() {
            let script = scratch.command(perf).args(["script", "-G"]).succeed().stdout;
            assert_eq!(
                script.matches("sched_process_exec: filename=/bin/true").count(),
                2,
                "{script}"
            );
            assert_eq!(script.matches("sched_process_exit: comm=true").count(), 2, "{script}");
            assert!(!script.contains("sched_process_fork"), "{script}");
        }
    }
}

#[test]
fn mistakes_in_tracepoints_are_named() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    for (flags, code, expected) in [
        ("-e sched:sched_swich", 125, "`sched_switch` is near"),
        ("-e sched:sched_switch --filter 'pid == 1'", 125, "prev_pid"),
        ("-e cpu-clock --filter 'pid == 1'", 125, "names a tracepoint"),
        ("--filter 'pid == 1' -e sched:sched_switch", 2, "must follow an -e"),
        ("-e cpu-clock -b", 125, "need a hardware event"),
    ] {
        let message = scratch.selfprof(&format!("record {flags} -- true")).fail(code);
        assert!(message.contains(expected), "{flags}: {message}");
    }
}
