//! Symbol tables, whoever linked them.

use selfprof_core::address::ElfAddress;
use selfprof_core::binary::SearchOptions;

use super::{assert_hottest, assert_warns, names_of, record, symbols, with_program};
use crate::support::{Run, Scratch, have, rows, share};

const LINKERS: [&str; 3] = ["bfd", "lld", "mold"];

fn linkers() -> impl Iterator<Item = &'static str> {
    LINKERS.into_iter().filter(|linker| have(&format!("ld.{linker}")))
}

#[test]
fn every_linker_and_layout_gives_the_same_names_and_stacks() {
    let scratch = Scratch::new();
    let mut programs = Vec::new();
    for linker in linkers() {
        for layout in ["-pie", "-no-pie", "-static"] {
            let flags =
                format!("-fuse-ld={linker} {layout} -falign-functions=1 -fno-toplevel-reorder");
            programs.push(format!("{linker}{layout}"));
            scratch.build("names/named.c", programs.last().unwrap(), &flags);
        }
    }
    record(&scratch, &format!("sh -c './{}'", programs.join("; ./")));
    for program in programs {
        let report = scratch.report(&format!("--comms {program} --children"));
        assert!(share(&report, "hot") > 80.0, "{program}: {report:#}");
        assert!(share(&report, "main") >= share(&report, "hot"), "{program}: {report:#}");
        assert_eq!(share(&report, "before") + share(&report, "after"), 0.0, "{program}");
    }
}

#[test]
fn a_stripped_function_does_not_take_its_neighbours_name() {
    let scratch = with_program("-rdynamic -falign-functions=1 -fno-toplevel-reorder");
    scratch.shell("strip -K before -K after -K _start -K _init prog -o some; strip prog").succeed();
    for program in ["some", "prog"] {
        record(&scratch, &format!("./{program}"));
        let report = scratch.report("");
        assert!(symbols(&report)[0].starts_with("0x"), "{report:#}");
        assert_eq!(share(&report, "before"), 0.0, "{report:#}");
        assert_warns(&report, "stripped");
    }
}

/// The truth is the call instructions of `main`, which name their targets in the source's order.
#[test]
fn every_kind_of_stub_is_named_after_its_function() {
    let scratch = Scratch::new();
    for linker in linkers() {
        for kind in ["-Wl,-z,lazy", "-Wl,-z,now", "-no-pie", "-fcf-protection -Wl,-z,IBT"] {
            let ibt = if linker == "lld" { "force-ibt" } else { "ibtplt" };
            let flags = format!("-O0 -fno-builtin -fuse-ld={linker} {}", kind.replace("IBT", ibt));
            scratch.build("names/stubs.c", "prog", &flags);
            let listing = scratch.shell("objdump --disassemble=main prog").succeed().stdout;
            let names = names_of(&scratch, "prog", SearchOptions::nowhere());
            let calls = listing
                .lines()
                .filter_map(|line| line.split_once("\tcall")?.1.split_whitespace().next());
            let mut called = Vec::new();
            for target in calls.map(|target| u64::from_str_radix(target, 16).unwrap()) {
                let stub = names.function_at(ElfAddress(target));
                assert_eq!(stub, names.function_at(ElfAddress(target + 5)), "{flags}");
                called.push(stub.map_or("?", |stub| &*stub.name));
            }
            called.retain(|name| *name != "clock_gettime@plt");
            assert_eq!(called, ["abs@plt", "indirect@plt", "labs@plt", "puts@plt"], "{flags}");
        }
    }
}

#[test]
fn a_tight_loop_of_library_calls_shows_the_stub() {
    let scratch = Scratch::new();
    scratch.build("names/stubs.c", "prog", "-fno-builtin");
    scratch.selfprof("record -e cpu-clock:u -F 8000 -- ./prog").succeed();
    let report = scratch.report("");
    assert!(symbols(&report).contains(&"abs@plt"), "{report:#}");
    assert!(share(&report, "_init") < share(&report, "abs@plt"), "{report:#}");
}

#[test]
fn functions_of_one_name_keep_separate_rows() {
    if !have("c++") {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("names/twins.cpp", "second.o", "-c -DSECOND");
    scratch.build("names/twins.cpp", "prog", "second.o");
    record(&scratch, "./prog");
    let report = scratch.report("");
    let mut hottest = symbols(&report)[..4].to_vec();
    hottest.sort();
    assert_eq!(hottest, ["overloaded(double)", "overloaded(int)", "twin", "twin"]);
}

#[test]
fn each_sample_uses_the_library_that_was_mapped_then() {
    let scratch = Scratch::new();
    scratch.build("names/plugin.c", "a.so", "-shared -fPIC -DHOT=in_a");
    scratch.build("names/plugin.c", "b.so", "-shared -fPIC -DHOT=in_b");
    scratch.build("names/plugin.c", "host", "-ldl");
    let addresses = record(&scratch, "./host ./a.so 150 ./b.so 50").stdout;
    assert_eq!(addresses.lines().next(), addresses.lines().nth(1), "both load at one address");
    let report = scratch.report("");
    assert_hottest(&report, "in_a");
    assert!((share(&report, "in_b") - 25.0).abs() < 12.0, "{report:#}");
}

#[test]
fn the_vdso_has_names() {
    let scratch = Scratch::new();
    let source = "#include <time.h>\nint main() { struct timespec t; \
        for (int i = 0; i < 4000000; i++) clock_gettime(CLOCK_MONOTONIC_COARSE, &t), time(0); }";
    scratch.write("clock.c", source);
    scratch.shell("cc -O2 clock.c -o clock").succeed();
    scratch.selfprof("record -e cpu-clock:u -F 8000 -- ./clock").succeed();
    let report = scratch.report("--dsos [vdso]");
    let names: Vec<_> = rows(&report).iter().filter_map(|row| row["symbol"].as_str()).collect();
    assert!(names.iter().any(|name| name.ends_with("time")), "{report:#}");
}
