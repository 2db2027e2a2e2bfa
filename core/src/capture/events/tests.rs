//! Events of machines that are made up in a folder, checked against perf_event_open(2).

use std::fs;

use proptest::prelude::*;

use super::{EventParser, EventSpec, parse_branch_filter};
use crate::capture::plan::{Planned, Role, default_events, plan};
use crate::capture::{Options, Rate, Stacks};
use crate::event::{AttrFlags as F, EventType, ReadFormat, SampleType as T};

const PLAIN: &[(&str, &str)] = &[
    ("cpu/type", "4"),
    ("cpu/format/event", "config:0-7,32-35"),
    ("cpu/format/umask", "config:8-15"),
    ("cpu/format/inv", "config:23"),
    ("cpu/format/ldlat", "config1:0-15"),
    ("cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
    ("power/type", "12"),
    ("power/cpumask", "0"),
    ("power/format/event", "config:0-7"),
    ("power/events/energy", "event=0x02"),
    ("power/events/energy.unit", "Joules"),
];
const HYBRID: &[(&str, &str)] = &[
    ("cpu_core/type", "4"),
    ("cpu_core/cpus", "0-1"),
    ("cpu_atom/type", "10"),
    ("cpu_atom/cpus", "2-3"),
];

fn machine(files: &[(&str, &str)]) -> (tempfile::TempDir, EventParser) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }
    let parser = EventParser::with_devices(folder.path());
    (folder, parser)
}

fn parse(files: &[(&str, &str)], text: &str) -> Vec<EventSpec> {
    machine(files).1.parse(text).unwrap()
}

fn planned(files: &[(&str, &str)], text: &str, options: &Options) -> Vec<Planned> {
    let (_folder, parser) = machine(files);
    let events = match text {
        "" => default_events(&parser, options).swap_remove(0),
        _ => parser.parse(text).unwrap(),
    };
    plan(&events, options, &parser, &[0, 1, 2, 3], &mut Vec::new()).unwrap()
}

#[test]
fn names_give_the_kernels_numbers() {
    for (text, kind, config, config1) in [
        ("cpu-cycles", 0, 0, 0),
        ("branch-misses", 0, 5, 0),
        ("faults", 1, 2, 0),
        ("LLC-store-misses", 3, 0x1_01_02, 0),
        ("dTLB-loads", 3, 3, 0),
        ("r1a8", 4, 0x1a8, 0),
        ("cpu/r1a8/", 4, 0x1a8, 0),
        ("cpu/event=0x1c2,umask=3,inv/", 4, 0x1_0080_03c2, 0),
        ("cpu/mem-loads,ldlat=30/", 4, 0x1cd, 30),
        ("mem-loads", 4, 0x1cd, 3),
        ("cpu/config=7,config1=0x10/", 4, 7, 16),
        ("power/energy/", 12, 2, 0),
        ("mem:0x1000/8:w", 5, 0, 0x1000),
    ] {
        let [event] = &parse(PLAIN, text)[..] else { panic!("{text}") };
        let attr = event.attr;
        assert_eq!((attr.kind.0, attr.config, attr.config1), (kind, config, config1), "{text}");
    }
    assert_eq!(parse(PLAIN, "energy")[0].cpus, Some(vec![0]));
}

#[test]
fn modifiers_terms_and_groups() {
    let text = "cycles:upp,mem:16/4,{cpu/event=1,period=5,name=one/k,instructions}:D,faults/freq=9,call-graph=fp/";
    let events = parse(PLAIN, text);
    let [cycles, _, one, instructions, faults] = &events[..] else { panic!("{events:?}") };
    assert_eq!(cycles.attr.flags - F::PRECISE_IP, F::EXCLUDE_KERNEL | F::EXCLUDE_HV);
    assert_eq!((cycles.name.as_str(), cycles.attr.precision()), ("cycles:upp", 2));
    assert_eq!(one.attr.flags, F::EXCLUDE_USER | F::EXCLUDE_HV | F::PINNED);
    assert_eq!((one.name.as_str(), one.attr.sample_period, one.in_group), ("one", 5, false));
    assert_eq!((instructions.attr.flags, instructions.in_group), (F::empty(), true));
    assert_eq!((faults.attr.frequency(), faults.stacks), (Some(9), Some(Stacks::FramePointers)));
}

#[test]
fn mistakes_are_named() {
    let (_folder, parser) = machine(PLAIN);
    for (text, expected) in [
        ("cylces", "`cycles` is near"),
        ("cycles:q", "modifiers"),
        ("cycles:pppp", "highest precision"),
        ("cpu/evnt=1/", "no term `evnt`"),
        ("cpu/umask=256/", "does not fit in the 8 bits"),
        ("cpu/event=x/", "not a number"),
        ("cpu/event=1", "closing `/`"),
        ("gpu/event=1/", "no such event or PMU"),
        ("{cycles,branches", "never closed"),
        ("cycles,", "no such event"),
        ("mem:16:rx", "r, w, rw or x"),
    ] {
        let message = parser.parse(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn the_default_is_cycles_where_there_is_a_pmu_and_precise_only_without_copies() {
    let by_pointers = Options { stacks: Stacks::FramePointers, ..Options::default() };
    assert_eq!(
        planned(PLAIN, "", &by_pointers)[0].spec.best_precision,
        cfg!(target_arch = "x86_64")
    );
    let [event] = &planned(PLAIN, "", &Options::default())[..] else { panic!() };
    let attr = event.spec.attr;
    assert_eq!((attr.kind, attr.config, attr.precision()), (EventType::HARDWARE, 0, 0));
    assert_eq!((attr.frequency(), attr.sample_stack_user), (Some(999), 32768));
    assert!(attr.flags.contains(F::BUILD_ID | F::CONTEXT_SWITCH | F::INHERIT | F::USE_CLOCKID));
    let stored = event.stored_attr().sample_type;
    assert_eq!(stored, T::IP | T::TID | T::TIME | T::CPU | T::PERIOD | T::CALLCHAIN);
    assert_eq!(planned(&[], "", &Options::default())[0].spec.name, "cpu-clock");
}

#[test]
fn a_hybrid_cpu_gets_both_kinds_and_mappings_from_all_cores() {
    let events = planned(HYBRID, "", &Options::default());
    let seen: Vec<_> = (events.iter())
        .map(|event| {
            (event.spec.name.as_str(), event.spec.attr.config, event.spec.cpus.clone(), event.role)
        })
        .collect();
    let expected = [
        ("cpu_core/cycles/", 4 << 32, Some(vec![0, 1]), Role::Samples),
        ("cpu_atom/cycles/", 10 << 32, Some(vec![2, 3]), Role::Samples),
        ("dummy", 9, None, Role::Switches),
        ("dummy", 9, None, Role::Mappings),
    ];
    assert_eq!(seen, expected);
    let raw = parse(HYBRID, "r3c");
    assert_eq!(
        raw.iter().map(|event| (event.attr.kind.0, event.attr.config)).collect::<Vec<_>>(),
        [(4, 0x3c), (10, 0x3c)]
    );
}

#[test]
fn a_hybrid_group_never_mixes_kinds_of_core() {
    let events = parse(HYBRID, "{cycles,instructions,faults}");
    let seen: Vec<_> = events
        .iter()
        .map(|event| (event.attr.config >> 32, event.cpus.as_ref().unwrap()[0], event.in_group))
        .collect();
    assert_eq!(
        seen,
        [(4, 0, false), (4, 0, true), (0, 0, true), (10, 2, false), (10, 2, true), (0, 2, true)]
    );
}

#[test]
fn branches_go_to_hardware_events_alone() {
    assert_eq!(parse_branch_filter("u"), Ok(0b1001));
    let options =
        Options { branches: parse_branch_filter("any_call,k").unwrap(), ..Options::default() };
    let events = planned(PLAIN, "cycles,faults", &options);
    let branches = |event: &Planned| {
        (event.spec.attr.sample_type.contains(T::BRANCH_STACK), event.spec.attr.branch_sample_type)
    };
    assert_eq!(events.iter().map(branches).collect::<Vec<_>>(), [(true, 0b10010), (false, 0)]);
    let lbr = planned(PLAIN, "", &Options { stacks: Stacks::LastBranches, ..Options::default() });
    assert_eq!(branches(&lbr[0]), (true, 0xc801));
    assert!(!lbr[0].spec.attr.sample_type.contains(T::STACK_USER));
}

#[test]
fn a_leader_samples_for_its_group() {
    let options = Options { rate: Some(Rate::Period(1000)), ..Options::default() };
    let events = planned(PLAIN, "{cycles,instructions}:S", &options);
    assert_eq!(
        events.iter().map(|event| event.spec.attr.sample_period).collect::<Vec<_>>(),
        [1000, 0]
    );
    assert_eq!(events[0].spec.attr.read_format, ReadFormat::GROUP | ReadFormat::ID);
    assert!(!events[1].spec.attr.flags.contains(F::DISABLED));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_events_or_an_error(text in "(cycles|cpu|mem:|event|name|0x|[{}/,=:1upSé ]){0,12}") {
        if let Ok(events) = machine(HYBRID).1.parse(&text) {
            prop_assert!(events.first().is_some_and(|first| !first.in_group));
        }
    }
}
