//! The output file: its mode and owner, and what is left of it after a crash.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::running::{Running, eventually};
use super::{Totals, assert_time, samples, samples_by, sum, with_workload};
use crate::support::{Run, Scratch, User, have, is_root, perfs};

#[test]
fn a_recording_is_private_and_moves_the_earlier_one_aside() {
    let scratch = Scratch::of(User::Ordinary);
    scratch.write("perf.data", "earlier");
    scratch.shell("umask 0; selfprof record -- true").succeed();
    assert_eq!(fs::metadata(scratch.path("perf.data")).unwrap().mode() & 0o777, 0o600);
    assert_eq!(fs::read(scratch.path("perf.data.old")).unwrap(), b"earlier");
}

#[test]
fn a_place_that_cannot_be_written_stops_the_workload_from_running() {
    let scratch = Scratch::of(User::Ordinary);
    for place in ["absent/perf.data", ".", "/perf.data"] {
        let message = scratch.selfprof(&format!("record -o {place} -- touch ran")).fail(125);
        assert!(message.contains(&format!("cannot write {place}")), "{message}");
    }
    assert!(!scratch.path("ran").exists());
}

#[test]
fn standard_output_carries_the_workloads_text_or_the_recording_but_never_both() {
    let scratch = with_workload(User::Current, "phases");
    assert_eq!(scratch.shell("selfprof record -- echo text | cat").succeed().stdout, "text\n");
    for flags in ["", "-z"] {
        let script =
            format!("selfprof record {flags} -o - ./phases say first 60 | cat > perf.data");
        assert!(scratch.shell(&script).succeed().stderr.contains("said"));
        let report = scratch.totals("--strict");
        assert_time(&report, "first", 60.0);
        perfs().iter().for_each(|perf| assert_eq!(samples_by(perf, &scratch), samples(&report)));
    }
}

#[test]
fn a_fifo_is_written_to_and_not_replaced() {
    let scratch = with_workload(User::Ordinary, "phases");
    scratch
        .shell(
            "mkfifo fifo; cat fifo > perf.data & selfprof record -o fifo ./phases first 60; wait",
        )
        .succeed();
    assert!(fs::metadata(scratch.path("fifo")).unwrap().file_type().is_fifo());
    assert_time(&scratch.totals("--strict"), "first", 60.0);
}

#[test]
fn a_reader_that_leaves_ends_the_recording_with_an_error() {
    let scratch = with_workload(User::Ordinary, "phases");
    let script = "set -o pipefail; selfprof record -o - ./phases first 1e9 | head -c 1 > /dev/null";
    assert!(scratch.shell(script).fail(125).contains("cannot write the pipe"));
}

#[test]
fn a_killed_recorder_leaves_a_file_that_we_and_perf_read() {
    for flags in ["", "-z"] {
        let scratch = with_workload(User::Current, "phases");
        scratch.write("perf.data", "earlier");
        let script = format!("selfprof record {flags} ./phases first 100 second 30 say wait");
        let (recorder, pid) = Running::until_ready(&scratch, &script);
        // The workload is idle now, so only the passing of time can make the recorder write.
        eventually(|| sum(&scratch.totals(""), "second", "total_samples") > 0);
        recorder.signal(Signal::SIGKILL);
        kill(Pid::from_raw(pid[0]), Signal::SIGKILL).unwrap();
        recorder.finish();
        let report = scratch.totals("");
        assert_time(&report, "first", 100.0);
        assert_eq!(report["quality"]["whole_file"], false);
        assert_eq!(fs::read(scratch.path("perf.data.old")).unwrap(), b"earlier");
        perfs().iter().for_each(|perf| assert_eq!(samples_by(perf, &scratch), samples(&report)));
    }
}

#[test]
fn a_full_disk_is_an_error_and_leaves_a_readable_file() {
    if !is_root() || !have("unshare") {
        return;
    }
    let scratch = with_workload(User::Current, "phases");
    scratch.write(
        "inside",
        "mkdir small; mount -t tmpfs -o size=128k none small; echo earlier > small/perf.data
         selfprof record -o small/perf.data ./phases first 1e9 || status=$?
         cp small/* .; exit $status",
    );
    let message = scratch.shell("unshare --mount sh -e inside").fail(125);
    assert!(message.contains("No space left") && message.contains("readable"), "{message}");
    let report = scratch.totals("");
    assert!(sum(&report, "first", "total_samples") > 100, "{report:#}");
    assert_eq!(report["quality"]["whole_file"], false);
    assert_eq!(fs::read(scratch.path("perf.data.old")).unwrap(), b"earlier\n");
    if have("perf") {
        assert!(samples_by("perf", &scratch) > 100);
    }
}

#[test]
fn a_limit_on_the_files_size_is_an_error_too() {
    let scratch = with_workload(User::Ordinary, "phases");
    let message = scratch.shell("ulimit -f 64; selfprof record ./phases first 1e9").fail(125);
    assert!(message.contains("File too large"), "{message}");
    assert!(sum(&scratch.totals(""), "first", "total_samples") > 100);
}

#[test]
fn under_sudo_the_invoker_gets_the_recording_and_nothing_that_it_linked_to() {
    if !is_root() {
        return;
    }
    let user = with_workload(User::Ordinary, "phases");
    let (uid, roots) = (fs::metadata(user.path("")).unwrap().uid(), Scratch::new());
    let secret = roots.write("secret", "root's");
    let links: [fn(_, _) -> _; 2] = [symlink, fs::hard_link];
    for link in links {
        for name in ["perf.data", "perf.data.old"] {
            let _ = fs::remove_file(user.path(name));
            link(secret.clone(), user.path(name)).unwrap();
        }
        let mut sudo = roots.selfprof("record ./phases first 60");
        sudo.current_dir(user.path(""))
            .envs(["SUDO_UID", "SUDO_GID"].map(|variable| (variable, uid.to_string())));
        sudo.succeed();
        assert_time(&user.totals(""), "first", 60.0);
        assert_eq!(fs::read(&secret).unwrap(), b"root's");
        assert_eq!(fs::metadata(&secret).unwrap().uid(), 0);
    }
}
