//! What an ordinary user gets from `threads`.

use serde_json::Value;

use super::{assert_matches_truth, is_within, list, number, thread, with_workload};
use crate::support::{Run, Scratch, User, can_attach, perf_events};

#[test]
fn times_match_each_threads_own_clock_and_waits() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "waits");
    let document = scratch.selfprof("threads --format json -o kept -- ./waits").json();
    assert_matches_truth(&scratch, &document);
    assert_eq!(list(&document["threads"]).len(), 5);
    for row in list(&document["threads"]) {
        let parts = ["running_ns", "preempted_ns", "blocked_ns"].map(|part| number(&row[part]));
        assert_eq!(parts.iter().sum::<f64>(), number(&row["lifetime_ns"]), "{row}");
    }
    let (spinner, sleeper) = (thread(&document, "spin-1"), thread(&document, "sleeper"));
    assert!(number(&spinner["preempted_ns"]) > 60e6 && number(&spinner["forced_switches"]) > 0.0);
    assert_eq!(spinner["hottest"][0]["symbol"], "burn");
    assert_eq!(spinner["migrations"], 0);
    assert!(is_within(0.25, &spinner["estimated_user_ns"], 120e6), "{spinner}");
    assert_eq!(spinner["estimated_kernel_ns"].is_null(), document["kernel"].is_null());
    assert!((4.0..8.0).contains(&number(&sleeper["voluntary_switches"])), "{sleeper}");
    assert!(number(&sleeper["longest_wait_ns"]) >= 49e6);

    // They share one core, so time with one of them running is their running time.
    let running: f64 =
        list(&document["threads"]).iter().map(|thread| number(&thread["running_ns"])).sum();
    assert_eq!(number(&document["parallelism"]["levels"][1]["time_ns"]), running);

    let again = |flags: &str| scratch.selfprof(&format!("threads -i kept {flags}"));
    let grouped = again("--group --format json").json();
    let both = number(&spinner["running_ns"]) + number(&thread(&document, "spin-2")["running_ns"]);
    assert_eq!(number(&thread(&grouped, "spin-*")["running_ns"]), both);
    assert_eq!(
        again("--comms sleeper --format json").json()["threads"],
        Value::from([sleeper.clone()])
    );
    let slice = again("--comms waits --time +0.01,+0.11 --format json").json();
    assert_eq!(thread(&slice, "waits")["lifetime_ns"], 100_000_000);
    assert_eq!(again("--format csv").succeed().stdout.lines().count(), 6);

    let text = again("").env("COLUMNS", "80").succeed().stdout;
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    let (_, timeline) = text.split_once("Timeline").unwrap();
    let lane = |name| timeline.lines().find(|line| line.contains(name)).unwrap();
    assert!(lane("locker").contains("··········") && lane("spin-1").contains('▒'), "{text}");
    assert!(!lane("spin-1").contains("··"), "{text}");
}

#[test]
fn every_one_of_a_thousand_brief_threads_is_listed() {
    let scratch = with_workload(User::Ordinary, "brief");
    let document = scratch.selfprof("threads --format json -- ./brief 1000").json();
    let rows = list(&document["threads"]);
    let is_brief = |row: &&Value| row["comm"].as_str().unwrap().starts_with("brief-");
    assert_eq!((rows.len(), rows.iter().filter(is_brief).count()), (1001, 1000));
    let running: f64 = rows.iter().map(|row| number(&row["running_ns"])).sum();
    let charged =
        number(&document["charged"]["user_ns"]) + number(&document["charged"]["kernel_ns"]);
    assert!(is_within(0.1, &running.into(), charged), "{running} against {charged}");
}

#[test]
fn lost_records_are_unknown_time() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "volley");
    let document = scratch.selfprof("threads --format json -m 1 -- ./volley 5000 stop").json();
    assert!(number(&document["quality"]["lost_samples"]) > 10_000.0);
    let ping = thread(&document, "ping");
    let charged =
        number(&document["charged"]["user_ns"]) + number(&document["charged"]["kernel_ns"]);
    assert!(number(&ping["unknown_ns"]) > charged / 2.0, "{document:#}");
    assert!(number(&ping["running_ns"]) < charged / 2.0, "{document:#}");
    assert!(number(&document["parallelism"]["unknown_ns"]) > charged / 2.0);
    assert!(document["warnings"][0].as_str().unwrap().contains("shown as unknown"));
}

#[test]
fn a_thread_that_sleeps_throughout_an_attachment_is_blocked() {
    if !can_attach() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    let script = "sleep 60 > /dev/null 2>&1 & trap 'kill $!' EXIT
                  until grep -q '(sleep) S' /proc/$!/stat; do sleep 0.01; done
                  selfprof threads --format json -p $! --duration 200ms";
    let document = scratch.shell(script).json();
    let sleeper = thread(&document, "sleep");
    assert!(number(&sleeper["blocked_ns"]) >= 150e6, "{sleeper}");
    assert_eq!(sleeper["blocked_ns"], sleeper["lifetime_ns"]);
}

#[test]
fn exit_codes_and_output_are_the_workloads() {
    let scratch = Scratch::new();
    for command in ["threads", "stat"] {
        let run = |rest: &str| scratch.selfprof(&format!("{command} {rest}"));
        let finished = run("--format json -- sh -c 'echo said; exit 7'").finish();
        assert_eq!(finished.status.code(), Some(7));
        assert!(finished.stderr.contains("said"));
        serde_json::from_str::<Value>(&finished.stdout).unwrap();
        assert!(run("-- ./absent").fail(127).contains("./absent"));
        run("--duration 1").fail(2);
    }
    assert!(!scratch.path("perf.data").exists());
    assert!(scratch.selfprof("threads").fail(1).contains("perf.data"));
}
