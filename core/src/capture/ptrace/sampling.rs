//! Makes the records that the kernel would have made: samples, mappings, starts, names and ends.

use hashbrown::HashMap;

use super::mappings::Mappings;
use super::thread::Thread;
use super::{ThreadAccount, TracerTotals};
use crate::capture::Sampler;
use crate::capture::pipeline::{GivenUp, Inlet, STARTING};
use crate::event::{
    Attr, AttrFlags, Comm, CpuMode, Origin, Record, Registers, Sample, SampleType, Task, Words,
    context, little_endian,
};
use crate::perfdata::Note;
use crate::sys::now;
use crate::sys::trace::{Tracee, UserRegisters};

/// Records are passed on soon after a new mapping, whose file must be found before its process
/// ends, and otherwise often enough to keep the file up to date.
const SOON: u64 = 10_000_000;
const REGULARLY: u64 = 80_000_000;
/// The kernel's default limit on a chain of frame pointers.
const MOST_FRAMES: usize = 127;
/// What a record has room for beside the registers and that chain.
const LARGEST_COPY: usize = 62 << 10;
/// Frame records outside the copy are fetched so many bytes at a time.
const WINDOW_BYTES: usize = 1024;

/// A sample that has been read from its thread, which may run again.
pub(super) struct Snapshot {
    origin: Origin,
    registers: UserRegisters,
    copied: usize,
}

pub(super) struct Sampling {
    inlet: Inlet,
    attr: Attr,
    mappings: HashMap<i32, Mappings>,
    stack: Vec<u64>,
    chain: Vec<u64>,
    next_flush: u64,
    last_mapping: u64,
    /// A process whose memory may not be read.
    pub closed_process: Option<String>,
}

impl Sampling {
    pub fn new(inlet: Inlet, attr: Attr) -> Self {
        inlet.note(Note::new(&Sampler::Ptrace));
        Self {
            inlet,
            attr,
            mappings: HashMap::new(),
            stack: vec![0; (attr.sample_stack_user as usize).min(LARGEST_COPY) / 8],
            chain: Vec::new(),
            next_flush: 0,
            last_mapping: 0,
            closed_process: None,
        }
    }

    /// The nanoseconds between samples.
    pub fn period(&self) -> u64 {
        self.attr.frequency().map_or(self.attr.sample_period, |hertz| 1_000_000_000 / hertz).max(1)
    }

    pub fn leaves_out_kernel(&self) -> bool {
        self.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)
    }

    pub fn started(&mut self, thread: &Thread, parent_pid: i32, parent_tid: i32) {
        let origin @ Origin { pid, tid, .. } = origin_of(thread);
        if pid != parent_pid {
            let inherited = self.mappings.get(&parent_pid).map(Mappings::inherited);
            self.mappings.insert(pid, inherited.unwrap_or_default());
        }
        let task = Task { pid, tid, parent_pid, parent_tid, time: origin.time, preexisting: false };
        self.inlet.take_record(origin, &Record::Fork(task));
    }

    pub fn named(&mut self, thread: &Thread, exec: bool) {
        if exec {
            self.mappings.remove(&thread.pid);
        }
        let comm = Comm { pid: thread.pid, tid: thread.tid, name: &thread.name, exec };
        let origin = origin_of(thread);
        self.inlet.take_record(origin, &Record::Comm(comm));
        if exec {
            self.inlet.note_arguments(thread.pid, origin.time);
        }
    }

    pub fn ended(&mut self, thread: &Thread, with_its_process: bool) {
        let origin @ Origin { pid, tid, .. } = origin_of(thread);
        if with_its_process {
            self.mappings.remove(&pid);
        }
        let (parent_pid, parent_tid) = (pid, pid);
        let task = Task { pid, tid, parent_pid, parent_tid, time: origin.time, preexisting: false };
        self.inlet.take_record(origin, &Record::Exit(task));
    }

    /// Does all that needs the thread to stand still.
    pub fn read(&mut self, thread: &Thread, registers: UserRegisters) -> Snapshot {
        let tracee = Tracee(thread.tid);
        let origin = origin_of(thread);
        let copy = match self.stack.is_empty() {
            true => &[],
            false => tracee.read(registers.sp(), bytemuck::cast_slice_mut(&mut self.stack)),
        };
        self.chain.clear();
        if self.attr.sample_type.contains(SampleType::CALLCHAIN)
            && !self.attr.flags.contains(AttrFlags::EXCLUDE_CALLCHAIN_USER)
        {
            follow_frame_pointers(tracee, &registers, copy, &mut self.chain);
        }
        let copied = copy.len();
        self.inlet.look_past_copy(
            origin,
            registers.sp(),
            copied & !7,
            size_of_val(&self.stack[..]),
        );
        let words = &self.stack[..copied / 8];
        let halves: &[u32] = if registers.is_64_bit() { &[] } else { bytemuck::cast_slice(words) };
        let halves = halves.iter().map(|half| u64::from(*half));
        // A return address may still be in a register.
        let held = set_bits(self.attr.sample_regs_user).map(|number| registers.get(number));
        let addresses = words.iter().chain(&self.chain).copied().chain(halves).chain(held);
        let mappings = self.mappings.entry(thread.pid).or_default();
        if !mappings.hold_for(tracee, registers.ip(), addresses, origin.time)
            || mappings.lack_a_caller(&self.chain)
        {
            let with_data = self.attr.flags.contains(AttrFlags::MMAP_DATA);
            let is_open = mappings.read(thread.pid, tracee, with_data, origin.time, |mmap| {
                self.inlet.take_record(origin, &Record::Mmap(mmap));
                self.last_mapping = origin.time;
                self.next_flush = self.next_flush.min(origin.time + SOON);
            });
            if !is_open {
                self.closed_process = Some(String::from_utf8_lossy(&thread.name).into_owned());
            }
        }
        Snapshot { origin, registers, copied }
    }

    /// Sends on what [`Self::read`] found last, as standing for `period` nanoseconds.
    pub fn send(&mut self, Snapshot { origin, registers, copied }: Snapshot, period: u64) {
        let mask = self.attr.sample_regs_user;
        let values: Vec<_> = set_bits(mask).map(|number| registers.get(number)).collect();
        let abi = if registers.is_64_bit() { 2 } else { 1 };
        let sample = Sample {
            origin,
            mode: CpuMode::User,
            ip: registers.ip(),
            period,
            chain: Words::of(&self.chain),
            user_registers: Some(Registers { abi, mask, values: Words::of(&values) }),
            stack: &bytemuck::cast_slice(&self.stack)[..copied & !7],
            ..Sample::default()
        };
        self.inlet.take_sample(0, sample);
    }

    /// Passes on the records, and takes the `accounts`, if it is time to.
    pub fn keep_up(&mut self, accounts: &mut Vec<ThreadAccount>, now: u64) {
        if now >= self.next_flush {
            self.flush(accounts, now);
        }
    }

    pub fn finish(mut self, accounts: &mut Vec<ThreadAccount>, totals: &TracerTotals) -> GivenUp {
        self.flush(accounts, now());
        self.inlet.note(Note::new(totals));
        self.inlet.given_up()
    }

    fn flush(&mut self, accounts: &mut Vec<ThreadAccount>, now: u64) {
        if !accounts.is_empty() {
            self.inlet.note(Note::new(&std::mem::take(accounts)));
        }
        self.inlet.report_given_up(None);
        // The pipeline holds back the newest records until the next flush.
        self.next_flush = now + if now < self.last_mapping + STARTING { SOON } else { REGULARLY };
        self.inlet.flush(now);
    }
}

fn origin_of(thread: &Thread) -> Origin {
    Origin { pid: thread.pid, tid: thread.tid, time: now(), cpu: thread.cpu, ..Origin::default() }
}

fn set_bits(mask: u64) -> impl Iterator<Item = u32> {
    (0..u64::BITS - mask.leading_zeros()).filter(move |number| mask >> number & 1 != 0)
}

/// Makes the chain that the kernel would. The unwinder knows how far to trust it.
fn follow_frame_pointers(
    tracee: Tracee,
    registers: &UserRegisters,
    copy: &[u8],
    chain: &mut Vec<u64>,
) {
    let width = if registers.is_64_bit() { 8 } else { 4 };
    let record_in = |bytes: &[u8], offset: u64| {
        let record = bytes.get(usize::try_from(offset).ok()?..)?.get(..2 * width)?;
        Some((little_endian(&record[..width]), little_endian(&record[width..])))
    };
    let (mut window, mut window_start, mut window_length) = ([0; WINDOW_BYTES], 0, 0);
    let mut frame = registers.frame_pointer();
    chain.extend([context::USER, registers.ip()]);
    while chain.len() <= MOST_FRAMES && frame != 0 && frame.is_multiple_of(width as u64) {
        let record = record_in(copy, frame.wrapping_sub(registers.sp()))
            .or_else(|| record_in(&window[..window_length], frame.wrapping_sub(window_start)))
            .or_else(|| {
                (window_start, window_length) = (frame, tracee.read(frame, &mut window).len());
                record_in(&window[..window_length], 0)
            });
        let Some((next, caller @ 1..context::FIRST_MARKER)) = record else { return };
        chain.push(caller);
        frame = next;
    }
}
