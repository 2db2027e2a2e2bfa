//! Running a command: its status, streams and signals, and when sampling starts and ends.

use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::running::{Running, line_of};
use super::{Totals, assert_time, sum, with_workload};
use crate::support::{Run, Scratch, User, perf_events};

#[test]
fn the_workloads_status_is_ours_and_its_profile_is_saved() {
    let scratch = with_workload(User::Ordinary, "phases");
    for (end, code, said) in [
        ("exit 3", 3, "status 3"),
        ("kill -ABRT $$", 134, "SIGABRT"),
        ("kill -9 $$", 137, "SIGKILL"),
    ] {
        let script = format!("ulimit -c 0; ./phases first 60; {end}");
        let message = scratch.selfprof("record -- sh -c").arg(script).fail(code);
        assert!(message.contains(said), "{message}");
        assert_time(&scratch.totals(""), "first", 60.0);
    }
}

#[test]
fn a_command_that_cannot_run_leaves_earlier_recordings_alone() {
    let scratch = Scratch::new();
    scratch.write("perf.data", "newer");
    scratch.write("perf.data.old", "older");
    assert!(scratch.selfprof("record -- ./absent").fail(127).contains("./absent"));
    scratch.selfprof("record -- ./perf.data").fail(126);
    scratch.selfprof("record -e absent -- true").fail(125);
    scratch.selfprof("record -F 0 -- true").fail(2);
    let left = scratch.shell("rm -rf cache; ls -A; cat perf.data perf.data.old").succeed();
    assert_eq!(left.stdout, "perf.data\nperf.data.old\nnewerolder");
}

#[test]
fn the_workload_gets_the_streams_signals_and_files_that_it_would_have_had() {
    let scratch = Scratch::new();
    let probe = "sh -c 'cat; grep ^Sig[BI] /proc/self/status; ls /proc/self/fd'";
    // A background job ignores SIGINT, which the recorder handles all the same.
    let start = "trap '' HUP; echo in | env --default-signal=INT";
    let run = |prefix| scratch.shell(&format!("{start} {prefix} {probe}")).succeed();
    let (bare, recorded) = (run(""), run("selfprof record -q --"));
    assert_eq!((recorded.stdout, recorded.stderr), (bare.stdout, String::new()));
}

#[test]
fn ctrl_c_twice_leaves_a_whole_file() {
    let scratch = with_workload(User::Current, "phases");
    let (recorder, _) =
        Running::until_ready(&scratch, "selfprof record ./phases first 100 say wait");
    recorder.signal_group(Signal::SIGINT);
    std::thread::sleep(Duration::from_millis(50));
    recorder.signal(Signal::SIGINT);
    assert_eq!(recorder.finish().0.code(), Some(130));
    let report = scratch.totals("--strict");
    assert_time(&report, "first", 100.0);
    assert_eq!(report["quality"]["whole_file"], true);
}

#[test]
fn a_terminated_recorder_saves_and_takes_its_workload_along() {
    let scratch = with_workload(User::Ordinary, "phases");
    let (recorder, pid) =
        Running::until_ready(&scratch, "selfprof record ./phases first 60 say wait");
    recorder.signal(Signal::SIGTERM);
    assert_eq!(recorder.finish().0.code(), Some(143));
    assert!(kill(Pid::from_raw(pid[0]), None).is_err());
    assert_time(&scratch.totals("--strict"), "first", 60.0);
}

#[test]
fn a_delay_leaves_out_the_start_but_not_its_mappings() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "phases");
    // The sleep is as long as the delay and more, however late the workload starts.
    let workload = "sh -c './phases touch 50 sleep 1500 second 100; true'";
    scratch
        .selfprof(&format!("record -e cpu-clock,page-faults/period=1/ -D 750 {workload}"))
        .succeed();
    let report = scratch.totals("");
    assert_time(&report, "second", 100.0);
    assert_time(&report, "main", 100.0);
    assert!(report["events"][1]["samples"].as_u64().unwrap() < 50, "{report:#}");
}

#[test]
fn a_duration_ends_an_endless_workload() {
    let scratch = with_workload(User::Ordinary, "phases");
    scratch.selfprof("record --duration 400ms -- ./phases first 1e9").succeed();
    let milliseconds = sum(&scratch.totals("--strict"), "first", "total_period") / 1_000_000;
    assert!((1..2000).contains(&milliseconds), "{milliseconds}");
}

#[test]
fn children_that_outlive_the_command_are_followed_while_they_work() {
    let scratch = with_workload(User::Ordinary, "phases");
    let mut recorder =
        Running::start(&mut scratch.selfprof("record ./phases orphan first 300 wait"));
    while !line_of(&mut recorder.stderr).contains("wrote") {}
    assert_time(&scratch.totals("--strict"), "first", 300.0);
    recorder.go();
    recorder.succeed();
}

#[test]
fn time_in_threads_too_brief_to_be_sampled_is_reported() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "phases");
    scratch.selfprof("record -- ./phases brief 400").succeed();
    let report = scratch.totals("");
    let unsampled = report["quality"]["unsampled_ns"].as_u64().unwrap() / 1_000_000;
    assert!(unsampled > 120, "{unsampled} of 200 ms");
    assert!(report["warnings"].to_string().contains("-F"), "{report:#}");
}
