//! Python, node and Java, on programs that spend three parts of their time in `heavy` and one in
//! `light`.

use std::fs;
use std::path::Path;

use super::folded::Stacks;
use crate::support::{Run, Scratch, User, have, perfs, rows, runtime, share};

const NODE: &str = "node --perf-basic-prof --interpreted-frames-native-stack";
const JAVA: &str = "java -cp . -XX:-Inline -XX:CompileThresholdScaling=0.1";
const JAVA_MAP: &str = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";

fn with(user: User, name: &str) -> Scratch {
    let scratch = Scratch::of(user);
    let workloads = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/stacks/workloads");
    scratch.write(name, fs::read(workloads.join(name)).unwrap());
    scratch
}

/// The workloads print their process's number.
fn remove_maps(output: &str) {
    let pid = output.lines().next().unwrap();
    for path in [format!("/tmp/perf-{pid}.map"), format!("/tmp/jit-{pid}.dump")] {
        fs::remove_file(path).ok();
    }
}

fn record(scratch: &Scratch, command: &str) -> Stacks {
    remove_maps(&scratch.selfprof(&format!("record -e cpu-clock:u -- {command}")).succeed().stdout);
    Stacks::read(scratch)
}

#[track_caller]
fn assert_known_work(stacks: &Stacks, heavy: &str, light: &str) {
    stacks.mostly_whole(98, "*");
    let (heavy, light) = (stacks.share(heavy), stacks.share(light));
    assert!(
        heavy + light > 30.0 && (heavy / (heavy + light) - 0.75).abs() < 0.1,
        "{heavy} {light}"
    );
}

#[track_caller]
fn assert_advises(scratch: &Scratch, flag: &str) {
    let warnings = scratch.selfprof("export --format folded -o -").succeed().stderr;
    assert!(warnings.contains(flag) && !warnings.contains("-fno-omit"), "{warnings}");
}

#[test]
fn python_is_whole_through_its_trampolines() {
    for (release, mode) in
        [("python3.12", "perf"), ("python3.13", "perf"), ("python3.13", "perf_jit")]
    {
        let Some(programs) = runtime(release) else { continue };
        let scratch = with(User::Current, "nested.py");
        let python = programs.join("python");
        let stacks = record(&scratch, &format!("{} -X {mode} nested.py 0.2", python.display()));
        assert_known_work(&stacks, "py::heavy", "py::light");
    }
}

#[test]
fn pythons_trampolines_are_known_without_their_process() {
    let Some((programs, perf)) = Option::zip(runtime("python3.12"), perfs().pop()) else { return };
    let scratch = with(User::Current, "nested.py");
    let record =
        format!("{perf} record --no-bpf-event -N -e cpu-clock:u -F 500 --call-graph dwarf,16384");
    let command =
        format!("{record} -o perf.data {}/python -X perf nested.py 0.2", programs.display());
    let output = scratch.shell(&command).succeed().stdout;
    let stacks = Stacks::read(&scratch);
    remove_maps(&output);
    assert_known_work(&stacks, "py::heavy", "py::light");
}

#[test]
fn an_interpreter_is_own_code_only_while_its_program_has_no_names() {
    let Some(programs) = runtime("python3.13") else { return };
    let scratch = with(User::Current, "nested.py");
    for (flags, has_names) in [("-X perf", true), ("", false)] {
        record(&scratch, &format!("{}/python {flags} nested.py 0.1", programs.display()));
        let own = scratch.report("--own");
        let first = rows(&own)[0]["symbol"].as_str().unwrap();
        assert_eq!(first.starts_with("py::"), has_names, "{own:#}");
        assert_eq!(
            share(&scratch.report("--own --children"), "_PyEval_EvalFrameDefault") < 50.0,
            has_names,
            "{own:#}"
        );
    }
}

#[test]
fn plain_python_is_told_of_its_flag() {
    let Some(programs) = runtime("python3.13") else { return };
    let scratch = with(User::Current, "nested.py");
    record(&scratch, &format!("{}/python nested.py 0.05", programs.display()));
    assert_advises(&scratch, "-X perf");
}

#[test]
fn node_is_whole_and_is_told_of_its_flags() {
    if !have("node") {
        return;
    }
    let scratch = with(User::Current, "nested.js");
    assert_known_work(&record(&scratch, &format!("{NODE} nested.js 0.25")), "heavy ", "light ");
    record(&scratch, "node --perf-basic-prof nested.js 0.05");
    assert_advises(&scratch, "--interpreted-frames-native-stack");
    record(&scratch, "node nested.js 0.05");
    assert_advises(&scratch, "run node with --perf-basic-prof");
}

#[test]
fn java_is_whole_with_frame_pointers_and_is_told_of_them() {
    if !(have("javac") && have("java")) {
        return;
    }
    let scratch = with(User::Current, "Nested.java");
    scratch.command("javac").arg("Nested.java").succeed();
    let stacks =
        record(&scratch, &format!("{JAVA} {JAVA_MAP} -XX:+PreserveFramePointer Nested 0.3"));
    assert_known_work(&stacks, "Nested.heavy", "Nested.light");
    record(&scratch, &format!("{JAVA} Nested 0.1"));
    assert_advises(&scratch, "-XX:+DumpPerfMapAtExit");
}
