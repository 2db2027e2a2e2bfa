//! Precision, the estimate and branch stacks, on samples that are placed by design.

use selfprof_core::event::EventType;

use super::built::{Program, Samples, event, samples};
use super::{annotate, has, list, number, sum};
use crate::support::{Run, Scratch, public_recordings};

#[test]
fn the_estimate_crosses_blocks_calls_and_returns() {
    let program = Program::new();
    let placed = [
        samples(100, &["top"]),
        samples(50, &["returned"]),
        samples(30, &["callee", "returned"]),
        samples(7, &["callee"]),
    ];
    program.record(event("cpu-clock", EventType::SOFTWARE, 0), &placed);
    let [caller, callee] = ["caller", "callee"].map(|name| annotate(&program.scratch, name));
    let likely =
        |function, label| number(program.row(function, "instructions", label), "likely_samples");
    assert_eq!([likely(&caller, "compare"), likely(&caller, "call_it")], [100, 30]);
    assert_eq!([likely(&callee, "leave_it"), likely(&callee, "callee")], [50, 7]);
    assert_eq!([&caller["events"][0]["moved_in"], &caller["events"][0]["moved_out"]], [30, 50]);
    assert_eq!(program.row(&callee, "instructions", "callee")["too_few"], false);

    let text = program.scratch.selfprof("annotate").succeed().stdout;
    for part in ["caller in paths", "~likely", "<callee>", "block 2", "▸", "cold instructions"] {
        assert!(text.contains(part), "{part} in {text}");
    }
    assert!(!program.scratch.selfprof("annotate --unfold").succeed().stdout.contains("cold"));
}

#[test]
fn a_slow_instruction_is_found_behind_several_blocks_without_samples() {
    let program = Program::new();
    program.record(event("cpu-clock", EventType::SOFTWARE, 0), &[samples(200, &["divided"])]);
    let divider = annotate(&program.scratch, "divider");
    let division = program.row(&divider, "instructions", "divide");
    assert!(number(division, "likely_samples") > 150, "{division}");
}

#[test]
fn precision_follows_the_samples_and_not_the_request() {
    let program = Program::new();
    for (precision, flagged, verdict, skid, on_load) in [
        (3, 100, "exact", "none", 0),
        (0, 100, "exact", "none", 0),
        (3, 50, "skids", "block", 0),
        (3, 0, "skids", "instruction", 100),
        (0, 0, "skids", "block", 20),
    ] {
        let exact = Samples { exact: true, ..samples(flagged, &["loaded"]) };
        let placed = [exact, samples(100 - flagged, &["loaded"])];
        program.record(event("cache-misses", EventType::HARDWARE, precision), &placed);
        let annotation = annotate(&program.scratch, "caller");
        assert_eq!([&annotation["precision"], &annotation["events"][0]["skid"]], [verdict, skid]);
        assert_eq!(program.row(&annotation, "instructions", "load")["likely_samples"], on_load);
        assert_eq!(program.row(&annotation, "blocks", "join")["likely_samples"], 100);
    }
    let explained = &annotate(&program.scratch, "caller")["events"][0];
    assert!(
        has(explained, "explanation", "touch no memory") && has(explained, "explanation", ":P")
    );
}

#[test]
fn branch_stacks_give_runs_rates_and_cycles() {
    let program = Program::new();
    let skipping =
        [("again", "top", false, 6), ("skip", "join", false, 2), ("again", "top", false, 6)];
    let calling = [
        ("again", "top", true, 6),
        ("leave_it", "returned", false, 1),
        ("call_it", "callee", false, 3),
        ("again", "top", true, 6),
    ];
    let placed = [
        Samples { branches: &skipping, ..samples(30, &["top"]) },
        Samples { branches: &calling, ..samples(10, &["top"]) },
    ];
    program.record(event("cycles", EventType::HARDWARE, 0), &placed);
    let annotation = annotate(&program.scratch, "caller");
    let runs = ["top", "call_it", "join"]
        .map(|label| number(program.row(&annotation, "blocks", label), "runs"));
    assert_eq!(runs, [40, 10, 40]);
    let [skip, again] = ["skip", "again"]
        .map(|label| &program.row(&annotation, "instructions", label)["branching"]);
    assert_eq!(
        [&skip["taken_rate"], &again["mispredicted_rate"], &again["cycles"]],
        [0.75, 0.25, 6.0]
    );
    let text = program.scratch.selfprof("annotate").succeed().stdout;
    assert!(text.contains("taken 75.0%, mispredicted 0.0%, 2.0 cycles"), "{text}");
}

#[test]
fn says_whether_the_decoder_or_the_binary_is_missing() {
    let program = Program::new();
    let mut binary = std::fs::read(program.scratch.path("paths")).unwrap();
    let (e_machine, risc_v) = (18, 243);
    binary[e_machine] = risc_v;
    program.scratch.write("paths", binary);
    program.record(event("cpu-clock", EventType::SOFTWARE, 0), &[samples(5, &["main"])]);
    let annotation = annotate(&program.scratch, "main");
    assert!(has(&annotation, "warnings", "decoder"), "{annotation:#}");
    let line = &list(&annotation, "lines")[0];
    assert!(has(line, "source", "int main") && line["samples"] == 5 && line["too_few"] == true);

    std::fs::remove_file(program.scratch.path("paths")).unwrap();
    let annotation = annotate(&program.scratch, "");
    assert!(has(&annotation, "warnings", "no instructions"), "{annotation:#}");
    assert_eq!(sum(list(&annotation, "instructions"), "samples"), 5);
}

#[test]
fn public_recordings_are_annotated_without_their_binaries() {
    let Some(folder) = public_recordings() else { return };
    let scratch = Scratch::new();
    for (name, has_branches) in
        [("propeller_sample_1.perfdata1", true), ("perf.data.armv7-3.4", false)]
    {
        let annotation = annotate(&scratch, &format!("-i {}", folder.join(name).display()));
        let instructions = list(&annotation, "instructions");
        assert!(sum(instructions, "samples") > 0 && annotation["decoded"] == false, "{name}");
        assert_eq!(sum(instructions, "samples"), sum(instructions, "likely_samples"));
        assert_eq!(
            instructions.iter().any(|instruction| instruction["branching"]["cycles"].is_f64()),
            has_branches
        );
    }
}
