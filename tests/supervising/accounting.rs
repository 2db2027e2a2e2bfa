//! Phases, drains, and the recordings that are kept.

use serde_json::Value;

use super::{find, list, number, phase, scratch, sum, supervise, supervise_planted};
use crate::support::{Run, Scratch, User, have, perf_events, rows};

#[test]
fn accounts_for_the_profiler_and_its_rings() {
    if !perf_events() {
        return;
    }
    for user in User::both() {
        let scratch = scratch(user);
        let outcome = supervise(&scratch, "--timeline --keep kept -m 1M -- ./shares 400").json();
        assert_eq!(outcome["workload"]["top"][0]["symbol"], "sixty");
        check_phases(&outcome);
        check_drains(&outcome);
        check_kept(&scratch, &outcome);
        if user == User::Current {
            let chain = outcome["ring"]["wakeup_chain"].to_string();
            assert!(chain.contains("try_to_wake_up") && chain.contains("irq_work"), "{chain}");
        }
    }
}

fn check_phases(outcome: &Value) {
    for name in ["setup", "drain", "order", "unwind", "write", "finish"] {
        assert!(number(&phase(outcome, &format!("record.{name}"))["cpu_ns"]) > 0.0);
    }
    for name in ["open", "read", "load", "symbolize", "analyze", "render"] {
        assert!(number(&phase(outcome, &format!("report.{name}"))["wall_ns"]) > 0.0);
    }
    let profiler = &outcome["profiler"];
    let (named, all) = (sum(&outcome["phases"], "cpu_ns"), number(&profiler["cpu_ns"]));
    assert_eq!(named + number(&profiler["unattributed_cpu_ns"]), all);
    assert!(named >= 0.9 * all, "{profiler:#}");
    assert!(
        sum(&outcome["phases"], "page_faults") > 0.8 * sum(&profiler["processes"], "page_faults")
    );
    assert!(
        number(&phase(outcome, "record.wait")["switches"])
            >= number(&outcome["ring"]["drains"]) / 4.0
    );
    assert!(
        list(&profiler["processes"]).iter().all(|process| number(&process["peak_rss_bytes"]) > 1e6)
    );
    assert!(number(&outcome["disturbance"]["bookkeeping_ns"]) > 0.0);
}

/// Each ring's drains follow one another without a gap, and carry all the stack copies.
fn check_drains(outcome: &Value) {
    let (ring, drains) = (&outcome["ring"], &outcome["timeline"]["drains"]);
    let mut heads = std::collections::HashMap::new();
    for drain in list(drains) {
        let head = heads.insert(drain["ring"].to_string(), number(&drain["new_head"]));
        assert_eq!(head.unwrap_or(0.0), number(&drain["old_head"]));
        assert_eq!((number(&drain["fill"]) * f64::from(1 << 20)).round(), number(&drain["bytes"]));
        assert!(number(&drain["fill"]) <= 0.25 || drain["delay_ns"].is_u64(), "{drain}");
        assert!(drain["recorder_cpu"].is_u64());
    }
    assert_eq!(number(&ring["drains"]), list(drains).len() as f64);
    assert_eq!(number(&ring["bytes"]), heads.values().sum::<f64>());
    assert_eq!(ring["bytes"], phase(outcome, "record.drain")["bytes"]);
    let each = number(&ring["bytes"]) / number(&outcome["workload"]["samples"]);
    assert!((32_768.0..36_000.0).contains(&each), "{each} bytes a sample");
    assert!(!list(&outcome["timeline"]["switches"]).is_empty());
}

fn check_kept(scratch: &Scratch, outcome: &Value) {
    assert_eq!(
        scratch.report("-i kept/inner.data --dsos shares")["events"][0]["rows"][0]["symbol"],
        "sixty"
    );
    let outer = scratch.report("-i kept/outer-record.data -s phase,comm,pid");
    assert!(
        rows(&outer)
            .iter()
            .all(|row| row["comm"] != "shares" && row["pid"] == rows(&outer)[0]["pid"])
    );
    let unwinding = rows(&outer).iter().filter(|row| row["phase"] == "record.unwind");
    let samples: f64 = unwinding.map(|row| number(&row["samples"])).sum();
    assert_eq!(samples, number(&phase(outcome, "record.unwind")["samples"]));
}

#[test]
fn a_planted_cost_shows_in_its_phase_at_its_size() {
    if !perf_events() {
        return;
    }
    let scratch = scratch(User::Ordinary);
    let old = supervise(&scratch, "--keep old -- ./shares 100").json();
    std::fs::hard_link(scratch.binary(), scratch.path("other-build"))
        .or_else(|_| std::os::unix::fs::symlink(scratch.binary(), scratch.path("other-build")))
        .unwrap();
    let arguments = "--profiler ./other-build --keep new -- ./shares 100";
    let new = supervise_planted(&scratch, "spin", arguments).json();
    let write = phase(&new, "record.write");
    let gain = (number(&write["cpu_ns"]) - number(&phase(&old, "record.write")["cpu_ns"])) / 1e6;
    assert!((290.0..320.0).contains(&gain), "{gain} ms");
    assert_eq!(write["top"][0]["symbol"], "planted_cost");
    assert!((120.0..190.0).contains(&number(&write["top"][0]["samples"])), "{write}");

    let filtered = scratch.report("-i new/outer-record.data --phase record.write");
    assert_eq!(filtered["events"][0]["samples"], write["samples"]);
    let diff = |flags: &str| {
        let files = "old/outer-record.data new/outer-record.data";
        scratch.selfprof(&format!("diff --format json {flags} {files}")).json()["events"][0]["rows"]
            .take()
    };
    assert_eq!(find(&diff("-s phase"), "phase", "record.write")["verdict"], "slower");
    let by_function = diff("-s phase,symbol");
    let planted = find(&by_function, "symbol", "planted_cost");
    assert_eq!(
        (&planted["phase"], &planted["verdict"]),
        (&"record.write".into(), &"slower".into())
    );
}

#[test]
fn supervises_any_reader_of_an_existing_recording() {
    let scratch = scratch(User::Ordinary);
    scratch.selfprof("record -- ./shares 100").succeed();
    let reader = "--reader 'export --format folded -o -'";
    let outcome = supervise(&scratch, &format!("--input perf.data --keep kept {reader}")).json();
    assert!(
        list(&outcome["phases"])
            .iter()
            .all(|phase| phase["name"].as_str().unwrap().starts_with("report."))
    );
    assert!(number(&phase(&outcome, "report.export")["cpu_ns"]) > 0.0);
    assert!(
        std::fs::read_to_string(scratch.path("kept/report.txt")).unwrap().contains("main;sixty")
    );

    let csv = scratch
        .selfprof("supervise --outer-freq 99 -i perf.data --reader 'diff {} {}' --format csv")
        .succeed();
    assert!(
        csv.stdout.starts_with("name,wall_ns,cpu_ns,") && csv.stdout.contains("\nreport.load,")
    );
    let message = supervise(&scratch, "-i perf.data --reader 'report --event none'").fail(1);
    assert!(
        message.contains("the reader exited with status 1") && message.contains("no event `none`"),
        "{message}"
    );
    assert!(supervise(&scratch, "-i missing.data").fail(1).contains("missing.data"));
    supervise(&scratch, "-i perf.data -F 99").fail(2);
}

#[test]
fn has_a_workload_of_its_own() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    let text = scratch.selfprof("supervise -F 199 --outer-freq 499 --timeline").succeed().stdout;
    let place = |words| text.find(words).unwrap_or_else(|| panic!("no `{words}` in {text}"));
    assert!(
        place("count_primes") < place("Profiler, record")
            && place("Profiler, record") < place("Profiler, report")
    );
    for words in [
        "longest_collatz",
        "drains took",
        "Supervision:",
        "phase  record.setup",
        "drain  ring",
        "switch blocks",
    ] {
        place(words);
    }
}

#[test]
fn the_request_for_phases_does_not_reach_the_workload() {
    let scratch = scratch(User::Ordinary);
    let workload = "sh -c 'env; ls -l /proc/$$/fd/'";
    let seen = supervise(&scratch, &format!("-- {workload}")).succeed().stderr;
    assert!(seen.contains("HOME=") && seen.contains(" 2 -> "), "{seen}");
    assert!(!seen.to_lowercase().contains("journal") && !seen.contains("perf_event"), "{seen}");
    assert_eq!(scratch.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn supervises_perf_as_two_phases() {
    if !have("perf") {
        return;
    }
    let scratch = scratch(User::Ordinary);
    let outcome = supervise(&scratch, "--profiler perf -F 499 --keep kept -- ./shares 1000").json();
    let names: Vec<_> = list(&outcome["phases"]).iter().map(|phase| &phase["name"]).collect();
    assert_eq!(names, ["record", "report"]);
    assert_eq!(sum(&outcome["phases"], "cpu_ns"), number(&outcome["profiler"]["cpu_ns"]));
    assert!(
        number(&phase(&outcome, "record")["cpu_ns"]) < 1e9,
        "the workload's time is not perf's"
    );
    assert_eq!(outcome["workload"]["top"][0]["symbol"], "sixty");
    assert!(std::fs::read_to_string(scratch.path("kept/report.txt")).unwrap().contains("sixty"));
    assert!(supervise(&scratch, "--profiler ls").fail(1).contains("neither perf nor selfprof"));
}

#[test]
fn perf_is_asked_for_stacks_only_if_they_are_wanted() {
    let scratch = Scratch::new();
    scratch
        .shell("printf '#!/bin/sh\\necho perf version 0; echo \"$@\" >> calls' > perf")
        .succeed();
    for (flags, expected) in [("-g", "record -g -o"), ("-g --call-graph none", "record -o")] {
        let script = format!("chmod +x perf; selfprof supervise --profiler ./perf {flags} -- true");
        scratch.shell(&format!("rm -f calls; {script}")).finish();
        let calls = std::fs::read_to_string(scratch.path("calls")).unwrap();
        assert!(calls.contains(expected), "{calls}");
    }
}
