//! Its profiles against what the workloads are known to do.

use super::{START_STEADY, assert_near, milliseconds, with_workloads};
use crate::support::{Run, have, perfs, share};

#[test]
fn shares_and_total_are_those_of_the_cpu_time() {
    let scratch = with_workloads(&[]);
    scratch.build("workloads/shares.c", "static", "-static");
    for command in ["./shares 1000", "./static 1000", "sh -c './shares 500 & ./shares 500; wait'"] {
        scratch.selfprof(&format!("record -- {command}")).succeed();
        let report = scratch.report("--children");
        assert_eq!(report["quality"]["sampler"], "ptrace");
        for (symbol, expected) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
            assert!((share(&report, symbol) - expected).abs() <= 3.0, "{command}: {report:#}");
        }
        assert!(share(&report, "main") >= 99.0, "{command}: {report:#}");
        assert_near(report["events"][0]["period"].as_f64().unwrap(), 1e9, 0.05);
    }
}

#[test]
fn perf_reads_its_recordings() {
    let scratch = with_workloads(&[]);
    for flags in ["", "--call-graph fp", "--call-graph none -z", "--keep-stacks -c 2000000"] {
        scratch.selfprof(&format!("record {flags} -- ./shares 200")).succeed();
        let report = scratch.report("");
        assert_eq!(crate::support::rows(&report)[0]["symbol"], "sixty", "{flags}");
        for perf in perfs() {
            // The newest perf may lie where only the current user can run it.
            let mut script = std::process::Command::new(&perf);
            script.current_dir(scratch.path("")).env("HOME", scratch.path(""));
            let script = script.args(["script", "-f", "-G", "-F", "comm,ip,sym"]).succeed();
            assert_eq!(report["events"][0]["samples"], script.stdout.lines().count(), "{flags}");
            let named = script.stdout.lines().filter(|line| line.ends_with(" sixty"));
            assert_eq!(crate::support::row(&report, "sixty")["samples"], named.count(), "{flags}");
        }
    }
}

#[test]
fn code_that_takes_the_place_of_other_code_gets_its_own_name() {
    let scratch = with_workloads(&["reload"]);
    for id in ["sha1", "none"] {
        for side in ["left", "rite"] {
            let flags = format!("-shared -fPIC -DWORK=in_{side} -Wl,--build-id={id}");
            scratch.build("tracing/workloads/reload.c", &format!("{side}.so"), &flags);
        }
        scratch.selfprof("record -- ./reload ./shares 100").succeed();
        let folded = scratch.selfprof("export --format folded -o -").succeed().stdout;
        for (caller, callee) in
            [("use_left", "in_left"), ("use_rite", "in_rite"), ("shares;", "sixty")]
        {
            let mut stacks = folded.lines().filter(|stack| stack.contains(callee)).peekable();
            assert!(stacks.peek().is_some(), "{id}: no {callee} in {folded}");
            assert!(stacks.all(|stack| stack.contains(caller)), "{id}: {folded}");
        }
    }
}

#[test]
fn late_and_brief_threads_are_found_among_sleepers() {
    let scratch = with_workloads(&["crowd"]);
    scratch.selfprof("record -- ./crowd ./shares 200").succeed();
    let report = scratch.report("--children");
    assert_near(milliseconds(&report, "latecomer"), 300.0, 0.05);
    assert_near(milliseconds(&report, "brief"), 300.0, 0.6);
    assert_near(milliseconds(&report, "sixty"), 120.0, 0.15);
    assert_near(
        milliseconds(&scratch.report("--children --comms latecomer"), "latecomer"),
        300.0,
        0.05,
    );
}

#[test]
fn a_pool_that_wakes_all_at_once_is_sampled() {
    let scratch = with_workloads(&[]);
    scratch.build("recording/workloads/target.c", "target", "");
    scratch.shell("sleep 1 | selfprof record --call-graph fp -- ./target pool 100 5").succeed();
    // The tracer has no more right to a CPU than each of them, so it may miss many, but must say so.
    let report = scratch.report("--children");
    let found = milliseconds(&report, "measured");
    assert!((20.0..700.0).contains(&found), "{found}");
    assert!(found > 400.0 || report["warnings"].to_string().contains("went unsampled"), "{found}");
}

#[test]
fn a_process_or_one_thread_is_attached_to() {
    let scratch = with_workloads(&["steady"]);
    let script = format!(
        "{START_STEADY}
         selfprof record -p $steady --duration 400ms -o process
         selfprof record -t $steady -D 100 --duration 400ms -o thread
         grep -q 'TracerPid:.0' /proc/$steady/status; touch enough; wait $!"
    );
    scratch.shell(&script).succeed();
    let (process, thread) =
        (scratch.report("--children -i process"), scratch.report("--children -i thread"));
    assert!(share(&process, "first") > 10.0 && share(&process, "second") > 10.0, "{process:#}");
    assert!(share(&thread, "first") > 99.0, "{thread:#}");
    assert!(milliseconds(&thread, "first") < 600.0, "{thread:#}");
}

#[test]
fn go_is_sampled() {
    if !have("go") {
        return;
    }
    let scratch = with_workloads(&[]);
    scratch.write("shares.go", include_str!("workloads/shares.go"));
    scratch.shell("go build -o in-go shares.go; selfprof record -- ./in-go").succeed();
    let report = scratch.report("--children");
    assert!(share(&report, "main.mix") > 90.0, "{report:#}");
    assert!(share(&report, "main.three") > 1.5 * share(&report, "main.one"), "{report:#}");
}

#[test]
fn a_rate_that_cannot_be_kept_is_lowered_with_a_word() {
    let scratch = with_workloads(&[]);
    let said = scratch.selfprof("record -F 100000 -- ./shares 300").succeed().stderr;
    assert!(said.contains("lowered its rate") && said.contains("in place of 100000"), "{said}");
    let report = scratch.report("--children");
    assert!(report["warnings"].to_string().contains("lowered its rate"));
    assert_near(milliseconds(&report, "main"), 300.0, 0.1);
}
