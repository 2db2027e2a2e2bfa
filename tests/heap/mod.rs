//! Heap profiles, against programs whose allocations are known.

mod allocators;
mod estimates;
mod mishaps;
mod views;

use serde_json::Value;

pub use self::estimates::assert_forms_are_exact;
use crate::support::{Run, Scratch};

const ALLOCATED: &str = "heap-allocated";
const PEAK: &str = "heap-peak";
const LEAKED: &str = "heap-leaked";
const MB: u64 = 1_000_000;

fn with_known(scratch: Scratch) -> Scratch {
    scratch.build("heap/workloads/known.c", "known", "-ldl");
    scratch
}

/// Records with these arguments, and reports.
#[track_caller]
fn profile(scratch: &Scratch, arguments: &str) -> Value {
    scratch.selfprof(&format!("record {arguments}")).succeed();
    scratch.report("")
}

#[track_caller]
fn event<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut events = report["events"].as_array().unwrap().iter();
    events.find(|event| event["name"] == name).unwrap_or_else(|| panic!("no {name} in {report:#}"))
}

/// A field of a function's row; 0 if it has none.
#[track_caller]
fn figure(report: &Value, name: &str, symbol: &str, field: &str) -> u64 {
    let rows = event(report, name)["rows"].as_array().unwrap().iter();
    rows.filter(|row| row["symbol"] == symbol).map(|row| row[field].as_u64().unwrap()).sum()
}

#[track_caller]
fn bytes(report: &Value, name: &str, symbol: &str) -> u64 {
    figure(report, name, symbol, "period")
}
