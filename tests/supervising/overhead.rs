//! Bare against recorded runs. The statistics have unit tests; these use effects that no noise hides.

use super::{list, number, scratch, supervise};
use crate::support::{Run, User};

/// It computes for 20 ms, or for 220 ms when a recorder is its parent.
const SHY: &str =
    "if grep -qa record /proc/$PPID/cmdline; then echo r >> runs; exec ./shares 220; fi
                   echo b >> runs; exec ./shares 20";

#[test]
fn a_budget_that_is_clearly_exceeded_exits_with_3() {
    let scratch = scratch(User::Ordinary);
    scratch.write("shy", SHY);
    let finished = supervise(&scratch, "--runs 5 --budget 2% -F 99 -- sh shy").finish();
    assert_eq!(finished.status.code(), Some(3), "{}{}", finished.stdout, finished.stderr);
    let outcome: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
    let overhead = &outcome["overhead"];
    let [low, ratio, high] = ["low", "ratio", "high"].map(|field| number(&overhead[field]));
    assert!(overhead["runs"] == 5 && 1.02 < low && low < ratio && ratio < high, "{overhead:#}");
    let gained = number(&overhead["sampling_cpu_ns"]["mean"]) / 1e6;
    assert!((185.0..225.0).contains(&gained), "{overhead:#}");
    assert!(number(&overhead["recorder_cpu_ns"]) > 0.0 && number(&overhead["start_stop_ns"]) > 0.0);

    let runs = std::fs::read_to_string(scratch.path("runs")).unwrap().replace('\n', "");
    let rounds: Vec<_> = runs.as_bytes()[1..].chunks(2).collect();
    assert!(rounds.len() == 5 && rounds.iter().all(|round| round[0] != round[1]), "{runs}");
}

#[test]
fn a_sweep_recommends_the_richest_setting_within_its_budget() {
    let scratch = scratch(User::Ordinary);
    // So large that it is met however wide the interval of two runs is.
    let outcome = supervise(&scratch, "--sweep --runs 2 --budget 1e30 -- ./shares 5").json();
    let sweep = &outcome["sweep"];
    assert_eq!(list(&sweep["settings"]).len(), 9);
    assert!(list(&sweep["settings"]).iter().all(|setting| setting["runs"] == 2));
    assert_eq!(sweep["recommended"], "-F 4999 --call-graph dwarf");
    assert_eq!(scratch.path("tmp").read_dir().unwrap().count(), 0);
    supervise(&scratch, "--sweep -F 99 -- true").fail(2);
}
