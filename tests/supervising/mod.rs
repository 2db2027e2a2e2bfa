//! `supervise`: the profiler's own phases, rings and overhead.

mod accounting;
mod failures;
mod findings;
mod headline;
mod manual;
mod overhead;

use std::process::Command;

use serde_json::Value;

use crate::support::{Run, Scratch, User};

/// A folder with the workload `./shares`. An ordinary user's runs are quicker, having no kernel
/// symbols to read.
fn scratch(user: User) -> Scratch {
    let scratch = Scratch::of(user);
    scratch.build("workloads/shares.c", "shares", "");
    scratch.command("mkdir").arg("tmp").succeed();
    scratch
}

/// `supervise` with JSON output, at an outer rate that an unoptimised build keeps up with.
fn supervise(scratch: &Scratch, arguments: &str) -> Command {
    let mut command =
        scratch.selfprof(&format!("supervise --format json --outer-freq 499 {arguments}"));
    command.env("TMPDIR", scratch.path("tmp"));
    command
}

/// The same, with one of the costs of `plant.c`.
fn supervise_planted(scratch: &Scratch, plant: &str, arguments: &str) -> Command {
    let library = scratch.build("supervising/plant.c", "plant.so", "-shared -fPIC");
    let mut command = supervise(scratch, arguments);
    command.env("LD_PRELOAD", library).env("PLANT", plant);
    command
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// The member of `values` whose `field` is `wanted`.
#[track_caller]
fn find<'a>(values: &'a Value, field: &str, wanted: &str) -> &'a Value {
    let found = list(values).iter().find(|value| value[field] == wanted);
    found.unwrap_or_else(|| panic!("no {field} {wanted} in {values:#}"))
}

#[track_caller]
fn phase<'a>(outcome: &'a Value, name: &str) -> &'a Value {
    find(&outcome["phases"], "name", name)
}

fn sum(values: &Value, field: &str) -> f64 {
    list(values).iter().map(|value| number(&value[field])).sum()
}
