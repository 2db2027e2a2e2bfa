//! The answer with which a supervision opens, its sources, attaches, and two builds.

use super::{find, list, number, phase, scratch, supervise, supervise_planted};
use crate::support::{Run, User, perf_events};

#[test]
fn opens_with_the_answer_and_keeps_small_things_for_verbose() {
    let scratch = scratch(User::Ordinary);
    let show = |flags: &str| {
        let line = format!("supervise --outer-freq 499 {flags} -- ./shares 100");
        scratch.selfprof(&line).succeed().stdout
    };
    let (brief, verbose) = (show(""), show("-v"));
    let labels: Vec<_> = brief.lines().take(5).filter_map(|line| line.split(':').next()).collect();
    assert_eq!(labels, ["Cost", "One-time cost", "Lost", "Costliest", "To change"], "{brief}");
    assert!(brief.contains("% of the workload's CPU time"), "{brief}");
    assert!(brief.contains("smaller phases") && !verbose.contains("smaller phases"), "{brief}");
    assert!(verbose.contains("record.describe"), "{verbose}");
}

#[test]
fn only_the_first_recording_of_a_binary_pays_for_the_cache() {
    let scratch = scratch(User::Ordinary);
    // Static, since a library is copied by whichever run first has a sample in it.
    let program = scratch.build("workloads/shares.c", "shares", "-static");
    let size = program.metadata().unwrap().len() as f64;
    let [first, second] = [0; 2].map(|_| supervise(&scratch, "-- ./shares 100").json());
    let copied = |outcome: &serde_json::Value| {
        let fills =
            list(&outcome["phases"]).iter().filter(|phase| phase["name"] == "record.fill_cache");
        fills.map(|fill| number(&fill["bytes"])).sum::<f64>()
    };
    assert_eq!(phase(&first, "record.fill_cache")["once"], "binary");
    assert!(copied(&first) >= size && copied(&second) < size, "{first:#}{second:#}");
    let headline = &first["headline"];
    assert!(headline["one_time"].as_str().unwrap().contains("into the cache"), "{headline:#}");
    assert!(!headline["costliest"].as_str().unwrap().contains("cache"), "{headline:#}");
    assert!((0.95e8..1.6e8).contains(&number(&first["workload_cpu_ns"])), "{first:#}");
}

#[test]
fn diagnoses_a_lossy_attach_and_leaves_its_target_running() {
    if !perf_events() {
        return;
    }
    let scratch = scratch(User::Ordinary);
    let mut target = scratch.command("./shares").arg("20000").spawn().unwrap();
    let flags = format!("-p {} --duration 0.4 -m 64K -F 9999", target.id());
    let finished = supervise(&scratch, &flags).finish();
    let was_running = target.try_wait().unwrap().is_none();
    target.kill().and_then(|()| target.wait()).unwrap();
    assert!(finished.status.success() && was_running, "{}", finished.stderr);
    let outcome: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(outcome["headline"]["is_lossy"], true);
    assert!(outcome["headline"]["changes"].to_string().contains("-m"), "{outcome:#}");
    assert!(number(&outcome["workload_cpu_ns"]) > 0.0);
    assert!(supervise(&scratch, "-p 2147483647").fail(1).contains("2147483647"));
    supervise(&scratch, "-p 1 --runs 3").fail(2);
}

#[test]
fn the_children_of_an_attached_process_count_as_workload() {
    if !perf_events() {
        return;
    }
    let scratch = scratch(User::Ordinary);
    // The parent only forks. The attach lasts until two more children have ended.
    let script = "touch ended; (while [ ! -e enough ]; do ./shares 100; echo >> ended; done) > /dev/null 2>&1 &
        trap 'touch enough' EXIT
        TMPDIR=tmp selfprof supervise --format json --outer-freq 499 -p $! -- \\
            sh -c ': > ended; until [ $(wc -l < ended) -gt 2 ]; do sleep 0.05; done'";
    let outcome = scratch.shell(script).json();
    assert!(number(&outcome["workload_cpu_ns"]) > 1e8, "{outcome:#}");
}

#[test]
fn accounts_for_the_ptrace_sampler() {
    let outcome = supervise(&scratch(User::Ordinary), "--sampler ptrace -- ./shares 100").json();
    let source = find(&outcome["sources"], "name", "ptrace");
    assert_eq!(source["samples"], outcome["workload"]["samples"]);
    assert!(number(&source["cpu_ns"]) > 0.0);
}

#[test]
fn accounts_for_looks_at_blocked_threads_and_for_the_heap() {
    let scratch = scratch(User::Ordinary);
    scratch.build("comparing/workloads/block.c", "block", "");
    for (flag, name) in [("--wall", "looks at blocked threads"), ("--heap", "heap")] {
        let outcome = supervise(&scratch, &format!("{flag} -- ./block 40 200")).json();
        let source = find(&outcome["sources"], "name", name);
        assert!(number(&source["samples"]) > 0.0 && number(&source["cpu_ns"]) > 0.0, "{source}");
    }
}

#[test]
fn a_cost_planted_in_one_build_is_the_phase_that_got_slower() {
    let scratch = scratch(User::Ordinary);
    let old = format!("#!/bin/sh\nPLANT= exec {} \"$@\"", scratch.binary().display());
    scratch.shell(&format!("echo '{old}' > old; chmod +x old")).succeed();
    let arguments = "--against ./old --runs 3 --call-graph none -- ./shares 10";
    let compared = supervise_planted(&scratch, "spin", arguments).json();
    let write = &compared["phases"][0];
    assert!(write["name"] == "record.write" && write["verdict"] == "slower", "{compared:#}");
    assert!((290e6..330e6).contains(&(number(&write["new_ns"]) - number(&write["old_ns"]))));
    assert_eq!(find(&compared["processes"], "name", "record")["verdict"], "slower");
}

#[test]
fn a_recording_stores_what_its_recorder_cost() {
    let scratch = scratch(User::Ordinary);
    let outcome = supervise(&scratch, "--keep kept -- ./shares 200").json();
    let (stored, seen) = (&scratch.report("-i kept/inner.data")["recorder"], &outcome["profiler"]);
    let seen = find(&seen["processes"], "name", "record");
    let around =
        ["record.start", "record.exit"].map(|name| number(&phase(&outcome, name)["cpu_ns"]));
    let expected = number(&seen["cpu_ns"]) - around[0] - around[1];
    assert!((0.7..1.1).contains(&(number(&stored["cpu_ns"]) / expected)), "{stored} {seen}");
    let memory = number(&stored["peak_rss_bytes"]) / number(&seen["peak_rss_bytes"]);
    assert!((0.8..1.2).contains(&memory), "{stored} {seen}");
    let messages = scratch.selfprof("record -- true").succeed().stderr;
    assert!(messages.trim_end().ends_with(" MB of memory"), "{messages}");
}
