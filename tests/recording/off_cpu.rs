//! Where threads blocked, and for how long.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::running::{Running, eventually, line_of};
use super::{Totals, assert_time, samples, samples_by, sum, with_workload};
use crate::support::{Run, User, is_root, perf_events, perfs};

#[test]
fn a_sleep_and_a_lock_get_their_times_and_preemption_gets_none() {
    if !is_root() {
        return;
    }
    let scratch = with_workload(User::Current, "blocks");
    let printed = scratch.selfprof("record --off-cpu ./blocks").succeed().stdout;
    let waits: Vec<f64> = printed.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let report = scratch.totals("--event off-cpu");
    for (function, wait) in ["sleeping", "locking"].into_iter().zip(waits) {
        let found = sum(&report, function, "total_period") as f64 / 1e6;
        assert!(found <= wait && found > 0.9 * wait, "{function}: {found} ms of {wait}");
    }
    assert_eq!(sum(&report, "spinning", "total_period"), 0);

    let all = scratch.totals("");
    assert_time(&all, "spinning", 200.0);
    assert_eq!(all["events"][2]["name"], "sched:sched_waking");
    assert!(all["events"][2]["samples"].as_u64() > Some(0));
    perfs().iter().for_each(|perf| assert_eq!(samples_by(perf, &scratch), samples(&all)));
}

#[test]
fn a_thread_that_is_blocked_at_the_end_or_throughout_counts() {
    if !is_root() {
        return;
    }
    let scratch = with_workload(User::Current, "phases");
    let asleep = |pid| {
        eventually(|| {
            std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") S ")
        })
    };
    let check = |recorder: Running, start: Instant| {
        std::thread::sleep(Duration::from_millis(300));
        recorder.signal(Signal::SIGTERM);
        recorder.finish();
        let report = scratch.totals("--event off-cpu");
        let waited = Duration::from_nanos(sum(&report, "main", "total_period"));
        assert!(waited > Duration::from_millis(200) && waited < start.elapsed(), "{report:#}");
    };
    let start = Instant::now();
    let (recorder, pid) =
        Running::until_ready(&scratch, "selfprof record --off-cpu ./phases say wait");
    asleep(pid[0]);
    check(recorder, start);

    let (target, _) = Running::until_ready(&scratch, "./phases say wait");
    asleep(target.pid());
    let start = Instant::now();
    check(
        Running::attached(&scratch, &format!("exec selfprof record --off-cpu -p {}", target.pid())),
        start,
    );
}

#[test]
fn a_wait_ends_where_records_were_lost() {
    if perf_events() {
        User::both().into_iter().for_each(lose_records_during_a_wait);
    }
}

fn lose_records_during_a_wait(user: User) {
    let scratch = with_workload(user, "phases");
    // The shell waits throughout, while its child overflows the rings of a stopped recorder.
    let workload = "./phases say wait first 600 say wait second 50; true";
    let script = format!("selfprof record --off-cpu -m 128K -- sh -c '{workload}'");
    let (mut recorder, _) = Running::until_ready(&scratch, &script);
    recorder.signal(Signal::SIGSTOP);
    recorder.go();
    line_of(&mut recorder.stdout);
    recorder.signal(Signal::SIGCONT);
    std::thread::sleep(Duration::from_millis(100));
    recorder.go();
    recorder.finish();
    let report = scratch.totals("--event off-cpu --comms sh");
    let waited = report["events"][0]["period"].as_u64().unwrap();
    let threads = scratch.selfprof("threads --format json --comms sh").json();
    assert!(threads["threads"][0]["unknown_ns"].as_u64() > Some(200_000_000), "{threads:#}");
    let blocked = threads["threads"][0]["blocked_ns"].as_u64().unwrap();
    assert!(waited <= blocked + 100_000_000, "{waited} ns of waits, {threads:#}");
}
