//! `annotate` and `doctor --skid`.

mod built;
mod culprits;
mod hardware;
mod views;

use serde_json::Value;

use crate::support::{Run, Scratch};

#[track_caller]
fn annotate(scratch: &Scratch, arguments: &str) -> Value {
    scratch.selfprof(&format!("annotate --format json {arguments}")).json()
}

#[track_caller]
fn list<'a>(document: &'a Value, name: &str) -> &'a [Value] {
    document[name].as_array().unwrap_or_else(|| panic!("no {name} in {document:#}"))
}

#[track_caller]
fn number(row: &Value, field: &str) -> u64 {
    row[field].as_u64().unwrap_or_else(|| panic!("no {field} in {row:#}"))
}

fn sum(rows: &[Value], field: &str) -> u64 {
    rows.iter().map(|row| number(row, field)).sum()
}

/// The row that has the most of `field`.
fn top<'a>(rows: &'a [Value], field: &str) -> &'a Value {
    rows.iter().max_by_key(|row| number(row, field)).unwrap()
}

#[track_caller]
fn has(row: &Value, field: &str, part: &str) -> bool {
    row[field].to_string().contains(part)
}
