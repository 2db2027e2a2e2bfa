//! Recording what already runs.

use std::fs;

use super::running::Running;
use super::{Totals, assert_time, sum, with_workload};
use crate::support::{Run, Scratch, User, can_attach, have, is_root, perf_events, perfs, rows};

/// Attaches by `recorder`, in which PID stands for the target, and lets the target work and end.
fn record_to_the_end(scratch: &Scratch, target: &str, recorder: &str) {
    let (mut target, _) = Running::until_ready(scratch, target);
    let recorder = Running::attached(scratch, &recorder.replace("PID", &target.pid().to_string()));
    target.go();
    recorder.succeed();
}

#[test]
fn existing_threads_get_names_and_whole_stacks_until_the_process_exits() {
    if !can_attach() {
        return;
    }
    for user in User::both() {
        let scratch = with_workload(user, "target");
        record_to_the_end(&scratch, "./target pool 2 100", "selfprof record -p PID");
        let report = scratch.totals("-s comm,symbol");
        assert_time(&report, "measured", 300.0);
        assert_time(&report, "main", 100.0);
        assert!(rows(&report).iter().all(|row| row["comm"] == "target"), "{report:#}");
        assert_eq!(report["quality"]["whole_file"], true);
    }
}

#[test]
fn perf_names_what_was_mapped_before() {
    if !can_attach() {
        return;
    }
    let scratch = with_workload(User::Current, "target");
    record_to_the_end(&scratch, "./target pool 1 50", "selfprof record -p PID");
    let expected = sum(&scratch.totals(""), "measured", "samples");
    for perf in perfs() {
        let script = scratch.command(perf).args(["script", "-G", "-F", "comm,ip,sym"]).succeed();
        let named = |line: &&str| line.contains("target") && line.ends_with(" measured");
        assert_eq!(script.stdout.lines().filter(named).count() as u64, expected);
    }
}

#[test]
fn attaching_to_a_maker_of_brief_threads_always_succeeds() {
    if !can_attach() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "target");
    let (target, _) = Running::until_ready(&scratch, "./target relay 1 1");
    for _ in 0..100 {
        let arguments = format!("record --call-graph none --duration 1ms -p {}", target.pid());
        scratch.selfprof(&arguments).succeed();
    }
}

#[test]
fn threads_that_start_during_the_attach_are_sampled_once() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "target");
    // Many events make the attach last for several threads, each of which makes the next.
    let events = ["major-faults"; 60].join(",");
    for _ in 0..3 {
        let recorder = format!("selfprof record --call-graph fp -e cpu-clock,{events} -p PID");
        record_to_the_end(&scratch, "./target relay 4 50", &recorder);
        assert_time(&scratch.totals(""), "measured", 200.0);
    }
}

#[test]
fn a_process_whose_first_thread_has_ended_is_recorded() {
    if !can_attach() {
        return;
    }
    let scratch = with_workload(User::Current, "target");
    record_to_the_end(&scratch, "./target headless 100", "selfprof record -p PID");
    assert_time(&scratch.totals(""), "measured", 100.0);
}

#[test]
fn a_low_limit_on_files_is_raised_for_the_recorder_alone() {
    if !perf_events() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "target");
    let recorder = "ulimit -Sn 64; selfprof record --call-graph fp -F 4999 -p PID";
    record_to_the_end(&scratch, "./target pool 200 2", recorder);
    let report = scratch.totals("-s tid");
    assert!(rows(&report).len() > 190, "{} threads", rows(&report).len());
    let inner = scratch.shell("ulimit -Sn 64; selfprof record -- sh -c 'ulimit -n'").succeed();
    assert_eq!(inner.stdout, "64\n");

    let (target, _) = Running::until_ready(&scratch, "./target pool 200 2");
    let message =
        scratch.shell(&format!("ulimit -n 64; selfprof record -p {}", target.pid())).fail(125);
    assert!(message.contains("ulimit -Hn"), "{message}");
}

#[test]
fn one_thread_is_recorded_without_the_others() {
    if !can_attach() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "target");
    let (mut target, tids) = Running::until_ready(&scratch, "./target two 100");
    let message = scratch.selfprof(&format!("record -p {}", tids[1])).fail(125);
    assert!(message.contains(&format!("-t {}", tids[1])), "{message}");
    let recorder = Running::attached(&scratch, &format!("selfprof record -t {}", tids[1]));
    target.go();
    recorder.succeed();
    let report = scratch.totals("");
    assert_time(&report, "other", 100.0);
    assert_eq!(sum(&report, "measured", "total_samples"), 0);
}

#[test]
fn a_binary_that_was_replaced_before_the_attach_keeps_its_names() {
    if !can_attach() {
        return;
    }
    for user in User::both() {
        let scratch = with_workload(user, "target");
        let recorder = "rm target; cp /bin/true target; selfprof record -p PID";
        record_to_the_end(&scratch, "./target pool 0 100", recorder);
        assert_time(&scratch.totals(""), "main", 100.0);
    }
}

#[test]
fn a_process_in_a_container_is_named_from_the_files_inside() {
    if !have("pgrep") {
        return;
    }
    if !is_root() || !have("unshare") {
        return;
    }
    let scratch = with_workload(User::Current, "target");
    fs::create_dir(scratch.path("root")).unwrap();
    fs::copy("/bin/true", scratch.path("root/program")).unwrap();
    let inside = "mount -t tmpfs none root; cp target root/program; exec root/program pool 0 100";
    let script = format!("unshare --mount --pid --fork sh -ec '{inside}'");
    let (mut outer, inner_pid) = Running::until_ready(&scratch, &script);
    assert_eq!(inner_pid[0], 1);
    let recorder = format!("selfprof record -p $(pgrep -P {})", outer.pid());
    let recorder = Running::attached(&scratch, &recorder);
    outer.go();
    recorder.succeed();
    let report = scratch.totals("");
    assert_time(&report, "measured", 100.0);
    assert_time(&report, "main", 100.0);
}

#[test]
fn a_target_on_another_cpu_than_the_recorder_is_sampled() {
    if !can_attach() {
        return;
    }
    let allowed = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0)).unwrap();
    let cpus: Vec<_> = (0..1024).filter(|cpu| allowed.is_set(*cpu).unwrap()).collect();
    let (first, last) = (cpus[0], cpus[cpus.len() - 1]);
    let scratch = with_workload(User::Ordinary, "target");
    let target = format!("taskset -c {last} ./target pool 0 100");
    record_to_the_end(&scratch, &target, &format!("taskset -c {first} selfprof record -p PID"));
    let report = scratch.totals("-s cpu,symbol");
    assert_time(&report, "measured", 100.0);
    assert!(rows(&report).iter().all(|row| row["cpu"] == last), "{report:#}");
}

#[test]
fn a_command_or_a_duration_ends_the_recording_and_leaves_the_target_alone() {
    if !can_attach() {
        return;
    }
    let scratch = with_workload(User::Ordinary, "target");
    let (mut target, _) = Running::until_ready(&scratch, "./target pool 0 1");
    scratch.selfprof(&format!("record -p {} -- sh -c 'exit 4'", target.pid())).fail(4);
    scratch.selfprof(&format!("record -p {} --duration 0.02", target.pid())).succeed();
    target.go();
    target.succeed();
}

#[test]
fn targets_that_cannot_be_watched_are_explained() {
    let scratch = with_workload(User::Ordinary, "target");
    let message = scratch.selfprof("record -p 2147483647").fail(125);
    assert!(message.contains("no process or thread 2147483647"), "{message}");
    assert!(scratch.selfprof("record").fail(2).contains("name a command"));
    assert!(!scratch.path("perf.data").exists());
    if is_root() {
        let own = with_workload(User::Current, "target");
        let (roots, _) = Running::until_ready(&own, "./target pool 0 1");
        let message = scratch.selfprof(&format!("record -p {}", roots.pid())).fail(125);
        assert!(message.contains("another user") && message.contains("CAP_PERFMON"), "{message}");
    }
}
