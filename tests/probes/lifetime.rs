//! Probes last as long as their recording.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use selfprof_core::sys::Tracefs;

use super::{build, record};
use crate::support::{Run, Scratch, is_root};

/// Whether any probe's line in tracefs holds `name`.
fn is_defined(name: &str) -> bool {
    std::fs::read_to_string(Tracefs::open().unwrap().path("uprobe_events")).unwrap().contains(name)
}

/// A recorder whose workload has started, and waits for its input to end.
fn waiting_recorder(scratch: &Scratch, name: &str) -> Child {
    let mut recorder =
        scratch.selfprof(&format!("record -q -o {name} --probe {name}=handle ./program wait"));
    let mut recorder = recorder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(recorder.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    assert!(is_defined(name));
    recorder
}

#[test]
fn the_next_recorder_removes_only_what_a_killed_one_left() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    build(&scratch, "calls.c", "");
    let [killed, living, foreign, next] = ["killed", "living", "foreign", "next"]
        .map(|name| format!("{name}_{}", std::process::id()));
    let tracefs = Tracefs::open().unwrap();
    let mut list =
        std::fs::File::options().append(true).open(tracefs.path("uprobe_events")).unwrap();
    let symbols =
        scratch.shell("nm program | awk '$3 == \"handle\" { print $1 }'").succeed().stdout;
    let place = format!("{}:0x{}", scratch.path("program").display(), symbols.trim());
    list.write_all(format!("p:test/{foreign} {place} id=%di:s32\n").as_bytes()).unwrap();

    let mut recorders = [&killed, &living].map(|name| waiting_recorder(&scratch, name));
    recorders[0].kill().unwrap();
    recorders[0].wait().unwrap();
    record(&scratch, &[&format!("{next}=handle")]);
    let defined = [&killed, &living, &foreign, &next].map(|name| is_defined(name));
    let recorded = scratch.selfprof(&format!("record -e test:{foreign} ./program")).finish();
    list.write_all(format!("-:test/{foreign}\n").as_bytes()).unwrap();
    assert!(recorders[1].wait().unwrap().success());

    assert_eq!(defined, [false, true, true, false]);
    assert!(!is_defined(&living));
    assert!(recorded.status.success(), "{}", recorded.stderr);
    assert_eq!(scratch.selfprof("script -F trace").succeed().stdout.matches("id=").count(), 9);
}
