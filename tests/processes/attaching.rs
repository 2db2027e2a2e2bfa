//! `-p` on an idle parent of a busy child, by number and by name.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::share_of;
use crate::support::{Run, Scratch, User, can_attach};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn the_children_of_an_idle_parent_are_named_and_can_be_recorded() {
    if !can_attach() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    // Longer than the kernel keeps, and no other test's.
    let name = format!("{}-server-of-this-test", std::process::id());
    let mut server = scratch.command(scratch.build("processes/jobs.c", &name, ""));
    let mut server = Server(server.arg("server").stdout(Stdio::piped()).spawn().unwrap());
    BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let pid = server.0.id();

    let advice = scratch.selfprof(&format!("record -p {pid} --duration 0.4")).succeed().stderr;
    assert!(advice.contains("--descendants") && advice.contains("(the worker)"), "{advice}");
    let repeated = scratch.selfprof("-v report -n").succeed().stderr;
    assert!(repeated.contains("--descendants"), "{repeated}");
    assert!(!advice.contains("-F") && !repeated.contains("-F"), "{advice}{repeated}");

    let kept = &name[..15];
    let refusal = scratch.selfprof(&format!("record -p {kept} --duration 0.1")).fail(125);
    assert!(refusal.contains(&format!("{pid} started the others")), "{refusal}");
    for (target, sampler) in [(pid.to_string(), "auto"), (kept.into(), "ptrace"), (name, "auto")] {
        if sampler == "ptrace" && selfprof_core::sys::perf_setting("yama/ptrace_scope") > Some(0) {
            continue;
        }
        let line = format!("record -p {target} --descendants --sampler {sampler} --duration 0.3");
        assert!(!scratch.selfprof(&line).succeed().stderr.contains("--descendants"));
        assert!(share_of(&scratch.report("-s cmdline"), "the worker") > 90.0);
        let threads = scratch.selfprof("threads --format json").json();
        let worker = &threads["processes"][1];
        assert_eq!((&worker["cmdline"], &worker["ppid"]), (&"the worker".into(), &pid.into()));
    }
}

#[test]
fn a_wrong_process_is_explained() {
    let scratch = Scratch::new();
    let own = std::process::id();
    for (flags, status, words) in [
        ("-p no-such-name".into(), 125, "no process is called `no-such-name`"),
        (format!("-p {own},2147483647"), 125, "no process or thread 2147483647"),
        ("-p '12 13'".into(), 2, "commas"),
        ("-p 0".into(), 2, "at least 1"),
        ("--descendants -- true".into(), 2, "--pid"),
    ] {
        let message = scratch.selfprof(&format!("record --duration 0.1 {flags}")).fail(status);
        assert!(message.contains(words), "{message}");
    }
}
