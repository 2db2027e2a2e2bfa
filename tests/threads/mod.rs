//! `threads` and `stat`, against what workloads and the kernel know to be true.

mod counting;
mod privileged;
mod sources;
mod times;

use serde_json::Value;

use crate::support::{Scratch, User};

/// A folder with one of this folder's workloads, built under its own name.
fn with_workload(user: User, name: &str) -> Scratch {
    let scratch = Scratch::of(user);
    scratch.build(&format!("threads/{name}.c"), name, "");
    scratch
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn thread<'a>(document: &'a Value, comm: &str) -> &'a Value {
    let found = list(&document["threads"]).iter().find(|row| row["comm"] == comm);
    found.unwrap_or_else(|| panic!("no thread {comm} in {document:#}"))
}

fn is_within(share: f64, found: &Value, expected: f64) -> bool {
    (number(found) - expected).abs() <= share * expected
}

/// What `waits` wrote of each thread: its name, its CPU time and its known waits.
fn truth(scratch: &Scratch) -> Vec<(String, f64, f64)> {
    let parse = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        (words[0].into(), words[1].parse().unwrap(), words[2].parse().unwrap())
    };
    std::fs::read_to_string(scratch.path("truth")).unwrap().lines().map(parse).collect()
}

/// Checks that the times in `document` are within 2% of those that `waits` wrote.
#[track_caller]
fn assert_matches_truth(scratch: &Scratch, document: &Value) {
    for (name, cpu, waited) in truth(scratch) {
        let row = thread(document, &name);
        assert!(is_within(0.02, &row["running_ns"], cpu), "{row} ran for {cpu}");
        let error = (number(&row["blocked_ns"]) - waited).abs();
        assert!(error <= 0.02 * waited.max(cpu), "{row} waited for {waited}");
    }
}
