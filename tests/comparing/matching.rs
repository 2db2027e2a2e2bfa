//! Which samples share a row.

use serde_json::{Value, json};

use super::built::{Built, PATHS, Program, two_kernels};
use super::{called, diff, warns};
use crate::support::{Run, Scratch, row, rows};

/// Each row as `symbol file old new`, sorted.
fn counts(document: &Value) -> Vec<String> {
    let describe = |row: &Value| {
        let file = row["file"].as_str().map(|file| format!(" {file}")).unwrap_or_default();
        let (old, new) = (&row["old"]["samples"], &row["new"]["samples"]);
        format!("{}{file} {old} {new}", row["symbol"].as_str().unwrap())
    };
    let mut lines: Vec<_> = rows(document).iter().map(describe).collect();
    lines.sort();
    lines
}

#[test]
fn all_twice_as_long_is_slower_though_no_share_moved() {
    let scratch = two_kernels(&[("f", 300), ("g", 100)], &[("g", 200), ("f", 600)]);
    let changes = diff(&scratch, "a b");
    assert_eq!(called(&changes, "slower"), ["f", "g"]);
    assert!(rows(&changes).iter().all(|row| row["delta"] == 0.0 && row["ratio"] == 2.0));
    let total = &changes["events"][0];
    assert_eq!((&total["ratio"], &total["verdict"]), (&json!(2.0), &json!("slower")));
}

#[test]
fn two_kernels_match_by_their_own_symbols() {
    let scratch = two_kernels(
        &[("same", 200), ("doubled", 200), ("gone", 50)],
        &[("fresh", 50), ("doubled", 400), ("same", 200)],
    );
    let changes = diff(&scratch, "a b");
    assert_eq!(counts(&changes), ["doubled 200 400", "fresh 0 50", "gone 50 0", "same 200 200"]);
    let facts =
        |name| ["presence", "ratio", "verdict"].map(|field| row(&changes, name)[field].clone());
    assert_eq!(json!(facts("doubled")), json!(["both", 2.0, "slower"]));
    assert_eq!(json!(facts("fresh")), json!(["new", null, "slower"]));
    assert_eq!(json!(facts("gone")), json!(["gone", 0.0, "faster"]));
    assert_eq!(json!(facts("same")), json!(["both", 1.0, "unclear"]));

    std::fs::remove_dir_all(scratch.path(".debug")).unwrap();
    let named = diff(&scratch, "a b --old-kallsyms 1.kallsyms --new-kallsyms 2.kallsyms");
    assert_eq!(rows(&named), rows(&changes));
    // Addresses of different builds have nothing to do with each other.
    assert_eq!(counts(&diff(&scratch, "a b")), ["0x… (unnamed) 450 650"]);
    assert_eq!(rows(&diff(&scratch, "a a")).len(), 3);
}

#[test]
fn clones_are_one_row() {
    let clones = ["f.constprop.0", "f.isra.0", "f.part.0", "f.cold", "f.llvm.123"];
    let scratch = two_kernels(&[("f", 100)], &clones.map(|name| (name, 20)));
    let changes = diff(&scratch, "a b");
    assert_eq!(counts(&changes), ["f 100 100"]);
    assert_eq!(row(&changes, "f")["ambiguous"], false);
}

#[test]
fn namesakes_that_nothing_tells_apart_are_called_ambiguous() {
    let scratch = two_kernels(&[("show", 10), ("f", 5), ("show", 20)], &[("show", 30), ("f", 5)]);
    let changes = diff(&scratch, "a b");
    assert_eq!(counts(&changes), ["f 5 5", "show 30 30"]);
    assert!(row(&changes, "show")["ambiguous"] == true && warns(&changes, "show is ambiguous"));
}

#[test]
fn only_the_leaves_grow_and_their_callers_show_it() {
    let scratch = Scratch::new();
    let program = Program::paths(&scratch, "app", PATHS);
    for (name, leaves) in [("a", 100), ("b", 300)] {
        let stacks = [("first < from left < go left", leaves), ("from right < go right", 100)];
        Built::of(&program, &stacks).save(&scratch, name);
    }
    assert_eq!(counts(&diff(&scratch, "a b")), ["leaf 100 300", "right 100 100"]);
    let changes = diff(&scratch, "a b --children");
    assert_eq!(counts(&changes), ["leaf 100 300", "left 100 300", "main 200 400", "right 100 100"]);
    assert_eq!(called(&changes, "slower"), ["leaf", "left", "main"]);
    assert_eq!(row(&changes, "left")["own"][1]["samples"], 0);
}

#[test]
fn statics_of_one_name_stay_apart_with_and_without_lines() {
    let other = "static void helper(void) {\n__asm__(\"nop\"); /* elsewhere */\n}\n\
                 void other(void) { helper(); }\n";
    for strip in ["true", "strip --strip-debug --keep-file-symbols old/app new/app"] {
        let scratch = Scratch::new();
        let old =
            Program::build(&scratch, "old/app", &[("paths.c", PATHS), ("other.c", other)], "");
        let new =
            Program::build(&scratch, "new/app", &[("other.c", other), ("paths.c", PATHS)], "");
        scratch.shell(strip).succeed();
        Built::of(&old, &[("helping", 10), ("elsewhere", 20)]).save(&scratch, "a");
        Built::of(&new, &[("helping", 10), ("elsewhere", 80)]).save(&scratch, "b");
        assert_eq!(
            counts(&diff(&scratch, "a b")),
            ["helper other.c 20 80", "helper paths.c 10 10"]
        );
        // Only the symbol tables show that there are two.
        Built::of(&old, &[("helping", 10)]).save(&scratch, "a");
        Built::of(&new, &[("elsewhere", 10)]).save(&scratch, "b");
        assert_eq!(counts(&diff(&scratch, "a b")), ["helper other.c 0 10", "helper paths.c 10 0"]);
    }
}

#[test]
fn renamed_binaries_and_source_files_match() {
    for (old, new) in [("before", "after"), ("libx.so.1.2", "libx.so.2"), ("libx-1.so", "liby.so")]
    {
        let scratch = Scratch::new();
        for (binary, source, name) in [(old, "v1.c", "a"), (new, "v2.c", "b")] {
            let program = Program::build(&scratch, binary, &[(source, PATHS)], "");
            Built::of(&program, &[("first", 10), ("helping", 20)]).save(&scratch, name);
        }
        let changes = diff(&scratch, "a b");
        assert_eq!(counts(&changes), ["helper 20 20", "leaf 10 10"]);
        assert_eq!(row(&changes, "leaf")["dso"], new);
        assert_eq!(changes["renamed"][0]["old"], old);
    }
}

#[test]
fn binaries_with_nothing_in_common_are_paired_only_on_request() {
    let scratch = Scratch::new();
    let old = Program::paths(&scratch, "alpha", PATHS);
    let new = Program::paths(&scratch, "beta", &format!("\n{PATHS}"));
    Built::of(&old, &[("first", 10)]).save(&scratch, "a");
    Built::of(&new, &[("helping", 10)]).save(&scratch, "b");
    let apart = diff(&scratch, "a b -s dso");
    assert!(rows(&apart).len() == 2 && warns(&apart, "pair them with --map"));
    let paired = diff(&scratch, "a b -s dso --map alpha=beta");
    assert!(rows(&paired)[0]["ratio"] == 1.0 && !warns(&paired, "--map"));
    assert!(warns(&diff(&scratch, "a b --map alpha=gamma"), "pairs nothing"));
}
