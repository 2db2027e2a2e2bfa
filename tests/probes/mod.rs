//! Probes, checked against what the probed programs print.

mod kernel;
mod latency;
mod lifetime;
mod listing;
mod unprivileged;
mod values;

pub use values::C_PROBES;

use crate::support::{Run, Scratch};

fn build(scratch: &Scratch, source: &str, flags: &str) {
    scratch.build(&format!("probes/workloads/{source}"), "program", flags);
}

/// The number of the line of a workload that holds `text`.
pub fn line_of(scratch: &Scratch, source: &str, text: &str) -> usize {
    let source = std::fs::read_to_string(scratch.path(source)).unwrap();
    source.lines().position(|line| line.contains(text)).unwrap() + 1
}

/// Records `./program` with `probes`, and returns the lines that it printed, sorted.
fn record(scratch: &Scratch, probes: &[&str]) -> Vec<String> {
    let mut command = scratch.selfprof("record");
    command.args(probes.iter().flat_map(|probe| ["--probe", probe])).args(["--", "./program"]);
    sorted(command.succeed().stdout.lines().map(Into::into))
}

/// Each hit as its event's name and its values, sorted.
pub fn hits(scratch: &Scratch) -> Vec<String> {
    let script = scratch.selfprof("script -F event,trace").succeed().stdout;
    let hit = |line: &str| Some(line.trim().split_once(':')?.1.replacen(':', "", 1));
    sorted(script.lines().filter_map(hit))
}

/// Those of `lines` that are about one of `events`.
#[track_caller]
pub fn about(events: &[&str], lines: &[String]) -> Vec<String> {
    let is_about = |line: &String, event: &&str| line.split(' ').next() == Some(event);
    assert!(events.iter().all(|event| lines.iter().any(|line| is_about(line, event))), "{lines:?}");
    lines.iter().filter(|line| events.iter().any(|event| is_about(line, event))).cloned().collect()
}

pub fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}
