//! What ptrace cannot do is refused or reported, with a remedy that works.

use super::{START_STEADY, with_workloads};
use crate::support::{Run, Scratch, User, is_root, perf_events};

#[test]
fn the_fallback_is_announced_in_one_line() {
    let scratch = with_workloads(&[]);
    let announcements = |flags: &str| {
        let said = scratch.selfprof(&format!("record {flags} -- ./shares 50")).succeed().stderr;
        said.lines()
            .filter(|line| line.contains("with ptrace"))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let [line] = &announcements("")[..] else { panic!("not one line") };
    assert!(
        ["seccomp", "kernel frames", "--cap-add"].iter().all(|part| line.contains(part)),
        "{line}"
    );
    assert_eq!((announcements("--sampler ptrace"), announcements("-q")), (vec![], vec![]));
}

#[test]
fn a_child_that_ends_before_its_first_sample_is_not_called_privileged() {
    let scratch = with_workloads(&[]);
    let said =
        scratch.selfprof("run -F 10 -v -- sh -c '/bin/true; /bin/true; exit'").succeed().stderr;
    assert!(!said.contains("set-group-ID"), "{said}");
}

#[test]
fn what_needs_perf_events_is_an_error() {
    let scratch = with_workloads(&[]);
    for flags in [
        "record -e page-faults",
        "record -e cpu-clock:k",
        "record --probe sixty",
        "record -b",
        "record --sampler perf",
        "stat -e cycles",
    ] {
        let said = scratch.selfprof(&format!("{flags} -- ./shares 1")).fail(125);
        assert!(said.contains("seccomp") && said.contains("--cap-add"), "{flags}: {said}");
    }
    assert!(!scratch.path("perf.data").exists());
}

#[test]
fn ptrace_can_be_chosen_beside_perf_events() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    for (flag, sampler) in [("auto", "perf"), ("perf", "perf"), ("ptrace", "ptrace")] {
        scratch.selfprof(&format!("record --sampler {flag} -- true")).succeed();
        assert_eq!(scratch.report("")["quality"]["sampler"], sampler);
    }
    let said = scratch.selfprof("record --sampler ptrace -e page-faults -- true").fail(125);
    assert!(said.contains("leave that flag out"), "{said}");
}

#[test]
fn another_tracer_is_named() {
    let script = format!(
        "{START_STEADY}
         selfprof record -q -p $steady -o first &
         while grep -q 'TracerPid:.0$' /proc/$steady/status; do sleep 0.01; done
         selfprof record -p $steady"
    );
    let said = with_workloads(&["steady"]).shell(&script).fail(125);
    assert!(said.contains("already traces") && said.contains("detach"), "{said}");
}

#[test]
fn a_set_user_id_program_is_named() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    scratch.build("workloads/shares.c", "privileged", "");
    std::os::unix::fs::chown(scratch.path("privileged"), Some(1), None).unwrap();
    std::process::Command::new("chmod").arg("u+s").arg(scratch.path("privileged")).succeed();
    let said =
        scratch.selfprof("record --sampler ptrace -- sh -c './privileged 50'").succeed().stderr;
    assert!(said.contains("privileged is set-user-ID") && said.contains("as root"), "{said}");
}

#[test]
fn doctor_names_the_sampler_and_no_remedy_that_the_filter_defeats() {
    let scratch = with_workloads(&[]);
    let findings = scratch.selfprof("doctor --format json").json();
    assert_eq!(findings["sampler"], "ptrace");
    for capability in findings["capabilities"].as_array().unwrap() {
        let (name, detail) = (capability["name"].as_str().unwrap(), &capability["detail"]);
        match name {
            "sampling" | "ptrace" | "off_cpu" => assert_eq!(capability["available"], true),
            "branches" | "kernel_symbols" => {}
            _ => assert!(detail.as_str().unwrap().contains("--cap-add"), "{capability}"),
        }
    }
    let text = scratch.selfprof("doctor").succeed().stdout;
    assert!(text.contains("Sampler: ptrace") && !text.contains("run as root"), "{text}");
    assert_eq!(scratch.selfprof("doctor --events").succeed().stdout, "cpu-clock\ntask-clock\n");
}
