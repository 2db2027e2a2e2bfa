//! `--keep-last`, `--switch-output`, and what signals do to a recorder.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{Running, milliseconds, with_each_sampler, with_service};
use crate::support::{Run, Scratch, perfs, row};

/// The report of a file that must be whole, and know the thread and the library of `function`.
#[track_caller]
fn named_report(scratch: &Scratch, file: &str, function: &str) -> Value {
    let report = scratch.report(&format!("--strict -i {file} --sort comm,dso,symbol"));
    let found = row(&report, function);
    assert_eq!((&found["comm"], &found["dso"]), (&"worker".into(), &"libwork.so".into()));
    assert_eq!(report["quality"]["lost_samples"], 0, "{report:#}");
    report
}

#[test]
fn the_last_seconds_are_saved_at_a_signal_and_at_a_crash_with_their_names() {
    for (index, scratch) in with_each_sampler().iter().enumerate() {
        let mut running = Running::start(scratch, "record --keep-last 2s");
        running.order("old 100");
        running.order("churn 50");
        sleep(Duration::from_millis(2500));
        assert!(!scratch.path("perf.data").exists());
        running.order("new 100");
        running.signal(Signal::SIGUSR2);
        running.says("to perf.data.1");
        running.order("new 50");
        assert_eq!(running.end("crash\n").code(), Some(128 + 11), "{}", running.log());

        for file in ["perf.data.1", "perf.data"] {
            let report = named_report(scratch, file, "new_work");
            assert_eq!(milliseconds(&report, "old_work"), 0.0, "{report:#}");
            assert!(milliseconds(&report, "new_work") > 20.0, "{report:#}");
        }
        let threads = scratch.selfprof("inspect --records -i perf.data.1").succeed().stdout;
        assert!((3..10).contains(&threads.matches("FORK").count()), "the dead travel: {threads}");
        for perf in perfs().iter().filter(|_| index == 0) {
            let script = format!("{perf} script -f -i perf.data.1 -G -F comm,ip,sym");
            let samples = scratch.shell(&script).succeed().stdout;
            let is_named = |line: &str| line.contains("worker") && line.contains("new_work");
            assert!(samples.lines().any(is_named), "{samples}");
        }
    }
}

#[test]
fn a_wait_that_outlasts_the_window_fills_it_exactly() {
    for scratch in &with_each_sampler() {
        let mut running = Running::start(scratch, "record --wall --keep-last 1s");
        sleep(Duration::from_secs(2));
        running.signal(Signal::SIGUSR2);
        running.says("to perf.data.1");
        assert!(running.end("").success());
        for file in ["perf.data.1", "perf.data"] {
            let report = scratch.report(&format!("--strict --wall --children -i {file}"));
            let waited = milliseconds(&report, "sleep_throughout");
            assert!((500.0..=1000.01).contains(&waited), "{file}: {waited} ms in {report:#}");
        }
    }
}

#[test]
fn what_is_kept_stays_within_its_size_and_says_so() {
    let scratch = with_service();
    let mut running = Running::start(&scratch, "record -v --keep-last 1h --keep-size 16K");
    running.order("old 100");
    running.order("new 600");
    assert!(running.end("").success());
    assert!(running.log().contains("raise --keep-size"), "{}", running.log());
    assert!(scratch.path("perf.data").metadata().unwrap().len() < 32 << 10);
    let report = named_report(&scratch, "perf.data", "new_work");
    assert_eq!(milliseconds(&report, "old_work"), 0.0);
    assert!(report["warnings"].to_string().contains("fitted in the 16 kB"), "{report:#}");
}

#[test]
fn switched_files_divide_the_samples_and_each_has_its_names() {
    for scratch in &with_each_sampler() {
        scratch.write("perf.data.4", "of an earlier run");
        let mut running = Running::start(scratch, "record --switch-output");
        running.order("old 200");
        running.signal(Signal::SIGUSR2);
        running.says("to perf.data.5");
        running.order("new 200");
        assert!(running.end("").success());
        for (file, own, other) in
            [("perf.data.5", "old_work", "new_work"), ("perf.data", "new_work", "old_work")]
        {
            let report = named_report(scratch, file, own);
            assert!(milliseconds(&report, own) > 120.0, "{report:#}");
            assert_eq!(milliseconds(&report, other), 0.0, "{report:#}");
        }
    }
}

#[test]
fn files_are_switched_by_time_and_by_size_and_only_the_newest_stay() {
    for when in ["300ms", "4K"] {
        let scratch = with_service();
        let flags = format!("record --switch-output={when} --switch-max-files 2");
        let mut running = Running::start(&scratch, &flags);
        running.order("busy");
        running.says("to perf.data.3");
        assert!(running.end("").success());
        let numbered = scratch.shell("ls perf.data.*").succeed().stdout;
        assert_eq!(numbered.lines().count(), 2, "{numbered}");
        assert!(!scratch.path("perf.data.1").exists());
        named_report(&scratch, numbered.lines().next().unwrap(), "new_work");
    }
}

#[test]
fn no_ordinary_signal_leaves_an_unfinished_file() {
    let scratch = with_service();
    for last in [Signal::SIGALRM, Signal::SIGQUIT] {
        let mut running = Running::start(&scratch, "record");
        running.signal(Signal::SIGUSR1);
        running.signal(Signal::SIGUSR2);
        running.order("new 200");
        running.signal(last);
        // A shell starts its background jobs with SIGQUIT ignored, and they stay so.
        if last == Signal::SIGALRM {
            running.says("to perf.data");
        }
        assert!(running.end("").code().is_some(), "{last} killed it");
        named_report(&scratch, "perf.data", "new_work");
    }
}

#[test]
fn flags_that_cannot_work_are_refused() {
    let scratch = Scratch::new();
    for (flags, code, words) in [
        ("--keep-last 0", 2, "above 0"),
        ("--keep-size 1M", 2, "--keep-last 30s"),
        ("--switch-output=10", 2, "a size such as 100M"),
        ("--keep-last 1s --switch-output=1M", 2, "takes a time"),
        ("--switch-output -o /dev/null", 125, "is a stream"),
        ("--keep-last 1s -o missing/a.data", 125, "cannot write missing/a.data"),
    ] {
        let message = scratch.selfprof(&format!("record {flags} -- touch ran")).fail(code);
        assert!(message.contains(words) && !scratch.path("ran").exists(), "{flags}: {message}");
    }
}
