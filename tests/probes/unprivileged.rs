//! Probes as hardware breakpoints.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use super::{about, build, hits, record, sorted};
use crate::support::{Run, Scratch, User, perf_events};

const PROBES: [&str; 3] = ["plain=handle id", "result=handle%return $retval", "note amount"];
const EVENTS: [&str; 3] = ["plain", "result", "note"];

#[test]
fn breakpoints_see_every_call_of_a_position_independent_program() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    build(&scratch, "calls.c", "-pie -fPIE");
    let printed = record(&scratch, &PROBES);
    assert_eq!(hits(&scratch), about(&EVENTS, &printed));

    record(&scratch, &["handle on_stack=order->code elsewhere=who"]);
    assert_eq!(hits(&scratch), ["handle on_stack=\"abc\" elsewhere=<needs-root>"; 9]);

    let five = "record --probe note --probe handle --probe twice --probe wild -- ./program";
    assert!(scratch.selfprof(five).fail(125).contains("4 breakpoints"));
    assert!(scratch.selfprof("record --kprobe vfs_read -- true").fail(125).contains("needs root"));
    let absent = "record -x ./program --probe handle -- true";
    assert!(scratch.selfprof(absent).fail(125).contains("loads the probed binary"));
}

#[test]
fn breakpoints_wait_for_a_library() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    scratch.build("probes/workloads/calls.c", "calls.so", "-shared -fPIC");
    scratch.shell("cc -o program ./calls.so -pthread").succeed();
    let record = "record -x calls.so --probe 'plain=handle id' -- env ./program";
    let printed = sorted(scratch.selfprof(record).succeed().stdout.lines().map(Into::into));
    assert_eq!(hits(&scratch), about(&["plain"], &printed));
}

#[test]
fn a_running_process_is_probed() {
    if !perf_events() {
        return;
    }
    for user in User::both() {
        let scratch = Scratch::of(user);
        build(&scratch, "calls.c", "");
        let mut program = scratch.command("./program");
        program.arg("wait").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut program = program.spawn().unwrap();
        let (mut output, mut line) =
            (BufReader::new(program.stdout.take().unwrap()), String::new());
        output.read_line(&mut line).unwrap();

        let mut recorder = scratch.selfprof(&format!("record -p {}", program.id()));
        recorder.args(PROBES.iter().flat_map(|probe| ["--probe", probe]));
        let mut recorder = recorder.stderr(Stdio::piped()).spawn().unwrap();
        let mut messages = BufReader::new(recorder.stderr.take().unwrap());
        messages.read_line(&mut line).unwrap();
        assert!(line.contains("recording"), "{line}");
        program.stdin.take().unwrap().write_all(b"\n").unwrap();

        let mut printed = String::new();
        output.read_to_string(&mut printed).unwrap();
        assert!(program.wait().unwrap().success() && recorder.wait().unwrap().success());
        assert_eq!(hits(&scratch), about(&EVENTS, &sorted(printed.lines().map(Into::into))));
    }
}

#[test]
fn a_count_thins_the_hits_and_starts_no_sampling() {
    if !perf_events() {
        return;
    }
    for user in User::both() {
        let scratch = Scratch::of(user);
        build(&scratch, "calls.c", "");
        let hits = |flags: &str| {
            let mut record = scratch.command("taskset");
            let cpu = nix::sched::sched_getcpu().unwrap().to_string();
            record.args(["-c", &cpu]).arg(scratch.binary()).args(["record", "--probe", "handle"]);
            let said = record.args(flags.split_whitespace()).arg("./program").succeed().stderr;
            assert!(!said.contains("cpu-clock") && !said.contains("cycles"), "{said}");
            scratch.report("")["events"][0]["samples"].as_u64().unwrap()
        };
        // Each thread counts on its own, for each CPU.
        let (all, thinned) = (hits(""), hits("-c 3"));
        assert!((1..=all / 3).contains(&thinned), "{thinned} of {all}");
    }
}
