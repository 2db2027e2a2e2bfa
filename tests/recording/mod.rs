//! The recorder, on awkward targets and under awkward conditions.

mod attach;
mod doctor;
mod events;
mod files;
#[path = "../guest/mod.rs"]
pub mod guest;
mod launch;
mod loss;
mod off_cpu;
pub mod running;
mod whole_machine;

use serde_json::Value;

use crate::support::{Run, Scratch, User};

/// A folder with `./phases` or `./target` in it.
fn with_workload(user: User, name: &str) -> Scratch {
    let scratch = Scratch::of(user);
    scratch.build(&format!("recording/workloads/{name}.c"), name, "");
    scratch
}

trait Totals {
    /// A report that has a row for each caller too.
    fn totals(&self, arguments: &str) -> Value;
}

impl Totals for Scratch {
    fn totals(&self, arguments: &str) -> Value {
        self.report(&format!("--children {arguments}"))
    }
}

/// A field of `symbol`'s rows in a report's first event; 0 without a row.
fn sum(report: &Value, symbol: &str, field: &str) -> u64 {
    let rows = crate::support::rows(report).iter().filter(|row| row["symbol"] == symbol);
    rows.map(|row| row[field].as_u64().unwrap()).sum()
}

/// Checks that `symbol` was sampled for about `expected` ms: not for none, half or double.
#[track_caller]
fn assert_time(report: &Value, symbol: &str, expected: f64) {
    let found = sum(report, symbol, "total_period") as f64 / 1e6;
    assert!((0.75..1.4).contains(&(found / expected)), "{symbol}: {found} ms for {expected}");
}

/// The samples that `perf` finds in `perf.data`.
fn samples_by(perf: &str, scratch: &Scratch) -> u64 {
    let script = scratch.command(perf).args(["script", "-G", "-F", "tid"]).succeed();
    script.stdout.lines().count() as u64
}

/// The samples of all of a report's events.
fn samples(report: &Value) -> u64 {
    report["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["samples"].as_u64().unwrap())
        .sum()
}
