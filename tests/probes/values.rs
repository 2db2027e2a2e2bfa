//! Every call is seen once, with the right values.

use super::{about, build, hits, line_of, record};
use crate::support::{Run, Scratch, have, have_header, is_root, perfs, rows};

pub const C_PROBES: [&str; 5] = [
    "handle id who count=order->count paid=order->paid change=order->change flags=order->flags \
     colour=order->colour price=order->price label=order->label code=order->code \
     size=order->sizes[1][2] last=order->next->count opened hex=id:x32",
    "plain=handle id",
    "result=handle%return $retval",
    "note amount",
    "wild count=order->count next=order->next->count label=order->label \
     deep=order->next->next->label code=order->code",
];

#[test]
fn c_values_are_right_in_threads_and_children() {
    if !is_root() {
        return;
    }
    for flags in ["", "-O0", "-gdwarf-4 -no-pie", "-gsplit-dwarf"] {
        let scratch = Scratch::new();
        build(&scratch, "calls.c", flags);
        let in_loop = format!("loop=calls.c:{} round", line_of(&scratch, "calls.c", "in the loop"));
        let printed = record(&scratch, &[&C_PROBES[..], &[&in_loop]].concat());
        assert_eq!(hits(&scratch), printed, "{flags}");
    }
}

#[test]
fn clang_is_understood_too() {
    if !is_root() || !have("clang") {
        return;
    }
    let scratch = Scratch::new();
    scratch.build_with("clang", "probes/workloads/calls.c", "program", "-fno-unroll-loops");
    let printed = record(&scratch, &[&C_PROBES[..], &["loop=rounds:2 round"]].concat());
    assert_eq!(hits(&scratch), printed);
}

#[test]
fn rust_paths_instances_and_strings_work() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    build(&scratch, "calls.rs", "");
    let total = format!("total=calls.rs:{} total", line_of(&scratch, "calls.rs", "with the total"));
    let handle = "calls::shop::handle id who owner=order.owner state=order.state price=order.price \
                  size=order.sizes[1] past=order.sizes[2] letter=order.pair.0 opened=OPENED";
    let probes = [handle, &total, "result=shop::handle%return $retval", "keep item", "note amount"];
    let printed = record(&scratch, &probes);
    assert_eq!(hits(&scratch), printed);
}

#[test]
fn templates_exceptions_tail_calls_and_markers_work() {
    if !(have("c++") && have_header("sys/sdt.h")) {
        return;
    }
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    build(&scratch, "nested.cpp", "");
    let probes = [
        "shop::Till::add amount name serial=this->serial",
        "risky=shop::risky(int)%return $retval",
        "hand_over=hand_over%return $retval",
        "%shop:sold count=$arg1 item=$arg2:string $arg3",
    ];
    let printed = record(&scratch, &probes);
    assert_eq!(hits(&scratch), printed);
}

#[test]
fn a_library_is_probed_beside_other_events_and_sorted_by_value() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("probes/workloads/calls.c", "lib calls.so", "-shared -fPIC");
    scratch.shell("cc -o program './lib calls.so' -pthread").succeed();
    let record = "record -e page-faults -x './lib calls.so' --probe 'plain=handle id' \
                  --probe 'wild scale' --probe 'handle colour=order->colour' -- ./program";
    let recorded = scratch.selfprof(record).succeed();
    assert!(recorded.stderr.contains("`scale` is <in-float-register>"), "{}", recorded.stderr);
    let printed = super::sorted(recorded.stdout.lines().map(Into::into));
    assert_eq!(about(&["plain"], &hits(&scratch)), about(&["plain"], &printed));
    assert_eq!(about(&["wild"], &hits(&scratch)), ["wild scale=<in-float-register>"; 18]);

    let by_colour = scratch.report("--event probe_lib:handle -s field:colour");
    assert!(rows(&by_colour).iter().map(|row| &row["samples"]).eq(&[3, 3, 3]), "{by_colour}");
    let stacks = scratch.report("--event probe_lib:handle --children");
    assert_eq!(crate::support::row(&stacks, "work")["total_samples"], 9);
    for perf in perfs() {
        let script = scratch.command(perf).args(["script", "-F", "event"]).succeed().stdout;
        assert_eq!(script.matches("probe_lib:handle").count(), 9, "{script}");
    }
}
