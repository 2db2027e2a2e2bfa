//! Every JSON field and CSV column of the release is still there, with its type.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Both;
use crate::support::{Run, is_root, perf_events};

const WITH_JSON_AND_CSV: [&str; 20] = [
    "report",
    "report --children --inline",
    "report --sort comm,pid,tid,dso,symbol,srcline",
    "report --tree",
    "report --callers sixty",
    "report -i probed --latency sixty",
    "diff perf.data other",
    "diff --old perf.data perf.data --new other other",
    "diff --stream perf.data other",
    "annotate sixty",
    "threads",
    "threads -i waits",
    "threads {} -- ./program 20",
    "stat -r 2 {} -- ./program 5",
    "stat --per-thread {} -- ./program 5",
    "doctor",
    "doctor --events",
    "run -o third {} -- ./program 50",
    "ab --runs 2 './program 20' './program 40'",
    "supervise --runs 2 --timeline {} -- ./program 50",
];
const WITH_JSON: [&str; 4] = [
    "inspect",
    "probe -x program --funcs",
    "probe -x program --line sixty",
    "probe -x program --vars sixty",
];

/// The path and the type of each field. A field whose value is null has any type.
fn shape(path: &str, value: &Value, found: &mut BTreeSet<(String, &'static str)>) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| shape(&format!("{path}[]"), item, found));
            "array"
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| shape(&format!("{path}.{name}"), field, found));
            "object"
        }
    };
    found.insert((path.into(), kind));
}

/// The fields of `old` that `present` lacks. With `is_rerun` they come from two runs of a workload,
/// in one of which a list may be empty, or a figure unknown.
fn missing(old: &Value, present: &Value, is_rerun: bool) -> Vec<(String, &'static str)> {
    let (mut wanted, mut found) = Default::default();
    shape("", old, &mut wanted);
    shape("", present, &mut found);
    let has = |path: &str| found.iter().any(|(other, _)| other == path);
    let is_excused = |path: &str| {
        let mut lists = path.match_indices("[]").map(|(at, _)| (&path[..at], &path[..at + 2]));
        let mut unknown = found.iter().filter(|(_, kind)| *kind == "null");
        let is_within = |outer: &str| {
            path.strip_prefix(outer)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        // Warnings come and go as faults are mended.
        lists.any(|(list, items)| has(list) && !has(items) && (is_rerun || list == ".warnings"))
            || is_rerun && unknown.any(|(outer, _)| is_within(outer))
    };
    let lost = wanted.difference(&found).filter(|(path, kind)| !(*kind == "null" && has(path)));
    lost.filter(|(path, _)| !is_excused(path)).cloned().collect()
}

#[test]
fn a_lost_or_changed_field_is_noticed() {
    let old = serde_json::json!({"rows": [{"a": 1, "b": "x", "c": null}]});
    let lost = |present: Value| missing(&old, &present, true).len();
    assert_eq!(lost(serde_json::json!({"rows": [{"a": 2, "b": "y", "c": 3, "d": 4}]})), 0);
    assert_eq!(lost(serde_json::json!({"rows": [{"a": "1", "c": null}]})), 2);
    assert_eq!(lost(serde_json::json!({"lines": []})), 5);
}

#[test]
fn the_releases_fields_and_columns_are_given() {
    let Some(both) = Both::with_program().filter(|_| is_root() && perf_events()) else { return };
    for line in [
        "record -- ./program 200",
        "record -o other -- ./program 400",
        "record -o probed --probe sixty --probe sixty%return -- ./program 5",
        "record -o waits --off-cpu -- sh -c 'sleep 0.02; ./program 20'",
    ] {
        both.old(line).succeed();
    }
    let in_format = |line: &str, format| match line.contains("{}") {
        true => line.replace("{}", &format!("--format {format}")),
        false => format!("{line} --format {format}"),
    };
    for line in WITH_JSON_AND_CSV.iter().chain(&WITH_JSON) {
        let is_rerun = line.contains("./program");
        let line = in_format(line, "json");
        let lost = missing(&both.old(&line).json(), &both.present(&line).json(), is_rerun);
        assert!(lost.is_empty(), "`{line}` has lost {lost:?}");
    }
    for line in WITH_JSON_AND_CSV.map(|line| in_format(line, "csv")) {
        let [old, present] = [both.old(&line), both.present(&line)]
            .map(|mut command| command.succeed().stdout.lines().next().unwrap().to_owned() + ",");
        assert!(present.starts_with(&old), "`{line}` had the columns {old} and has {present}");
    }
}
