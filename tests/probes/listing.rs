//! `probe`, and what is said of mistakes.

use serde_json::{Value, json};

use super::{build, line_of};
use crate::support::{Run, Scratch};

#[test]
fn functions_lines_and_variables_are_listed() {
    let scratch = Scratch::new();
    build(&scratch, "calls.c", "");
    let list =
        |flags: &str| scratch.selfprof(&format!("probe -x program --format json {flags}")).json();
    assert_eq!(
        list("--funcs 'no?e'")["functions"],
        json!([{"symbol": "note", "instances": 0, "inlined": 2}])
    );

    let (lines, number) = (list("--line rounds"), line_of(&scratch, "calls.c", "in the loop"));
    let in_loop =
        lines["lines"].as_array().unwrap().iter().find(|line| line["line"] == number).unwrap();
    assert_eq!(in_loop["relative_line"], 2);
    assert_eq!(in_loop["source"], "sink = round * 7; // in the loop");

    let variables = list("--vars wild");
    let describe =
        |variable: &Value| json!([variable["name"], variable["type"], variable["location"]]);
    assert_eq!(
        variables["variables"].as_array().unwrap().iter().map(describe).collect::<Value>(),
        json!([["order", "order*", "%di"], ["scale", "double", "<in-float-register>"]])
    );
}

#[test]
fn mistakes_get_their_remedy_before_the_workload_runs() {
    let scratch = Scratch::new();
    build(&scratch, "calls.c", "");
    for (probe, remedy) in [
        ("hnadle", "did you mean handle?"),
        ("handle ordr", "did you mean order?"),
        ("handle order->cuont", "did you mean count?"),
        ("handle *order", "name one of its fields"),
        ("handle order->sizes[2][0]", "has no element 2"),
        ("handle+1", "inside an instruction"),
        ("note%return", "inlined everywhere"),
        ("cals.c:3", "did you mean calls.c?"),
        ("calls.c:1", "no code of its own; try"),
    ] {
        let refused = scratch.selfprof("record --probe").args([probe, "./program"]).finish();
        assert_eq!((refused.status.code(), &*refused.stdout), (Some(125), ""), "{probe}");
        assert!(refused.stderr.contains(remedy), "{probe}: {}", refused.stderr);
    }
    build(&scratch, "calls.c", "-g0");
    assert!(scratch.selfprof("record --probe 'handle id' ./program").fail(125).contains("with -g"));
}
