//! `ab`.

use super::builds::THREE;
use super::{assert_near, called, diff, warns};
use crate::formats::terminal::Terminal;
use crate::support::{Run, Scratch, User, have, perf_events, rows};

#[test]
fn finds_the_slower_function_and_keeps_the_recordings() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    scratch.build(THREE, "old", "");
    scratch.build(THREE, "new", "-DF2=4");
    let command =
        "ab --runs 3 --warmup 0 --keep runs --fail-above 5% --format json ./old 'echo hi; ./new'";
    let finished = scratch.selfprof(command).finish();
    assert_eq!(finished.status.code(), Some(3), "{}", finished.stderr);
    assert_eq!(finished.stderr.matches("hi\n").count(), 3);
    let changes = serde_json::from_str(&finished.stdout).unwrap();
    for (symbol, ratio) in [("f1", 1.0), ("f2", 4.0), ("f3", 1.0)] {
        assert_near(&changes, symbol, ratio);
    }
    assert_eq!(called(&changes, "slower"), ["f2"]);
    assert!(changes["wall"]["new_ns"].as_u64().unwrap() >= 600_000_000);
    let files = |side| (1..=3).map(|run| format!(" runs/{side}-{run}.data")).collect::<String>();
    let again = diff(&scratch, &format!("--old{} --new{}", files("old"), files("new")));
    assert_eq!(rows(&again), rows(&changes));
    assert!(scratch.selfprof(command).fail(1).contains("holds recordings already"));
}

#[test]
fn takes_shuffled_turns_after_a_warm_up_and_leaves_nothing() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("tmp")).unwrap();
    let mut ab =
        scratch.selfprof("ab --runs 4 --warmup 2 --seed 1 'printf a >>log' 'printf b >>log'");
    let text = ab.env("TMPDIR", scratch.path("tmp")).succeed().stdout;
    assert!(text.contains("(mean of 4 runs)") && text.contains("wall time: "), "{text}");
    let log = std::fs::read(scratch.path("log")).unwrap();
    let rounds = |order: &[u8]| log.chunks(2).filter(|round| *round == order).count();
    assert!(log.len() == 12 && rounds(b"ab") + rounds(b"ba") == 6 && rounds(b"ab") % 6 != 0);
    assert_eq!(std::fs::read_dir(scratch.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_failing_command_ends_it_unless_that_is_expected() {
    let scratch = Scratch::new();
    let message = scratch.selfprof("ab true 'exit 7'").fail(1);
    assert!(message.contains("the new command `exit 7` ended with status 7"), "{message}");
    scratch.selfprof("ab --runs 1 --warmup 0 --ignore-failure true 'exit 7'").succeed();
}

#[test]
fn an_interruption_compares_the_whole_rounds() {
    let scratch = Scratch::new();
    let third_interrupts =
        "echo >>log; if [ $(wc -l <log) = 3 ]; then kill -INT $PPID; sleep 5; fi";
    let finished = scratch.selfprof("ab --warmup 0 true").arg(third_interrupts).finish();
    assert_eq!(finished.status.code(), Some(130), "{}", finished.stderr);
    assert!(finished.stderr.contains("interrupted after 2 of 10 runs"), "{}", finished.stderr);
    assert!(finished.stdout.contains("(mean of 2 runs)"));
}

#[test]
fn the_warm_up_sets_the_rate_unless_the_user_has() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    let milliseconds_a_sample = |flags: &str| {
        let line = format!("ab --runs 1 --format json {flags} './shares 50' './shares 50'");
        let finished = scratch.selfprof(&line).succeed();
        let changes: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
        (50.0 / changes["events"][0]["new"]["samples"].as_f64().unwrap(), finished.stderr)
    };
    let (chosen, messages) = milliseconds_a_sample("");
    assert!(messages.contains("so sampling at"), "{messages}");
    // A busy machine may not keep up, which is then said.
    assert!(chosen < 0.6 || messages.contains("starting again"), "{chosen}");
    let (given, messages) = milliseconds_a_sample("-F 199");
    assert!(given > 2.0 && !messages.contains("so sampling at"), "{given}: {messages}");
}

#[test]
fn its_own_shell_is_not_warned_of() {
    let scratch = Scratch::new();
    let count = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done";
    let changes = scratch.selfprof("ab --runs 1 --warmup 0 --format json").args([count; 2]).json();
    let shell = std::fs::canonicalize("/bin/sh").unwrap();
    let shell = shell.file_name().unwrap().to_str().unwrap();
    assert!(rows(&changes).iter().any(|row| row["dso"] == shell), "{changes:#}");
    assert!(!warns(&changes, &format!(" {shell}")), "{}", changes["warnings"]);
}

#[test]
fn at_a_terminal_output_shows_only_on_failure_or_request() {
    if !have("tmux") {
        return;
    }
    let screen = |arguments: &str| {
        let scratch = Scratch::new();
        let script = format!("selfprof ab --runs 1 --warmup 0 --limit 0 {arguments}");
        let screen = Terminal::run(&scratch, &script).shows("ended with");
        screen.lines().filter(|line| line.trim() == "4242").count()
    };
    assert_eq!(screen("'seq 4242 4242' 'seq 4242 4242 >&2'"), 0);
    assert_eq!(screen("--show-output 'seq 4242 4242' 'seq 4242 4242 >&2'"), 2);
    assert_eq!(screen("'seq 4242 4242' 'seq 4242; false'"), 1);
}
