//! Putting the records of all CPUs in time order, and giving each sample the mappings of its moment.
//!
//! A record is in its ring within [`PUBLISHING`] of its time. So once every inlet has begun a flush
//! at `t`, all records before `t - PUBLISHING` are here, and can go on in order.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, sync_channel};

use tracing::info_span;

use super::duplicates::Duplicates;
use super::inlet::Batch;
use super::keep::ModuleUse;
use super::off_cpu::Blocked;
use super::queue::{Block, Entry, Queued, first_record};
use super::rewrite::{Job, Step, Unwinders};
use super::write::Writing;
use super::{Layout, waiting};
use crate::address::RuntimeAddress;
use crate::binary::Binaries;
use crate::capture::plan::Role;
use crate::capture::source::LostByCpu;
use crate::event::{CpuMode, Origin, Record, WaitDetail};
use crate::process::{Correction, Detached, Inspector, Machine};

const PUBLISHING: u64 = 5_000_000;
/// Nanoseconds between commits. With the drains' longest wait, it bounds what a crash loses.
const COMMIT_INTERVAL: u64 = 150_000_000;
/// For so long after code is mapped, samples are unwound at once: if a program's stacks need
/// completing, all of them are cut until that is seen.
pub(in crate::capture) const STARTING: u64 = 200_000_000;
/// A job is large enough to be worth waking a thread, and small enough to spread over several.
const JOB_BYTES: usize = 2 << 20;
const JOB_RECORDS: usize = 4096;

pub(super) struct Outlets {
    pub to_unwinders: Unwinders,
    pub to_keeper: Sender<ModuleUse>,
    pub to_writer: Sender<Writing>,
}

pub(super) struct Ordered {
    /// The sums of the kernel's `LOST` records.
    pub lost: LostByCpu,
    pub last_time: u64,
    pub detached: Detached,
}

/// A send fails only once the writer has failed, which ends the recording by another way.
pub(super) struct Sequencer {
    layout: Arc<Layout>,
    binaries: Arc<Binaries>,
    outlets: Outlets,
    machine: Machine,
    inspector: Inspector,
    duplicates: Option<Duplicates>,
    blocked: Option<Blocked>,
    steps: Vec<Step>,
    step_bytes: usize,
    /// Whether any of `steps` holds up a ring.
    has_loans: bool,
    last_mapping: u64,
    /// Jobs that were sent early, and are not worth waking the writer.
    untold: Vec<Writing>,
    ordered: Ordered,
}

impl Sequencer {
    pub fn new(
        layout: Arc<Layout>,
        binaries: Arc<Binaries>,
        may_overlap: bool,
        outlets: Outlets,
    ) -> Self {
        Self {
            blocked: Blocked::of(&layout.events, layout.is_live),
            inspector: Inspector::new(binaries.clone()),
            layout,
            binaries,
            outlets,
            machine: Machine::of_mappings(),
            duplicates: may_overlap.then(Duplicates::default),
            steps: Vec::new(),
            step_bytes: 0,
            has_loans: false,
            last_mapping: 0,
            untold: Vec::new(),
            ordered: Ordered {
                lost: LostByCpu::new(),
                last_time: 0,
                detached: Detached::default(),
            },
        }
    }

    /// Runs until the inlets have ended.
    pub fn run(
        mut self,
        inlets: usize,
        description: &Receiver<Vec<u8>>,
        batches: &Receiver<Batch>,
    ) -> Self {
        let block = Block::apart(description.recv().unwrap_or_default());
        let mut pending = Vec::new();
        let mut offset = 0;
        while let Some(record) = first_record(&block.bytes[offset..]) {
            pending
                .push(Queued { entry: Entry { offset, ..Entry::default() }, block: block.clone() });
            offset += record.size();
        }
        drop(block);
        self.release_all(&mut pending);
        let mut begun = vec![0; inlets];
        let mut committed = 0;
        while let Ok(first) = waiting(|| batches.recv()) {
            let span = info_span!("record.order", records = tracing::field::Empty).entered();
            for batch in [first].into_iter().chain(batches.try_iter()) {
                if let Some((inlet, time)) = batch.begun {
                    begun[inlet] = time;
                }
                pending.extend(batch.records);
            }
            let complete = begun.iter().min().map_or(0, |time| time.saturating_sub(PUBLISHING));
            span.record("records", self.release(&mut pending, complete));
            self.blocked.iter_mut().for_each(|blocked| blocked.advance_to(complete));
            self.push_waits();
            if complete >= committed + COMMIT_INTERVAL {
                self.dispatch(Some(complete));
                self.forget_unmapped();
                committed = complete;
            } else if self.has_loans
                || !self.steps.is_empty() && complete < self.last_mapping + STARTING
            {
                self.send_job(None);
            }
        }
        self.release_all(&mut pending);
        self
    }

    /// Counts the threads that are still blocked at `end`, and sends on all that is left.
    pub fn finish(mut self, end: u64) -> Ordered {
        let end = end.max(self.ordered.last_time);
        self.blocked.iter_mut().for_each(|blocked| blocked.finish(end));
        self.push_waits();
        self.dispatch(Some(end));
        self.ordered
    }

    fn release_all(&mut self, pending: &mut Vec<Queued>) {
        let _span = info_span!("record.order", records = pending.len()).entered();
        self.release(pending, u64::MAX);
    }

    /// Sends on the records from before a time, and counts them.
    fn release(&mut self, pending: &mut Vec<Queued>, before: u64) -> usize {
        // Stable, and quick on the nearly sorted runs that rings give.
        pending.sort_by_key(|queued| queued.entry.time);
        let ready = pending.partition_point(|queued| queued.entry.time < before);
        let layout = self.layout.clone();
        pending.drain(..ready).for_each(|queued| self.advance(&layout, queued));
        ready
    }

    fn advance(&mut self, layout: &Layout, queued: Queued) {
        let event = queued.entry.event;
        let Ok((origin, record)) = layout.decoder.decode(queued.record(), event) else {
            let origin = Origin { time: queued.entry.time, ..Origin::default() };
            let mut bytes = Vec::new();
            layout.encode(origin, &Record::LostSamples(1), &mut bytes);
            let queued = Queued { entry: Entry::default(), block: Block::apart(bytes) };
            return self.push(Step { queued, space: None, until: None });
        };
        let is_look = layout.events[event].role == Role::OffCpu
            && matches!(&record, Record::Sample(sample) if WaitDetail::parse(sample.raw).is_some());
        let duplicates = self.duplicates.as_mut().filter(|_| !is_look);
        if duplicates.is_some_and(|duplicates| duplicates.is_duplicate(event, &origin, &record)) {
            return;
        }
        self.ordered.last_time = self.ordered.last_time.max(origin.time);
        layout.arguments.follow(&origin, &record);
        if let Record::Sample(sample) = &record {
            if sample.mode == CpuMode::User
                && sample.ip != 0
                && self.machine.space(origin.pid).find(RuntimeAddress(sample.ip)).is_none()
                && let Some(found) =
                    self.inspector.find_unreported(origin.pid, sample.ip, origin.time)
            {
                self.correct(origin, &found);
            }
            let space = Some(self.machine.space(origin.pid).clone());
            match &mut self.blocked {
                Some(blocked) if layout.events[event].role == Role::OffCpu => {
                    blocked.take(sample, Step { space, queued: queued.clone(), until: None });
                    self.push_waits();
                }
                blocked => {
                    blocked.iter_mut().for_each(|blocked| blocked.sees_running(&origin));
                    self.push(Step { space, queued, until: None });
                }
            }
            return;
        }
        if let Record::Lost { id: 1.., count } = record {
            *self.ordered.lost.entry(origin.cpu).or_default() += count;
        }
        self.ordered.detached.follow(&record);
        let before = match &record {
            Record::Mmap(mmap) if mmap.mode == CpuMode::User => {
                Some(self.machine.space(mmap.pid).clone())
            }
            _ => None,
        };
        if let Some(mapping) = self.machine.apply(&record)
            && let Record::Mmap(mmap) = &record
            && mmap.mode != CpuMode::Kernel
        {
            self.last_mapping = origin.time;
            self.binaries.pin(&mapping.module.key, mmap.pid, mapping.start, mapping.end);
            self.binaries.check_pin(&mapping.module.key, origin.time);
            let _ = self.outlets.to_keeper.send(ModuleUse::Mapped(mmap.pid, mapping.module));
        }
        let corrections = match (&record, before) {
            (Record::Mmap(mmap), Some(before)) => {
                self.inspector.correct(mmap, origin.time, &before, self.machine.space(mmap.pid))
            }
            _ => Vec::new(),
        };
        self.blocked.iter_mut().for_each(|blocked| blocked.follow(&origin, &record));
        self.push_waits();
        self.push(Step { queued, space: None, until: None });
        corrections.iter().for_each(|correction| self.correct(origin, correction));
    }

    /// Adds a record of the recorder's own making.
    fn correct(&mut self, origin: Origin, correction: &Correction) {
        let record = correction.record(origin.pid);
        let mut bytes = Vec::new();
        self.layout.encode(origin, &record, &mut bytes);
        if !bytes.is_empty()
            && let Some(mapping) = self.machine.apply(&record)
        {
            let _ = self.outlets.to_keeper.send(ModuleUse::Mapped(origin.pid, mapping.module));
            let queued = Queued { entry: Entry::default(), block: Block::apart(bytes) };
            self.push(Step { queued, space: None, until: None });
        }
    }

    /// A recording that may go on for months cannot hold every binary that it has met.
    fn forget_unmapped(&mut self) {
        if self.layout.is_live {
            for module in self.machine.forget_unmapped() {
                self.binaries.unpin(&module.key);
                let _ = self.outlets.to_keeper.send(ModuleUse::Unmapped(module));
            }
        }
    }

    fn push_waits(&mut self) {
        let ready = self.blocked.as_mut().map(|blocked| std::mem::take(&mut blocked.ready));
        ready.into_iter().flatten().for_each(|step| self.push(step));
    }

    fn push(&mut self, step: Step) {
        self.step_bytes += step.queued.size();
        self.has_loans |= step.queued.entry.loan.is_some();
        self.steps.push(step);
        if self.step_bytes >= JOB_BYTES || self.steps.len() >= JOB_RECORDS {
            self.dispatch(None);
        }
    }

    /// Sends a job to an unwinder, and its place in the file to the writer.
    fn dispatch(&mut self, commit: Option<u64>) {
        let notes = self.layout.arguments.take_notes();
        if !notes.is_empty() {
            let _ = self.outlets.to_writer.send(Writing::Notes(notes));
        }
        if self.steps.is_empty() {
            self.untold.extend(commit.map(Writing::Commit));
        } else {
            self.send_job(commit);
        }
        self.untold.drain(..).for_each(|writing| drop(self.outlets.to_writer.send(writing)));
    }

    fn send_job(&mut self, commit: Option<u64>) {
        let (done, records) = sync_channel(1);
        let steps = std::mem::take(&mut self.steps);
        (self.step_bytes, self.has_loans) = (0, false);
        self.outlets.to_unwinders.send(Job { steps, kernel: self.machine.kernel().clone(), done });
        self.untold.push(Writing::Records { records, commit });
    }
}
