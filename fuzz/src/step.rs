//! The records of a [`Recording`](crate::Recording). Their numbers and names come from small sets,
//! so that they refer to each other.

use std::io;

use arbitrary::Arbitrary;
use selfprof_core::arch::SAMPLED_REGISTERS;
use selfprof_core::event::{
    Attr, BranchStack, BuildId, Comm, CpuMode, Event, Mmap, Origin, ReadFormat, Record, Registers,
    Sample, Switch, Task, Words, context, encode_record,
};
use selfprof_core::perfdata::{Note, RecorderWarning, Writer};
use selfprof_core::process::SeenArguments;
use selfprof_core::unwind::Cut;

const PATHS: [&str; 10] = [
    "/missing/program",
    "/missing/libother.so.1 (deleted)",
    "//anon",
    "[vdso]",
    "[heap]",
    "[truncated]",
    "[kernel.kallsyms]_text",
    "/missing/module.ko.xz",
    "[module]",
    "",
];

#[derive(Arbitrary, Debug)]
pub struct Step {
    event: u8,
    thread: u8,
    elapsed: i8,
    what: What,
}

#[derive(Arbitrary, Debug)]
enum What {
    Sample(SampleShape),
    Map { kernel: bool, path: u8, start: Number, length: Number, offset: Number, build: Option<u8> },
    Rename { exec: bool, name: Vec<u8> },
    Fork { parent: u8, preexisting: bool },
    Exit,
    Switch { out: bool, preempted: bool },
    Lost(Number),
    LostSamples(Number),
    Throttle(bool),
    KernelSymbol { address: Number, length: u16, removed: bool },
    DeferredChain { cookie: Number, chain: Vec<Number> },
    Warning(String),
    Arguments { ahead: i16, comm: String, cmdline: String },
    EndOfRound,
    Leap(Number),
}

#[derive(Arbitrary, Debug)]
struct SampleShape {
    mode: u8,
    ip: Number,
    period: Number,
    chain: Vec<Number>,
    /// Serves as counters, branches, raw data, registers and stack, whichever the event has.
    payload: Vec<Number>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Number {
    Small(u8),
    Page(u8),
    Kernel(u8),
    Cut(u8),
    Context(u8),
    Any(u64),
}

impl Number {
    fn value(&self) -> u64 {
        let contexts =
            [context::USER, context::KERNEL, context::USER_DEFERRED, context::HYPERVISOR];
        match *self {
            Self::Small(value) => value.into(),
            Self::Page(page) => u64::from(page) << 12,
            Self::Kernel(page) => 0xffff_ffff_fff0_0000 | u64::from(page) << 12,
            Self::Cut(offset) => Cut::MAPPING_START + u64::from(offset),
            Self::Context(index) => pick(&contexts, index),
            Self::Any(value) => value,
        }
    }
}

fn pick<T: Clone>(choices: &[T], index: u8) -> T {
    choices[usize::from(index) % choices.len()].clone()
}

fn values(numbers: &[Number]) -> Vec<u64> {
    numbers.iter().map(Number::value).collect()
}

/// Process and thread numbers that no real process has, so that no JIT map is found for them.
fn ids(thread: u8) -> (i32, i32) {
    const BASE: i32 = 1 << 23;
    match i32::from(thread % 10) {
        8 => (0, 0),
        9 => (-1, -1),
        number => (BASE + number / 2 * 2, BASE + number),
    }
}

impl Step {
    pub fn write(&self, events: &[Event], time: &mut u64, writer: &mut Writer) -> io::Result<()> {
        let event = pick(events, self.event);
        let (pid, tid) = ids(self.thread);
        *time = time.wrapping_add_signed(i64::from(self.elapsed) + 100);
        let cpu = Some(u32::from(self.event >> 6));
        let origin = Origin { pid, tid, time: *time, cpu, id: event.ids[0], stream_id: 0 };
        let task =
            Task { pid, tid, parent_pid: pid, parent_tid: pid, time: *time, preexisting: false };
        let words;
        let record = match self.what {
            What::Sample(ref shape) => return shape.write(&event.attr, origin, writer),
            What::Map { kernel, path, start, length, offset, build } => Record::Mmap(Mmap {
                mode: if kernel { CpuMode::Kernel } else { CpuMode::User },
                pid,
                tid,
                start: start.value(),
                length: length.value(),
                file_offset: offset.value(),
                build_id: build.and_then(|byte| BuildId::new(&[byte; 20])),
                inode: None,
                executable: true,
                path: pick(&PATHS, path).as_bytes(),
            }),
            What::Rename { exec, ref name } => Record::Comm(Comm { pid, tid, name, exec }),
            What::Fork { parent, preexisting } => {
                let (parent_pid, parent_tid) = ids(parent);
                Record::Fork(Task { parent_pid, parent_tid, preexisting, ..task })
            }
            What::Exit => Record::Exit(task),
            What::Switch { out, preempted } => {
                Record::Switch(Switch { out, preempted, other: None })
            }
            What::Lost(count) => Record::Lost { id: origin.id, count: count.value() },
            What::LostSamples(count) => Record::LostSamples(count.value()),
            What::Throttle(paused) => Record::Throttle(paused),
            What::KernelSymbol { address, length, removed } => {
                let (address, length) = (address.value(), length.into());
                Record::KernelSymbol { address, length, name: b"bpf_prog", removed }
            }
            What::DeferredChain { cookie, ref chain } => {
                words = values(chain);
                Record::DeferredChain { cookie: cookie.value(), chain: Words::of(&words) }
            }
            What::Arguments { ahead, ref comm, ref cmdline } => {
                let (comm, cmdline) = (comm.clone(), cmdline.clone());
                let time = time.wrapping_add_signed(ahead.into());
                return writer.write_note(&Note::new(&SeenArguments { pid, time, comm, cmdline }));
            }
            What::Warning(ref text) => {
                return writer.write_note(&Note::new(&RecorderWarning { text: text.clone() }));
            }
            What::EndOfRound => return writer.commit(),
            What::Leap(to) => {
                *time = to.value();
                return Ok(());
            }
        };
        write_record(&event.attr, &origin, &record, writer)
    }
}

impl SampleShape {
    fn write(&self, attr: &Attr, origin: Origin, writer: &mut Writer) -> io::Result<()> {
        let (chain, payload) = (values(&self.chain), values(&self.payload));
        let padded = |length| payload.iter().copied().chain([0; 32]).take(length).collect();
        let registers: Vec<_> = padded(SAMPLED_REGISTERS.count_ones() as usize);

        let count = |fields| (attr.read_format & fields).bits().count_ones() as usize;
        let times = count(ReadFormat::TIME_ENABLED | ReadFormat::TIME_RUNNING);
        let each = 1 + count(ReadFormat::ID | ReadFormat::LOST);
        let reading = match attr.read_format.contains(ReadFormat::GROUP) {
            true => [vec![2], padded(times + 2 * each)].concat(),
            false => padded(times + each),
        };
        let sample = Sample {
            origin,
            mode: pick(&[CpuMode::User, CpuMode::Kernel, CpuMode::GuestUser], self.mode),
            ip: self.ip.value(),
            period: self.period.value(),
            reading: Words::of(&reading),
            chain: Words::of(&chain),
            raw: Words::of(&payload).as_bytes(),
            branches: BranchStack::new(Words::of(&payload[..payload.len() / 3 * 3])),
            user_registers: Some(Registers {
                abi: 2,
                mask: SAMPLED_REGISTERS,
                values: Words::of(&registers),
            }),
            stack: Words::of(&payload).as_bytes(),
            ..Sample::default()
        };
        write_record(attr, &origin, &Record::Sample(sample), writer)
    }
}

/// What does not fit a record is left out.
fn write_record(
    attr: &Attr,
    origin: &Origin,
    record: &Record,
    writer: &mut Writer,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    match encode_record(attr, origin, record, &mut bytes) {
        Ok(()) => writer.write_records(&bytes),
        Err(_) => Ok(()),
    }
}
