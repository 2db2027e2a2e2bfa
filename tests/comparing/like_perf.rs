//! The forms of `perf diff`, and its numbers.

use serde_json::json;

use super::builds::THREE;
use super::built::{Built, PATHS, Program, two_kernels};
use super::diff;
use crate::support::{Run, Scratch, perfs, row, rows};

#[test]
fn numbers_equal_those_of_perf() {
    let scratch = Scratch::new();
    for flags in ["", "-DF2=2"] {
        scratch.build(THREE, "app", flags);
        scratch.selfprof("record -e cpu-clock:u --call-graph none -- ./app").succeed();
        // perf finds a replaced binary only in its own cache.
        for perf in perfs() {
            scratch.command(perf).args(["buildid-cache", "-a", "app"]).finish();
        }
    }
    for perf in perfs() {
        for (method, field, slack) in
            [("delta", "delta", 0.0051), ("ratio", "ratio", 1e-6), ("wdiff:2,3", "wdiff", 0.0)]
        {
            let ours = diff(&scratch, &format!("-c {method}"));
            let arguments = ["diff", "-s", "dso,symbol", "-t", ";", "-c", method];
            let theirs = scratch.command(&perf).args(arguments).succeed().stdout;
            for symbol in ["f1", "f2", "f3"] {
                let line =
                    theirs.lines().find(|line| line.trim_end().ends_with(symbol)).expect(&theirs);
                let figure = line.split(';').nth(1).unwrap().trim().trim_end_matches('%');
                let gap = figure.parse::<f64>().expect(line)
                    - row(&ours, symbol)[field].as_f64().unwrap();
                assert!(gap.abs() <= slack, "{perf} -c {method}: {line} against {ours:#}");
            }
        }
    }
}

#[test]
fn methods_choose_the_order() {
    let scratch = two_kernels(
        &[("big", 700), ("small", 10), ("gone", 290)],
        &[("big", 1400), ("small", 100), ("fresh", 500)],
    );
    for (flags, order) in [
        ("", "big fresh gone small"),
        ("-c delta", "fresh small big gone"),
        ("-c delta-abs", "gone fresh small big"),
        ("-c ratio", "small big gone fresh"),
        ("-c wdiff:3,1", "fresh small big gone"),
        ("-b", "big gone small"),
        ("--percent-limit 26 --limit 3", "big gone"),
    ] {
        let changes = diff(&scratch, &format!("a b {flags}"));
        let names: Vec<_> =
            rows(&changes).iter().map(|row| row["symbol"].as_str().unwrap()).collect();
        assert_eq!(names.join(" "), order, "{flags}");
    }
    assert_eq!(row(&diff(&scratch, "a b -c wdiff:3,1"), "big")["wdiff"], -700_000_000);
    assert!(scratch.selfprof("diff a b -p").succeed().stdout.contains(" 1400000000 "));
}

#[test]
fn more_files_are_each_compared_with_the_first() {
    let scratch = two_kernels(&[("f", 100)], &[("f", 200)]);
    Built::new().kernel(&scratch, 3, &[("g", 5), ("f", 300)]).save(&scratch, "c");
    let changes = diff(&scratch, "a b c");
    assert_eq!([0, 1].map(|side| changes["events"][side]["rows"][0]["ratio"].clone()), [2.0, 3.0]);
    let text = scratch.selfprof("diff a b c").succeed().stdout;
    let line = text.lines().find(|line| line.ends_with(" f")).unwrap();
    assert!(line.contains(" 2.00 ") && line.contains(" 3.00 ") && text.ends_with(" g\n"), "{text}");
}

#[test]
fn cycles_are_compared_by_block_though_lines_moved() {
    let scratch = Scratch::new();
    for (name, source, cycles) in [("a", PATHS.to_owned(), 10), ("b", format!("\n\n{PATHS}"), 25)] {
        let program = Program::paths(&scratch, &format!("{name}.src/app"), &source);
        let taken = [
            ("left again", "first", 3),
            ("third", "left again", cycles),
            ("from left", "first", 9),
        ];
        Built::of(&program, &[]).branches(&program, &taken, 4).save(&scratch, name);
    }
    let changes = diff(&scratch, "a b -c cycles");
    let blocks = changes["events"][0]["blocks"].as_array().unwrap();
    assert_eq!(
        blocks.iter().map(|block| block["cycles_diff"].clone()).collect::<Vec<_>>(),
        [15.0, 0.0]
    );
    assert_eq!(
        blocks[0]["old"],
        json!({"first": "paths.c:5", "last": "paths.c:7", "runs": 4, "cycles": 10.0})
    );
    let text = scratch.selfprof("diff a b -c cycles").succeed().stdout;
    assert!(text.contains("+15.0  [paths.c:7 -> paths.c:9]"), "{text}");
}
