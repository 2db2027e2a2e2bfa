//! Makes the records that the kernel would have made, from the library's messages.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::protocol::{Allocation, Body, Message};
use super::source::plan;
use crate::arch::{Architecture, Host, PERF_IP, PERF_NUMBERS, SAMPLED_REGISTERS, STACK_POINTER};
use crate::capture::Stacks;
use crate::capture::existing::parse_mapping;
use crate::event::{
    BuildId, Comm, CpuMode, HeapEvent, Mmap, Origin, Pick, Record, Registers, Release, Sample,
    Task, Words, encode_record, encode_sample,
};

/// What a record has room for beside the registers.
pub(super) const LARGEST_COPY: usize = 62 << 10;
/// From a return address back into the instruction that made the call.
const INTO_CALL: u64 = if cfg!(target_arch = "aarch64") { 4 } else { 1 };
/// Bounds on what a workload can make the recorder remember. A thread or a mapping that is
/// forgotten is only described again.
const MOST_PROCESSES: usize = 1 << 16;
const MOST_REMEMBERED: usize = 1 << 18;
const LONGEST_LINE: usize = 4400;

/// What the recording would lack without the library's word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Describes {
    /// The kernel reports all.
    Nothing,
    /// A tracer reports threads, but names and mappings only as its own samples need them.
    Mappings,
    Everything,
}

pub(super) trait Outlet {
    fn sample(&mut self, event: HeapEvent, sample: Sample);
    fn record(&mut self, origin: Origin, record: &Record);
    fn build_id(&mut self, mmap: &Mmap) -> Option<BuildId>;
}

#[derive(Default)]
struct Process {
    last_time: u64,
    allocated: u64,
    names: HashMap<i32, Vec<u8>>,
    /// The end of each and the hash of its line, by its start.
    mappings: BTreeMap<u64, (u64, u32)>,
    /// The start of a line of mappings, and the thread that will send the rest.
    unfinished: (i32, Vec<u8>),
}

pub(super) struct Translator {
    interval: u64,
    describes: Describes,
    processes: HashMap<i32, Process>,
    remembered: usize,
}

impl Translator {
    pub fn new(interval: u64, describes: Describes) -> Self {
        Self { interval, describes, processes: HashMap::new(), remembered: 0 }
    }

    /// The bytes that a process has allocated; `None` if it has sent nothing.
    pub fn allocated_by(&self, pid: i32) -> Option<u64> {
        Some(self.processes.get(&pid)?.allocated)
    }

    pub fn take(&mut self, message: &Message, out: &mut impl Outlet) {
        let &Message { pid, tid, time, ref body } = message;
        let origin = Origin { pid, tid, time, ..Origin::default() };
        if self.processes.len() >= MOST_PROCESSES && !self.processes.contains_key(&pid) {
            return;
        }
        match *body {
            Body::Started { parent, is_exec, name, .. } => {
                self.processes.entry(parent).and_modify(|parent| parent.last_time = time);
                self.start(origin, parent, is_exec, name, out);
            }
            Body::Mappings(text) => self.map(origin, text, out),
            Body::Allocated(ref allocation) => self.allocate(origin, allocation, out),
            Body::Freed { block, was_short_lived } => {
                let how = if was_short_lived { Release::ShortLived } else { Release::Freed };
                release(origin, block, how, out);
            }
            Body::HasOwnMalloc | Body::Exiting => {}
        }
        self.processes.entry(pid).or_default().last_time = time;
        if self.remembered > MOST_REMEMBERED {
            for process in self.processes.values_mut() {
                (process.names, process.mappings) = Default::default();
            }
            self.remembered = 0;
        }
    }

    /// Takes the end of a process that was last seen alive at `time`. The earliest moment that it
    /// can have ended is used, so that its heap never overlaps that of the process which follows it.
    pub fn end(&mut self, pid: i32, time: u64, out: &mut impl Outlet) {
        let Some(process) = self.processes.remove(&pid) else { return };
        let time = time.max(process.last_time).saturating_add(1);
        let origin = Origin { pid, tid: pid, time, ..Origin::default() };
        release(origin, 0, Release::Exit, out);
        for &tid in process.names.keys().filter(|_| self.describes == Describes::Everything) {
            let origin = Origin { tid, ..origin };
            out.record(origin, &Record::Exit(task(origin, pid)));
        }
    }

    /// Takes the word that by `time` a process has run an exec, after which it sends nothing.
    pub fn replace(&mut self, pid: i32, time: u64, out: &mut impl Outlet) {
        if self.processes.contains_key(&pid) {
            release(Origin { pid, tid: pid, time, ..Origin::default() }, 0, Release::Exec, out);
        }
    }

    fn start(&mut self, at: Origin, parent: i32, exec: bool, name: &[u8], out: &mut impl Outlet) {
        let is_known = self.processes.insert(at.pid, Process::default()).is_some();
        if is_known {
            release(at, 0, if exec { Release::Exec } else { Release::Exit }, out);
        }
        if self.describes == Describes::Everything {
            if !(exec && is_known) && self.processes.contains_key(&parent) {
                out.record(at, &Record::Fork(task(at, parent)));
            }
            out.record(at, &Record::Comm(Comm { pid: at.pid, tid: at.tid, name, exec }));
            self.processes.entry(at.pid).or_default().names.insert(at.tid, name.into());
        }
    }

    fn map(&mut self, origin: Origin, piece: &[u8], out: &mut impl Outlet) {
        if self.describes == Describes::Nothing {
            return;
        }
        let process = self.processes.entry(origin.pid).or_default();
        let (sender, begun) = std::mem::take(&mut process.unfinished);
        let text = [if sender == origin.tid { &begun[..] } else { &[] }, piece].concat();
        let mut lines = text.split(|byte| *byte == b'\n');
        let rest = lines.next_back().filter(|rest| rest.len() <= LONGEST_LINE);
        process.unfinished = (origin.tid, rest.unwrap_or_default().into());
        for line in lines.filter(|line| line.len() <= LONGEST_LINE) {
            let code = parse_mapping(origin.pid, line).filter(|mmap| mmap.executable);
            let Some(mut mmap) = code else { continue };
            let described = (mmap.start + mmap.length, crc32fast::hash(line));
            if process.mappings.get(&mmap.start) == Some(&described) {
                continue;
            }
            while let Some((&start, &(end, _))) = process.mappings.range(..described.0).next_back()
                && end > mmap.start
            {
                process.mappings.remove(&start);
            }
            process.mappings.insert(mmap.start, described);
            self.remembered += 1;
            mmap.build_id = out.build_id(&mmap);
            out.record(origin, &Record::Mmap(mmap));
        }
    }

    fn allocate(&mut self, origin: Origin, allocation: &Allocation, out: &mut impl Outlet) {
        let &Allocation { block, size, cpu, thread_name: name, registers, stack } = allocation;
        let process = self.processes.entry(origin.pid).or_default();
        if self.describes != Describes::Nothing
            && process.names.get(&origin.tid).is_none_or(|known| known != name)
        {
            let is_new = process.names.insert(origin.tid, name.into()).is_none();
            self.remembered += usize::from(is_new);
            if is_new && self.describes == Describes::Everything {
                out.record(origin, &Record::Fork(task(origin, origin.pid)));
            }
            let Origin { pid, tid, .. } = origin;
            out.record(origin, &Record::Comm(Comm { pid, tid, name, exec: false }));
        }
        let period = Pick::new(size, self.interval).bytes();
        process.allocated = process.allocated.saturating_add(period);
        let ip = registers.get(0).unwrap_or(0).wrapping_sub(INTO_CALL);
        // The whole mask tells the architecture. Registers that a call may change stay unknown.
        let mut values = [u64::MAX; SAMPLED_REGISTERS.count_ones() as usize];
        let of_dwarf = |register: &u16| PERF_NUMBERS[usize::from(*register)];
        let numbers = [STACK_POINTER].iter().chain(Host::PRESERVED).map(of_dwarf);
        for (number, value) in numbers.zip(registers.iter().skip(1)).chain([(PERF_IP, ip)]) {
            values[(SAMPLED_REGISTERS & ((1 << number) - 1)).count_ones() as usize] = value;
        }
        let values = Words::of(&values);
        let sample = Sample {
            origin: Origin { cpu, ..origin },
            mode: CpuMode::User,
            ip,
            address: block,
            period,
            weight: size,
            user_registers: Some(Registers { abi: 2, mask: SAMPLED_REGISTERS, values }),
            stack: &stack[..stack.len().min(LARGEST_COPY) & !7],
            ..Sample::default()
        };
        out.sample(HeapEvent::Allocated, sample);
    }
}

fn release(origin: Origin, block: u64, how: Release, out: &mut impl Outlet) {
    let mode = CpuMode::User;
    let weight = how as u64;
    out.sample(
        HeapEvent::Freed,
        Sample { origin, mode, address: block, weight, ..Sample::default() },
    );
}

fn task(Origin { pid, tid, time, .. }: Origin, parent: i32) -> Task {
    Task { pid, tid, parent_pid: parent, parent_tid: parent, time, preexisting: false }
}

/// The outlet of the fuzz target, which insists that all fits in a record.
#[derive(Default)]
pub(super) struct Encoded(pub Vec<u8>);

impl Outlet for Encoded {
    fn sample(&mut self, event: HeapEvent, sample: Sample) {
        let attr = plan(event, 4096, Stacks::default()).spec.attr;
        encode_sample(&attr, &sample, &mut self.0).expect("a copy fits");
    }

    fn record(&mut self, origin: Origin, record: &Record) {
        let attr = plan(HeapEvent::Allocated, 4096, Stacks::default()).spec.attr;
        encode_record(&attr, &origin, record, &mut self.0).expect("a line fits");
    }

    fn build_id(&mut self, _: &Mmap) -> Option<BuildId> {
        None
    }
}
