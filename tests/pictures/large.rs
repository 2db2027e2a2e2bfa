//! A recording that no page can hold whole.

use std::fs::File;

use selfprof_core::event::{
    Attr, AttrFlags, CpuMode, Event, EventType, Origin, Sample, SampleType, Words, context,
    encode_sample,
};
use selfprof_core::perfdata::{Metadata, Writer};

use crate::support::Scratch;

const SAMPLES: u64 = 125_000;
const DEPTH: u32 = 6;

/// Eight threads whose stacks are random paths through 16 addresses.
pub fn recording() -> Scratch {
    let fields = SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::CALLCHAIN;
    let attr = Attr {
        kind: EventType::SOFTWARE,
        sample_period: 100_000,
        sample_type: fields,
        flags: AttrFlags::SAMPLE_ID_ALL,
        ..Attr::default()
    };
    let (mut records, mut dice) = (Vec::new(), 1_u64);
    for number in 1..=SAMPLES {
        dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let address = |depth: u32| 0x1000 + 0x100 * (dice >> (60 - 4 * depth) & 15);
        let chain: Vec<_> = [context::USER].into_iter().chain((0..DEPTH).map(address)).collect();
        let tid = 10 + (dice >> 30 & 7) as i32;
        let origin = Origin { pid: 10, tid, time: 100_000 * number, ..Origin::default() };
        let (mode, ip, chain) = (CpuMode::User, address(0), Words::of(&chain));
        let sample = Sample { origin, mode, ip, chain, ..Sample::default() };
        encode_sample(&attr, &sample, &mut records).unwrap();
    }
    let events = vec![Event { name: "cpu-clock".into(), attr, ids: vec![1] }];
    let scratch = Scratch::new();
    let file = File::create(scratch.path("perf.data")).unwrap();
    let metadata = Metadata { events, ..Metadata::default() };
    let mut writer = Writer::to_file(file, metadata, None).unwrap();
    writer.write_records(&records).unwrap();
    writer.finish(Vec::new()).unwrap();
    scratch
}
