//! What a machine may lack. A test that cannot run says why, and fails under `.ci/run`.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use selfprof_core::capture::Refusal;
use selfprof_core::sys::perf_setting;

/// Says that the running test lacks something that CI must have.
pub fn skip(lacking: &str) {
    assert!(std::env::var_os("SELFPROF_TEST_ALL").is_none(), "this test needs {lacking}");
    announce(lacking);
}

/// Goes around the test harness, which hides what passing tests print.
fn announce(lacking: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let line = format!("SKIPPED {test}: it needs {lacking}\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Whether `program` is on the path; skips if not.
pub fn have(program: &str) -> bool {
    let output = Command::new("sh").args(["-c", "command -v \"$0\"", program]).output().unwrap();
    if !output.status.success() {
        skip(program);
    }
    output.status.success()
}

/// Whether the C compiler finds `header`; skips if not.
pub fn have_header(header: &str) -> bool {
    let mut compiler = Command::new("cc");
    let output =
        compiler.args(["-E", "-include", header, "-x", "c", "/dev/null"]).output().unwrap();
    if !output.status.success() {
        skip(&format!("the header <{header}>"));
    }
    output.status.success()
}

/// Whether every user whom the tests act as may open perf events; skips if not.
pub fn perf_events() -> bool {
    let closed_to_users = perf_setting("perf_event_paranoid").filter(|level| *level > 2);
    let cause = (Refusal::find().map(|refusal| refusal.cause()))
        .or(closed_to_users.map(|level| format!("kernel.perf_event_paranoid is {level}")));
    cause.inspect(|cause| skip(&format!("perf events, but {cause}"))).is_none()
}

/// Whether the tests run as root; skips if not.
pub fn is_root() -> bool {
    let root = nix::unistd::geteuid().is_root();
    if !root {
        skip("root");
    }
    root
}

/// A second, recent perf; skips if there is none.
pub fn newest_perf() -> Option<String> {
    let perf = std::env::var("SELFPROF_NEWEST_PERF").ok();
    if perf.is_none() {
        skip("SELFPROF_NEWEST_PERF, the path of a recent perf");
    }
    perf
}

/// The system's perf and the newest, as far as they are there.
pub fn perfs() -> Vec<String> {
    have("perf").then(|| "perf".to_owned()).into_iter().chain(newest_perf()).collect()
}

pub fn public_recordings() -> Option<PathBuf> {
    let folder = std::env::var_os("SELFPROF_RECORDINGS").map(PathBuf::from);
    if folder.is_none() {
        announce("SELFPROF_RECORDINGS, the folder of public recordings");
    }
    folder
}
