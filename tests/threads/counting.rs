//! `stat`.

use serde_json::Value;

use super::{is_within, list, number, thread, with_workload};
use crate::support::{Run, Scratch, User, can_attach, is_root};

#[track_caller]
fn event<'a>(counts: &'a Value, name: &str) -> &'a Value {
    let found = list(&counts["events"]).iter().find(|event| event["name"] == name);
    found.unwrap_or_else(|| panic!("no event {name} in {counts:#}"))
}

#[test]
fn each_thread_has_its_own_page_faults() {
    for user in User::both() {
        let scratch = with_workload(user, "brief");
        let counts = scratch.selfprof("stat --format json --per-thread -- ./brief 200 100").json();
        let threads = list(&counts["threads"]);
        assert_eq!(threads.len(), 201);
        for thread in threads {
            let Some(place) = thread["comm"].as_str().unwrap().strip_prefix("brief-") else {
                continue;
            };
            let touched = 100.0 * place.parse::<f64>().unwrap();
            let faults = number(&event(thread, "page-faults")["count"]);
            assert!((touched..touched + 30.0).contains(&faults), "{thread:#}");
            assert!(number(&event(thread, "task-clock")["count"]) > 0.5e6, "{thread:#}");
        }
        assert!(number(&event(thread(&counts, "brief"), "page-faults")["count"]) < 500.0);
        for name in ["page-faults", "task-clock"] {
            let sum: f64 = threads.iter().map(|thread| number(&event(thread, name)["count"])).sum();
            assert_eq!(sum, number(&event(&counts, name)["count"]));
        }
    }
}

#[test]
fn repeated_runs_give_means_errors_and_rates() {
    let scratch = with_workload(User::Ordinary, "brief");
    let counts = scratch.selfprof("stat --format json -r 3 -- ./brief 8 1000").json();
    let (faults, clock) = (event(&counts, "page-faults"), event(&counts, "task-clock"));
    assert_eq!(counts["runs"], 3);
    assert!(is_within(0.02, &faults["count"], 12_000.0) && number(&faults["error"]) < 0.01);
    assert!(is_within(
        0.001,
        &faults["rate"],
        1e9 * number(&faults["count"]) / number(&clock["count"])
    ));
    assert!(is_within(
        0.001,
        &clock["rate"],
        number(&clock["count"]) / number(&counts["elapsed_ns"])
    ));

    // What a machine or a user lacks is named, and never shown as zero.
    let warnings = counts["warnings"].to_string();
    for name in ["cycles", "context-switches"] {
        match event(&counts, name)["count"].as_u64() {
            Some(count) => assert!(count > 0, "{name}"),
            None => assert!(warnings.contains(name), "{warnings}"),
        }
    }
}

#[test]
fn a_failed_run_is_the_last_and_is_left_out() {
    let scratch = Scratch::new();
    let finished = scratch.selfprof("stat --format json -r 5 -- mkdir once").finish();
    let counts: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!((finished.status.code(), &counts["runs"]), (Some(1), &1.into()));
    assert!(counts["warnings"].to_string().contains("run 2 failed"));
}

#[test]
fn tracepoints_are_counted_with_their_filters() {
    if is_root() {
        let line = "stat --format csv -e syscalls:sys_enter_write --filter 'count == 7' -- \
                    dd if=/dev/zero of=/dev/null bs=7 count=321";
        let csv = Scratch::new().selfprof(line).succeed().stdout;
        assert!(csv.contains("syscalls:sys_enter_write,counted,321,"), "{csv}");
    }
}

#[test]
fn a_running_process_is_counted_by_thread() {
    if !can_attach() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    let script = "yes > /dev/null & trap 'kill $!' EXIT
                  until grep -q yes /proc/$!/comm; do sleep 0.01; done
                  selfprof stat --format json --per-thread -e task-clock -p $! --duration 300ms";
    let counts = scratch.shell(script).json();
    let time = number(&event(thread(&counts, "yes"), "task-clock")["count"]);
    // Without perf events, the first reading of a running thread is up to a tick old.
    assert!(time > 0.0 && time <= 1.5 * number(&counts["elapsed_ns"]), "{counts:#}");
}
