//! Real recordings of loops whose slow instruction is known.

use std::collections::BTreeMap;

use super::{annotate, has, list, number, sum, top};
use crate::support::{Run, Scratch, User, have, perf_events};

fn recorded(user: User, flags: &str, milliseconds: u32) -> Scratch {
    let scratch = Scratch::of(user);
    scratch.build("annotating/culprits.c", "culprits", "");
    scratch.selfprof(&format!("record {flags} -- ./culprits {milliseconds}")).succeed();
    scratch
}

#[test]
fn the_top_likely_instruction_is_the_slow_one() {
    let scratch = recorded(User::Ordinary, "-e cpu-clock:ppp --call-graph none", 200);
    for (function, culprit) in [
        ("division", "div "),
        ("pointer_chase", "(%rax),%rax"),
        ("locked_add", "lock add"),
        ("ends_block", "div "),
        ("ends_loop", "div "),
    ] {
        let annotation = annotate(&scratch, function);
        let instructions = list(&annotation, "instructions");
        assert_eq!(annotation["precision"], "skids");
        assert!(has(top(instructions, "likely_samples"), "text", culprit), "{annotation:#}");
        assert!(!has(top(instructions, "samples"), "text", culprit), "{annotation:#}");
        let moved = |way| number(&annotation["events"][0], way);
        assert_eq!(
            sum(instructions, "likely_samples") + moved("moved_out"),
            sum(instructions, "samples") + moved("moved_in")
        );
        assert_eq!(sum(list(&annotation, "lines"), "samples"), sum(instructions, "samples"));
    }
}

#[test]
fn page_faults_stay_on_their_store() {
    if !perf_events() {
        return;
    }
    for user in User::both() {
        let scratch = recorded(user, "-e page-faults -c 1 --call-graph none", 0);
        let annotation = annotate(&scratch, "touch_pages");
        assert_eq!(annotation["precision"], "exact");
        let store = top(list(&annotation, "instructions"), "samples");
        assert!(has(store, "text", "movb"), "{store}");
        assert_eq!([number(store, "samples"), number(store, "likely_samples")], [500, 500]);
        assert!(has(top(list(&annotation, "lines"), "likely_samples"), "source", "/* faults */"));
    }
}

#[test]
fn recorded_counts_are_those_of_perf_annotate() {
    if !have("perf") || !have("objdump") {
        return;
    }
    let scratch = recorded(User::Current, "-e cpu-clock -F 4000", 60);
    for function in ["locked_add", "ends_block"] {
        let script = format!("perf annotate --stdio -n --no-source -s {function}");
        let text = scratch.shell(&script).succeed().stdout;
        let row = |line: &str| {
            let mut parts = line.split(':').map(str::trim);
            let samples: u64 = parts.next()?.parse().ok().filter(|samples| *samples > 0)?;
            Some((u64::from_str_radix(parts.next()?, 16).ok()?, samples))
        };
        let theirs: BTreeMap<_, _> = text.lines().filter_map(row).collect();
        let annotation = annotate(&scratch, function);
        let ours = list(&annotation, "instructions").iter();
        let ours = ours.map(|row| (number(row, "address"), number(row, "samples")));
        assert!(!theirs.is_empty(), "{text}");
        assert_eq!(ours.filter(|row| row.1 > 0).collect::<BTreeMap<_, _>>(), theirs);
    }
}

#[test]
fn doctor_measures_the_skid_of_timers_and_faults() {
    if !perf_events() {
        return;
    }
    let document = Scratch::of(User::Ordinary).selfprof("doctor --skid --format json").json();
    let of = |event: &'static str| {
        list(&document, "skid").iter().filter(move |skid| skid["event"] == event)
    };
    assert_eq!(of("cpu-clock").count(), 3, "{document:#}");
    for timer in of("cpu-clock") {
        assert!(number(timer, "samples") > 50 && number(timer, "median_skid") > 0, "{timer}");
    }
    let faults = of("page-faults").next().unwrap();
    assert!(number(faults, "samples") > 0, "{faults}");
    assert_eq!(faults["on_culprit"], faults["samples"]);
}
