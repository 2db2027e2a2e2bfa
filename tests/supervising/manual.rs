//! The commands of the page on debugging selfprof with itself.

use serde_json::Value;

use super::{list, number, scratch, supervise};
use crate::support::{Run, User, is_root, perf_events};

const PAGE: &str = include_str!("../../docs/self-debugging.md");

#[test]
fn the_manual_debugs_selfprof_with_selfprof() {
    if !is_root() {
        return;
    }
    let scratch = scratch(User::Current);
    // A copy stands for the page's build, so that the probe is in no other test's binary.
    scratch
        .shell("mkdir -p target/probing; cp \"$(command -v selfprof)\" target/probing")
        .succeed();
    let blocks = PAGE.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let outputs: Vec<_> = blocks
        .filter(|block| !block.starts_with("cargo "))
        .map(|block| {
            scratch.shell(&format!("PATH=$PWD/target/probing:$PATH\n{block}")).succeed().stdout
        })
        .collect();
    let [lines, variables, timeline, script] = &outputs[..] else { panic!("{outputs:?}") };
    assert!(lines.contains("let size = head - tail;"), "{lines}");
    assert!(["head", "tail", "size"].iter().all(|name| variables.contains(name)), "{variables}");
    assert!(script.contains("head=") && script.contains("Drain::run"), "{script}");
    assert!(timeline.contains("sched:sched_switch") && timeline.contains("switch runs"));
    assert!(
        timeline
            .lines()
            .any(|line| line.contains("sched:sched_waking") && line.contains("irq_work"))
    );

    // The probe reads from outside what the recorder says of itself.
    let numbers = |line: &str, names: &[&str]| -> Vec<u64> {
        let digits = |name| {
            line.split_once(name)
                .unwrap()
                .1
                .split(|character: char| !character.is_ascii_digit())
                .next()
        };
        names.iter().map(|name| digits(*name).unwrap().parse().unwrap()).collect()
    };
    let with = |words| timeline.lines().filter(move |line| line.contains(words));
    let probed: Vec<_> =
        with(" size=").map(|line| numbers(line, &["tail=", "head=", "size="])).collect();
    let told = with("drain  ring").map(|line| numbers(line, &["head ", " to "]));
    let told: Vec<_> =
        told.map(|fields| vec![fields[0], fields[1], fields[1] - fields[0]]).collect();
    assert!(told.len() > 3, "{timeline}");
    assert_eq!(probed.into_iter().filter(|fields| fields[2] > 0).collect::<Vec<_>>(), told);
}

#[test]
fn an_ordinary_user_has_outer_events_but_no_probes() {
    if !perf_events() {
        return;
    }
    let scratch = scratch(User::Ordinary);
    let outcome =
        supervise(&scratch, "--outer-event page-faults/period=20/ --timeline -- true").json();
    let samples = number(&outcome["outer_events"][0]["samples"]);
    let faults = super::sum(&outcome["profiler"]["processes"], "page_faults");
    assert!(samples > faults / 60.0 && samples <= faults / 15.0, "{samples} of {faults}");
    let hits: &[Value] = list(&outcome["timeline"]["hits"]);
    assert!(hits.len() as f64 == samples && hits.iter().all(|hit| !list(&hit["chain"]).is_empty()));
    assert!(supervise(&scratch, "--probe drain_ring -- true").fail(1).contains("needs root"));
}
