//! Recordings built record by record, for CPUs that no guest has.

use std::fs::File;

use selfprof_core::arch::SAMPLED_REGISTERS;
use selfprof_core::event::{
    Attr, AttrFlags, BranchStack, Comm, CpuMode, Event, Origin, Record, Sample, SampleType as T,
    Switch, Words, context, encode_record, encode_sample,
};
use selfprof_core::perfdata::{Metadata, Writer};
use serde_json::Value;

use crate::support::{Run, Scratch, rows};

const MILLISECOND: u64 = 1_000_000;
/// The periods with which the kernel starts a thread's counter.
const RAMP: [u64; 8] = [1, 1, 1, 1, 1, 11, 335, 9_631];

struct Built {
    events: Vec<Event>,
    records: Vec<u8>,
    time: u64,
}

fn cycles(name: &str, pmu: u64) -> Event {
    let attr = Attr {
        config: pmu << 32,
        sample_period: 1000,
        sample_type: T::IDENTIFIER | T::IP | T::TID | T::TIME | T::CPU | T::PERIOD | T::CALLCHAIN,
        flags: AttrFlags::FREQ | AttrFlags::SAMPLE_ID_ALL,
        ..Attr::default()
    };
    Event { name: name.into(), attr, ids: vec![pmu + 1] }
}

impl Built {
    fn of(events: Vec<Event>) -> Self {
        Self { events, records: Vec::new(), time: MILLISECOND }
    }

    fn hybrid() -> Self {
        Self::of(vec![cycles("cpu_core/cycles/", 4), cycles("cpu_atom/cycles/", 10)])
    }

    /// Each kind of core is one CPU.
    fn origin(&self, event: usize, tid: i32) -> Origin {
        let (id, cpu) = (self.events[event].ids[0], Some(event as u32));
        Origin { pid: tid, tid, time: self.time, cpu, id, stream_id: 0 }
    }

    fn record(&mut self, event: usize, tid: i32, record: &Record) {
        let origin = self.origin(event, tid);
        encode_record(&self.events[event].attr, &origin, record, &mut self.records).unwrap();
    }

    fn switch(&mut self, event: usize, tid: i32, out: bool) {
        self.record(event, tid, &Record::Switch(Switch { out, preempted: false, other: None }));
    }

    fn sample(&mut self, event: usize, tid: i32, sample: Sample) {
        let origin = self.origin(event, tid);
        let sample = Sample { origin, mode: CpuMode::User, ip: 0x1000, ..sample };
        encode_sample(&self.events[event].attr, &sample, &mut self.records).unwrap();
    }

    /// A thread runs at so many `gigahertz` for each of `periods`.
    fn run(&mut self, event: usize, name: &str, gigahertz: u64, periods: &[u64]) {
        let tid = name.bytes().map(i32::from).sum();
        self.record(
            event,
            tid,
            &Record::Comm(Comm { pid: tid, tid, name: name.as_bytes(), exec: false }),
        );
        for &period in periods {
            // An interrupt takes its time too.
            self.time += (period / gigahertz).max(2000);
            self.sample(event, tid, Sample { period, ..Sample::default() });
        }
    }

    fn save(&self, scratch: &Scratch, name: &str) {
        let (events, arch) = (self.events.clone(), Some("x86_64".into()));
        let metadata = Metadata { events, arch, ..Metadata::default() };
        let file = File::create(scratch.path(name)).unwrap();
        let mut writer = Writer::to_file(file, metadata, None).unwrap();
        writer.write_records(&self.records).unwrap();
        writer.finish(Vec::new()).unwrap();
    }

    fn saved(&self) -> Scratch {
        let scratch = Scratch::new();
        self.save(&scratch, "perf.data");
        scratch
    }
}

#[track_caller]
fn assert_near(value: &Value, milliseconds: u64) {
    let miss = value.as_u64().unwrap().abs_diff(milliseconds * MILLISECOND);
    assert!(miss < MILLISECOND, "{value} is not {milliseconds} ms");
}

#[test]
fn a_hybrid_cpu_gives_one_profile_by_time() {
    let mut built = Built::hybrid();
    built.run(0, "fast", 4, &[4_000_000; 300]);
    built.run(1, "slow", 2, &[2_000_000; 100]);
    built.run(1, "brief", 2, &RAMP);
    let scratch = built.saved();
    for filter in ["", "--event cycles"] {
        let report = scratch.report(&format!("-s comm {filter}"));
        let [event] = &report["events"].as_array().unwrap()[..] else { panic!("{report:#}") };
        assert_eq!([&event["name"], &event["unit"]], ["cycles", "ns"]);
        for (row, milliseconds) in rows(&report).iter().zip([300, 100, 0]) {
            assert_near(&row["period"], milliseconds);
        }
    }
    let text = scratch.selfprof("report -s comm").succeed().stdout;
    assert!(text.contains("~400 ms of CPU time (estimated") && text.contains("75.00%"), "{text}");
    for format in ["folded", "svg"] {
        let exported = scratch.selfprof(&format!("export --format {format}")).succeed();
        assert!(!exported.stderr.contains("is exported"), "{}", exported.stderr);
        assert!(["400 ms", "slow"].iter().any(|part| exported.stdout.contains(part)), "{format}");
    }

    let apart = scratch.report("--event 'cpu_*'");
    let periods = [0, 1].map(|kind| &apart["events"][kind]["period"]);
    assert_eq!(periods, [1_200_000_000, 200_009_982]);
    assert_near(&scratch.report("--event cpu_atom/cycles/")["events"][0]["estimated_ns"], 100);
}

#[test]
fn a_comparison_takes_the_kinds_of_core_together() {
    let scratch = Scratch::new();
    for (name, on_fast, on_slow) in [("old", 900, 100), ("new", 100, 900)] {
        let mut built = Built::hybrid();
        built.run(0, "work", 4, &vec![4_000_000; on_fast]);
        built.run(1, "work", 2, &vec![2_000_000; on_slow]);
        built.save(&scratch, name);
    }
    let diff = scratch.selfprof("diff old new --fail-above 10% --format json").json();
    let names: Vec<_> =
        diff["events"].as_array().unwrap().iter().map(|event| &event["name"]).collect();
    assert_eq!(names, ["cycles"]);
}

#[test]
fn sleep_is_no_part_of_the_time_of_cycles() {
    for has_switches in [false, true] {
        let mut built = Built::of(vec![cycles("cycles", 0)]);
        for _ in 0..50 {
            let tid = i32::from(b'a');
            has_switches.then(|| built.switch(0, tid, false));
            built.run(0, "a", 3, &[3_000_000; 4]);
            has_switches.then(|| built.switch(0, tid, true));
            built.time += 10 * MILLISECOND;
        }
        let scratch = built.saved();
        let event = &scratch.report("")["events"][0];
        assert_eq!(event["period"], 600_000_000);
        assert_near(&event["estimated_ns"], 200);
        let text = scratch.selfprof("report").succeed().stdout;
        assert!(text.contains("~time") && text.contains("600,000,000 cycles"), "{text}");
    }
}

#[test]
fn the_first_tiny_periods_count_for_what_they_are() {
    let mut built = Built::of(vec![cycles("cycles", 0)]);
    for (name, periods) in [("a", &[2_000_000; 50][..]), ("b", &RAMP)] {
        let tid = name.as_bytes()[0].into();
        built.switch(0, tid, false);
        built.run(0, name, 2, periods);
        // No sample sees the rest of its time.
        built.time += 10 * MILLISECOND;
        built.switch(0, tid, true);
    }
    let scratch = built.saved();
    assert_near(&scratch.report("")["quality"]["unsampled_ns"], 20);
    let folded = scratch.selfprof("export --format folded").succeed();
    assert!(
        folded.stdout.contains(" 8\n") && folded.stderr.contains("--weight period"),
        "{folded:?}"
    );
    let by_period = scratch.selfprof("export --format folded --weight period").succeed();
    assert!(!by_period.stderr.contains("--weight period"), "{}", by_period.stderr);
}

#[test]
fn precise_samples_with_copies_are_warned_of_and_missing_registers_cut_a_stack() {
    for precision in [0, 2] {
        let mut event = cycles("cycles", 0);
        event.attr.sample_type |= T::REGS_USER | T::STACK_USER;
        (event.attr.sample_regs_user, event.attr.sample_stack_user) = (SAMPLED_REGISTERS, 64);
        event.attr.set_precision(precision);
        let mut built = Built::of(vec![event]);
        let chain = [context::USER, 0x1000, 0x2000];
        built.sample(0, 1, Sample { period: 1, chain: Words::of(&chain), ..Sample::default() });
        let report = built.saved().report("");
        assert_eq!(report["quality"]["truncated_stacks"], 1);
        assert_eq!(report["warnings"].to_string().contains("different moments"), precision > 0);
    }
}

#[test]
fn a_full_record_of_calls_is_a_cut_stack() {
    let mut event = cycles("cycles", 0);
    event.attr.sample_type |= T::BRANCH_STACK;
    let call_stack = 1 << 11;
    event.attr.branch_sample_type = call_stack;
    for (depths, cut) in [([15, 16, 16, 3], 2), ([20, 16, 31, 32], 1)] {
        let mut built = Built::of(vec![event.clone()]);
        for depth in depths {
            let calls = [0x2000, 0x1000, 0].repeat(depth);
            let branches = BranchStack::new(Words::of(&calls));
            built.sample(0, 1, Sample { period: 1, branches, ..Sample::default() });
        }
        assert_eq!(built.saved().report("")["quality"]["truncated_stacks"], cut, "{depths:?}");
    }
}
