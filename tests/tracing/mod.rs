//! The ptrace sampler, for an ordinary user who is refused perf events.

mod commands;
mod debian;
mod obstacles;
mod truth;
mod unnoticed;

use serde_json::Value;

use crate::support::{Scratch, User, rows};

/// Starts `./steady` in the background as `$steady`, and ends it with the script.
const START_STEADY: &str = "./steady > /dev/null 2>&1 & trap 'touch enough' EXIT
                            until [ -e started ]; do sleep 0.01; done; steady=$(cat started)";

/// A folder without perf events, with `./shares` and these of this folder's workloads.
fn with_workloads(names: &[&str]) -> Scratch {
    let scratch = Scratch::of(User::Ordinary).without_perf_events();
    scratch.build("workloads/shares.c", "shares", "");
    for name in names {
        scratch.build(&format!("tracing/workloads/{name}.c"), name, "");
    }
    scratch
}

/// The milliseconds of `symbol` with its callees, in a report with `--children`.
fn milliseconds(report: &Value, symbol: &str) -> f64 {
    let named = rows(report).iter().filter(|row| row["symbol"] == symbol);
    named.map(|row| row["total_period"].as_f64().unwrap()).sum::<f64>() / 1e6
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected, "{found} for {expected}");
}
