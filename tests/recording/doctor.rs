//! `doctor` must agree with what `record` then does.

use crate::support::{Run, Scratch, User, perf_events};

#[test]
fn each_verdict_is_borne_out_by_a_recording() {
    for user in User::both() {
        let scratch = Scratch::of(user);
        let findings = scratch.selfprof("doctor --format json").json();
        let text = scratch.selfprof("doctor").succeed().stdout;
        for (name, flags) in [
            ("sampling", ""),
            ("kernel", "-e cpu-clock:k"),
            ("hardware", "-e cycles"),
            ("branches", "-b"),
            ("off_cpu", "--off-cpu"),
            ("tracepoints", "-e sched:sched_switch"),
        ] {
            let capabilities = findings["capabilities"].as_array().unwrap();
            let finding =
                capabilities.iter().find(|capability| capability["name"] == name).unwrap();
            let recorded = scratch.selfprof(&format!("record {flags} -- true")).finish();
            assert_eq!(finding["available"], recorded.status.success(), "{finding} {recorded:?}");
            let detail = finding["detail"].as_str().unwrap();
            assert!(recorded.status.success() || !detail.is_empty() && text.contains(detail));
        }
    }
}

#[test]
fn the_events_listed_for_an_ordinary_user_can_be_recorded() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    let listed = scratch.selfprof("doctor --events").succeed().stdout;
    let software = listed.lines().filter(|name| {
        name.ends_with("-faults") || name.ends_with("-clock") || name.ends_with("-switches")
    });
    let software: Vec<_> = software.collect();
    assert!(software.contains(&"cpu-clock"), "{listed}");
    scratch
        .selfprof(&format!("record --call-graph fp -e {} -- true", software.join(",")))
        .succeed();
}
