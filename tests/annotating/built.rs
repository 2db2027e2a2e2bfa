//! Recordings built over a real binary, for what only other CPUs can sample.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use selfprof_core::event::{
    Attr, BranchStack, BuildId, CpuMode, Event, EventType, Mmap, Origin, Record, Sample,
    SampleType, Words, context, encode_record, encode_sample,
};
use selfprof_core::perfdata::{Metadata, Writer};
use serde_json::Value;

use super::list;
use crate::support::{Run, Scratch};

/// Where the first byte of a file that is not position independent is loaded.
const BASE: u64 = 0x40_0000;
const BUILD_ID_BYTE: u8 = 0x5e;
const ORIGIN: Origin = Origin { pid: 7, tid: 7, time: 0, cpu: None, id: 0, stream_id: 0 };

/// `paths.c`, built; addresses are known by its labels.
pub struct Program {
    pub scratch: Scratch,
    labels: HashMap<String, u64>,
}

/// Equal samples.
#[derive(Clone, Copy, Default)]
pub struct Samples<'a> {
    pub count: usize,
    /// The sampled instruction, then return addresses.
    pub stack: &'a [&'a str],
    pub exact: bool,
    /// Newest first: source, target, whether it was mispredicted, and cycles.
    pub branches: &'a [(&'a str, &'a str, bool, u64)],
}

pub fn samples<'a>(count: usize, stack: &'a [&'a str]) -> Samples<'a> {
    Samples { count, stack, ..Samples::default() }
}

pub fn event(name: &str, kind: EventType, precision: u8) -> Event {
    use SampleType as T;
    let sample_type = T::IP | T::TID | T::PERIOD | T::CALLCHAIN | T::BRANCH_STACK;
    let all_branches = 1 << 3;
    let mut attr = Attr { kind, sample_type, branch_sample_type: all_branches, ..Attr::default() };
    attr.set_precision(precision);
    Event { name: name.into(), attr, ids: vec![1] }
}

impl Program {
    pub fn new() -> Self {
        let scratch = Scratch::new();
        let id = format!("{BUILD_ID_BYTE:x}").repeat(20);
        scratch.build("annotating/paths.c", "paths", &format!("-no-pie -Wl,--build-id=0x{id}"));
        let symbols = scratch.command("nm").arg("paths").succeed().stdout;
        let label = |line: &str| {
            let address = u64::from_str_radix(line.split(' ').next()?, 16).ok()?;
            Some((line.rsplit(' ').next()?.to_owned(), address))
        };
        Self { labels: symbols.lines().filter_map(label).collect(), scratch }
    }

    /// Writes `perf.data`.
    pub fn record(&self, event: Event, all: &[Samples]) {
        let (path, attr, mut records) = (self.scratch.path("paths"), event.attr, Vec::new());
        let mapping = Mmap {
            mode: CpuMode::User,
            pid: ORIGIN.pid,
            tid: ORIGIN.tid,
            start: BASE,
            length: 1 << 20,
            file_offset: 0,
            build_id: BuildId::new(&[BUILD_ID_BYTE; 20]),
            inode: None,
            executable: true,
            path: path.as_os_str().as_bytes(),
        };
        encode_record(&attr, &ORIGIN, &Record::Mmap(mapping), &mut records).unwrap();
        for Samples { count, stack, exact, branches } in all {
            let addresses = stack.iter().map(|label| self.labels[*label]);
            let chain: Vec<_> = [context::USER].into_iter().chain(addresses).collect();
            let words = branches.iter().flat_map(|&(from, to, mispredicted, cycles)| {
                [self.labels[from], self.labels[to], cycles << 4 | if mispredicted { 1 } else { 2 }]
            });
            let words: Vec<_> = words.collect();
            let sample = Sample {
                origin: ORIGIN,
                mode: CpuMode::User,
                exact: *exact,
                ip: chain[1],
                period: 1000,
                chain: Words::of(&chain),
                branches: BranchStack::new(Words::of(&words)),
                ..Sample::default()
            };
            (0..*count).for_each(|_| encode_sample(&attr, &sample, &mut records).unwrap());
        }
        let metadata = Metadata { events: vec![event], ..Metadata::default() };
        let file = File::create(self.scratch.path("perf.data")).unwrap();
        let mut writer = Writer::to_file(file, metadata, None).unwrap();
        writer.write_records(&records).unwrap();
        writer.finish(Vec::new()).unwrap();
    }

    /// The one of `rows` in an annotation that begins at a label.
    #[track_caller]
    pub fn row<'a>(&self, annotation: &'a Value, rows: &str, label: &str) -> &'a Value {
        let found = list(annotation, rows).iter().find(|row| row["address"] == self.labels[label]);
        found.unwrap_or_else(|| panic!("no {label} in {annotation:#}"))
    }
}
