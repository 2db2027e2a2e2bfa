//! What is written reads back equal, a prefix reads as a prefix, and pieces do not matter.

use std::io::{Read, Seek};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use selfprof_core::event::{
    Attr, AttrFlags, BranchStack, BuildId, Comm, CpuMode, Event, Mmap, Origin, Record, Registers,
    Sample, SampleType, Switch, Task, TracepointFormat, Words, encode_record,
};
use selfprof_core::perfdata::{
    Group, ListedBuildId, Metadata, Note, ReadError, Reader, RecorderWarning, Writer,
};

#[derive(Clone, Debug)]
struct Plan {
    /// For each event, which of the optional fields it has.
    fields: Vec<u64>,
    /// Each record's type and event, and the words that fill it.
    records: Vec<(u8, usize, Vec<u64>)>,
    note_length: usize,
    pipe: bool,
    compressed: bool,
}

fn plans() -> impl Strategy<Value = Plan> {
    let records = vec((0..12_u8, 0..3_usize, vec(1..u64::MAX, 6..13)), 0..25);
    (
        vec(0..1_u64 << 25, 1..4),
        records,
        prop_oneof![9 => 0..40_usize, 1 => 65_000..140_000_usize],
        any::<(bool, bool)>(),
    )
        .prop_map(|(fields, records, note_length, (pipe, compressed))| Plan {
            fields,
            records,
            note_length,
            pipe,
            compressed,
        })
}

fn metadata(plan: &Plan) -> Metadata {
    let event = |(id, fields): (u64, &u64)| Event {
        name: format!("event {id}"),
        ids: vec![id, id + 10],
        attr: Attr {
            sample_type: SampleType::from_bits_retain(*fields) | SampleType::IDENTIFIER,
            flags: AttrFlags::SAMPLE_ID_ALL,
            sample_regs_user: 0b101,
            sample_regs_intr: 0b11,
            ..Attr::default()
        },
    };
    let format = "name: tick\nID: 5\n\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n";
    Metadata {
        events: (1..).zip(&plan.fields).map(event).collect(),
        hostname: Some("häst".into()),
        cpus_available: Some(4),
        cpus_online: Some(3),
        command_line: vec!["selfprof".into(), String::new()],
        groups: vec![Group { leader: 0, members: plan.fields.len() }],
        tracepoints: vec![TracepointFormat::parse("timer", format).unwrap()],
        ..Metadata::default()
    }
}

/// A record in which the fields that `event` does not have keep their defaults.
fn record<'a>(kind: u8, event: &Event, words: &'a [u64]) -> (Origin, Record<'a>) {
    use SampleType as T;
    let has = |field| event.attr.sample_type.intersects(field);
    let word = |field, index: usize| if has(field) { words[index] } else { 0 };
    let some = |field, count: usize| {
        if has(field) { Words::of(&words[..count]) } else { Words::default() }
    };
    let registers = |field, mask| {
        has(field).then(|| Registers { abi: 2, mask, values: Words::of(&words[..2]) })
    };
    let (pid, tid) = (words[0] as i32, words[1] as i32);
    let origin = Origin {
        pid: if has(T::TID) { pid } else { -1 },
        tid: if has(T::TID) { tid } else { -1 },
        time: word(T::TIME, 2),
        cpu: has(T::CPU).then_some(words[3] as u32),
        id: event.ids[0],
        stream_id: word(T::STREAM_ID, 4),
    };
    let (name, odd) = (&b"some name or path"[..words.len()], words[5] % 2 == 1);
    let task = Task { pid, tid, parent_pid: 3, parent_tid: 4, time: words[2], preexisting: odd };
    let build_id = BuildId::new(name).filter(|_| odd);
    let record = match kind {
        0 => Record::Mmap(Mmap {
            pid,
            tid,
            start: words[2],
            length: words[3],
            build_id,
            path: name,
            ..Mmap::default()
        }),
        1 => Record::Comm(Comm { pid, tid, name, exec: odd }),
        2 => {
            if odd {
                Record::Fork(task)
            } else {
                Record::Exit(task)
            }
        }
        3 => Record::Switch(Switch { out: odd, preempted: !odd, other: odd.then_some((pid, tid)) }),
        4 => {
            if odd {
                Record::Lost { id: 1, count: words[0] }
            } else {
                Record::LostSamples(words[0])
            }
        }
        5 => Record::KernelSymbol { address: words[0], length: 9, name, removed: odd },
        6 => {
            if odd {
                Record::Throttle(true)
            } else {
                Record::DeferredChain { cookie: 1, chain: Words::of(words) }
            }
        }
        _ => Record::Sample(Sample {
            origin,
            mode: CpuMode::User,
            exact: odd,
            ip: word(T::IP, 0),
            address: word(T::ADDR, 1),
            period: word(T::PERIOD, 2),
            reading: some(T::READ, 1),
            chain: some(T::CALLCHAIN, words.len()),
            raw: some(T::RAW, 2).as_bytes().get(4..).unwrap_or_default(),
            branches: BranchStack::new(some(T::BRANCH_STACK, 6)),
            user_registers: registers(T::REGS_USER, 0b101),
            stack: some(T::STACK_USER, words.len() - 6).as_bytes(),
            weight: word(T::WEIGHT | T::WEIGHT_STRUCT, 3),
            data_source: word(T::DATA_SRC, 4),
            transaction: word(T::TRANSACTION, 5),
            interrupt_registers: registers(T::REGS_INTR, 0b11),
            physical_address: word(T::PHYS_ADDR, 0),
            cgroup: word(T::CGROUP, 1),
            data_page_size: word(T::DATA_PAGE_SIZE, 2),
            code_page_size: word(T::CODE_PAGE_SIZE, 3),
            aux: some(T::AUX, 3).as_bytes(),
        }),
    };
    (origin, record)
}

fn note(plan: &Plan) -> Note {
    Note::new(&RecorderWarning { text: " ".repeat(plan.note_length) })
}

/// The recording, and what should be read from it.
fn write(plan: &Plan) -> (Vec<u8>, Vec<String>) {
    let (mut file, metadata) = (tempfile::tempfile().unwrap(), metadata(plan));
    let open = if plan.pipe { Writer::to_pipe } else { Writer::to_file };
    let mut writer =
        open(file.try_clone().unwrap(), metadata.clone(), plan.compressed.then_some(1)).unwrap();
    let mut expected = Vec::new();
    for (index, (kind, event, words)) in plan.records.iter().enumerate() {
        let event = event % metadata.events.len();
        let (origin, record) = record(*kind, &metadata.events[event], words);
        let mut bytes = Vec::new();
        encode_record(&metadata.events[event].attr, &origin, &record, &mut bytes).unwrap();
        writer.write_records(&bytes).unwrap();
        if index % 4 == 3 {
            writer.commit().unwrap();
        }
        expected.push(format!("{event} {:?}", (origin, record)));
    }
    writer.write_note(&note(plan)).unwrap();
    writer.finish(build_ids()).unwrap();
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    (bytes, expected)
}

fn build_ids() -> Vec<ListedBuildId> {
    vec![ListedBuildId {
        path: "/bin/app".into(),
        id: BuildId::new(&[7; 8]).unwrap(),
        kernel: false,
    }]
}

fn read(reader: &mut Reader) -> Vec<String> {
    let mut records = Vec::new();
    while let Some(stored) = reader.next_record().unwrap() {
        if stored.kind.is_from_kernel() {
            let decoded = reader.decoder().decode(stored.raw(), stored.event()).unwrap();
            records.push(format!("{} {decoded:?}", stored.event()));
        }
    }
    records
}

struct Pieces(std::io::Cursor<Vec<u8>>, std::iter::Cycle<std::vec::IntoIter<usize>>);

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.1.next().unwrap().min(buffer.len());
        self.0.read(&mut buffer[..length])
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back_equal(plan in plans()) {
        let (bytes, expected) = write(&plan);
        let mut reader = Reader::from_bytes(&bytes).unwrap();
        prop_assert_eq!(read(&mut reader), expected);
        prop_assert_eq!(reader.take_notes(), [note(&plan)]);
        let build_ids = if plan.pipe { Vec::new() } else { build_ids() };
        prop_assert_eq!(reader.metadata(), &Metadata { build_ids, ..metadata(&plan) });
        prop_assert_eq!(reader.gap(), None);
    }

    #[test]
    fn a_prefix_reads_as_a_prefix(plan in plans(), cuts in vec(any::<prop::sample::Index>(), 12)) {
        let (bytes, expected) = write(&plan);
        for cut in cuts {
            match Reader::from_bytes(&bytes[..cut.index(bytes.len())]) {
                Ok(mut reader) => {
                    let records = read(&mut reader);
                    prop_assert!(expected.starts_with(&records));
                    // Only a pipe that ends between its first records cannot know that more was to come.
                    prop_assert!(reader.gap().is_some() || plan.pipe && (records.is_empty() || records == expected));
                }
                Err(error) => prop_assert!(matches!(error, ReadError::Empty | ReadError::CutHeader(_)), "{error}"),
            }
        }
    }

    #[test]
    fn the_pieces_in_which_bytes_arrive_do_not_matter(plan in plans(), lengths in vec(1..300_usize, 1..9)) {
        let (bytes, expected) = write(&plan);
        let pieces = Pieces(std::io::Cursor::new(bytes), lengths.into_iter().cycle());
        prop_assert_eq!(read(&mut Reader::from_stream(pieces).unwrap()), expected);
    }
}
