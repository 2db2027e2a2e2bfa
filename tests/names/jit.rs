//! Code that has no file.

use std::fs;

use serde_json::Value;

use super::{assert_warns, record, record_until, symbols};
use crate::support::{Run, Scratch, User, have, is_root, perfs, share};

const SPACED: &str = "with spaces (a.js:1)";

fn with_jit(user: User) -> Scratch {
    let scratch = Scratch::of(user);
    scratch.build("names/jit.c", "jit", "");
    scratch
}

fn remove_map(scratch: &Scratch) {
    fs::remove_file(fs::read_to_string(scratch.path("map.path")).unwrap().trim()).unwrap();
}

/// The later of two overlapping lines wins, and the last line counts once the process has ended.
#[track_caller]
fn assert_named_by_the_rule(report: &Value) {
    for name in [SPACED, "replaced", "last"] {
        assert!((10.0..60.0).contains(&share(report, name)), "{name}: {report:#}");
    }
}

#[test]
fn a_perf_map_names_code_even_after_it_is_gone() {
    for user in User::both() {
        let scratch = with_jit(user);
        record(&scratch, "./jit 'cp map.txt $MAP'");
        remove_map(&scratch);
        assert_named_by_the_rule(&scratch.report("--comms jit"));
    }
}

#[test]
fn a_container_has_its_own_map_under_its_inner_pid() {
    if !is_root() {
        return;
    }
    let scratch = with_jit(User::Current);
    let inside = "mount -t tmpfs none /tmp; exec ./jit \"cp map.txt \\$MAP\"";
    let is_named = || scratch.selfprof("report").finish().stdout.contains("with spaces");
    record_until(&scratch, &format!("unshare --mount --pid --fork sh -ec '{inside}'"), is_named);
    assert_eq!(fs::read_to_string(scratch.path("map.path")).unwrap(), "/tmp/perf-1.map\n");
    assert_named_by_the_rule(&scratch.report("--comms jit"));
}

#[test]
fn a_map_that_is_not_the_processs_own_is_not_read() {
    let scratch = with_jit(User::Current);
    let mut cases = vec![
        ("ln -s $PWD/map.txt $MAP", "it is a symbolic link"),
        ("mkfifo $MAP", "it is not a regular file"),
        ("touch -d yesterday map.txt; ln map.txt $MAP", "an earlier process"),
        ("truncate -s 1G map.txt; ln map.txt $MAP", "larger than 512 MB"),
    ];
    cases.extend(is_root().then_some(("chown 65534 map.txt; ln map.txt $MAP", "another user")));
    for (install, cause) in cases {
        record(&scratch, &format!("./jit '{install}'"));
        let report = scratch.report("--comms jit");
        remove_map(&scratch);
        assert!(symbols(&report)[0].starts_with("0x"), "{install}: {report:#}");
        assert_eq!(share(&report, SPACED), 0.0);
        assert_warns(&report, cause);
    }
}

#[test]
fn a_jitdump_names_each_sample_by_the_code_of_its_moment() {
    let scratch = with_jit(User::Current);
    record(&scratch, "./jit dump");
    scratch.shell("rm jit-*.dump").succeed();
    let report = scratch.report("");
    assert!((share(&report, "interpreted") - 50.0).abs() < 12.0, "{report:#}");
    assert!((share(&report, "optimised") - 16.7).abs() < 10.0, "{report:#}");
}

#[test]
fn perfs_recording_uses_the_map_on_disk_by_the_same_rules() {
    if !have("perf") {
        return;
    }
    let scratch = with_jit(User::Current);
    let perf = "perf record --no-bpf-event -N -e cpu-clock:u -o perf.data ./jit 'cp map.txt $MAP'";
    scratch.shell(&format!("{perf}; selfprof archive -o packed")).succeed();
    let named = scratch.report("--comms jit");
    scratch.shell("ln -sf $PWD/map.txt $(cat map.path)").succeed();
    let linked = scratch.report("--comms jit");
    remove_map(&scratch);
    assert_named_by_the_rule(&named);
    assert_eq!(share(&linked, SPACED), 0.0);
    assert_warns(&linked, "it is a symbolic link");
    scratch.selfprof("archive --unpack packed -o there").succeed();
    assert_named_by_the_rule(&scratch.report("-i there/perf.data --comms jit"));
}

#[test]
fn the_files_of_perf_inject_name_their_code() {
    let scratch = with_jit(User::Current);
    for perf in perfs() {
        let script = format!(
            "{perf} record --no-bpf-event -N -k mono -e cpu-clock:u -o raw.data ./jit dump
             {perf} inject --jit -i raw.data -o perf.data"
        );
        scratch.shell(&script).succeed();
        assert!(share(&scratch.report(""), "interpreted") > 30.0, "{perf}");
    }
}
