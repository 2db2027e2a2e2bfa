//! Exports, as readers that others wrote see them.

use serde_json::Value;

use super::names::recorded_odd_names;
use super::recorded_calls;
use crate::pictures::{FOLDER, has_node_packages};
use crate::support::{Run, Scratch, have, perf_events, row};

/// Go builds its tools on first use, so all tests share its cache.
fn pprof(scratch: &Scratch, arguments: &str) -> String {
    let mut command = scratch.shell(&format!(
        "selfprof export -o a.pb.gz; go tool pprof -symbolize=none {arguments} a.pb.gz"
    ));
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
    assert_eq!(
        leaf.split_whitespace().next().unwrap(),
        row(&report, "leaf")["samples"].to_string()
    );
    assert!(
        top.contains("guest (inline)") && top.contains("File: calls") && top.contains("Build ID: "),
        "{top}"
    );
    let lines = pprof(&scratch, "-unit=ns -lines -top");
    assert!(
        lines.contains(&format!(" of {}ns total", report["events"][0]["period"]))
            && lines.contains("calls.c:8"),
        "{lines}"
    );

    let (scratch, samples) = recorded_odd_names();
    assert!(
        pprof(&scratch, "-sample_index=samples -top").contains(&format!(" of {samples} total"))
    );
    assert!(pprof(&scratch, "-tags").contains("): 7 8\n"));
}

fn reader(scratch: &Scratch, script: &str) -> String {
    scratch.shell(&format!("PATH={FOLDER}/node_modules/.bin:$PATH; {script}")).succeed().stdout
}

#[test]
fn the_firefox_profiler_finds_our_samples() {
    if !has_node_packages() {
        return;
    }
    let scratch = recorded_calls("");
    let script = "selfprof export -o a.firefox.json; trap 'profiler-cli stop --all >&2' EXIT
                  profiler-cli load --session a a.firefox.json >&2 || true # it gives its daemon only 0.5 s
                  for try in {1..120}; do profiler-cli thread select --session a t-0 >&2 && break; sleep 0.5; done
                  profiler-cli thread functions --session a --json";
    let theirs: Value = serde_json::from_str(&reader(&scratch, script)).unwrap();
    let ours = scratch.report("--children --inline");
    for name in ["leaf", "recurse", "guest"] {
        let function = theirs["functions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|function| function["name"] == name)
            .unwrap();
        assert_eq!(function["selfSamples"], row(&ours, name)["samples"], "{function:#}");
        assert_eq!(function["totalSamples"], row(&ours, name)["total_samples"], "{function:#}");
    }
}

#[test]
fn chromes_trace_engine_finds_states_samples_and_phases() {
    if !perf_events() {
        return;
    }
    if !has_node_packages() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    scratch.selfprof("supervise --keep kept -- ./shares 100").succeed();
    let file = "kept/outer-record.data";
    let script =
        format!("selfprof export -i {file} -o a.trace.json; node {FOLDER}/trace.mjs a.trace.json");
    let theirs: Value = serde_json::from_str(&reader(&scratch, &script)).unwrap();
    let threads = scratch.selfprof(&format!("threads --format json -i {file}")).json();
    let running: f64 = threads["threads"]
        .as_array()
        .unwrap()
        .iter()
        .map(|thread| thread["running_ns"].as_f64().unwrap())
        .sum();
    assert!(
        (theirs["state running"].as_f64().unwrap() * 1e3 / running - 1.0).abs() < 0.001,
        "{theirs:#}"
    );
    assert!(theirs["phase record.drain"].as_f64() > Some(0.0), "{theirs:#}");
    assert_eq!(theirs["sample"], scratch.report(&format!("-i {file}"))["events"][0]["samples"]);
}
