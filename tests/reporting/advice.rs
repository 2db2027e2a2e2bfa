//! Warnings are few, short and last, and messages are in plain words.

use super::recorded_calls;
use crate::support::{Run, Scratch};

#[test]
fn warnings_follow_the_result_merged_and_short() {
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "-s");
    let copies = "cp shares a; cp shares b; cp shares c";
    scratch
        .shell(&format!("{copies}; selfprof record -- sh -c './a 30; ./b 150; ./c 30'"))
        .succeed();
    let text = scratch.shell("selfprof report --hide laef --hide lfea 2>&1").succeed().stdout;
    let warnings: Vec<_> = text.lines().skip_while(|line| !line.starts_with("warning:")).collect();
    assert!((2..=3).contains(&warnings.len()), "{text}");
    assert!(warnings.iter().all(|line| line.starts_with("warning:")), "{text}");
    let has =
        |words: &[&str]| warnings.iter().any(|line| words.iter().all(|word| line.contains(word)));
    assert!(has(&["`laef` (and 1 like it)"]), "{text}");
    assert!(has(&["no name in b: it is stripped", "like it"]), "{text}");
    assert!(warnings.iter().any(|line| line.contains("no name") && line.len() < 160), "{text}");

    let all = scratch.report("")["warnings"].as_array().unwrap().clone();
    let verbose = scratch.selfprof("report -v --format json").succeed().stderr;
    assert!(all.len() >= 3 && verbose.lines().count() == all.len(), "{verbose}");
    assert!(all.iter().all(|warning| verbose.contains(warning.as_str().unwrap())), "{verbose}");
}

#[test]
fn messages_are_in_plain_words() {
    let scratch = recorded_calls();
    let refused = scratch.selfprof("report").env("SELFPROF_CACHE_MB", "lots").fail(2);
    assert!(refused.contains("SELFPROF_CACHE_MB=lots"), "{refused}");
    let mut small = scratch.selfprof("record -o small.data -- ./calls");
    small.env("SELFPROF_CACHE", scratch.path("small")).env("SELFPROF_CACHE_MB", "1 kB").succeed();
    let warnings = scratch.report("-i small.data")["warnings"].to_string();
    assert!(warnings.contains("raise SELFPROF_CACHE_MB"), "{warnings}");

    let too_large = scratch.shell("trap '' XFSZ; ulimit -f 1; selfprof export -o big.svg").fail(1);
    assert!(too_large.contains("cannot write big.svg"), "{too_large}");
    assert!(!too_large.contains(".selfprof-"), "{too_large}");

    let first = scratch.selfprof("report --time +0,+0.00001").succeed().stdout;
    assert!(first.contains(": 1 sample at"), "{first}");

    std::fs::remove_file(scratch.path("calls.c")).unwrap();
    let lost = scratch.selfprof("report --source").env("COLUMNS", "80").succeed().stdout;
    let remedy = "[source missing: it was not found; name its folder with --source-dir]";
    assert!(lost.contains(remedy), "{lost}");
}

#[test]
fn threads_obeys_its_limit_and_counts_the_functions_that_it_leaves_out() {
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    scratch.selfprof("record -- ./shares 200").succeed();
    let hottest = |limit| {
        let text = scratch.selfprof(&format!("threads --limit {limit}")).succeed().stdout;
        text.split("\n\n")
            .find(|section| section.starts_with("Hottest"))
            .unwrap()
            .trim_end()
            .to_owned()
    };
    let (one, all) = (hottest(1), hottest(1000));
    assert!(one.lines().count() == 4 && one.ends_with(" more"), "{one}");
    assert!(all.contains("sixty") && all.contains("thirty") && !all.contains(" more"), "{all}");
}
