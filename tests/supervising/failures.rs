//! Runs that end badly give a partial result, and leave nothing behind.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::{number, phase, scratch, supervise, supervise_planted};
use crate::support::{Run, Scratch, User, perf_events};

/// A workload that first leaves a process in a session of its own, which ignores polite requests.
fn leaving_a_process(then: &str) -> String {
    format!(
        r#"-- sh -c '(trap "" TERM; exec setsid sleep 50) & echo $$ $! > new; mv new pids; {then}'"#
    )
}

#[track_caller]
fn check_partial(scratch: &Scratch, stdout: &str, failure: &str) -> Value {
    let outcome: Value = serde_json::from_str(stdout).unwrap();
    assert_eq!(outcome["failures"].as_array().unwrap().len(), 1, "{}", outcome["failures"]);
    assert!(
        outcome["failures"][0].as_str().unwrap().starts_with(failure),
        "{}",
        outcome["failures"]
    );
    assert!(number(&phase(&outcome, "record.setup")["cpu_ns"]) > 0.0);
    for pid in fs::read_to_string(scratch.path("pids")).unwrap_or_default().split_whitespace() {
        assert!(!Path::new("/proc").join(pid).exists(), "process {pid} is left");
    }
    assert_eq!(scratch.path("tmp").read_dir().unwrap().count(), 0);
    outcome
}

#[track_caller]
fn run_partial(scratch: &Scratch, mut command: Command, failure: &str) -> Value {
    let finished = command.finish();
    assert_eq!(finished.status.code(), Some(1), "{}", finished.stderr);
    assert!(finished.stderr.contains("the result is partial"), "{}", finished.stderr);
    check_partial(scratch, &finished.stdout, failure)
}

#[test]
fn a_workload_that_fails() {
    let scratch = scratch(User::Ordinary);
    let command =
        supervise(&scratch, &format!("--runs 3 {}", leaving_a_process("./shares 50; exit 7")));
    let outcome = run_partial(&scratch, command, "the workload exited with status 7");
    assert!(scratch.path("pids").exists() && outcome["overhead"]["ratio"].is_null());
    assert!(number(&phase(&outcome, "report.load")["cpu_ns"]) > 0.0);
}

#[test]
fn a_workload_that_is_not_there() {
    let scratch = scratch(User::Ordinary);
    let outcome = run_partial(
        &scratch,
        supervise(&scratch, "-- ./missing"),
        "the recorder exited with status 127",
    );
    assert!(outcome["workload"].is_null());
}

#[test]
fn a_workload_that_hangs() {
    let scratch = scratch(User::Ordinary);
    let arguments = format!("--timeout 3s --reader inspect {}", leaving_a_process("exec sleep 50"));
    run_partial(
        &scratch,
        supervise(&scratch, &arguments),
        "the recording was ended by the --timeout",
    );
    assert!(scratch.path("pids").exists());
}

#[test]
fn an_interrupt() {
    let scratch = scratch(User::Ordinary);
    let mut command = supervise(&scratch, &leaving_a_process("exec sleep 50"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !scratch.path("pids").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    check_partial(
        &scratch,
        &String::from_utf8_lossy(&output.stdout),
        "the recording was interrupted",
    );
}

#[test]
fn a_recorder_that_crashes() {
    if !perf_events() {
        return;
    }
    let scratch = scratch(User::Ordinary);
    let command = supervise_planted(&scratch, "crash", &leaving_a_process("exec ./shares 50000"));
    let outcome = run_partial(&scratch, command, "the recorder was killed by SIGKILL in ");
    assert!(outcome["failures"][0].as_str().unwrap().contains("record.write"));
    assert!(number(&outcome["ring"]["drains"]) > 0.0);
}
