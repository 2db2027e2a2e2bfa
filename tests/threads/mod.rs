//! `threads`, `stat` and the tutorial, against what workloads and the kernel know to be true.

mod counting;
mod privileged;
mod sources;
mod times;
mod tutorial;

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

/// The first of a few runs of `waits` whose times are within 2% of its own. A hypervisor that takes
/// the CPU away stops a thread's clock but not the switches' clock, and so can spoil a run.
#[track_caller]
fn run_that_matches_truth(scratch: &Scratch, run: impl Fn() -> Value) -> Value {
    let mut misses = Vec::new();
    for _ in 0..5 {
        let document = run();
        let miss = truth(scratch).into_iter().find(|(name, cpu, waited)| {
            let row = thread(&document, name);
            !is_within(0.02, &row["running_ns"], *cpu)
                || (number(&row["blocked_ns"]) - waited).abs() > 0.02 * waited.max(*cpu)
        });
        let Some(miss) = miss else { return document };
        misses.push(format!("{miss:?} against {}", thread(&document, &miss.0)));
    }
    panic!("{misses:#?}");
}
