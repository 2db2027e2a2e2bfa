//! What a mapping holds decides how it is named, whatever is behind it.
#![cfg(target_arch = "x86_64")]

use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use super::{RECORD, assert_hottest, assert_warns, record, symbols};
use crate::support::{Run, Scratch, User, have, is_root, perf_events, rows};

/// Reports of the workload as the recorder's child, and of an attach to it.
fn reports(user: User, how: &str, flags: &str) -> Vec<Value> {
    // Two recorders cannot both use ptrace.
    if !perf_events() {
        return Vec::new();
    }
    let scratch = Scratch::of(user);
    scratch.build("names/mapped.c", "packed.so", &format!("-DPACKED -shared -fPIC {flags}"));
    scratch.build("names/mapped.c", "mapped", &format!("-ldl {flags}"));
    scratch.shell("{ head -c 12288 /dev/zero; cat packed.so mapped; } > archive").succeed();
    let mut recorder = scratch.selfprof(&format!("{RECORD} -o child.data -- ./mapped {how}"));
    let mut recorder = recorder.stderr(Stdio::null()).spawn().unwrap();
    while !scratch.path("ready").exists() {
        assert!(recorder.try_wait().unwrap().is_none(), "{how} did not start");
        std::thread::sleep(Duration::from_millis(10));
    }
    let children = format!("$(cat /proc/{}/task/*/children)", recorder.id());
    let attach = format!("selfprof {RECORD} -o attached.data --duration 0.6 -p {children}");
    let attached = scratch.shell(&attach).finish();
    scratch.write("stop", "");
    assert!(recorder.wait().unwrap().success() && attached.status.success(), "{attached:?}");
    ["child", "attached"].map(|name| scratch.report(&format!("-i {name}.data"))).into()
}

#[test]
fn a_binary_is_named_in_a_memfd_or_inside_an_archive() {
    for (user, flags) in User::both().into_iter().zip(["-Wl,--build-id=none", "-Wl,--build-id"]) {
        for how in ["memfd", "archive"] {
            reports(user, how, flags).iter().for_each(|report| assert_hottest(report, "packed"));
        }
    }
}

#[test]
fn a_perf_map_names_any_code_that_no_binary_explains() {
    for how in ["file", "deleted", "shared", "moved"] {
        reports(User::Ordinary, how, "")
            .iter()
            .for_each(|report| assert_hottest(report, "generated"));
    }
}

#[test]
fn a_perf_map_names_code_in_a_file_in_perfs_recordings_too() {
    if !have("perf") {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("names/mapped.c", "mapped", "-ldl");
    let record = "perf record --no-bpf-event -N -e cpu-clock:u -o perf.data ./mapped file briefly";
    let map = scratch.shell(record).succeed().stdout;
    let report = scratch.report("");
    std::fs::remove_file(map.trim()).unwrap();
    assert_hottest(&report, "generated");
}

#[test]
fn a_copy_of_a_programs_code_keeps_its_names_only_if_it_is_true() {
    for how in ["huge", "huge-fd"] {
        for report in reports(User::Current, how, "") {
            assert_hottest(&report, "own_loop");
            assert_eq!(rows(&report)[0]["dso"], "mapped");
        }
    }
    for report in reports(User::Current, "patched", "") {
        assert!(symbols(&report)[0].starts_with("0x"), "{report:#}");
    }
}

#[test]
fn a_program_that_the_kernel_will_not_sample_is_named() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("names/named.c", "plain", "");
    scratch.shell("cp plain mighty; chown 65534 mighty; chmod u+s mighty").succeed();
    assert!(!record(&scratch, "./plain").stderr.contains("set-user-ID"));
    let warning = "the time of mighty is missing";
    assert!(record(&scratch, "sh -c './plain; ./mighty; true'").stderr.contains(warning));
    let report = scratch.report("");
    assert_warns(&report, "set-user-ID");
    assert_eq!(report["warnings"].to_string().matches(warning).count(), 1);
}
