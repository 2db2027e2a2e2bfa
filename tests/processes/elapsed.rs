//! `--weight elapsed`, on a recording in which it is known who ran when.

use std::fs::File;

use selfprof_core::event::{
    Attr, AttrFlags, Comm, CpuMode, Event, EventType, Origin, Record, Sample, SampleType as T,
    Switch, encode_record, encode_sample,
};
use selfprof_core::perfdata::{Metadata, Writer};

use crate::support::{Run, Scratch, rows};

const MILLISECOND: u64 = 1_000_000;

/// Four threads run side by side for 600 ms, and then one alone for 900 ms.
fn build(has_switches: bool) -> Scratch {
    let attr = Attr {
        kind: EventType::SOFTWARE,
        sample_period: MILLISECOND,
        sample_type: T::IP | T::TID | T::TIME | T::CPU | T::PERIOD,
        flags: AttrFlags::SAMPLE_ID_ALL,
        ..Attr::default()
    };
    let mut records = Vec::new();
    for step in 0..=1500 {
        for (tid, name, start, end) in
            (1..=4).map(|tid| (tid, "compile", 0, 600)).chain([(5, "link", 600, 1500)])
        {
            let (time, cpu) = ((step + 1) * MILLISECOND + tid as u64, Some(tid as u32));
            let origin = Origin { pid: tid, tid, time, cpu, ..Origin::default() };
            let mut add = |record| encode_record(&attr, &origin, &record, &mut records).unwrap();
            if step == start {
                add(Record::Comm(Comm { pid: tid, tid, name: name.as_bytes(), exec: false }));
            }
            if has_switches && (step == start || step == end) {
                add(Record::Switch(Switch { out: step == end, preempted: false, other: None }));
            }
            if (start..end).contains(&step) {
                let (mode, period) = (CpuMode::User, MILLISECOND);
                let sample = Sample { origin, mode, ip: 0x1000, period, ..Sample::default() };
                encode_sample(&attr, &sample, &mut records).unwrap();
            }
        }
    }
    let scratch = Scratch::new();
    let events = vec![Event { name: "cpu-clock".into(), attr, ids: vec![1] }];
    let file = File::create(scratch.path("perf.data")).unwrap();
    let mut writer =
        Writer::to_file(file, Metadata { events, ..Metadata::default() }, None).unwrap();
    writer.write_records(&records).unwrap();
    writer.finish(Vec::new()).unwrap();
    scratch
}

#[test]
fn serial_work_counts_more_than_work_beside_other_work() {
    for (has_switches, tolerance) in [(true, 2), (false, 30)] {
        let scratch = build(has_switches);
        for (flag, expected) in [
            ("", [("compile", 2400), ("link", 900)]),
            ("--weight elapsed", [("link", 900), ("compile", 600)]),
        ] {
            let report = scratch.report(&format!("-s comm {flag}"));
            assert_eq!(rows(&report).len(), 2);
            for (row, (comm, milliseconds)) in rows(&report).iter().zip(expected) {
                let miss = (row["period"].as_u64().unwrap() / MILLISECOND).abs_diff(milliseconds);
                assert!(row["comm"] == comm && miss <= tolerance, "{flag}: {report:#}");
            }
        }
    }
    let scratch = build(true);
    let text = scratch.selfprof("report --weight elapsed").succeed().stdout;
    assert!(text.contains("1.50 s of elapsed time"), "{text}");
    let folded = scratch.selfprof("export --weight elapsed --comms link").succeed().stdout;
    assert!(folded.ends_with(" 900000000\n"), "{folded}");
    assert!(scratch.selfprof("report --weight samples").fail(2).contains("period, elapsed"));
}
