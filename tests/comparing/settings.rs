//! Recordings that were made in different ways, or several times.

use selfprof_core::event::{AttrFlags, EventType, SampleType};

use super::built::{Built, PATHS, Program};
use super::{called, diff, warns};
use crate::support::{Run, Scratch, row, rows};

#[test]
fn rates_clocks_and_privilege_change_nothing() {
    let scratch = Scratch::new();
    let program = Program::paths(&scratch, "app", PATHS);
    Built::of(&program, &[("first", 100)]).kernel(&scratch, 1, &[("read", 50)]).save(&scratch, "a");
    let mut other = Built::of(&program, &[("first", 400)]);
    (other.event, other.attr.config, other.attr.sample_period) = ("task-clock:u", 1, 250_000);
    other.attr.flags |= AttrFlags::EXCLUDE_KERNEL;
    other.save(&scratch, "b");
    let changes = diff(&scratch, "a b");
    assert_eq!((rows(&changes).len(), &changes["events"][0]["ratio"]), (1, &1.0.into()));
    assert_eq!(row(&changes, "leaf")["verdict"], "unclear");
    assert!(warns(&changes, "in the kernel, so those samples are left out"));
    scratch.selfprof("diff a b --svg change.svg").succeed();
    let picture = std::fs::read_to_string(scratch.path("change.svg")).unwrap();
    assert!(picture.contains("<title>all  (100.00 ms → 100.00 ms)"), "{picture}");
}

#[test]
fn what_cannot_be_compared_is_refused_with_the_reason() {
    let scratch = Scratch::new();
    let program = Program::paths(&scratch, "app", PATHS);
    let mut built = Built::of(&program, &[("first < from left < go left", 10)]);
    built.save(&scratch, "a");
    Built::of(&program, &[("first", 10)]).save(&scratch, "shallow");
    built.attr.sample_type -= SampleType::CALLCHAIN;
    built.save(&scratch, "flat");
    (built.event, built.attr.kind) = ("cycles", EventType::HARDWARE);
    built.save(&scratch, "cycles");
    assert_eq!(row(&diff(&scratch, "a flat"), "leaf")["ratio"], 1.0);
    assert!(warns(&diff(&scratch, "a shallow --children"), "different --call-graph modes"));
    for (arguments, code, words) in [
        ("a cycles", 1, "no event in common (cpu-clock in a, cycles in cycles)"),
        ("a flat --children", 1, "flat has no call stacks"),
        ("a flat --stream", 1, "flat has no call stacks"),
        ("a a -c cycles", 1, "a has no branch stacks"),
        ("a missing", 1, "missing"),
        ("a paths.c", 1, "paths.c"),
        ("", 1, "perf.data.old"),
        ("a a a --stream", 2, "two sides"),
        ("- -", 2, "standard input"),
        ("--old a", 2, "--new"),
        ("a a -c wdiff:1", 2, "wdiff:W1,W2"),
    ] {
        let message = scratch.selfprof(&format!("diff {arguments}")).fail(code);
        assert!(message.contains(words), "{arguments}: {message}");
    }
}

#[test]
fn repeats_tell_noise_from_change() {
    let scratch = Scratch::new();
    let runs = [
        ("a1", 1000, 500),
        ("a2", 2000, 510),
        ("a3", 1400, 490),
        ("b1", 2100, 1010),
        ("b2", 1100, 990),
    ];
    for (name, noisy, steady) in runs {
        Built::new()
            .kernel(&scratch, 1, &[("noisy", noisy), ("steady", steady)])
            .save(&scratch, name);
    }
    assert_eq!(called(&diff(&scratch, "a1 b1"), "slower"), ["noisy", "steady"]);
    let changes = diff(&scratch, "--old a1 --old a2 a3 --new b1 --new b2");
    assert_eq!(row(&changes, "noisy")["verdict"], "unclear");
    assert_eq!(row(&changes, "steady")["ratio"], 2.0);
    assert!(!warns(&changes, "noise is unknown"));
    let gate = scratch.selfprof("diff --old a1 a2 a3 --new b1 b2 --fail-above 5").succeed();
    assert!(gate.stderr.contains("more or longer runs"), "{}", gate.stderr);
}

#[test]
fn a_side_without_samples_has_zeros() {
    let scratch = Scratch::new();
    Built::new().save(&scratch, "empty");
    Built::new().kernel(&scratch, 1, &[("f", 40)]).save(&scratch, "a");
    assert_eq!(called(&diff(&scratch, "empty a"), "slower"), ["f"]);
    assert_eq!(diff(&scratch, "a empty")["events"][0]["ratio"], 0.0);
    let nothing = diff(&scratch, "--old empty empty --new empty empty --fail-above 0");
    assert!(rows(&nothing).is_empty() && warns(&nothing, "no samples"));
}
