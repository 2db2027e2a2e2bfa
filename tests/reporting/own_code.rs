//! Views for people show the program's own code first; formats for programs keep every frame.

use super::{recorded_calls, samples};
use crate::support::{Run, Scratch, have, rows};

fn recorded(source: &str, flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.build(source, "layers", flags);
    scratch.selfprof("record -F 2000 -- ./layers").succeed();
    scratch
}

/// The lines below the table's header.
fn table(scratch: &Scratch, flags: &str, columns: Option<&str>) -> Vec<String> {
    let mut report = scratch.selfprof(&format!("report {flags}"));
    let text = report.envs(columns.map(|columns| ("COLUMNS", columns))).succeed().stdout;
    let is_header = |line: &str| line.contains("  function") || line.ends_with("  symbol");
    text.lines().skip_while(|line| !is_header(line)).skip(1).map(Into::into).collect()
}

#[track_caller]
fn line_with<'a>(lines: &'a [String], text: &str) -> &'a str {
    lines.iter().find(|line| line.contains(text)).unwrap_or_else(|| panic!("no {text}: {lines:#?}"))
}

fn first_figure(line: &str) -> &str {
    line.split_whitespace().next().unwrap()
}

#[test]
fn a_rust_threads_start_is_one_row_with_lines_or_without() {
    for flags in ["", "-C strip=debuginfo"] {
        let scratch = recorded("reporting/layers.rs", flags);
        let folded = table(&scratch, "--tree", None);
        let all = table(&scratch, "--tree --all-frames", None);
        let row_of = |lines: &[String]| lines.iter().position(|line| line.contains("layers::"));
        assert_eq!(row_of(&folded), Some(1), "{folded:#?}");
        assert!(row_of(&all) > Some(3) && !all.concat().contains("runtime frames"), "{all:#?}");
        let held = format!("[{} runtime frames]", row_of(&all).unwrap());
        assert!(folded[0].ends_with(&held), "{held} in {folded:#?}");
        let total = |lines| first_figure(line_with(lines, "layers::batch"));
        assert_eq!(total(&folded), total(&all));

        assert_eq!(samples(&scratch.report("--own")), samples(&scratch.report("")));
        let own = scratch.report("--own --children --inline --symbols scramble");
        let mut names = rows(&own).iter().map(|row| row["symbol"].as_str().unwrap());
        assert!(names.all(|name| name.starts_with("layers::") || name.starts_with('[')), "{own:#}");
    }
}

#[test]
fn a_library_is_folded_where_it_leads_to_own_code_and_nowhere_else() {
    let scratch = recorded("reporting/pool.c", "");
    let starts = |flags: &str, names: &[&str]| {
        let tree = table(&scratch, flags, None);
        let has = |(line, name): (&String, &&str)| line.contains(name);
        assert!(tree.len() >= names.len() && tree.iter().zip(names).all(has), "{tree:#?}");
    };
    starts("--tree --focus ^mix$", &["runtime frames]", " job ", " digest ", " mix "]);
    starts("--tree --focus ^find_work$", &["runtime frames]", " worker ", " find_work "]);
    starts("--tree --focus ^dispatch$", &["runtime frames]", " worker ", " dispatch ", " job "]);
    starts("--callers job", &[" job ", " dispatch ", " worker "]);
    let streams = scratch.selfprof("diff --stream perf.data perf.data").succeed().stdout;
    assert!(streams.contains("dispatch"), "{streams}");
    for (flags, is_shown) in [("--focus ^mix$", false), ("--focus ^dispatch$", true)] {
        scratch.selfprof(&format!("diff {flags} --svg change.svg perf.data perf.data")).succeed();
        let svg = std::fs::read_to_string(scratch.path("change.svg")).unwrap();
        assert_eq!(svg.contains("<title>dispatch "), is_shown, "{flags}");
    }
}

#[test]
fn cxx_folds_names_its_callers_and_stays_readable_when_narrow() {
    if !have("c++") {
        return;
    }
    let scratch = recorded("reporting/layers.cpp", "-std=c++17");
    let tree = table(&scratch, "--tree", None);
    assert!(tree[0].contains("runtime frames]") && tree[1].contains("::work()"), "{tree:#?}");
    assert!(line_with(&tree, "sort<").contains("runtime frames]"));
    assert!(!tree.concat().contains("__final_insertion_sort"), "{tree:#?}");
    line_with(&tree, "::compare(int, int)");
    // Where the time is spent stays. Without the C library's debug package it has no name.
    let copier = tree.iter().position(|line| line.contains("::copy_rows()")).unwrap();
    let spender = &tree[copier + 1];
    assert!(spender.contains("mem") || spender.contains("(libc"), "{tree:#?}");

    let flat = table(&scratch, "", None);
    let in_libc = line_with(&flat, " libc");
    assert!(in_libc.contains("← warehouse::inventory::reconciliation::copy_rows()"), "{flat:#?}");
    assert!(!line_with(&flat, "::compare(").contains('←'));
    let totals = table(&scratch, "--children", None);
    assert!(totals[0].contains("::work()"), "{totals:#?}");
    line_with(&totals, "--all-frames");

    for view in ["", "--tree"] {
        let narrow = table(&scratch, view, Some("72"));
        assert!(narrow.iter().all(|line| line.chars().count() <= 72), "{narrow:#?}");
        line_with(&narrow, "weigh [int]");
        line_with(&narrow, "weigh [double]");
    }
}

#[test]
fn formats_for_programs_keep_every_frame_and_own_takes_a_pattern() {
    let scratch = recorded_calls();
    for view in ["report --tree --format json", "report --tree --format csv", "export", "script"] {
        let text = scratch.selfprof(view).succeed().stdout;
        assert!(text.contains("_start") && !text.contains("[runtime]"), "{view}");
    }
    // A sample that is taken in start-up code would keep its row.
    let tree = table(&scratch, "--tree --focus ^leaf$", None);
    assert!(tree[1].contains(" main ") && !tree.concat().contains("__libc_start"), "{tree:#?}");
    // What is asked for by name is not folded away.
    line_with(&table(&scratch, "--tree --focus ^_start$", None), " _start");
    assert!(table(&scratch, "--callers _start", None)[0].contains(" _start"));

    for view in ["diff --children", "diff --stream"] {
        let text = |flags| {
            scratch
                .selfprof(&format!("{view} {flags} --focus ^leaf$ perf.data perf.data"))
                .succeed()
                .stdout
        };
        assert!(
            text("--all-frames").contains("__libc_start") && text("").contains("main"),
            "{view}"
        );
        assert!(!text("").contains("__libc_start"), "{}", text(""));
    }

    let chosen = scratch.report("--own='^(left|host)$' --children");
    let mut names: Vec<_> =
        rows(&chosen).iter().map(|row| row["symbol"].as_str().unwrap()).collect();
    assert!(names.contains(&"[calls]"), "{names:?}");
    names.retain(|name| !name.starts_with('['));
    names.sort_unstable();
    assert_eq!(names, ["host", "left"]);
    assert_eq!(samples(&chosen), samples(&scratch.report("")));
}

/// Past some thousands of samples, a flat report follows only a part of the call chains.
#[test]
fn a_flat_reports_counts_are_exact_though_its_callers_are_estimated() {
    let scratch = Scratch::new();
    scratch.build("reporting/calls.c", "calls", "");
    scratch.selfprof("record -F 10000 --call-graph fp -- sh -c './calls; ./calls'").succeed();
    let (flat, exact) = (table(&scratch, "-s symbol", None), scratch.report("-s symbol"));
    for (line, row) in flat.iter().zip(rows(&exact)) {
        let count = line.split_whitespace().nth(3).unwrap().replace(',', "");
        assert_eq!(count, row["samples"].to_string(), "{line}");
    }
    assert!(flat[0].ends_with("leaf"), "{flat:#?}");
}
