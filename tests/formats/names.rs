//! Names from a recording stay text, and totals survive.

use serde_json::Value;

use crate::support::{Run, Scratch, rows};

pub const FUNCTIONS: [(&str, &str); 4] = [
    ("array", "<[u8; 32]>::sum"),
    ("markup", "</script><b>&amp;"),
    ("escape", "\x1b[31mred"),
    ("formula", "=cmd|'/c calc'!A1"),
];

/// A recording of `odd.c`, and its number of samples.
pub fn recorded_odd_names() -> (Scratch, u64) {
    let scratch = Scratch::new();
    scratch.build("formats/odd.c", "odd", "");
    for (old, new) in FUNCTIONS {
        scratch
            .command("objcopy")
            .args(["--redefine-sym", &format!("{old}={new}"), "odd"])
            .succeed();
    }
    scratch.selfprof("record -e cpu-clock:u -- ./odd").succeed();
    let samples = scratch.report("")["events"][0]["samples"].as_u64().unwrap();
    (scratch, samples)
}

#[test]
fn odd_names_stay_text_and_keep_their_samples() {
    let (scratch, samples) = recorded_odd_names();
    let output = |arguments| scratch.selfprof(arguments).succeed().stdout;
    let report = scratch.report("-s comm,symbol");
    for (_, name) in FUNCTIONS {
        assert_eq!(rows(&report).iter().filter(|row| row["symbol"] == name).count(), 6, "{name}");
    }

    let folded = output("export --format folded");
    assert_eq!(
        folded
            .lines()
            .map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap())
            .sum::<u64>(),
        samples
    );
    assert!(
        folded.contains(";work;<[u8: 32]>::sum ")
            && folded.lines().all(|line| !line.starts_with([';', '#'])),
        "{folded}"
    );

    let csv = output("report -s comm,symbol --format csv");
    let records: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(
        records.iter().map(|record| record[3].parse::<u64>().unwrap()).sum::<u64>(),
        samples
    );
    assert!(
        records.iter().flatten().all(|cell| !cell.starts_with('=')) && csv.contains(",'=cmd"),
        "{csv}"
    );

    let script = output("script -F comm,tid,ip,sym -G");
    assert_eq!(script.lines().count() as u64, samples);
    for text in [
        folded,
        csv,
        script,
        output("report -s comm,symbol"),
        output("report --tree"),
        output("threads"),
    ] {
        assert!(!text.contains('\x1b'), "{text}");
    }

    let trace = scratch.selfprof("export --format trace").json();
    assert_eq!(
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["cat"] == "sample")
            .count() as u64,
        samples
    );
    let firefox = scratch.selfprof("export --format firefox").json();
    let length = |thread: &Value| thread["samples"]["length"].as_u64().unwrap();
    assert_eq!(firefox["threads"].as_array().unwrap().iter().map(length).sum::<u64>(), samples);
}
