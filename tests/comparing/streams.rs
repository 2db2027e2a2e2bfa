//! `diff --stream`.

use serde_json::Value;

use super::builds::{THREE, record_both};
use super::built::{Built, PATHS, Program};
use super::diff;
use crate::support::{Run, Scratch, public_recordings};

const LEFT: &str = "first < from left < go left";
const AGAIN: &str = "first < left again < go left";
const RIGHT: &str = "second < from right < go right";

fn list<'a>(document: &'a Value, name: &str) -> &'a [Value] {
    document["events"][0][name].as_array().unwrap()
}

/// `60% leaf:5 left:15`, with a star after each changed line.
fn summary(stream: &Value) -> String {
    let frames = stream["frames"].as_array().unwrap().iter().map(|frame| {
        let mark = if frame["changed"] == true { "*" } else { "" };
        format!(" {}:{}{mark}", frame["symbol"].as_str().unwrap(), frame["line"])
    });
    format!("{:.0}%{}", stream["hits"].as_f64().unwrap(), frames.collect::<String>())
}

fn pairs(document: &Value) -> Vec<String> {
    let pair = |pair: &Value| format!("{} | {}", summary(&pair["old"]), summary(&pair["new"]));
    list(document, "matched").iter().map(pair).collect()
}

/// Two lines more at the top, one more inside `left`, and one edited.
fn edited() -> String {
    let inserted =
        PATHS.replace("    leaf(); /* left again", "    sink = 0;\n    leaf(); /* left again");
    format!("\n\n{}", inserted.replace("sink += 2;", "sink *= 7;"))
}

fn record_calls(scratch: &Scratch, folders: [&str; 2]) {
    let old = Program::paths(scratch, &format!("{}/old", folders[0]), PATHS);
    Built::of(&old, &[(LEFT, 60), (AGAIN, 5), (RIGHT, 25), ("helping", 10)]).save(scratch, "a");
    let new = Program::paths(scratch, &format!("{}/new", folders[1]), &edited());
    Built::of(&new, &[(LEFT, 2), (AGAIN, 50), (RIGHT, 28), ("go left", 20)]).save(scratch, "b");
}

#[test]
fn streams_match_though_lines_moved_and_edits_are_marked() {
    let scratch = Scratch::new();
    record_calls(&scratch, ["v1", "v2"]);
    let streams = diff(&scratch, "a b --stream");
    assert_eq!(streams["events"][0]["kind"], "calls");
    let expected = [
        "60% leaf:5 left:15 main:25 | 2% leaf:7 left:17 main:28",
        "5% leaf:5 left:16 main:25 | 50% leaf:7 left:19 main:28",
        "25% leaf:6* right:21 main:26 | 28% leaf:8* right:24 main:29",
    ];
    assert_eq!(pairs(&streams), expected);
    assert_eq!(summary(&list(&streams, "old_only")[0]), "10% helper:11");
    assert_eq!(summary(&list(&streams, "new_only")[0]), "20% main:28");
    // The partner of the hottest is the other side's coldest.
    assert_eq!(pairs(&diff(&scratch, "a b --stream --top 1")), expected[..1]);
    let limited = diff(&scratch, "a b --stream --percent-limit 30");
    assert!(pairs(&limited) == expected[..2] && list(&limited, "old_only").is_empty());

    let text = scratch.selfprof("diff a b --stream").succeed().stdout;
    let words: Vec<_> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let third = &words[words.iter().position(|line| line == "hot chain pair 3:").unwrap()..];
    assert_eq!(third[1], "cycles: n/a, hits: 25.00% cycles: n/a, hits: 28.00%");
    assert_eq!(third[3], "leaf paths.c:6 * leaf paths.c:8 *");
    assert_eq!(third[4], "sink += 2; /* second */ sink *= 7; /* second */");
    assert!(text.contains("[ Matched hot streams ]") && text.contains("from call chains"));
    let csv = scratch.selfprof("diff a b --stream --format csv").succeed().stdout;
    assert_eq!(csv.lines().count(), 1 + 6 * 3 + 2);
}

#[test]
fn streams_match_when_the_old_source_is_overwritten() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("saved")).unwrap();
    scratch.write("saved/paths.c", PATHS);
    record_calls(&scratch, ["src", "src"]);
    scratch.shell("touch -d '-1 hour' src/old saved/paths.c").succeed();
    let streams = diff(&scratch, "a b --stream");
    assert_eq!(pairs(&streams)[0], "60% leaf:5 left:15 main:25 | 2% leaf:7 left:17 main:28");
    assert_eq!(pairs(&streams)[2], "25% leaf:6 right:21 main:26 | 28% leaf:8 right:24 main:29");
    let old_frame = |streams: &Value| list(streams, "matched")[2]["old"]["frames"][0].clone();
    assert!(
        old_frame(&streams)["source"].is_null() && old_frame(&streams)["source_state"] == "changed"
    );
    let frame = old_frame(&diff(&scratch, "a b --stream --old-source saved --new-source src"));
    assert!(frame["source"] == "sink += 2; /* second */" && frame["changed"] == true, "{frame}");
}

#[test]
fn branch_stacks_give_streams_with_cycles_whatever_a_loop_turns() {
    let scratch = Scratch::new();
    for (name, source, cycles) in [("a", PATHS.to_owned(), 4), ("b", edited(), 9)] {
        let program = Program::paths(&scratch, &format!("{name}.src/app"), &source);
        let (turn, call) = (("third", "first", cycles), ("from right", "first", 2));
        let built = Built::of(&program, &[]).branches(&program, &[turn, call], 3);
        built.branches(&program, &[turn, turn, turn, call], 1).save(&scratch, name);
        Built::of(&program, &[(LEFT, 1)]).save(&scratch, "calls");
    }
    let streams = diff(&scratch, "a b --stream");
    assert_eq!(streams["events"][0]["kind"], "branches");
    assert_eq!(
        pairs(&streams),
        ["100% leaf:5 leaf:7 leaf:5 right:21 | 100% leaf:7 leaf:9 leaf:7 right:24"]
    );
    assert_eq!(
        ["old", "new"].map(|side| list(&streams, "matched")[0][side]["cycles"].clone()),
        [6.0, 11.0]
    );
    assert_eq!(diff(&scratch, "a calls --stream")["events"][0]["kind"], "calls");
}

#[test]
fn a_real_run_has_its_hot_stream_with_source() {
    let scratch = Scratch::new();
    scratch.build(THREE, "old", "");
    scratch.build(THREE, "new", "-DF2=3 -DINLINE");
    record_both(&scratch);
    let streams = diff(&scratch, "--stream");
    let hottest = &list(&streams, "matched")[0]["new"];
    assert_eq!(hottest["frames"][0]["source"], "NOINLINE void f2(void) { SPIN(100 * F2); }");
    assert!(
        pairs(&streams).iter().any(|pair| pair.matches("% f3:15 main:20").count() == 2),
        "{streams:#}"
    );
}

#[test]
fn a_public_recording_pairs_each_stream_and_row_with_itself() {
    let Some(folder) = public_recordings() else { return };
    let scratch = Scratch::new();
    for (name, kind) in [
        ("perf.data.branch-4.14", "branches"),
        ("perf.data.raw_callgraph_branch-3.4", "branches"),
        ("propeller_sample_1.perfdata1", "branches"),
        ("perf.data.callgraph-3.8", "calls"),
    ] {
        let files = format!("{0} {0}", folder.join(name).display());
        let streams = diff(&scratch, &format!("{files} --stream --top 20"));
        assert_eq!(streams["events"][0]["kind"], kind, "{name}");
        assert!(list(&streams, "old_only").is_empty() && list(&streams, "new_only").is_empty());
        let matched = list(&streams, "matched");
        assert!(!matched.is_empty() && matched.iter().all(|pair| pair["old"] == pair["new"]));
        assert!(matched.is_sorted_by_key(|pair| -pair["old"]["hits"].as_f64().unwrap()));
        assert!(list(&diff(&scratch, &files), "rows").iter().all(|row| row["delta"] == 0.0));
    }
}
