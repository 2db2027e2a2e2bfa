//! Pages and pictures, clicked through in Chromium.

mod large;

use std::path::Path;

use crate::formats::{recorded_calls, recorded_odd_names};
use crate::support::{Run, Scratch, have, is_root, perf_events, skip};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/pictures");

pub fn has_node_packages() -> bool {
    let installed = Path::new(FOLDER).join("node_modules").exists();
    if !installed {
        skip("`npm ci` in tests/pictures");
    }
    installed
}

fn has_browser() -> bool {
    has_node_packages() && have("chromium")
}

/// Runs scenes of `browse.mjs`, each on its file.
fn browse(scratch: &Scratch, scenes: &str) {
    if has_browser() {
        let script = shlex::try_quote(FOLDER).unwrap();
        scratch.shell(&format!("node {script}/browse.mjs {scenes}")).succeed();
    }
}

#[test]
fn a_page_answers_at_once_keeps_its_view_and_shapes_as_report_does() {
    let scratch = recorded_calls("");
    let messages = scratch.selfprof("export -o page.html").succeed().stderr;
    assert!(messages.contains("holds lines of") && messages.contains("calls.c"), "{messages}");
    browse(&scratch, "calls page.html shaping page.html");
}

#[test]
fn a_library_that_leads_to_own_code_is_folded_until_it_is_searched_for() {
    let scratch = Scratch::new();
    scratch.build("reporting/pool.c", "pool", "");
    scratch.shell("selfprof record -- ./pool; selfprof export -o page.html").succeed();
    browse(&scratch, "pool page.html");
}

#[test]
fn ranges_cut_waits_as_in_report_with_hundreds_of_threads_and_with_losses() {
    if !(has_browser() && perf_events() && is_root()) {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("pictures/crowd.c", "crowd", "");
    let record = "selfprof record -e cpu-clock --off-cpu --call-graph dwarf,2048";
    let script = format!(
        "{record} -m 16K -o lossy.data -- ./crowd stop; selfprof export -i lossy.data -o lossy.html
         {record} -m 16M -- ./crowd; selfprof export -o page.html"
    );
    scratch.shell(&script).succeed();
    browse(&scratch, "waits page.html losses lossy.html");
}

#[test]
fn a_heap_is_shown_in_bytes_with_what_was_live_over_time() {
    if !has_browser() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("pictures/hoard.c", "hoard", "");
    scratch.shell("selfprof record --heap=1 -- ./hoard; selfprof export -o page.html").succeed();
    browse(&scratch, "heap page.html");
}

#[test]
fn too_many_stacks_are_merged_and_the_sums_stay_exact() {
    if !has_browser() {
        return;
    }
    let scratch = large::recording();
    scratch.selfprof("export -o page.html").succeed();
    assert!(scratch.path("page.html").metadata().unwrap().len() < 8_000_000);
    browse(&scratch, "large page.html");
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
    let (scratch, _) = recorded_odd_names();
    scratch.shell("selfprof export -o page.html; selfprof export -o flames.svg").succeed();
    browse(&scratch, "odd page.html svg flames.svg");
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
    assert!(frame("caller").contains("fill=\"#f98a4b\""), "{svg}");
    browse(&scratch, "change page.html");
}

#[test]
fn a_supervision_opens_with_its_cost_and_its_losses() {
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    scratch.selfprof("supervise --html page.html -- ./shares 200").succeed();
    browse(&scratch, "supervision page.html");
}
