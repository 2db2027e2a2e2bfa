//! `--fail-above`, and the sentence with which a comparison opens.

use selfprof_core::perfdata::{Note, NoteBody};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::built::{Built, two_kernels};
use super::diff;
use crate::support::{Run, Scratch, User, have, perf_events};

/// The note in which a recorder stores what its command took.
#[derive(Serialize, Deserialize)]
struct CommandCost {
    wall_ns: u64,
    user_ns: u64,
    kernel_ns: u64,
}

impl NoteBody for CommandCost {
    const KIND: &'static str = "command-cost";
}

/// Three runs a side, each with a second of samples in `f`, and so many ms unsampled in the kernel
/// and asleep. Returns the arguments that name them.
fn repeats(scratch: &Scratch, sides: [(u64, u64); 2]) -> &'static str {
    for (name, (in_kernel, asleep)) in ["a", "b"].into_iter().zip(sides) {
        for run in 0..3 {
            let mut built = Built::new().kernel(scratch, 1, &[("f", 1000 + run)]);
            let [wall_ns, user_ns, kernel_ns] =
                [1000 + run + in_kernel + asleep, 1000 + run, in_kernel].map(|ms| ms * 1_000_000);
            built.notes.push(Note::new(&CommandCost { wall_ns, user_ns, kernel_ns }));
            built.save(scratch, &format!("{name}{run}"));
        }
    }
    "--old a0 a1 a2 --new b0 b1 b2"
}

#[track_caller]
fn opening(scratch: &Scratch, arguments: &str, code: i32) -> String {
    let finished = scratch.selfprof(&format!("diff {arguments}")).finish();
    assert_eq!(finished.status.code(), Some(code), "{}", finished.stderr);
    finished.stdout.split("\n\n").next().unwrap().into()
}

#[test]
fn time_in_the_kernel_fails_an_ordinary_users_gate() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    scratch.build("comparing/workloads/zeros.c", "zeros", "");
    let line = "ab --runs 4 --warmup 0 --fail-above 5% --format json './zeros 0' './zeros 80'";
    let finished = scratch.selfprof(line).finish();
    assert_eq!(finished.status.code(), Some(3), "{}", finished.stdout);
    let changes: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(changes["gate"]["passed"], false);
    assert!(changes["gate"]["reason"].as_str().unwrap().contains("CPU time rose"), "{changes:#}");
    assert!((2.0..4.0).contains(&changes["charged"]["ratio"].as_f64().unwrap()), "{changes:#}");
}

#[test]
fn charged_time_is_judged_unless_samples_are_chosen() {
    let scratch = Scratch::new();
    let files = repeats(&scratch, [(0, 0), (801, 0)]);
    let failed = opening(&scratch, &format!("{files} --fail-above 5%"), 3);
    assert!(
        failed.starts_with("Failed: CPU time rose by 80% (+80% to +80%), mostly in the kernel"),
        "{failed}"
    );
    assert!(opening(&scratch, files, 0).starts_with("Slower: CPU time rose by 80%"));
    opening(&scratch, "a0 b0 --fail-above 5%", 3);
    opening(&scratch, &format!("{files} --fail-above 90%"), 0);
    opening(&scratch, &format!("{files} --fail-above 5% --symbols f"), 0);
    assert!(diff(&scratch, files).get("gate").is_some_and(Value::is_null));
}

#[test]
fn wall_time_is_judged_on_request() {
    let scratch = Scratch::new();
    let files = repeats(&scratch, [(0, 0), (0, 500)]);
    let passed = opening(&scratch, &format!("{files} --fail-above 5%"), 0);
    assert!(passed.starts_with("Passed: wall time rose by 50%"), "{passed}");
    let failed = opening(&scratch, &format!("{files} --fail-above 5% --gate-wall"), 3);
    assert!(failed.starts_with("Failed: wall time rose by 50%"), "{failed}");
    assert!(scratch.selfprof("diff a0 b0 --fail-above 5 --gate-wall").fail(1).contains("repeated"));
    assert!(scratch.selfprof("ab true true --gate-wall").fail(2).contains("--fail-above"));
}

#[test]
fn a_narrow_interval_reads_no_change() {
    let scratch = Scratch::new();
    let files = repeats(&scratch, [(0, 0); 2]);
    assert_eq!(opening(&scratch, files, 0), "No change, within 1%.");
    let markdown = opening(&scratch, &format!("{files} --fail-above 5% --format markdown"), 0);
    assert_eq!(markdown, "**Passed: no change, within 1%.**");
    let changes = diff(&scratch, &format!("{files} --fail-above 5%"));
    assert_eq!(changes["events"][0]["verdict"], "unclear");
    assert!(changes["gate"]["passed"] == true && changes["gate"]["settled"] == true);
}

#[test]
fn too_few_samples_do_not_pass_in_silence() {
    let scratch = two_kernels(&[("f", 10)], &[("f", 10)]);
    let text = opening(&scratch, "a b --fail-above 5%", 0);
    assert!(text.starts_with("Passed, but noise hides whether CPU time rose"), "{text}");
    let number_after = |words: &str| -> f64 {
        let rest = text.split_once(words).unwrap_or_else(|| panic!("{text}")).1;
        rest.split(['%', ' ']).next().unwrap().replace(',', "").parse().unwrap()
    };
    // Ten samples a side err by sqrt(0.2), and 2.8 errors are found four times in five. To find 5%
    // takes (2.8 / ln 1.05)^2 * 0.2 = 660 such runs. The interval is a little wider, to be safe.
    assert!((250.0..320.0).contains(&number_after("shown a change of ")), "{text}");
    assert!((660.0..850.0).contains(&number_after("takes about ")), "{text}");
    assert!((33.0..45.0).contains(&number_after("a side, or ")) && text.contains("-F 19999"));
    let finished = scratch.selfprof("diff a b --fail-above 5% --format json").succeed();
    assert!(
        finished.stderr.contains("noise hides") && finished.stdout.contains("\"settled\": false")
    );
}

#[test]
fn rows_with_a_handful_of_samples_are_summed() {
    let old = [("hot", 500), ("rare", 2), ("rarer", 1)];
    let scratch = two_kernels(&old, &[("hot", 1000), ("rare", 3), ("rarest", 2)]);
    let text = scratch.selfprof("diff a b").succeed().stdout;
    assert!(text.lines().next().unwrap().ends_with("; hot rose by 100%."), "{text}");
    assert!(text.contains("3 more rows with a handful of samples: 3.00 ms → 5.00 ms"), "{text}");
    assert!(!text.contains("rare"), "{text}");
    assert!(scratch.selfprof("diff a b --limit 9").succeed().stdout.contains("rarest"));
}

#[test]
fn the_manuals_recipe_gates_a_branch_against_its_base() {
    if !have("git") {
        return;
    }
    let manual = include_str!("../../docs/comparing.md");
    let section = manual.split("## Gating a pull request").nth(1).unwrap();
    let recipe = section.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    let project = r#"git init -q project; cd project; cp ../shares.c ../spin.h .
        commit() { git add .; git -c user.name=test -c user.email=test@localhost commit -qm "$1"; }
        echo 'cc -O2 -g shares.c -o app' > build; chmod +x build
        sed -i 's/total = .*;/total = 10;/' shares.c; commit base
        git update-ref refs/remotes/origin/main HEAD
        sed -i 's/total = 10/total = 30/' shares.c; commit slower"#;
    scratch.shell(project).succeed();
    scratch.shell(&format!("cd project\n{recipe}")).fail(3);
    let comment = std::fs::read_to_string(scratch.path("project/comment.md")).unwrap();
    assert!(
        comment.starts_with("**Failed: CPU time") && comment.contains("| sixty |"),
        "{comment}"
    );
}

#[test]
fn waits_and_bytes_are_gated_in_their_own_units() {
    let scratch = Scratch::new();
    scratch.build("comparing/workloads/block.c", "block", "");
    let failure = |flags: &str, old: &str, new: &str| {
        let line = format!("ab --runs 3 --warmup 0 --fail-above 5% {flags} '{old}' '{new}'");
        let finished = scratch.selfprof(&line).finish();
        assert_eq!(finished.status.code(), Some(3), "{}{}", finished.stdout, finished.stderr);
        finished.stdout
    };
    let heap = failure("--heap=1", "./block 40 0", "./block 50 0");
    assert!(heap.starts_with("Failed: heap-") && heap.contains("rose by 25%"), "{heap}");
    assert!(heap.contains("heap-allocated: 40.0 MB → 50.0 MB"), "{heap}");
    let waits = failure("--wall", "./block 1 150", "./block 1 450");
    assert!(waits.starts_with("Failed: wall-clock rose by"), "{waits}");
}
