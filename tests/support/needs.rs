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

/// Whether `program` is on the path, and can work here; skips if not.
pub fn have(program: &str) -> bool {
    let output = Command::new("sh").args(["-c", "command -v \"$0\"", program]).output().unwrap();
    if !output.status.success() {
        skip(program);
    }
    output.status.success() && (program != "perf" || perf_events())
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

/// What keeps any user whom the tests act as from opening perf events.
fn bar_to_perf_events() -> Option<String> {
    let closed_to_users = perf_setting("perf_event_paranoid").filter(|level| *level > 2);
    (Refusal::find().map(|refusal| refusal.cause()))
        .or(closed_to_users.map(|level| format!("kernel.perf_event_paranoid is {level}")))
}

/// Whether those users all may; skips if not.
pub fn perf_events() -> bool {
    bar_to_perf_events().inspect(|cause| skip(&format!("perf events, but {cause}"))).is_none()
}

/// Whether they may sample a process that the recorder did not start; skips if not.
pub fn can_attach() -> bool {
    let can = bar_to_perf_events().is_none() || perf_setting("yama/ptrace_scope").unwrap_or(0) == 0;
    if !can {
        skip("perf events, or kernel.yama.ptrace_scope=0");
    }
    can
}

/// Whether the tests run as root, and with the powers that a container's root lacks; skips if not.
pub fn is_root() -> bool {
    let root = nix::unistd::geteuid().is_root() && Refusal::find().is_none();
    if !root {
        skip("root, with perf events");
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
    have("perf")
        .then(|| "perf".to_owned())
        .into_iter()
        .chain(newest_perf().filter(|_| perf_events()))
        .collect()
}

pub fn public_recordings() -> Option<PathBuf> {
    let folder = std::env::var_os("SELFPROF_RECORDINGS").map(PathBuf::from);
    if folder.is_none() {
        announce("SELFPROF_RECORDINGS, the folder of public recordings");
    }
    folder
}

/// The programs of a conda environment, such as `go` or `python3.13`; skips if it is not there.
pub fn runtime(name: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("SELFPROF_RUNTIMES").map(PathBuf::from);
    let programs = folder.map(|folder| folder.join(name).join("bin")).filter(|path| path.is_dir());
    if programs.is_none() {
        skip(&format!("{name} in SELFPROF_RUNTIMES, which .ci/install-runtimes fills"));
    }
    programs
}
