//! Pages and pictures, clicked through in Chromium.

use std::path::Path;

use crate::formats::{recorded_calls, recorded_odd_names};
use crate::support::{Run, Scratch, have, skip};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/pictures");

pub fn has_node_packages() -> bool {
    let installed = Path::new(FOLDER).join("node_modules").exists();
    if !installed {
        skip("`npm ci` in tests/pictures");
    }
    installed
}

/// Runs a scene of `browse.mjs`.
fn browse(scratch: &Scratch, arguments: &str) {
    if has_node_packages() && have("chromium") {
        scratch
            .command("node")
            .arg(format!("{FOLDER}/browse.mjs"))
            .args(arguments.split(' '))
            .succeed();
    }
}

#[test]
fn a_recordings_page_zooms_searches_inverts_and_filters() {
    let scratch = recorded_calls("");
    let messages = scratch.selfprof("export -o page.html").succeed().stderr;
    assert!(messages.contains("holds lines of") && messages.contains("calls.c"), "{messages}");
    browse(&scratch, &format!("calls page.html {}", scratch.report("")["events"][0]["samples"]));
}

#[test]
fn source_outside_the_working_folder_is_embedded_only_when_asked_for() {
    let scratch = recorded_calls("");
    let embeds = |command: &str| {
        let script = format!("mkdir -p in; cd in; selfprof {command} >/dev/null; cat page.html");
        scratch.shell(&script).succeed().stdout.contains("void leaf(double ms)")
    };
    for command in
        ["export -i ../perf.data -o page.html", "diff ../perf.data ../perf.data --html page.html"]
    {
        assert!(!embeds(command), "{command}");
        assert!(embeds(&format!("{command} --source-dir ..")), "{command}");
    }
}

#[test]
fn odd_names_stay_text_in_pages_and_pictures() {
    let (scratch, samples) = recorded_odd_names();
    scratch.shell("selfprof export -o page.html; selfprof export -o flames.svg").succeed();
    browse(&scratch, &format!("odd page.html {samples}"));
    browse(&scratch, "svg flames.svg");
}

#[test]
fn a_change_shows_in_callers_and_what_vanished_stays_visible() {
    let scratch = Scratch::new();
    for flags in ["", "-DNEW"] {
        scratch.build("pictures/changes.c", "changes", flags);
        scratch.selfprof("record -e cpu-clock:u -- ./changes").succeed();
    }
    scratch.selfprof("diff --html page.html --svg flames.svg").succeed();
    let svg = std::fs::read_to_string(scratch.path("flames.svg")).unwrap();
    let frame =
        |name: &str| svg.lines().find(|line| line.contains(&format!("<title>{name} "))).unwrap();
    assert!(frame("gone").contains("→ 0.00 ms") && frame("gone").contains("dasharray"), "{svg}");
    assert!(frame("caller").contains("fill=\"#f08c1e\""), "{svg}");
    browse(&scratch, "change page.html");
}

#[test]
fn a_supervision_shows_phases_and_ring_fill() {
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    scratch.selfprof("supervise --html page.html -- ./shares 200").succeed();
    browse(&scratch, "supervision page.html");
}
