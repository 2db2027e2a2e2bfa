//! `--focus`, `--ignore`, `--hide` and `--fold-recursion`, against what they must make of plain stacks.

use std::collections::BTreeMap;

use super::{recorded_calls, samples};
use crate::support::{Run, Scratch, row, rows};

type Stacks = BTreeMap<Vec<String>, u64>;

fn folded(scratch: &Scratch, flags: &str) -> Stacks {
    let text = scratch.selfprof(&format!("export --format folded {flags}")).succeed().stdout;
    let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines
        .map(|(stack, count)| (stack.split(';').map(Into::into).collect(), count.parse().unwrap()))
        .collect()
}

fn changed(stacks: &Stacks, change: impl Fn(&mut Vec<String>) -> bool) -> Stacks {
    let mut result = Stacks::new();
    for (mut stack, count) in stacks.clone() {
        if change(&mut stack) {
            *result.entry(stack).or_default() += count;
        }
    }
    result
}

#[test]
fn each_flag_changes_stacks_as_it_says() {
    let scratch = recorded_calls();
    let plain = folded(&scratch, "");
    let has = |stack: &[String], name: &str| stack.iter().any(|frame| frame == name);
    assert!(
        ["left", "recurse", "guest"].iter().all(|name| plain.keys().any(|stack| has(stack, name)))
    );

    let focused = changed(&plain, |stack| has(stack, "leaf") && !has(stack, "left"));
    assert_eq!(folded(&scratch, "--focus ^leaf$ --ignore ^left$"), focused);
    let inlined = changed(&plain, |stack| has(stack, "guest") || has(stack, "left"));
    assert_eq!(folded(&scratch, "--focus ^guest$ --focus ^left$"), inlined);
    let hidden = changed(&plain, |stack| {
        stack.retain(|frame| !["recurse", "guest"].contains(&frame.as_str()));
        true
    });
    assert_eq!(folded(&scratch, "--hide '^(recurse|guest)$'"), hidden);

    let once = folded(&scratch, "--fold-recursion --focus ^recurse$");
    let tails = changed(&once, |stack| {
        stack.retain(|frame| ["main", "recurse", "leaf"].contains(&frame.as_str()));
        has(stack, "leaf")
    });
    assert_eq!(Vec::from_iter(tails.keys()), [&["main", "recurse", "leaf"]]);
    let recursive = changed(&plain, |stack| has(stack, "recurse"));
    assert_eq!(once.values().sum::<u64>(), recursive.values().sum::<u64>());
}

#[test]
fn hidden_time_goes_to_the_caller_and_totals_stay() {
    let scratch = recorded_calls();
    let (plain, hidden) = (scratch.report("--children"), scratch.report("--hide ^leaf$"));
    let own = |report, name| row(report, name)["samples"].as_u64().unwrap();
    let all_three = own(&plain, "leaf") + own(&plain, "left") + own(&plain, "recurse");
    // A stack that is cut below `leaf` has no caller to take its time.
    let cut = plain["quality"]["truncated_stacks"].as_u64().unwrap();
    let moved = own(&hidden, "left") + own(&hidden, "recurse");
    // A function that is inlined in `leaf` is not hidden with it, and keeps its own samples.
    let inlined = rows(&hidden).iter().filter(|row| row["symbol"] == "thread_cpu_ms");
    let kept = cut + inlined.map(|row| row["samples"].as_u64().unwrap()).sum::<u64>();
    assert!((moved..=moved + kept).contains(&all_three), "{plain:#} {hidden:#}");
    // By their source file, and then all.
    assert!(!scratch.report("--children --hide 'calls[.]c'").to_string().contains("recurse"));
    let nothing_left = scratch.report("--hide .");
    assert_eq!(samples(&nothing_left), samples(&plain));
    assert!(own(&nothing_left, "[calls]") >= all_three);
}

#[test]
fn every_view_is_shaped() {
    let scratch = recorded_calls();
    for view in [
        "report --children",
        "report --tree",
        "report --callers leaf",
        "script",
        "diff --children perf.data perf.data",
        "export --format svg",
        "export --format firefox",
    ] {
        assert!(scratch.selfprof(view).succeed().stdout.contains("recurse"), "{view}");
        let shaped = scratch.selfprof(&format!("{view} --hide ^recurse$")).succeed().stdout;
        assert!(shaped.contains("leaf") && !shaped.contains("recurse"), "{view}: {shaped}");
    }
}

#[test]
fn a_bad_or_idle_pattern_is_explained() {
    let scratch = recorded_calls();
    assert!(scratch.selfprof("report --focus 'leaf('").fail(2).contains("regular expression"));
    let warned = scratch.selfprof("report --hide laef").succeed().stderr;
    assert!(warned.contains("matches `laef`"), "{warned}");
}
