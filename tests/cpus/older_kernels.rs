//! Kernels that lack the newer parts of perf events, whatever their version says.

use crate::support::{Run, Scratch, perf_events, share};

#[test]
fn what_the_kernel_lacks_is_done_without_or_named() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("cpus/older_kernel.c", "older.so", "-shared -fPIC -ldl");
    scratch.build("workloads/shares.c", "shares", "");
    let record = |flags: &str| {
        let mut command =
            scratch.selfprof(&format!("record --sampler perf {flags} -- ./shares 200"));
        command.env("LD_PRELOAD", scratch.path("older.so"));
        command
    };
    record("-e cpu-clock:u").succeed();
    assert!(share(&scratch.report(""), "sixty") > 40.0);
    let full = record("-e cpu-clock:u -F 20000 -m 16K --call-graph dwarf,8192").finish();
    assert!(full.stderr.contains("does not count what was lost at the very end"), "{full:?}");
    let refusal = record("-e '{cpu-clock,page-faults}:Su'").fail(125);
    assert!(refusal.contains("cannot follow new threads"), "{refusal}");
}
