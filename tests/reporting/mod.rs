//! `report`, `script` and folded stacks, against workloads of known shape.

mod advice;
mod own_code;
mod shaping;

use serde_json::Value;

use crate::support::{Run, Scratch, User, have, row, rows, share};

#[track_caller]
fn assert_near(actual: f64, expected: f64, within: f64) {
    assert!((actual - expected).abs() <= within, "{actual} is not within {within} of {expected}");
}

fn recorded_calls() -> Scratch {
    let scratch = Scratch::new();
    scratch.build("reporting/calls.c", "calls", "");
    scratch.selfprof("record -F 2000 -- ./calls").succeed();
    scratch
}

fn samples(report: &Value) -> u64 {
    report["events"][0]["samples"].as_u64().unwrap()
}

#[test]
fn shares_are_within_three_points_for_root_and_others() {
    for user in User::both() {
        let scratch = Scratch::of(user);
        scratch.build("workloads/shares.c", "shares", "");
        let report = scratch.selfprof("run --format json -- ./shares 1000").json();
        for (function, expected) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
            assert_near(share(&report, function), expected, 3.0);
        }
        assert_eq!(report["quality"]["lost_samples"], 0);
    }
}

#[test]
fn run_keeps_json_clean_and_ends_with_the_workloads_status() {
    let finished =
        Scratch::new().selfprof("run --format json -- sh -c 'echo hello; exit 3'").finish();
    assert_eq!(finished.status.code(), Some(3));
    assert!(serde_json::from_str::<Value>(&finished.stdout).unwrap()["warnings"].is_array());
    assert!(finished.stderr.contains("hello"));
}

#[test]
fn children_count_recursion_once_and_inline_splits_rows() {
    let scratch = recorded_calls();
    let report = scratch.report("--children");
    for (function, expected) in
        [("main", 100.0), ("leaf", 75.0), ("recurse", 50.0), ("host", 25.0), ("guest", 0.0)]
    {
        assert_near(share(&report, function), expected, 6.0);
    }
    assert_eq!(
        rows(&report).iter().map(|row| row["samples"].as_u64().unwrap()).sum::<u64>(),
        samples(&report)
    );
    let split = scratch.report("--inline --children");
    assert_near(share(&split, "guest"), 25.0, 6.0);
    assert!(row(&split, "host")["samples"].as_u64() < Some(3));
    assert_eq!(rows(&scratch.report("-s srcline"))[0]["srcline"], "calls.c:5");
}

#[test]
fn trees_show_callers_lines_and_source() {
    let scratch = recorded_calls();
    let report = scratch.report("--callers leaf --source");
    let nodes = report["events"][0]["callers"].as_array().unwrap();
    let left = nodes.iter().find(|node| node["symbol"] == "left").unwrap();
    assert_eq!((&left["depth"], &left["line"]), (&1.into(), &8.into()));
    assert_eq!(left["source"], "leaf(60); /* the call in left */");

    let tree = scratch.selfprof("report --tree --source").succeed().stdout;
    let below_left = tree.lines().skip_while(|line| !line.contains("left  calls.c:8")).nth(1);
    assert!(below_left.unwrap().ends_with("/* the call in left */"), "{tree}");
    assert!(tree.contains("guest (inlined)"), "{tree}");
    let script = scratch.selfprof("script --source").succeed().stdout;
    assert!(script.contains("  calls.c:8\n      leaf(60); /* the call in left */\n"));
    assert!(scratch.selfprof("report --callers laef").fail(1).contains("did you mean `leaf`"));

    std::fs::remove_file(scratch.path("calls.c")).unwrap();
    assert!(
        scratch
            .selfprof("report --callers leaf --source")
            .succeed()
            .stdout
            .contains("[source missing")
    );
}

#[test]
fn filters_select_samples() {
    let scratch = recorded_calls();
    let all = scratch.report("-s pid,comm,symbol");
    let count = |filter: &str| samples(&scratch.report(filter));
    let pid = &rows(&all)[0]["pid"];
    assert_eq!(
        count(&format!("--pid {pid} --tid {pid},1 --comms calls,other --cpu 0-4095")),
        samples(&all)
    );
    assert_eq!(count("--symbols leaf --dsos calls"), row(&all, "leaf")["samples"]);
    assert_eq!(count("--time 50%/1") + count("--time 50%/2"), samples(&all));
    for nothing in
        ["--pid 1", "--comms other", "--dsos other", "--cpu 4095", "--time 0,1", "--time +1000,"]
    {
        assert_eq!(count(nothing), 0, "{nothing}");
    }
    assert!(scratch.selfprof("report --event nonesuch").fail(1).contains("choose among"));
    assert!(scratch.selfprof("report -s nonesuch").fail(2).contains("srcline"));
}

#[test]
fn json_gives_units_and_the_kinds_of_warnings() {
    let scratch = recorded_calls();
    assert_eq!(scratch.report("")["events"][0]["unit"], "ns");
    for command in ["report", "diff perf.data perf.data"] {
        let line = format!("{command} --format json --dsos calls --symfs .");
        let document = scratch.selfprof(&line).json();
        let notices = document["notices"].as_array().unwrap();
        let messages = notices.iter().map(|notice| notice["message"].clone());
        assert_eq!(document["warnings"], Value::from_iter(messages));
    }
    let empty = scratch.report("--comms nobody");
    assert!(
        empty["notices"].as_array().unwrap().iter().any(|notice| notice["kind"] == "no-samples")
    );
}

#[test]
fn text_fits_the_terminal_and_csv_has_the_rows() {
    let scratch = recorded_calls();
    for view in ["--children -s comm,dso,symbol", "--tree --percent-limit 0"] {
        let text =
            scratch.selfprof(&format!("report {view}")).env("COLUMNS", "62").succeed().stdout;
        assert!(text.lines().next().unwrap().contains("samples at 2,000 Hz"), "{text}");
        assert!(text.lines().skip(2).all(|line| line.chars().count() <= 62), "{text}");
    }
    let csv = scratch.selfprof("report --format csv --limit 1").succeed().stdout;
    let lines: Vec<_> = csv.lines().collect();
    assert_eq!(lines[0], "event,dso,symbol,samples,period,total_samples,total_period");
    assert!(
        lines.len() == 2
            && lines[1]
                .contains(&format!(",calls,leaf,{},", rows(&scratch.report(""))[0]["samples"]))
    );
}

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    let scratch = Scratch::new();
    scratch.build("reporting/calls.c", "calls", "");
    scratch.selfprof("record -F 4000 --keep-stacks -- ./calls").succeed();
    let [one, many] = ["1", "7"].map(|threads| {
        scratch.selfprof("report --tree --format json").env("RAYON_NUM_THREADS", threads).json()
    });
    assert_eq!(one, many);
}

#[test]
fn inferno_folds_script_into_our_folded_stacks() {
    if !have("inferno-collapse-perf") {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("reporting/odd_names.cpp", "odd name", "");
    scratch.selfprof("record -- './odd name'").succeed();
    let sorted = |script: &str| scratch.shell(&format!("{script} | sort")).succeed().stdout;
    let ours = sorted("selfprof export --format folded");
    assert!(
        ours.contains("odd_name;_start;") && ours.contains("{anonymous}::Pointer::operator→"),
        "{ours}"
    );
    assert_eq!(sorted("selfprof script -F -period | inferno-collapse-perf"), ours);
    assert_eq!(
        sorted("selfprof script | inferno-collapse-perf"),
        sorted("selfprof export --format folded --weight period")
    );
}

#[test]
fn script_has_perfs_layout() {
    if !have("perf") {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    scratch.selfprof("record --call-graph none -- ./shares 50").succeed();
    for fields in ["", "-F comm,pid,tid,time,ip,sym --ns"] {
        let [ours, perfs] = ["selfprof", "perf"].map(|tool| {
            scratch
                .shell(&format!("{tool} script {fields} | grep sixty | tr -s ' '"))
                .succeed()
                .stdout
        });
        assert_eq!(ours, perfs);
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = recorded_calls();
    let finished = scratch.shell("set -o pipefail; selfprof script | head -1").succeed();
    let usual = scratch.selfprof("script").succeed().stderr;
    assert_eq!(finished.stdout.lines().count(), 1);
    assert!(usual.starts_with(&finished.stderr), "{}", finished.stderr);
}

#[test]
fn a_closed_pipe_hides_no_status() {
    let scratch = Scratch::of(User::Ordinary);
    for (command, code) in [("run", 7), ("threads", 7), ("stat", 7), ("supervise", 1)] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = scratch.selfprof(&format!("{command} -- sh -c 'exit 7'"));
        let messages = command.stdout(closed).fail(code);
        assert!(!messages.contains("pipe"), "{messages}");
    }
}
