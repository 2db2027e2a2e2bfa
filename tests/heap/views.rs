//! Every view, in bytes.

use super::{ALLOCATED, LEAKED, MB, PEAK, bytes, profile, with_known};
use crate::support::{Run, Scratch, have, perfs};

#[test]
fn tables_and_trees_show_bytes_beside_counts() {
    let scratch = with_known(Scratch::new());
    let words = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let table = words(scratch.selfprof("run --heap=1 -- ./known peak").succeed().stdout);
    for expected in [
        "heap-allocated: 180 MB in 5 allocations, 40% short-lived",
        "bytes allocations short-lived",
        "80.0 MB 1 1 known held",
        "heap-peak: 100 MB in 3 blocks live at the peak",
        "heap-leaked: 50.0 MB in 3 blocks still live at the end",
    ] {
        assert!(table.contains(expected), "no `{expected}` in {table}");
    }
    let tree = words(scratch.selfprof("report --tree --event heap-peak").succeed().stdout);
    assert!(tree.contains("80.00%") && tree.contains("main") && !tree.contains("huge"), "{tree}");
    let folded =
        scratch.selfprof("export --format folded --event heap-leaked -o -").succeed().stdout;
    assert!(folded.ends_with("main;leaks 50000000\n"), "{folded}");
    let annotated = scratch.selfprof("annotate held").succeed();
    assert!(annotated.stdout.contains("call of the allocator"), "{annotated:?}");
    assert!(!annotated.stderr.contains("inside an instruction"), "{annotated:?}");
    let sampled = scratch.selfprof("run --heap -- ./known sizes").succeed().stdout;
    assert!(sampled.contains(" MB ±") && sampled.contains("one in 524 kB"), "{sampled}");
}

#[test]
fn perf_and_pprof_read_the_same_bytes() {
    let scratch = with_known(Scratch::new());
    scratch.selfprof("record --heap=1 -- ./known peak").succeed();
    for perf in perfs() {
        let script = ["script", "-F", "event,period,ip,sym"];
        let printed = scratch.command(&perf).args(script).succeed().stdout;
        let sample =
            printed.split("\n\n").find(|sample| sample.contains("80000000 heap-allocated"));
        assert!(
            sample.is_some_and(|sample| sample.contains("held") && sample.contains("main")),
            "{printed}"
        );
    }
    scratch.selfprof("export --format pprof -o heap.pb.gz").succeed();
    if !have("go") {
        return;
    }
    let root = scratch.command("go").args(["env", "GOTOOLDIR"]).succeed().stdout;
    let total = |kind: &str| {
        let mut pprof = scratch.command(format!("{}/pprof", root.trim()));
        pprof
            .args(["-top", "-unit=B", &format!("-sample_index={kind}"), "heap.pb.gz"])
            .succeed()
            .stdout
    };
    for (kind, expected) in [
        ("alloc_space", 180 * MB),
        ("peak_space", 100 * MB),
        ("inuse_space", 50 * MB),
        ("alloc_objects", 5),
        ("inuse_objects", 3),
    ] {
        assert!(total(kind).contains(&format!("of {expected}")), "{kind}: {}", total(kind));
    }
}

#[test]
fn a_gate_fails_on_one_larger_block_and_passes_on_the_same() {
    let scratch = with_known(Scratch::new());
    for (name, megabytes) in [("old", 300), ("same", 300), ("new", 600)] {
        scratch
            .selfprof(&format!("record --heap -o {name} -- ./known blocks {megabytes}"))
            .succeed();
    }
    let worse = scratch.selfprof("diff --fail-above 20% old new").finish();
    assert!(!worse.status.success() && worse.stdout.contains("600 MB"), "{worse:?}");
    assert!(
        worse.stdout.contains("larger") && worse.stdout.contains("heap-allocated rose by"),
        "{worse:?}"
    );
    scratch.selfprof("diff --event heap-peak --fail-above 20% old same").succeed();
    let ab = "ab --heap -r 3 -w 0 --fail-above 20% --format json './known blocks 300' './known blocks 600'";
    let compared = scratch.selfprof(ab).finish().stdout;
    let compared: serde_json::Value = serde_json::from_str(&compared).unwrap();
    assert_eq!(compared["gate"]["passed"], false);
    assert!(compared["gate"]["reason"].to_string().contains("heap-"), "{compared:#}");
}

#[test]
fn the_last_moments_know_what_was_allocated_before_them() {
    let scratch = with_known(Scratch::new());
    let report = profile(&scratch, "--heap=1 --keep-last 900ms -- ./known service");
    let held = [ALLOCATED, PEAK, LEAKED].map(|name| bytes(&report, name, "held"));
    assert_eq!(held, [0, 49 * MB, 40 * MB]);
    assert_eq!(bytes(&report, ALLOCATED, "medium"), 30_000);
}

#[test]
fn the_supervisor_shows_the_profilers_own_allocations_by_phase() {
    let scratch = with_known(Scratch::new());
    let outcome = scratch
        .selfprof("supervise --heap=32K --outer-freq 99 --format json -- ./known forms")
        .json();
    let phases = outcome["heap"].as_array().unwrap();
    for stage in ["record.", "report."] {
        let mut own =
            phases.iter().filter(|phase| phase["phase"].as_str().unwrap().starts_with(stage));
        assert!(own.any(|phase| phase["allocated_bytes"].as_u64() > Some(0)), "{phases:?}");
    }
    let top = phases.iter().flat_map(|phase| phase["top"].as_array().unwrap());
    let names: Vec<_> = top.map(|function| function["symbol"].as_str().unwrap()).collect();
    assert!(names.iter().any(|name| name.contains("selfprof")), "{names:?}");
    assert!(!names.contains(&"by_realloc"), "{names:?}");
}
