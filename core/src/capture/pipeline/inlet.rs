//! Where a source's thread puts its records. Nothing here waits for a later stage.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use super::Layout;
use super::completion::{Expected, Lookout, NEARBY, Watcher};
use super::queue::{BUFFER_BYTES, Entry, Queue, Queued, Room};
use super::write::Writing;
use crate::capture::plan::Role;
use crate::event::{Origin, RawRecord, Record, RecordKind, Sample, SampleType, encode_sample};
use crate::perfdata::Note;
use crate::sys::{Loan, Ring};

/// Less than this is as soon copied as lent.
const SMALLEST_LOAN: usize = 2048;

/// The records that an inlet has gathered since its last flush.
pub(super) struct Batch {
    /// The inlet, and the time up to which it has seen all. Records that the recorder makes up
    /// come from none.
    pub begun: Option<(usize, u64)>,
    pub records: Vec<Queued>,
}

/// What did not fit in the queue.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::capture) struct GivenUp {
    pub copies: u64,
    /// Samples and switches.
    pub records: u64,
    pub switches: u64,
}

impl GivenUp {
    pub fn plus(self, other: Self) -> Self {
        Self {
            copies: self.copies + other.copies,
            records: self.records + other.records,
            switches: self.switches + other.switches,
        }
    }

    pub(super) fn warning(self) -> Option<String> {
        (self.copies + self.records > 0).then(|| {
            format!(
                "unwinding or writing fell behind, so the recorder gave up {} stack copies, {} \
                 samples and {} switches; lower -F, raise --queue-size, or write to a faster place",
                self.copies,
                self.records - self.switches,
                self.switches
            )
        })
    }
}

pub(in crate::capture) struct Inlet {
    index: usize,
    /// Where the events of its source begin among those of the recording.
    first_event: usize,
    layout: Arc<Layout>,
    queue: Arc<Queue>,
    watcher: Arc<Watcher>,
    /// Only if its source stops threads, and has begun to look at their stacks.
    lookout: Option<Lookout>,
    to_order: Sender<Batch>,
    to_writer: Sender<Writing>,
    /// The block being filled, and its records.
    buffer: Vec<u8>,
    entries: Vec<Entry>,
    loans: Vec<Arc<Loan>>,
    lent_bytes: usize,
    records: Vec<Queued>,
    given_up: GivenUp,
    reported: GivenUp,
    last_time: u64,
    last_pass: u64,
}

impl Inlet {
    pub(super) fn new(
        index: usize,
        layout: Arc<Layout>,
        queue: Arc<Queue>,
        watcher: Arc<Watcher>,
        to_order: Sender<Batch>,
        to_writer: Sender<Writing>,
    ) -> Self {
        Self {
            index,
            first_event: 0,
            layout,
            buffer: queue.empty_buffer(),
            queue,
            watcher,
            lookout: None,
            to_order,
            to_writer,
            entries: Vec::new(),
            loans: Vec::new(),
            lent_bytes: 0,
            records: Vec::new(),
            given_up: GivenUp::default(),
            reported: GivenUp::default(),
            last_time: 0,
            last_pass: 0,
        }
    }

    pub fn counting_events_from(self, first_event: usize) -> Self {
        Self { first_event, ..self }
    }

    pub fn given_up(&self) -> GivenUp {
        self.given_up
    }

    pub fn is_crowded(&self) -> bool {
        self.queue.is_crowded(self.buffer.len())
    }

    /// The time of the last record.
    pub fn last_time(&self) -> u64 {
        self.last_time
    }

    /// Whether stacks are being completed, so that samples should come without delay.
    pub fn is_alert(&self) -> bool {
        self.watcher.is_alert(self.last_time.max(self.last_pass))
    }

    /// Takes a record as the kernel wrote it. Its stack copy may stay in the `lender`.
    pub fn take_raw(&mut self, record: RawRecord, lender: Option<&Ring>) {
        let decoder = &self.layout.decoder;
        let event = decoder.event_of(record).unwrap_or(0);
        self.last_time = decoder.time_of(record, event).unwrap_or(self.last_time);
        let fields = self.layout.events[event].spec.attr.sample_type;
        match record.kind {
            // The kernel leaves room for a whole copy; encoding keeps only the part that it filled.
            RecordKind::SAMPLE if fields.contains(SampleType::STACK_USER) => {
                match decoder.sample(record, event) {
                    Ok(sample) => self.encode_sample(event, sample, lender),
                    Err(_) => self.given_up.records += 1,
                }
            }
            RecordKind::SAMPLE | RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE
                if self.queue.room_after(self.buffer.len()) == Room::None =>
            {
                self.given_up.records += 1;
                self.given_up.switches += u64::from(record.kind != RecordKind::SAMPLE);
            }
            _ => {
                let entry = self.next_entry(event);
                record.write_to(&mut self.buffer);
                self.admit(entry);
            }
        }
    }

    /// Takes a sample of its source's `event`, as far as there is room for it.
    pub fn take_sample(&mut self, event: usize, mut sample: Sample) {
        let event = self.first_event + event;
        sample.origin.id = self.layout.ids[event];
        self.encode_sample(event, sample, None);
    }

    /// Reads what a copy of `length` bytes at `sp` lacks, if stacks are being completed. Its thread
    /// must stand still since the copy, which had `room` for so many.
    pub fn look_past_copy(&mut self, origin: Origin, sp: u64, length: usize, room: usize) {
        if length > 0 && self.is_alert() {
            let sample = Expected::new(origin.time, sp, length, room);
            self.watcher.look_at_stopped(origin.tid, sample, self.lookout.get_or_insert_default());
        }
    }

    fn encode_sample(&mut self, event: usize, mut sample: Sample, lender: Option<&Ring>) {
        self.last_time = sample.origin.time;
        let mut entry = self.next_entry(event);
        if self.queue.room_after(self.buffer.len()) == Room::None {
            self.given_up.records += 1;
            return;
        }
        let room = self.queue.room_after(self.buffer.len() + self.lent_bytes + sample.stack.len());
        if room != Room::Plenty && !sample.stack.is_empty() {
            (sample.stack, entry.copy_dropped) = (&[], true);
            self.given_up.copies += 1;
        }
        let planned = &self.layout.events[event];
        if planned.role == Role::Samples && planned.unwound.contains(SampleType::STACK_USER) {
            if self.is_alert() && self.lookout.is_none() {
                self.watcher.expect(&sample, planned.spec.attr.sample_stack_user as usize);
            }
            // A probe takes its values from the copy, and only whole words can be lent.
            let can_wait = planned.spec.probe_site.is_none()
                && sample.user_registers.is_some_and(|registers| registers.abi == 2);
            let lender = lender.filter(|_| can_wait && sample.stack.len() >= SMALLEST_LOAN);
            if let Some(loan) = lender.and_then(|ring| ring.lend(sample.stack)) {
                (sample.stack, entry.loan) = (&[], Some(self.loans.len()));
                self.lent_bytes += loan.bytes();
                self.loans.push(loan);
            }
        }
        match encode_sample(&planned.spec.attr, &sample, &mut self.buffer) {
            Ok(()) => self.admit(entry),
            Err(_) => self.given_up.records += 1,
        }
    }

    /// Takes a record that is no sample. It is never given up.
    pub fn take_record(&mut self, origin: Origin, record: &Record) {
        self.last_time = origin.time;
        let entry = self.next_entry(0);
        self.layout.encode(origin, record, &mut self.buffer);
        if self.buffer.len() > entry.offset {
            self.admit(entry);
        }
    }

    /// Notes the arguments of a process that has just run an exec, before it can end.
    pub fn note_arguments(&self, pid: i32, since: u64) {
        self.layout.arguments.look_at_new(pid, since);
    }

    pub fn warn(&self, text: &str) {
        self.note(super::warning(text));
    }

    pub fn note(&self, note: Note) {
        // It fails only once the writer has failed.
        let _ = self.to_writer.send(Writing::Notes(vec![note]));
    }

    /// Puts a loss in the recording where it happened, as the kernel does with its own.
    pub fn report_given_up(&mut self, cpu: Option<u32>) {
        let before = std::mem::replace(&mut self.reported, self.given_up);
        let switches = self.given_up.switches - before.switches;
        let samples = self.given_up.records - before.records - switches;
        let origin = Origin { time: self.last_time, cpu, ..Origin::default() };
        if samples > 0 {
            self.take_record(origin, &Record::LostSamples(samples));
        }
        if switches > 0 {
            self.take_record(origin, &Record::Lost { id: 0, count: switches });
        }
    }

    /// Passes on what it holds, which is all from before `time`. Returns how many records that
    /// was, or `None` if the pipeline has ended.
    pub fn flush(&mut self, time: u64) -> Option<usize> {
        self.seal();
        self.last_pass = time;
        let time = if self.is_alert() { time.saturating_sub(NEARBY) } else { time };
        let records = std::mem::take(&mut self.records);
        let count = records.len();
        self.to_order.send(Batch { begun: Some((self.index, time)), records }).ok().map(|()| count)
    }

    fn next_entry(&self, event: usize) -> Entry {
        Entry { time: self.last_time, offset: self.buffer.len(), event, ..Entry::default() }
    }

    fn admit(&mut self, entry: Entry) {
        self.entries.push(entry);
        if self.buffer.len() + usize::from(u16::MAX) > BUFFER_BYTES {
            self.seal();
        }
    }

    fn seal(&mut self) {
        if !self.entries.is_empty() {
            // A few records must not hold a whole buffer, of which the queue counts only them.
            let full = match self.buffer.len() < BUFFER_BYTES / 16 {
                true => {
                    let few = self.buffer.clone();
                    self.buffer.clear();
                    few
                }
                false => std::mem::replace(&mut self.buffer, self.queue.empty_buffer()),
            };
            let block =
                Arc::new(self.queue.admit_with_loans(full, std::mem::take(&mut self.loans)));
            self.lent_bytes = 0;
            self.records
                .extend(self.entries.drain(..).map(|entry| Queued { entry, block: block.clone() }));
        }
    }
}
