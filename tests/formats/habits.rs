//! What users expect of any command.

use super::recorded_calls;
use super::terminal::Terminal;
use crate::support::{Run, Scratch, have};

#[test]
fn long_text_goes_through_the_pager_and_short_text_does_not() {
    if !have("tmux") {
        return;
    }
    let scratch = recorded_calls("");
    let script = "export PAGER='tee -a paged'; selfprof report --limit 3; selfprof script";
    Terminal::run(&scratch, script).shows("ended with 0");
    let paged = std::fs::read_to_string(scratch.path("paged")).unwrap();
    assert_eq!(paged, scratch.selfprof("script").succeed().stdout);
}

#[test]
fn colour_and_progress_are_for_terminals() {
    if !have("tmux") {
        return;
    }
    let scratch = recorded_calls("");
    assert!(!scratch.selfprof("report -i gone").fail(1).contains('\x1b'));
    for (setting, coloured) in [("NO_COLOR=", true), ("NO_COLOR=1", false)] {
        let terminal = Terminal::run(&scratch, &format!("{setting} selfprof report -i gone"));
        assert_eq!(terminal.shows("ended with 1").contains('\x1b'), coloured);
    }
    // Enough to fill the first block, and then a pipe that stays open.
    let slow = "selfprof record -q -o - -F 9000 --keep-stacks -- ./calls > piped; (cat piped; sleep 60) | selfprof report -i -";
    Terminal::run(&scratch, slow).shows("reading standard input");
}

#[test]
fn the_format_follows_the_ending_and_a_failure_keeps_the_old_file() {
    let scratch = recorded_calls("");
    let starts: [(&str, &[u8]); 3] =
        [("a.folded", b"calls;"), ("a.pb.gz", b"\x1f\x8b"), ("a.trace.json", b"{\"displayTime")];
    for (name, start) in starts {
        scratch.selfprof(&format!("export -o {name}")).succeed();
        scratch.selfprof(&format!("export --event nonesuch -o {name}")).fail(1);
        assert!(std::fs::read(scratch.path(name)).unwrap().starts_with(start), "{name}");
    }
    assert!(scratch.selfprof("export -o a.json").fail(2).contains("give --format"));
}

#[test]
fn completions_and_man_pages_cover_the_flags() {
    let scratch = Scratch::new();
    let ask =
        "source <(selfprof completions bash); COMP_WORDS=(selfprof report --chi); COMP_CWORD=2
               _selfprof selfprof --chi report; echo ${COMPREPLY[@]}";
    assert_eq!(scratch.shell(ask).succeed().stdout, "--children\n");
    scratch.selfprof("man pages").succeed();
    assert!(
        std::fs::read_to_string(scratch.path("pages/selfprof-record.1"))
            .unwrap()
            .contains("call\\-graph")
    );
}

#[test]
fn a_program_without_debug_information_gets_a_hint() {
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "-g0");
    let messages = scratch.selfprof("run -- ./shares 150").succeed().stderr;
    assert!(
        messages.contains("shares has no lines")
            && messages.contains("build it with -g")
            && !messages.contains("CARGO"),
        "{messages}"
    );
}
