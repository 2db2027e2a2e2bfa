//! Arguments, titles and the tree of processes, and the commands that start Rust programs.

mod arguments;
mod attaching;
mod cargo;
mod elapsed;

use serde_json::Value;

use crate::support::{Scratch, User, rows};

fn with_jobs(user: User) -> Scratch {
    let scratch = Scratch::of(user);
    scratch.build("processes/jobs.c", "jobs", "");
    scratch
}

/// The percentage of a report by `cmdline` that the rows with `part` in it have.
fn share_of(report: &Value, part: &str) -> f64 {
    let chosen = rows(report).iter().filter(|row| row["cmdline"].as_str().unwrap().contains(part));
    let period: f64 = chosen.map(|row| row["period"].as_f64().unwrap()).sum();
    100.0 * period / report["events"][0]["period"].as_f64().unwrap()
}
