//! selfprof runs in an arm64 guest, whose CPU has counters. What it records there is read here.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::probes::{C_PROBES, about, hits, line_of, sorted};
use crate::stacks::folded::Stacks;
use crate::support::{Run, Scratch, have, row, rows, share, skip};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/guest/arm64");
const SIGNING: &str = "-mbranch-protection=standard";
const SHAPES: &str = "guest/arm64/shapes.c";

struct Guest {
    scratch: Scratch,
    tools: PathBuf,
    files: Vec<String>,
}

impl Guest {
    fn new() -> Option<Self> {
        let Some(selfprof) = std::env::var("SELFPROF_ARM64").ok() else {
            skip("SELFPROF_ARM64, the binary that tests/guest/arm64/build makes");
            return None;
        };
        let usual = || std::env::home_dir().unwrap_or_default().join(".cache/selfprof-guest");
        let tools = std::env::var_os("SELFPROF_GUEST").map_or_else(usual, PathBuf::from);
        let mut guest =
            Self { scratch: Scratch::new(), tools: tools.join("arm64"), files: vec![selfprof] };
        guest.build("workloads/shares.c", "shares", "");
        guest.build(SHAPES, "by-gcc", SIGNING);
        Some(guest)
    }

    fn build(&mut self, source: &str, name: &str, flags: &str) {
        self.scratch.build_with(self.tools.join("cc").to_str().unwrap(), source, name, flags);
        self.files.push(name.into());
    }

    fn write(&mut self, name: &str, lines: &[&str]) {
        self.scratch.write(name, lines.join("\n") + "\n");
        self.files.push(name.into());
    }

    /// Afterwards, the guest's cache is this folder's.
    fn run(&self, script: &str, cpus: u32) {
        let mut run = self.scratch.command(format!("{FOLDER}/run"));
        run.env("SELFPROF_GUEST", self.tools.parent().unwrap()).env("GUEST_CPUS", cpus.to_string());
        run.arg(format!("{FOLDER}/{script}")).args(&self.files).succeed();
        fs::rename(self.scratch.path("out/cache"), self.scratch.path("cache")).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.scratch.path("out").join(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    /// Makes one of the guest's recordings `perf.data`.
    fn open(&self, name: &str) -> &Scratch {
        fs::copy(self.scratch.path(&format!("out/{name}.data")), self.scratch.path("perf.data"))
            .unwrap();
        &self.scratch
    }

    fn printed(&self, name: &str) -> Vec<String> {
        sorted(self.text(&format!("{name}.txt")).lines().map(Into::into))
    }
}

#[track_caller]
fn assert_near(value: &Value, truth: f64, tolerance: f64) {
    let miss = value.as_f64().unwrap_or(f64::NAN) / truth - 1.0;
    assert!(miss.abs() <= tolerance, "{value} is not within {tolerance} of {truth}");
}

#[track_caller]
fn assert_shares(report: &Value) {
    for (function, truth) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
        assert!((share(report, function) - truth).abs() < 5.0, "{function} in {report:#}");
    }
}

#[track_caller]
fn assert_shapes_are_whole(scratch: &Scratch) {
    let with = |frames| Stacks::read(scratch).with(frames);
    Stacks::read(scratch).mostly_whole(99, "*");
    with("brief").whole("main;call_briefly;brief");
    with("call_briefly").only_called_by("leaf", &["brief"]);
    with("read_clock").mostly_whole(97, "main;read_clock");
    with("read_clock;clock_gettime;__kernel_clock_gettime").whole("main");
    with("call_stub").mostly_whole(97, "main;call_stub");
    with("call_stub").only_called_by("rand_r@plt", &["call_stub"]);
    with("use_library").mostly_whole(97, "main;use_library");
    with("handler").whole("main;interrupted;faulting;__kernel_rt_sigreturn;handler");
    with("grow;spin").whole("main;grow;spin");
    with("generated;*;spin").whole("main;generated");
    with("in_thread;spin").whole("*;in_thread");
}

#[test]
fn counters_are_sampled_and_stacks_are_whole() {
    let Some(mut guest) = Guest::new().filter(|_| have("clang")) else { return };
    guest.build(SHAPES, "without-tables", &format!("{SIGNING} -g0 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables"));
    let host = guest.tools.join("host");
    let cross = format!(
        "--target=aarch64-linux-gnu --sysroot={0} --gcc-toolchain={0}/usr -fuse-ld=lld",
        host.display()
    );
    let flags = format!("{cross} {SIGNING} -fno-omit-frame-pointer -momit-leaf-frame-pointer");
    guest.scratch.build_with("clang", SHAPES, "by-clang", &flags);
    guest.files.push("by-clang".into());
    guest.build("heap/workloads/known.c", "known", SIGNING);
    guest.run("sampling.sh", 1);

    default_sampling(&guest);
    limits_and_counts(&guest);
    crate::heap::assert_forms_are_exact(guest.open("heap"));
    for build in ["by-gcc", "by-clang", "without-tables"] {
        assert_shapes_are_whole(guest.open(build));
    }
    Stacks::read(guest.open("by-gcc")).with("call_stub;rand_r@plt").whole("main");
    Stacks::read(guest.open("xz")).mostly_whole(99, "*");
    let by_frame_pointers = Stacks::read(guest.open("frame-pointers"));
    by_frame_pointers.only_called_by("call_briefly", &["main"]);
    by_frame_pointers.only_called_by("leaf", &["brief"]);
    by_frame_pointers.only_called_by("rand_r@plt", &["call_stub"]);
    by_frame_pointers.with("brief;leaf").whole("main;call_briefly;brief;leaf");
    copies_elsewhere(&guest);
}

fn default_sampling(guest: &Guest) {
    let scratch = guest.open("default");
    let report = scratch.report("");
    assert_eq!(report["events"][0]["name"], "cycles");
    assert_shares(&report);
    assert_near(&report["events"][0]["estimated_ns"], 300e6, 0.05);
    assert!(
        !guest.text("default.txt").contains("precision")
            && !guest.text("doctor.json").contains("precision")
    );

    // The kernel starts at a period of one cycle, before the program has its name.
    let script = scratch.selfprof("script -F comm,period").succeed().stdout;
    let samples: Vec<_> = script.lines().filter_map(|line| line.trim().split_once(' ')).collect();
    assert_eq!(samples[0].1.trim(), "1", "{script}");
    assert!(samples.iter().all(|(name, _)| *name == "shares"), "{script}");
}

fn limits_and_counts(guest: &Guest) {
    let throttled = guest.open("throttled").report("");
    assert!(throttled["quality"]["throttles"].as_u64() > Some(5), "{throttled:#}");
    assert!(throttled["warnings"].to_string().contains("paused sampling"), "{throttled:#}");
    let limited = guest.text("limited.txt");
    assert_eq!(limited.matches("was sampled at 1000 Hz").count(), 1, "{limited}");
    assert!(limited.contains("~time") && limited.contains("sixty"), "{limited}");

    let instructions = guest.open("instructions").report("");
    // QEMU notices this counter's overflow late, mostly once the thread is in the kernel.
    let [sixty, thirty, ten] = ["sixty", "thirty", "ten"].map(|name| share(&instructions, name));
    assert!((45.0..75.0).contains(&sixty) && thirty > ten && ten > 2.0, "{instructions:#}");
    assert!(rows(&instructions).iter().all(|row| row["dso"] != "[unknown]"), "{instructions:#}");

    let counts = guest.json("multiplexed.json");
    let [clock, counters @ ..] = &counts["events"].as_array().unwrap()[..] else { unreachable!() };
    assert_eq!(counters.len(), 10);
    for counter in counters {
        assert_near(&counter["counted_share"], 0.6, 0.15);
        assert_near(&counter["count"], clock["count"].as_f64().unwrap() / 4.0, 0.03);
    }
}

/// Stacks that were only copied are unwound here, by the archive or by a copy of the guest's files.
fn copies_elsewhere(guest: &Guest) {
    let elsewhere = Scratch::new();
    let archive = guest.scratch.path("out/copies.data.tar.zst");
    elsewhere.selfprof("archive -o unpacked -x").arg(archive).succeed();
    let (libraries, program) = (guest.tools.join("root/lib"), guest.scratch.path("by-gcc"));
    let mut copy =
        elsewhere.shell("mkdir -p root/work; cp $0 root/work/; ln -s $1 root/lib; cp $2 .");
    copy.args([program, libraries, guest.scratch.path("out/copies.data")]).succeed();
    for input in ["-i unpacked/perf.data", "-i copies.data --symfs root"] {
        let report = elsewhere.report(&format!("--children {input}"));
        let samples = report["events"][0]["samples"].as_u64().unwrap();
        let cut = report["quality"]["truncated_stacks"].as_u64().unwrap();
        assert!(samples > 100 && cut * 100 <= samples, "{report:#}");
        assert!(share(&report, "main") > 80.0 && share(&report, "faulting") > 8.0, "{report:#}");
        let annotation =
            elsewhere.selfprof(&format!("annotate --unfold {input} brief")).succeed().stdout;
        for part in ["paciasp", "<leaf>", "autiasp", "ret"] {
            assert!(annotation.contains(part), "{part} in {annotation}");
        }
    }
}

#[test]
fn probes_ordinary_users_and_two_kinds_of_core_work() {
    let Some(mut guest) = Guest::new() else { return };
    guest.build("tracing/workloads/calls.c", "undisturbed", "");
    guest.build("probes/workloads/calls.c", "calls", SIGNING);
    guest.build("probes/workloads/calls.c", "unoptimised", "-O0 -fno-omit-frame-pointer");
    let markers = "-idirafter /usr/include/x86_64-linux-gnu";
    guest.build("guest/arm64/exits.c", "exits", &format!("{SIGNING} -march=armv8.3-a {markers}"));
    let in_loop =
        format!("loop=calls.c:{} round", line_of(&guest.scratch, "calls.c", "in the loop"));
    guest.write("calls.probes", &[&C_PROBES[..], &[&in_loop]].concat());
    let exits = ["hand_over=hand_over%return $retval", "sign=sign%return $retval", "%shop:sold"];
    guest.write("exits.probes", &exits);
    guest.run("probing.sh", 2);

    probes(&guest);
    ordinary_user(&guest);
    two_kinds_of_core(&guest);
}

fn probes(guest: &Guest) {
    for program in ["calls", "unoptimised", "exits"] {
        assert_eq!(hits(guest.open(program)), guest.printed(program), "{program}");
    }
    let expected = about(&["plain", "result"], &guest.printed("breakpoints"));
    assert_eq!(hits(guest.open("breakpoints")), expected);

    let scratch = guest.open("kernel");
    let expected = ["ksys_write fd=1 size=7 first=104 wild=<fault>", "ksys_write__return retval=7"];
    assert_eq!(hits(scratch), expected.map(|hit| [hit; 3]).concat());
    let latency = scratch.selfprof("report --latency ksys_write").succeed().stdout;
    assert!(latency.contains("ksys_write: 3 calls"), "{latency}");
}

fn ordinary_user(guest: &Guest) {
    let by_ptrace = guest.open("ptrace").report("");
    assert_eq!(by_ptrace["quality"]["sampler"], "ptrace");
    assert_shares(&by_ptrace);
    assert_near(&by_ptrace["events"][0]["period"], 800e6, 0.1);
    let stacks = Stacks::read(guest.open("ptrace-shapes"));
    stacks.mostly_whole(99, "*");
    stacks.with("handler").whole("main;interrupted;faulting;*;handler");

    let by_cycles = guest.open("user").report("");
    assert_eq!(by_cycles["events"][0]["name"], "cycles:u");
    assert_shares(&by_cycles);
    assert_near(&by_cycles["events"][0]["estimated_ns"], 200e6, 0.1);
    assert!(row(&by_cycles, "sixty")["samples"].as_u64() > Some(50));

    let supervised = guest.json("supervise.json");
    let workload = &supervised["workload"];
    assert_eq!(workload["top"][0]["symbol"], "sixty", "{supervised:#}");
    assert_near(&workload["top"][0]["period"], 0.6 * workload["period"].as_f64().unwrap(), 0.1);
    let phases = supervised["phases"].as_array().unwrap();
    let describe = phases.iter().find(|phase| phase["name"] == "record.describe").unwrap();
    assert!(
        describe["cpu_ns"].as_u64().unwrap() < describe["wall_ns"].as_u64().unwrap() + 500_000,
        "{describe}"
    );
}

fn two_kinds_of_core(guest: &Guest) {
    let report = guest.open("hybrid").report("-s cpu --comms shares");
    assert_eq!(report["events"].as_array().unwrap().len(), 1, "{report:#}");
    assert_eq!([&report["events"][0]["name"], &report["events"][0]["unit"]], ["cycles", "ns"]);
    // The emulator runs its CPUs in turns, so the other's turn may fall in a start or an exit.
    for (row, nanoseconds) in rows(&report).iter().zip([150e6, 50e6]) {
        assert_near(&row["period"], nanoseconds, 40e6 / nanoseconds);
    }

    let counts = guest.json("hybrid.json");
    for event in &counts["events"].as_array().unwrap()[1..] {
        let is_cycles = event["name"].as_str().unwrap().contains("cycles");
        assert_eq!(event["rate_unit"], if is_cycles { "GHz" } else { "per cycle" }, "{event}");
        assert_near(&event["rate"], if is_cycles { 1.0 } else { 0.25 }, 0.2);
        assert!(event["counted_share"].as_f64() < Some(0.95), "{event}");
    }
}
