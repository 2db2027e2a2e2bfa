//! `diff` and `ab`.

mod ab;
mod builds;
mod built;
mod gate;
mod like_perf;
mod matching;
mod model;
mod output;
mod properties;
mod settings;
mod streams;

use serde_json::Value;

use crate::support::{Run, Scratch, row, rows};

#[track_caller]
fn diff(scratch: &Scratch, arguments: &str) -> Value {
    scratch.selfprof(&format!("diff --format json {arguments}")).json()
}

/// The functions with this verdict, by name.
fn called<'a>(document: &'a Value, verdict: &str) -> Vec<&'a str> {
    let chosen = rows(document).iter().filter(|row| row["verdict"] == verdict);
    let mut names: Vec<_> = chosen.map(|row| row["symbol"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

/// A real run's ratio, which the timer blurs.
#[track_caller]
fn assert_near(document: &Value, symbol: &str, expected: f64) {
    let ratio = row(document, symbol)["ratio"].as_f64().unwrap_or(f64::INFINITY);
    assert!((0.75..1.33).contains(&(ratio / expected)), "{symbol}: {ratio} in {document:#}");
}

fn warns(document: &Value, words: &str) -> bool {
    document["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .any(|warning| warning.as_str().unwrap().contains(words))
}
