//! Reading recordings: the public ones, fresh ones of perf's, and things that are none.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Run, Scratch, User, is_root, perfs, public_recordings, share};

fn samples_by(event: &Value, key: &str) -> Value {
    let mut sums: BTreeMap<&str, u64> = BTreeMap::new();
    for row in event["rows"].as_array().unwrap() {
        *sums.entry(row[key].as_str().unwrap()).or_default() += row["samples"].as_u64().unwrap();
    }
    json!(sums)
}

#[test]
fn public_recordings_give_what_perf_finds() {
    let Some(folder) = public_recordings() else { return };
    let expected = std::fs::read(folder.join("expected.json")).unwrap();
    let expected: BTreeMap<String, Value> = serde_json::from_slice(&expected).unwrap();
    let scratch = Scratch::new();
    for (name, expected) in expected {
        let report =
            scratch.selfprof("report --format json -s comm,dso -i").arg(folder.join(&name)).json();
        let events = report["events"].as_array().unwrap().iter().map(|event| {
            json!({
                "name": event["name"], "samples": event["samples"], "period": event["period"],
                "by_comm": samples_by(event, "comm"), "by_dso": samples_by(event, "dso"),
            })
        });
        assert_eq!(Value::from_iter(events), expected["events"], "{name}");
        assert_eq!(report["quality"]["unresolved_samples"], expected["samples"], "{name}");
        assert_eq!(
            report["quality"]["lost_samples"],
            if name.contains("lost") { 2 } else { 0 },
            "{name}"
        );
    }
}

#[test]
fn branches_of_a_public_recording_add_up_to_its_entries() {
    let Some(folder) = public_recordings() else { return };
    let (scratch, file) = (Scratch::new(), folder.join("perf.data.branch-4.14"));
    let entries = scratch.selfprof("script -F brstack -i").arg(&file).succeed().stdout;
    let entries: Vec<_> =
        entries.split_whitespace().filter(|entry| !entry.starts_with("0x0/0x0")).collect();
    let report = scratch.selfprof("report --branches --format json -i").arg(&file).json();
    let sum = |field| -> u64 {
        report["events"][0]["branches"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|branch| branch[field].as_u64())
            .sum()
    };
    assert_eq!(sum("taken"), entries.len() as u64);
    assert_eq!(
        sum("mispredicted"),
        entries.iter().filter(|entry| entry.contains("/M/")).count() as u64
    );
    assert!(sum("mispredicted") > 0);
}

/// How many samples of each event `perf script` lists, and their periods.
fn counted_by(perf: &str, scratch: &Scratch, file: &str) -> Vec<(u64, u64)> {
    let listing =
        scratch.shell(&format!("{perf} script -G -F period,event -i {file}")).succeed().stdout;
    let mut events: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for (period, event) in listing.lines().map(|line| line.trim().split_once(' ').unwrap()) {
        let (samples, sum) = events.entry(event.trim()).or_default();
        (*samples, *sum) = (*samples + 1, *sum + period.parse::<u64>().unwrap());
    }
    let mut counts: Vec<_> = events.into_values().collect();
    counts.sort();
    counts
}

fn counted_by_us(report: &Value) -> Vec<(u64, u64)> {
    let count =
        |event: &Value| (event["samples"].as_u64().unwrap(), event["period"].as_u64().unwrap());
    let mut counts: Vec<_> = report["events"].as_array().unwrap().iter().map(count).collect();
    counts.sort();
    counts
}

#[test]
fn fresh_recordings_of_perf_agree_with_its_own_counts() {
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    let ways = [
        "-e cpu-clock,page-faults -o out",
        "-e cpu-clock -g --user-callchains -z -o out",
        "-e cpu-clock -F 999 --call-graph dwarf --user-callchains -o out",
        "-e '{cpu-clock,page-faults}:S' -i -o out",
        "-e cpu-clock --threads -o out",
        "-e cpu-clock -g --user-callchains -o - >out",
    ];
    for perf in perfs() {
        for way in ways {
            let script =
                format!("rm -rf out; {perf} record -q -B -N --no-bpf-event {way} -- ./shares 60");
            scratch.shell(&script).succeed();
            let report = scratch.report("--children -i out");
            assert_eq!(counted_by_us(&report), counted_by(&perf, &scratch, "out"), "{script}");
            assert!(
                share(&report, if way.contains("dwarf") { "main" } else { "sixty" }) > 35.0,
                "{script}"
            );
        }
    }
}

#[test]
fn tracepoints_of_perf_come_with_their_fields() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    for perf in perfs() {
        for output in ["-o out", "-o - >out"] {
            // perf mounts tracefs where it finds none, so it gets mounts of its own.
            let record = format!(
                "{perf} record -q -B -N --no-bpf-event -e sched:sched_process_exec,sched:sched_switch {output} -- /bin/sleep 0.02"
            );
            let script = format!(
                "rm -f out; unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; {record}'"
            );
            scratch.shell(&script).succeed();
            assert_eq!(
                counted_by_us(&scratch.report("-i out")),
                counted_by(&perf, &scratch, "out"),
                "{script}"
            );
            let listing = scratch.shell("cat out | selfprof script -i -").succeed().stdout;
            assert!(
                listing.contains("sched:sched_process_exec: filename=/bin/sleep pid="),
                "{listing}"
            );
            assert!(listing.contains("prev_comm=sleep"), "{listing}");
        }
    }
}

#[test]
fn what_a_killed_perf_wrote_is_read() {
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    for perf in perfs() {
        let workload = "sh -c './shares 200; kill -9 $PPID'";
        scratch
            .shell(&format!(
                "{perf} record -q -B --no-bpf-event -m 1 -e cpu-clock -o perf.data -- {workload} || true"
            ))
            .succeed();
        let report = scratch.report("");
        assert_eq!(report["quality"]["whole_file"], false);
        assert!(share(&report, "sixty") > 20.0, "{report:#}");
        assert!(
            scratch
                .selfprof("report --strict")
                .fail(1)
                .contains("did not finish it: it ends at byte")
        );
    }
}

#[test]
fn what_is_no_recording_gets_its_own_message() {
    let scratch = Scratch::of(User::Ordinary);
    scratch.write("empty", "");
    scratch.write("text", "sleep 1 [000] 5.0: cycles:\n");
    std::fs::set_permissions(scratch.write("private", "x"), PermissionsExt::from_mode(0o000))
        .unwrap();
    let causes = [
        (".", "directory"),
        ("empty", "is empty"),
        ("text", "is text"),
        ("private", "permission"),
        ("gone", "no such file"),
    ];
    for (path, cause) in causes {
        for command in ["report", "script", "inspect", "export"] {
            let message = scratch.selfprof(&format!("{command} -i {path}")).fail(1);
            assert!(
                message.starts_with(&format!("error: {path}: ")) && message.contains(cause),
                "{message}"
            );
        }
    }
}

#[test]
fn inspect_counts_and_lists_records() {
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    scratch.selfprof("record -z -- ./shares 50").succeed();
    let samples = scratch.report("")["events"][0]["samples"].clone();
    let document = scratch.shell("gzip < perf.data | selfprof inspect --format json -i -").json();
    assert_eq!(document["events"][0]["samples"], samples);
    assert!(
        document["records"].as_array().unwrap().iter().any(|record| record["type"] == "COMPRESSED")
    );
    let listing = scratch.selfprof("inspect --records").succeed().stdout;
    assert_eq!(
        listing
            .lines()
            .filter(|line| line.starts_with("0x") && line.contains(" B SAMPLE "))
            .count(),
        samples
    );
}
