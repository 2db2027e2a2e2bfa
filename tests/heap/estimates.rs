//! The figures: exact when every allocation is recorded, and unbiased when they are sampled.

use super::{ALLOCATED, LEAKED, MB, PEAK, bytes, event, figure, profile, with_known};
use crate::support::{Run, Scratch, User, have};

#[test]
fn every_form_of_allocation_is_exact_for_a_user_without_perf_events() {
    let scratch = with_known(Scratch::of(User::Ordinary).without_perf_events());
    let said = scratch.selfprof("record --heap=1 -- ./known forms").succeed().stderr;
    assert!(!said.contains("ptrace") && !said.contains("warning"), "{said}");
    assert_forms_are_exact(&scratch);
}

/// Of a recording of `known forms` with `--heap=1`.
pub fn assert_forms_are_exact(scratch: &Scratch) {
    let report = scratch.report("");
    let events = report["events"].as_array().unwrap().iter();
    let events: Vec<_> = events.map(|event| (&event["name"], &event["unit"])).collect();
    assert_eq!(
        serde_json::json!(events),
        serde_json::json!([ALLOCATED, PEAK, LEAKED].map(|name| [name, "bytes"]))
    );
    for (symbol, allocated, leaked) in [
        ("by_calloc", 7000, 0),
        ("by_realloc", 90_000, 0),
        ("by_reallocarray", 11_000, 0),
        ("by_aligned_alloc", 2560, 0),
        ("by_memalign", 333, 0),
        ("by_valloc", 444, 0),
        ("by_strdup", 13, 0),
        ("by_posix_memalign", 555, 555),
        ("outlives_failure", 777, 777),
        ("in_coroutine", 4321, 4321),
        ("tiny", 1600, 0),
    ] {
        let found = [ALLOCATED, LEAKED].map(|name| bytes(&report, name, symbol));
        assert_eq!(found, [allocated, leaked], "{symbol}");
    }
    assert_eq!(event(&report, PEAK)["period"], 90_000);
    let counts = |symbol| {
        ["allocations", "short_lived"].map(|field| figure(&report, ALLOCATED, symbol, field))
    };
    assert_eq!([counts("tiny"), counts("by_memalign")], [[100, 100], [1, 0]]);
    // Without frame pointers, all but the coroutine's reach `main`.
    let in_main = figure(&scratch.report("--children"), ALLOCATED, "main", "total_period");
    assert_eq!(event(&report, ALLOCATED)["period"], in_main + 4321);
}

#[test]
fn tiny_and_huge_allocations_are_estimated_within_their_stated_error() {
    let scratch = with_known(Scratch::new());
    let report = profile(&scratch, "--heap=16K -- ./known sizes");
    for (symbol, count, size) in
        [("tiny", 4 * MB, 16), ("medium", 2000, 30_000), ("huge", 3, 50 * MB)]
    {
        let [estimate, margin, allocations, short_lived] =
            ["period", "margin_bytes", "allocations", "short_lived"]
                .map(|field| figure(&report, ALLOCATED, symbol, field));
        // Five standard errors, which chance passes once in a million runs.
        assert!(
            estimate.abs_diff(count * size) * 2 <= 5 * margin,
            "{symbol}: {estimate} ± {margin}"
        );
        assert!(margin <= count * size / 25, "{symbol}: ± {margin}");
        assert!(allocations.abs_diff(count) <= count / 10, "{symbol}: {allocations}");
        assert_eq!(short_lived, allocations, "{symbol}");
    }
    assert_eq!(report["quality"]["truncated_stacks"], 0);
}

#[test]
fn the_peak_and_the_leaks_are_told_apart() {
    let report = profile(&with_known(Scratch::new()), "--heap -- ./known peak");
    let of = |name| ["leaks", "huge", "held"].map(|symbol| bytes(&report, name, symbol) / MB);
    assert_eq!([ALLOCATED, PEAK, LEAKED].map(of), [[50, 50, 80], [20, 0, 80], [50, 0, 0]]);
}

#[test]
fn threads_forks_and_execs_are_followed_with_any_sampler() {
    let scratch = with_known(Scratch::new());
    for sampler in ["", "-e cpu-clock", "-F 99 --sampler ptrace"] {
        let report = profile(&scratch, &format!("--heap=1 {sampler} -- ./known family"));
        let of = |name| ["held", "leaks", "medium"].map(|symbol| bytes(&report, name, symbol));
        assert_eq!(of(ALLOCATED), [4 * MB + 5000, 2 * MB + 1000, 90_000], "{sampler}");
        // A child frees only its copy of its parent's block, and an exec leaks nothing.
        assert_eq!(of(LEAKED), [3 * MB, 2 * MB + 1000, 0], "{sampler}");
        assert_eq!(of(PEAK), [3 * MB, 2 * MB + 1000, 0], "{sampler}");
        let stacks = scratch.selfprof("export --event heap-allocated").succeed().stdout;
        assert!(stacks.contains("main;") && !stacks.contains("[truncated]"), "{sampler}: {stacks}");
        let by_thread = scratch.report("--event heap-leaked -s comm,symbol --comms worker");
        assert_eq!(bytes(&by_thread, LEAKED, "leaks"), 1000, "{sampler}");
    }
}

#[test]
fn an_exec_of_a_program_that_cannot_be_seen_leaks_nothing() {
    let report = profile(&with_known(Scratch::new()), "--heap=1 -- ./known replaced");
    assert_eq!([ALLOCATED, LEAKED].map(|name| bytes(&report, name, "held")), [MB, 0]);
    let warnings = report["warnings"].to_string();
    assert_eq!(warnings.matches("cannot see into sleep").count(), 1, "{warnings}");
}

#[test]
fn a_child_that_outlives_the_command_is_waited_for() {
    let report = profile(&with_known(Scratch::new()), "--heap -- sh -c './known sizes &'");
    assert_eq!(bytes(&report, ALLOCATED, "huge"), 150 * MB);
}

#[test]
fn cpu_time_is_sampled_in_the_same_run() {
    let scratch = with_known(Scratch::new());
    let report = profile(&scratch, "--heap -e cpu-clock -- ./known sizes");
    // Nearly all its time is in the allocator, so it may have no row of its own samples.
    let with_callers = scratch.report("--children");
    assert!(figure(&with_callers, "cpu-clock", "tiny", "total_samples") > 0, "{with_callers:#}");
    assert_eq!(bytes(&report, ALLOCATED, "huge"), 150 * MB);
}

#[test]
fn the_totals_are_those_of_heaptrack() {
    if !have("heaptrack") {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("lines", (0..300).map(|line| format!("{line} x\n")).collect::<String>());
    let command = r"sed -E 's/([0-9]+) (x)/\2 \1/' lines";
    let script = format!("heaptrack -o theirs {command} >/dev/null; heaptrack_print theirs.*");
    let theirs = scratch.shell(&script).succeed().stdout;
    let total = |label: &str| -> u64 {
        let rest = theirs.lines().find_map(|line| line.strip_prefix(label)).unwrap();
        rest.split(' ').next().unwrap().parse().unwrap()
    };
    let report = profile(&scratch, &format!("--heap=1 -- {command}"));
    for (field, label) in [
        ("allocations", "calls to allocation functions: "),
        ("short_lived", "temporary memory allocations: "),
    ] {
        // heaptrack brings C++'s library along, which allocates too.
        let ours = event(&report, ALLOCATED)[field].as_u64().unwrap();
        assert!(ours.abs_diff(total(label)) <= 5 + ours / 100, "{field}: {ours}, {}", total(label));
    }
    assert!(total("calls to allocation functions: ") > 500);
}
