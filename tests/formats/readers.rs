//! Exports, as readers that others wrote see them.

use super::names::recorded_odd_names;
use super::recorded_calls;
use crate::support::{Run, Scratch, have, row};

/// Go builds its tools on first use, so all tests share its cache.
fn pprof(scratch: &Scratch, arguments: &str) -> String {
    let mut command = scratch.shell(&format!("selfprof export -o a.pb.gz; go tool pprof -symbolize=none {arguments} a.pb.gz"));
    command.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go")).succeed().stdout
}

#[test]
fn pprof_finds_our_totals_lines_and_labels() {
    if !have("go") {
        return;
    }
    let scratch = recorded_calls("");
    let report = scratch.report("");
    let top = pprof(&scratch, "-sample_index=samples -top");
    assert!(top.contains(&format!(" of {} total", report["events"][0]["samples"])), "{top}");
    let leaf = top.lines().find(|line| line.ends_with(" leaf")).unwrap();
    assert_eq!(leaf.split_whitespace().next().unwrap(), row(&report, "leaf")["samples"].to_string());
    assert!(top.contains("guest (inline)") && top.contains("File: calls") && top.contains("Build ID: "), "{top}");
    let lines = pprof(&scratch, "-unit=ns -lines -top");
    assert!(lines.contains(&format!(" of {}ns total", report["events"][0]["period"])) && lines.contains("calls.c:8"), "{lines}");

    let (scratch, samples) = recorded_odd_names();
    assert!(pprof(&scratch, "-sample_index=samples -top").contains(&format!(" of {samples} total")));
    assert!(pprof(&scratch, "-tags").contains("): 7 8\n"));
}

fn reader(scratch: &Scratch, script: &str) -> String {
    scratch.shell(&format!("PATH={FOLDER}/node_modules/.bin:$PATH; {script}")).succeed().stdout
}
