//! Entries paired with returns.

use super::build;
use crate::support::{Run, Scratch, User, have, have_header, perf_events, row};

#[test]
fn recursion_and_exceptions_leave_pairs_and_stacks_whole() {
    if !(perf_events() && have("c++") && have_header("sys/sdt.h")) {
        return;
    }
    for user in User::both() {
        let scratch = Scratch::of(user);
        build(&scratch, "nested.cpp", "");
        scratch.selfprof("record --time-calls shop::descend -- ./program").succeed();
        let latency = scratch.report("--latency descend");
        assert_eq!([&latency["calls"], &latency["unfinished"]], [5, 0], "{latency}");
        // Sleeps give lower bounds, whatever the load. Pairs in the wrong order would fall short.
        for (field, milliseconds) in [("min_ns", 2), ("p50_ns", 6), ("max_ns", 10)] {
            assert!(latency[field].as_u64().unwrap() >= milliseconds * 1_000_000, "{latency}");
        }
        let stacks = scratch.report("--children");
        assert_eq!(stacks["quality"]["truncated_stacks"], 0);
        assert_eq!(row(&stacks, "main")["total_samples"], 5);
        assert!(scratch.selfprof("report --latency main").fail(1).contains("--time-calls 'main'"));

        scratch.selfprof("record --time-calls risky -- ./program").succeed();
        let latency = scratch.report("--latency shop::risky");
        assert_eq!([&latency["calls"], &latency["unfinished"]], [2, 2], "{latency}");
    }
}
