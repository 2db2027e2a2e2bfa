//! Waits, the wall clock, and slow calls: as root, as an ordinary user, and without perf events.

mod calls;
mod sites;
mod wall;

use serde_json::Value;

use crate::support::{Scratch, User, perf_events};

const MILLISECOND: u64 = 1_000_000;

/// A folder for each way in which waits can be recorded here, with the workload as `./waits`.
fn each_way(flags: &str) -> Vec<Scratch> {
    let users = if perf_events() { User::both() } else { Vec::new() };
    let traced = Scratch::of(User::Ordinary).without_perf_events();
    let all: Vec<_> = users.into_iter().map(Scratch::of).chain([traced]).collect();
    all.iter().for_each(|scratch| drop(scratch.build("waiting/workloads/waits.c", "waits", flags)));
    all
}

#[track_caller]
fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The first event's wait in `function`.
#[track_caller]
fn wait_in<'a>(report: &'a Value, function: &str) -> &'a Value {
    let waits = report["events"][0]["waits"].as_array().into_iter().flatten();
    let mut named = waits.filter(|wait| wait["symbol"] == function);
    named.next().unwrap_or_else(|| panic!("no wait in {function}: {report:#}"))
}
