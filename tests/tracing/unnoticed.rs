//! The traced program behaves as it does untraced.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use super::with_workloads;
use crate::support::{Run, Scratch};

#[test]
fn system_calls_and_signals_end_as_they_would() {
    let scratch = with_workloads(&["calls"]);
    for kind in ["waits", "ignored", "handled", "transfers"] {
        scratch.command("./calls").arg(kind).succeed();
        scratch.selfprof(&format!("record -F 4000 --call-graph fp -- ./calls {kind}")).succeed();
    }
}

#[test]
fn the_status_is_the_commands() {
    let scratch = with_workloads(&[]);
    scratch.selfprof("record -- sh -c 'exit 7'").fail(7);
    assert!(scratch.selfprof("record -- sh -c 'kill -SEGV $$'").fail(139).contains("SIGSEGV"));
    scratch.selfprof("record -- sh -c 'kill -KILL $$'").fail(137);
    scratch.selfprof("record -- ./absent").fail(127);
    scratch.selfprof("record --duration 100ms -- ./shares 60000").succeed();
    let nested = "record -- sh -c 'sh -c \"kill -TERM \\$\\$\"; echo $?'";
    assert_eq!(scratch.selfprof(nested).succeed().stdout, "143\n");
}

#[test]
fn attaching_during_an_exec_holds_up_neither_side() {
    let scratch = with_workloads(&["reborn"]);
    let script = "./reborn > /dev/null 2>&1 & trap 'kill -9 $!' EXIT; sleep 0.2
                  for _ in $(seq 25); do
                      timeout -s KILL 30 selfprof record -q --call-graph none -p $! --duration 20ms
                  done";
    scratch.shell(script).succeed();
}

#[track_caller]
fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !is_so() {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Records `./steady` as a shell's job, and returns the recorder and the workload.
fn start_job(scratch: &Scratch) -> (Pid, i32) {
    let mut command = scratch.selfprof("record -q -- ./steady");
    let recorder = command.process_group(0).stderr(Stdio::null()).spawn().unwrap().id();
    wait_until("the workload starts", || scratch.path("started").exists());
    let workload =
        std::fs::read_to_string(scratch.path("started")).unwrap().trim().parse().unwrap();
    (Pid::from_raw(recorder as i32), workload)
}

/// The nanoseconds that both threads have run.
fn running_time(pid: i32) -> u128 {
    let clock = nix::time::clock_getcpuclockid(Pid::from_raw(pid)).unwrap();
    Duration::from(clock.now().unwrap()).as_nanos()
}

fn catches(pid: Pid, signal: Signal) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:\t")).unwrap();
    u64::from_str_radix(mask, 16).unwrap() >> (signal as u32 - 1) & 1 == 1
}

#[test]
fn ctrl_z_stops_every_thread_until_the_job_goes_on() {
    let scratch = with_workloads(&["steady"]);
    let (recorder, workload) = start_job(&scratch);
    for _ in 0..2 {
        wait_until("the recorder catches the signal", || catches(recorder, Signal::SIGTSTP));
        killpg(recorder, Signal::SIGTSTP).unwrap();
        let seen_by_shell = waitpid(recorder, Some(WaitPidFlag::WUNTRACED)).unwrap();
        assert_eq!(seen_by_shell, WaitStatus::Stopped(recorder, Signal::SIGTSTP));
        std::thread::sleep(Duration::from_millis(100));
        let before = running_time(workload);
        std::thread::sleep(Duration::from_millis(200));
        assert_eq!(running_time(workload), before);
        killpg(recorder, Signal::SIGCONT).unwrap();
        wait_until("the workload goes on", || running_time(workload) > before + 50_000_000);
    }
    scratch.write("enough", "");
    assert_eq!(waitpid(recorder, None).unwrap(), WaitStatus::Exited(recorder, 0));
}

#[test]
fn the_program_outlives_a_killed_recorder() {
    let scratch = with_workloads(&["steady"]);
    let (recorder, workload) = start_job(&scratch);
    wait_until("samples are written", || running_time(workload) > 600_000_000);
    kill(recorder, Signal::SIGKILL).unwrap();
    waitpid(recorder, None).unwrap();
    let before = running_time(workload);
    wait_until("the workload goes on", || running_time(workload) > before + 50_000_000);
    scratch.write("enough", "");
    wait_until("the workload finishes", || scratch.path("finished").exists());
}
