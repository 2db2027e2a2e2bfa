//! Waits by function, wake-ups, and the kernel's own threads.

use serde_json::Value;

use super::{is_within, list, number, thread, truth, with_workload};
use crate::recording::guest::run_in_guest;
use crate::support::{Run, Scratch, User, have, is_root, row};

#[test]
fn off_cpu_names_the_sleeping_and_the_locking_function() {
    if !is_root() {
        return;
    }
    let scratch = with_workload(User::Current, "waits");
    let document = scratch.selfprof("threads --format json --off-cpu -o perf.data ./waits").json();
    let report = scratch.report("--event off-cpu --children");
    for ((name, _, waited), function) in truth(&scratch)[2..].iter().zip(["take_naps", "take_lock"])
    {
        let thread = thread(&document, name);
        let found = &thread["blocked_in"][0];
        assert_eq!(found["symbol"], function);
        assert!(is_within(0.1, &found["period"], *waited), "{found} against {waited}");
        assert!(is_within(0.02, &found["period"], number(&thread["blocked_ns"])), "{thread}");
        assert_eq!(found["period"], row(&report, function)["total_period"]);
    }
    let spinner = thread(&document, "spin-1");
    let parts = number(&spinner["estimated_user_ns"]) + number(&spinner["estimated_kernel_ns"]);
    assert_eq!(parts, number(&spinner["running_ns"]));

    // A filter on the woken thread must not hide its waker.
    let locker = scratch.selfprof("threads --format json --comms locker").json();
    let by_main =
        list(&locker["wake_ups"]).iter().find(|wake_up| wake_up["waker"]["comm"] == "waits");
    let delay = number(&by_main.unwrap_or_else(|| panic!("{locker:#}"))["delay_ns"]);
    assert!(delay > 0.0 && delay < number(&thread(&locker, "locker")["blocked_ns"]) - 200e6);
}

#[test]
fn off_cpu_needs_no_privilege() {
    let scratch = Scratch::of(User::Ordinary);
    let document = scratch.selfprof("threads --format json --off-cpu -- sleep 0.2").json();
    assert!(document["threads"][0]["blocked_in"][0]["symbol"].is_string(), "{document:#}");
}

#[test]
fn the_whole_machine_has_kernel_threads_and_drivers() {
    if !have("perf") {
        return;
    }
    let scratch = with_workload(User::Current, "volley");
    let perf = scratch.shell("command -v perf").succeed().stdout;
    let files = ["volley", "loop.ko", perf.trim()];
    let Some(output) = run_in_guest(&scratch, "../threads/machine.sh", 2, &files) else { return };
    let results: Value = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}"));

    let named = |document: &Value, prefix: &str| {
        let mut rows = list(&document["threads"]).iter();
        let found = rows.find(|row| row["comm"].as_str().unwrap().starts_with(prefix));
        found.unwrap_or_else(|| panic!("no {prefix} in {document:#}")).clone()
    };
    assert!(number(&named(&results["all"], "kworker")["estimated_kernel_ns"]) > 0.0);
    let modules = list(&results["all"]["kernel"]);
    assert!(modules.iter().any(|module| module["dso"] == "[loop]"), "{modules:#?}");
    assert_eq!(list(&results["one"]["threads"]).len(), 1);
    assert!(number(&named(&results["one"], "rcu_")["blocked_ns"]) > 0.0);
    assert!(number(&results["stat"]["events"][0]["count"]) >= 1000.0);

    let (sched, pong) = (&results["sched"], thread(&results["sched"], "pong"));
    let switches = number(&pong["voluntary_switches"]) + number(&pong["forced_switches"]);
    assert!(switches >= 499.0 && pong["unknown_ns"] == 0, "{pong}");
    // On one CPU, a thread may be preempted by the one that it wakes, and so never block.
    let both = |field: &str| number(&pong[field]) + number(&thread(sched, "ping")[field]);
    assert!(number(&pong["running_ns"]) > 0.0 && both("blocked_ns") > 0.0, "{sched:#}");
    let is_player = |thread: &Value| thread["comm"] == "ping" || thread["comm"] == "pong";
    let wake_ups = list(&sched["wake_ups"]).iter();
    let served =
        wake_ups.filter(|wake_up| is_player(&wake_up["waker"]) && is_player(&wake_up["woken"]));
    let served: f64 = served.map(|wake_up| number(&wake_up["count"])).sum();
    assert!(is_within(0.2, &served.into(), both("voluntary_switches")), "{sched:#}");
}
