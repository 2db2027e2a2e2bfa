//! Whole CPUs, cgroups and kernel threads. A guest takes long to boot, so one serves for all.

use std::collections::BTreeSet;

use serde_json::Value;

use super::guest::run_in_guest;
use super::with_workload;
use crate::support::{User, rows};

/// The values of `key` in the rows that `chosen` picks.
fn values(report: &Value, key: &str, chosen: impl Fn(&Value) -> bool) -> Vec<String> {
    let chosen = rows(report).iter().filter(|row| chosen(row));
    let texts: BTreeSet<_> = chosen.map(|row| row[key].to_string().replace('"', "")).collect();
    texts.into_iter().collect()
}

#[test]
fn in_a_guest_with_an_offline_cpu() {
    let scratch = with_workload(User::Current, "phases");
    let Some(output) = run_in_guest(&scratch, "whole_machine.sh", 10, &["phases", "loop.ko"])
    else {
        return;
    };
    let found: Value = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}"));
    let is = |symbol: &'static str| move |row: &Value| row["symbol"] == symbol;

    assert_eq!(values(&found["all"], "cpu", is("second")), ["0", "9"]);
    assert_eq!(found["drains"], 2);
    assert_eq!(values(&found["all"], "cpu", is("first")), ["3"]);
    assert_eq!(values(&found["all"], "comm", is("first")), ["earlier"]);

    assert_eq!(values(&found["one_cpu"], "cpu", |_| true), ["2"]);
    assert_eq!(values(&found["one_cpu"], "comm", is("second")), ["phases"]);

    assert_eq!(values(&found["cgroup"], "comm", |_| true), ["phases"]);
    assert_eq!(values(&found["cgroup"], "comm", is("second")), ["phases"]);

    let threads = values(&found["kernel_thread"], "comm", |_| true);
    assert!(threads.len() == 1 && threads[0].starts_with("rcu_"), "{threads:?}");

    assert_eq!(values(&found["module"], "dso", is("loop_process_work")), ["[loop]"]);
    let workers = values(&found["module"], "comm", is("loop_process_work"));
    assert!(workers.iter().all(|name| name.starts_with("kworker")), "{workers:?}");
    assert_eq!(values(&found["module"], "dso", is("worker_thread")), ["[kernel.kallsyms]"]);

    for (refusal, expected) in [
        ("offline", "CPU 1 is not online"),
        ("paranoid_2", "sysctl kernel.perf_event_paranoid=0"),
        ("paranoid_3", "perf_event_paranoid=3 forbids"),
    ] {
        let [status, message] = [&found[refusal][0], &found[refusal][1]];
        assert!(status == 125 && message.to_string().contains(expected), "{status} {message}");
    }
    let capabilities = found["doctor"]["capabilities"].as_array().unwrap();
    let lacking: Vec<_> =
        capabilities.iter().filter(|capability| capability["available"] == false).collect();
    assert_eq!(
        lacking.iter().map(|capability| &capability["name"]).collect::<Vec<_>>(),
        ["hardware", "branches"]
    );
}
