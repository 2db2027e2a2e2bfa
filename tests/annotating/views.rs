//! Source, names and formats.

use super::{annotate, has, list, number, sum, top};
use crate::support::{Run, Scratch, perf_events};

#[test]
fn inlined_library_code_is_credited_to_the_users_line() {
    let scratch = Scratch::new();
    scratch.build("annotating/inlined.rs", "inlined", "");
    scratch.selfprof("record -e cpu-clock -F 4000 -- ./inlined").succeed();
    let annotation = annotate(&scratch, "");
    assert!(has(&annotation, "symbol", "divide"));
    assert!(has(top(list(&annotation, "lines"), "likely_samples"), "source", "// divides"));
    assert!(has(
        top(list(&annotation, "instructions"), "likely_samples"),
        "inlined",
        "wrapping_div"
    ));
    let text = scratch.selfprof("annotate --inline wrapping_div").succeed();
    assert!(text.stdout.contains("inlined into inlined::divide at inlined.rs:9"), "{text:?}");
    assert!(text.stderr.contains("is inlined into"), "{text:?}");
    // Rust calls other crates through the global offset table.
    let main = annotate(&scratch, "inlined::main");
    assert!(has(&main, "instructions", "<std::io::stdio::_print>"), "{main:#}");
    assert!(scratch.selfprof("annotate divdie").fail(1).contains("did you mean inlined::divide"));
}

#[test]
fn events_stand_side_by_side_and_missing_source_is_named() {
    if !perf_events() {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("annotating/culprits.c", "culprits", "");
    let events = "-e cpu-clock/freq=4000/ -e page-faults/period=4/ --call-graph none";
    scratch.selfprof(&format!("record {events} -- ./culprits 20")).succeed();
    let annotation = annotate(&scratch, "main");
    let precisions: Vec<_> =
        list(&annotation, "events").iter().map(|event| &event["precision"]).collect();
    assert_eq!(precisions, ["skids", "exact"]);
    assert!(has(&annotation, "instructions", "<clock_gettime@plt>"));
    let csv = scratch.selfprof("annotate main --format csv").succeed().stdout;
    assert!(csv.starts_with("event,precision,address,text,file,line,samples,"), "{csv}");
    assert_eq!(csv.lines().count(), 1 + 2 * list(&annotation, "instructions").len());

    std::fs::remove_file(scratch.path("culprits.c")).unwrap();
    let annotation = annotate(&scratch, "division -M intel");
    assert!(has(&annotation, "warnings", "no source text"), "{annotation:#}");
    assert!(has(&annotation, "instructions", "div    rsi"));
}

#[test]
fn a_stripped_function_is_found_by_its_unwind_entry() {
    let scratch = Scratch::new();
    scratch.build("annotating/culprits.c", "culprits", "-s");
    scratch.selfprof("record -e cpu-clock:u --call-graph none -- ./culprits 40").succeed();
    let annotation = annotate(&scratch, "--dsos culprits");
    assert!(has(&annotation, "symbol", "0x") && has(&annotation, "warnings", "no source lines"));
    assert!(
        has(&annotation, "instructions", "ret") && sum(list(&annotation, "blocks"), "samples") > 0
    );
}

#[test]
fn diff_follows_lines_that_moved() {
    let program = |head: &str, rounds: &str| {
        format!(
            "{head}#include \"spin.h\"\nint main(void) {{\n    SPIN(50);\n    SPIN({rounds});\n}}\n"
        )
    };
    let scratch = Scratch::new();
    scratch.build("workloads/shares.c", "shares", "");
    for (side, text) in [("old", program("", "20")), ("new", program("\n\n\n", "200"))] {
        scratch.shell(&format!("mkdir {side}")).succeed();
        scratch.write(&format!("{side}/app.c"), text);
        let build = format!("cc -O2 -g -I. {side}/app.c -o {side}/app");
        let record = "selfprof record -e cpu-clock:u --call-graph none";
        scratch.shell(&format!("{build}; {record} -o {side}.data -- {side}/app")).succeed();
    }
    for has_old_text in [true, false] {
        let comparison = annotate(&scratch, "--diff old.data new.data main");
        let lines = list(&comparison["events"][0], "lines");
        let slower: Vec<_> = lines.iter().filter(|line| line["verdict"] == "slower").collect();
        assert_eq!(slower.len(), 1, "{comparison:#}");
        assert_eq!([number(&slower[0]["old"], "line"), number(&slower[0]["new"], "line")], [4, 7]);
        assert_eq!(slower[0]["edited"].as_bool(), has_old_text.then_some(true));
        assert_eq!(has(&comparison, "warnings", "by their instructions"), !has_old_text);
        let text = scratch.selfprof("annotate --diff old.data new.data").succeed().stdout;
        assert!(
            text.lines().any(|line| line.contains("slower") && line.contains("SPIN(200)")),
            "{text}"
        );
        scratch.shell("rm -f old/app.c").succeed();
    }
}
