//! Addresses get the names of the code that ran, or none.

mod archive;
mod cache;
mod debug_files;
mod debuginfod;
mod identity;
mod jit;
mod kernel;
mod mappings;
mod sources;
mod stripped;
mod symbols;

use std::process::Stdio;
use std::time::{Duration, Instant};

use selfprof_core::binary::{Binaries, SearchOptions};
use selfprof_core::symbol::{Detail, Names};
use serde_json::Value;

use crate::support::{Finished, Run, Scratch, rows};

const RECORD: &str = "record -e cpu-clock:u";

/// A folder with `named.c` built as `./prog`.
fn with_program(flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.build("names/named.c", "prog", flags);
    scratch
}

#[track_caller]
fn record(scratch: &Scratch, command: &str) -> Finished {
    scratch.selfprof(&format!("{RECORD} -- {command}")).succeed()
}

/// Records a workload that waits for the end of its input, which comes once `done` holds. That
/// gives the recorder all the time that it needs to look at the live process.
#[track_caller]
fn record_until(scratch: &Scratch, command: &str, done: impl Fn() -> bool) {
    let mut recorder = scratch.selfprof(&format!("{RECORD} -- {command}"));
    let mut recorder = recorder.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done() && Instant::now() < deadline && recorder.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(100));
    }
    let output = recorder.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn is_cached(scratch: &Scratch, text: &str) -> bool {
    let search = format!("grep -rqs --exclude='draft-*' {text} cache/contents");
    scratch.shell(&search).finish().status.success()
}

/// The symbols with samples of their own, hottest first.
fn symbols(report: &Value) -> Vec<&str> {
    let sampled = rows(report).iter().filter(|row| row["samples"] != 0);
    sampled.map(|row| row["symbol"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_hottest(report: &Value, name: &str) {
    assert_eq!(symbols(report).first(), Some(&name), "{report:#}");
}

/// Every address of `dso` is unnamed, but for stubs, which need no symbols; and a warning holds `cause`.
#[track_caller]
fn assert_unnamed(report: &Value, dso: &str, cause: &str) {
    let own: Vec<_> = rows(report).iter().filter(|row| row["dso"] == dso).collect();
    assert!(!own.is_empty(), "{report:#}");
    let mut names = own.iter().map(|row| row["symbol"].as_str().unwrap());
    assert!(names.all(|name| name.starts_with("0x") || name.ends_with("@plt")), "{report:#}");
    assert_warns(report, cause);
}

#[track_caller]
fn assert_warns(report: &Value, text: &str) {
    assert!(report["warnings"].to_string().contains(text), "{:#}", report["warnings"]);
}

fn names_of(scratch: &Scratch, name: &str, options: SearchOptions) -> Names {
    Names::new(Binaries::new(options).open_path(&scratch.path(name)).unwrap())
}

/// Whether some address in `hot` has the line of `inlined` in `named.c`, called from its own line.
fn has_inlined_lines(names: &Names) -> bool {
    let Some(hot) = names.functions().find(|symbol| &*symbol.name == "hot") else { return false };
    let addresses = (hot.start.0..hot.start.0 + hot.size).map(selfprof_core::address::ElfAddress);
    names.resolve(&addresses.collect::<Vec<_>>(), Detail::Lines).iter().any(|resolved| {
        let frames = resolved.frames.iter().map(|frame| (&*frame.name, frame.line));
        frames.eq([("inlined", Some(11)), ("hot", Some(14))])
            && resolved
                .frames
                .iter()
                .all(|frame| frame.file.as_ref().unwrap().ends_with("/named.c"))
    })
}
