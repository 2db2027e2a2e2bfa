//! Why slow calls were slow.

use serde_json::json;

use super::{MILLISECOND, number, wait_in};
use crate::support::{Run, Scratch, User, perf_events, share};

#[test]
fn the_slowest_calls_have_their_arguments_their_states_and_their_causes() {
    if !perf_events() {
        return;
    }
    for user in User::both() {
        let scratch = Scratch::of(user);
        scratch.build("waiting/workloads/waits.c", "waits", "");
        let text = scratch.selfprof("run --time-calls serve ./waits serve").succeed().stdout;
        let first_screen = text.lines().take(24).collect::<Vec<_>>().join("\n");
        for word in ["request=37", "request=71", "rare_work", "napping"] {
            assert!(first_screen.contains(word), "{text}");
        }

        let latency = scratch.report("--latency serve");
        let slowest = latency["slowest"].as_array().unwrap();
        let call = |request: &str| {
            slowest.iter().find(|call| call["arguments"] == json!({"request": request})).unwrap()
        };
        assert!(number(&call("37")["running_ns"]) >= 115 * MILLISECOND, "{latency:#}");
        assert!(number(&call("71")["blocked_ns"]) >= 190 * MILLISECOND, "{latency:#}");
        for call in slowest {
            let times =
                ["running_ns", "preempted_ns", "blocked_ns"].map(|state| number(&call[state]));
            assert_eq!(times.iter().sum::<u64>(), number(&call["duration_ns"]));
        }
        // Each is in one of the two slow calls.
        for (function, least) in [("rare_work", 30), ("napping", 90)] {
            let mut excess = latency["excess"].as_array().unwrap().iter().take(3);
            let own = excess.find(|row| row["symbol"] == function).unwrap();
            assert!(
                number(&own["slow_ns"]) > least * MILLISECOND && own["typical_ns"] == 0,
                "{own}"
            );
        }

        let narrowed = scratch.report("--children --during serve --slower-than p99");
        assert!(share(&narrowed, "rare_work") > 90.0, "{narrowed:#}");
        assert!(share(&scratch.report("--during serve"), "computing") > 10.0);
        let wall = scratch.report("--wall --during serve --slower-than 110ms");
        assert!(number(&wait_in(&wall, "napping")["blocked_ns"]) >= 190 * MILLISECOND);

        let refusal = |flags, code| scratch.selfprof(&format!("report {flags}")).fail(code);
        assert!(refusal("--during serve --slower-than 1h", 1).contains("the slowest took"));
        assert!(refusal("--during serve --slower-than 5", 2).contains("such as 5ms"));
        assert!(refusal("--slower-than p99", 2).contains("--during"));
        assert!(refusal("--during main", 1).contains("--time-calls 'main'"));
    }
}

#[test]
fn running_time_that_no_sample_met_has_a_row() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("waiting/workloads/waits.c", "waits", "");
    scratch
        .selfprof("record -e cpu-clock -c 60000000000 --time-calls serve ./waits serve")
        .succeed();
    let latency = scratch.report("--latency serve");
    let mut excess = latency["excess"].as_array().unwrap().iter();
    let unseen = excess.find(|row| row["symbol"] == "[running, not sampled]");
    assert!(unseen.is_some_and(|row| number(&row["slow_ns"]) > 0), "{latency:#}");
}
