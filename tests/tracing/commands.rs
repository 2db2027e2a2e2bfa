//! The commands that record, each without perf events.

use serde_json::Value;

use super::{START_STEADY, assert_near, with_workloads};
use crate::support::{Run, row};

#[track_caller]
fn named<'a>(list: &'a Value, field: &str, name: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|item| item[field] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

#[test]
fn run_shows_the_hottest_function_first() {
    let shown = with_workloads(&[]).selfprof("run -- ./shares 300").succeed().stdout;
    let first_row = shown.lines().skip_while(|line| !line.contains("symbol")).nth(1);
    assert!(first_row.is_some_and(|row| row.ends_with("sixty")), "{shown}");
}

#[test]
fn ab_finds_what_got_slower() {
    let line = "ab --runs 5 --format json './shares 100' './shares 200'";
    let finished = with_workloads(&[]).selfprof(line).succeed();
    assert_eq!(finished.stderr.matches("with ptrace").count(), 1, "{}", finished.stderr);
    let comparison = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(row(&comparison, "sixty")["verdict"], "slower");
    assert_near(row(&comparison, "sixty")["ratio"].as_f64().unwrap(), 2.0, 0.2);
}

#[test]
fn supervise_traces_the_tracer() {
    let scratch = with_workloads(&[]);
    let outcome = scratch.selfprof("supervise --format json --runs 2 -- ./shares 400").json();
    assert!(named(&outcome["workload"]["top"], "symbol", "sixty")["samples"].as_u64() > Some(0));
    assert_near(outcome["tracer"]["sampled_ns"].as_f64().unwrap(), 400e6, 0.1);
    for name in ["record.sample", "record.unwind", "report.load"] {
        let phase = named(&outcome["phases"], "name", name);
        assert!(phase["cpu_ns"].as_u64() > Some(0) && phase["switches"].is_null(), "{phase}");
    }
    assert!(outcome["disturbance"]["outer_samples"].as_u64() > Some(0), "{outcome:#}");
    assert!(outcome["overhead"]["ratio"].is_f64(), "{outcome:#}");
    let text = scratch.selfprof("supervise").succeed().stdout;
    assert!(text.contains("Sampler: ptrace") && text.contains("count_primes"), "{text}");
}

#[test]
fn threads_shows_the_kernels_accounts_and_the_rest_as_unknown() {
    let scratch = with_workloads(&["crowd"]);
    let document = scratch.selfprof("threads --format json -o kept -- ./crowd").json();
    assert_eq!(document["threads"].as_array().unwrap().len(), 802);
    let late = named(&document["threads"], "comm", "latecomer");
    let figure = |name: &str| late[name].as_f64().unwrap();
    assert_near(figure("running_ns"), 300e6, 0.03);
    assert!((490e6..700e6).contains(&figure("blocked_ns")), "{late}");
    let states = ["running_ns", "preempted_ns", "blocked_ns", "unknown_ns"];
    assert_eq!(states.map(figure).iter().sum::<f64>(), figure("lifetime_ns"));
    assert!((1.0..20.0).contains(&figure("voluntary_switches")), "{late}");
    assert_eq!(late["hottest"][0]["symbol"], "latecomer");
    for unknown in [&late["migrations"], &late["longest_wait_ns"], &document["parallelism"]] {
        assert!(unknown.is_null(), "{document:#}");
    }
    let slice = scratch.selfprof("threads --format json -i kept --time 10%-90%").json();
    assert!(named(&slice["threads"], "comm", "latecomer")["running_ns"].is_null());
}

#[test]
fn stat_counts_what_the_kernel_accounts_for() {
    let scratch = with_workloads(&["steady"]);
    scratch.build("threads/brief.c", "brief", "");
    let count = |counts: &Value, name| named(&counts["events"], "name", name)["count"].as_f64();
    let whole = scratch.selfprof("stat --format json -r 2 -- ./shares 200").json();
    assert_near(count(&whole, "task-clock").unwrap(), 200e6, 0.1);
    assert!(
        count(&whole, "page-faults") > Some(0.0) && count(&whole, "context-switches").is_some()
    );
    assert_eq!((count(&whole, "cycles"), count(&whole, "cpu-migrations")), (None, None));
    assert!(whole["warnings"].to_string().contains("seccomp"));

    let by_thread = scratch.selfprof("stat --format json --per-thread -- ./brief 4 1000").json();
    let faults = count(named(&by_thread["threads"], "comm", "brief-3"), "page-faults");
    assert_near(faults.unwrap(), 3000.0, 0.02);

    let script = format!("{START_STEADY}; selfprof stat --format json -p $steady --duration 300ms");
    let attached = scratch.shell(&script).json();
    let most = 2.1 * attached["elapsed_ns"].as_f64().unwrap();
    assert!((1e6..most).contains(&count(&attached, "task-clock").unwrap()), "{attached:#}");
}
