//! On a kernel that refuses perf events by itself.

use serde_json::Value;

use super::assert_near;
use crate::recording::guest::run_in_guest;
use crate::support::{Scratch, share};

#[test]
fn an_ordinary_user_profiles_at_paranoia_level_three() {
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    let Some(output) = run_in_guest(&scratch, "../tracing/debian.sh", 1, &["shares"]) else {
        return;
    };
    let found: Value = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}"));
    assert_eq!((&found["paranoid"], &found["doctor"]["sampler"]), (&3.into(), &"ptrace".into()));
    assert!(!found["doctor"].to_string().contains("PERFMON"), "{:#}", found["doctor"]);
    let said = found["said"].as_str().unwrap();
    assert!(said.contains("perf_event_paranoid=3") && said.contains("sysctl"), "{said}");

    // Emulated and unoptimised, it takes some 20 samples a second, and starting a program takes long.
    let report = &found["run"];
    for (symbol, expected) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
        assert!((share(report, symbol) - expected).abs() <= 10.0, "{report:#}");
    }
    assert_near(report["events"][0]["period"].as_f64().unwrap(), 5000e6, 0.15);
    assert_near(found["supervise"]["tracer"]["running_ns"].as_f64().unwrap(), 700e6, 0.3);
    assert_near(found["threads"]["threads"][0]["running_ns"].as_f64().unwrap(), 500e6, 0.4);

    assert!(share(&found["launched"], "main") > 50.0, "{:#}", found["launched"]);
    let refusal = found["refusal"].as_str().unwrap();
    assert!(refusal.contains("ptrace_scope=0") && refusal.contains("after `--`"), "{refusal}");
}
