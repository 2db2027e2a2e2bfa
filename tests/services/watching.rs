//! `top`, with and without a terminal.

use std::time::Duration;

use serde_json::Value;

use super::{Running, milliseconds, with_each_sampler, with_service};
use crate::formats::terminal::Terminal;
use crate::support::{Run, have, row};

#[test]
fn tables_show_only_the_last_seconds_and_end_with_the_command() {
    for scratch in &with_each_sampler() {
        let mut running =
            Running::start(scratch, "top --window 1s --interval 300ms --sort comm,symbol");
        running.order("old 100");
        running.says("old_work");
        std::thread::sleep(Duration::from_millis(1200));
        running.order("new 150");
        assert_eq!(running.end("crash\n").code(), Some(128 + 11));
        let log = running.log();
        let last = log.rsplit_once(", the last 1.00 s").unwrap_or_else(|| panic!("{log}")).1;
        let is_named = |line: &str| line.contains("worker") && line.contains("new_work");
        assert!(last.lines().any(is_named) && !last.contains("old_work"), "{log}");
        assert!(last.contains("killed by SIGSEGV"), "{log}");
    }
}

#[test]
fn a_count_of_documents_ends_the_command() {
    let scratch = with_service();
    let script = "mkfifo orders; exec 3<> orders; echo busy >&3
                  selfprof top --count 2 --interval 500ms --format json -- ./service < orders";
    let printed = scratch.shell(script).succeed().stdout;
    let documents = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
    let documents: Vec<_> = documents.map(Result::unwrap).collect();
    assert_eq!(documents.len(), 2);
    assert!(milliseconds(&documents[1], "new_work") > 0.0, "{printed}");
}

#[test]
fn the_explorer_pauses_and_saves_and_a_signal_restores_the_terminal() {
    if !have("tmux") {
        return;
    }
    let scratch = with_service();
    let script = "mkfifo orders; exec 3<> orders; stty -g > before
                  sh -c 'echo $$ > pid; exec selfprof top --window 1m -- sh -c \"exec ./service < orders\"'
                  stty -g | cmp - before";
    let terminal = Terminal::run(&scratch, script);
    terminal.shows("LIVE");
    scratch.shell("echo old 200 > orders").succeed();
    terminal.shows("old_work");
    terminal.press("/ o l d _ w Enter Enter").shows("called by");
    terminal.press("p").shows("PAUSED");
    scratch.shell("echo new 100 > orders; sleep 1.5").succeed();
    terminal.press("s").shows("to perf.data");
    let saved = scratch.report("--strict");
    row(&saved, "old_work");
    assert_eq!(milliseconds(&saved, "new_work"), 0.0, "it saved what was not on view");
    terminal.press("p").shows("LIVE");
    std::thread::sleep(Duration::from_millis(500));
    assert!(terminal.shows("called by").contains("old_work"), "it lost its page");
    terminal.press("f").shows("new_work");
    scratch.shell("kill -TERM $(cat pid)").succeed();
    assert!(!terminal.shows("ended with 0").contains("LIVE"));
}
