//! Emptying rings. A drain waits for nothing but its rings, so that they do not overflow.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use tracing::{field, info_span};

use super::queue::{BUFFER_BYTES, Entry, Queue, Queued, Room, first_record};
use super::{Layout, waiting};
use crate::capture::rings::{CpuRing, watermark};
use crate::event::{Origin, RawRecord, Record, RecordKind, SampleType, encode_sample};
use crate::sys::{Ring, Stop, favour_this_thread, now, wait_readable};

/// Rings that stay below their watermark are still read: soon while processes are starting, whose
/// files must be found before they end, and otherwise often enough to keep the file up to date.
const SHORTEST_WAIT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_millis(80);

/// With less room than this, the kernel may have had to drop a record.
const SAFE_ROOM: u64 = 2 << 16;

/// What one look at all of a drain's rings found.
pub(super) struct Pass {
    /// The drain, and when it began. Records that the recorder makes up come from none.
    pub begun: Option<(usize, u64)>,
    pub records: Vec<Queued>,
}

/// What did not fit in the queue, and whether all must have fitted in the rings.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::capture) struct GivenUp {
    pub copies: u64,
    /// Samples and switches.
    pub records: u64,
    pub switches: u64,
    pub ring_was_full: bool,
}

impl GivenUp {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            copies: self.copies + other.copies,
            records: self.records + other.records,
            switches: self.switches + other.switches,
            ring_was_full: self.ring_was_full || other.ring_was_full,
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

pub(super) struct Drain {
    index: usize,
    layout: Arc<Layout>,
    queue: Arc<Queue>,
    /// The block being filled, and its records.
    buffer: Vec<u8>,
    entries: Vec<Entry>,
    records: Vec<Queued>,
    given_up: GivenUp,
    last_time: u64,
    wait: Duration,
}

impl Drain {
    pub fn new(index: usize, layout: Arc<Layout>, queue: Arc<Queue>) -> Self {
        Self {
            index,
            layout,
            buffer: queue.empty_buffer(),
            queue,
            entries: Vec::new(),
            records: Vec::new(),
            given_up: GivenUp::default(),
            last_time: 0,
            wait: SHORTEST_WAIT,
        }
    }

    /// Drains until `halt`, and once more after it.
    pub fn run(mut self, mut rings: Vec<CpuRing>, halt: &Stop, to_order: &Sender<Pass>) -> GivenUp {
        favour_this_thread();
        let mut spare = Vec::new();
        loop {
            let fds = [halt.as_fd()].into_iter().chain(rings.iter().map(|it| it.ring.as_fd()));
            let woken = waiting(|| wait_readable(&fds.collect::<Vec<_>>(), Some(self.wait)));
            let span =
                info_span!("record.drain", bytes = field::Empty, records = field::Empty).entered();
            let time = now();
            self.wait = (self.wait * 2).min(LONGEST_WAIT);
            let bytes: u64 =
                rings.iter_mut().map(|it| self.drain_ring(&mut it.ring, it.cpu, &mut spare)).sum();
            self.seal();
            span.record("bytes", bytes).record("records", self.records.len());
            let pass = Pass {
                begun: Some((self.index, time)),
                records: std::mem::take(&mut self.records),
            };
            if to_order.send(pass).is_err() || woken.is_ok_and(|first| first == Some(0)) {
                drop(rings);
                return self.given_up;
            }
        }
    }

    /// Moves all that a ring holds to the queue, and returns how many bytes that was.
    #[inline(never)]
    fn drain_ring(&mut self, ring: &mut Ring, cpu: u32, spare: &mut Vec<u8>) -> u64 {
        let head = ring.head();
        let tail = ring.tail();
        let size = head - tail;
        if size == 0 {
            return 0;
        }
        let capacity = ring.capacity();
        let watermark = watermark(capacity);
        // The kernel wakes a reader whenever the head passes a multiple of the watermark.
        let wake_position = tail.max(1).next_multiple_of(watermark as u64);
        let mut watermark_time = None;
        let before = self.given_up;
        let mut position = tail;
        while let Some(record) = record_at(ring, position, spare) {
            position += record.size() as u64;
            self.take(record);
            if position > wake_position {
                watermark_time.get_or_insert(self.last_time);
            }
        }
        ring.release();
        self.given_up.ring_was_full |= ring.head() - tail + SAFE_ROOM > capacity as u64;
        tracing::info!(
            target: "ring", cpu, old_head = tail, new_head = head, capacity, watermark_time,
            dropped_copies = self.given_up.copies - before.copies,
            dropped_records = self.given_up.records - before.records,
        );
        self.report_given_up(before, cpu);
        size
    }

    fn take(&mut self, record: RawRecord) {
        let decoder = &self.layout.decoder;
        let event = decoder.event_of(record).unwrap_or(0);
        self.last_time = decoder.time_of(record, event).unwrap_or(self.last_time);
        let mut entry =
            Entry { time: self.last_time, offset: self.buffer.len(), event, ..Entry::default() };
        let attr = &self.layout.events[event].spec.attr;
        match (record.kind, self.queue.room_after(self.buffer.len())) {
            (RecordKind::SAMPLE | RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE, Room::None) => {
                self.given_up.records += 1;
                self.given_up.switches += u64::from(record.kind != RecordKind::SAMPLE);
                return;
            }
            // The kernel leaves room for a whole copy; encoding keeps only the part that it filled.
            (RecordKind::SAMPLE, _) if attr.sample_type.contains(SampleType::STACK_USER) => {
                let trimmed = decoder.sample(record, event).and_then(|mut sample| {
                    let room = self.queue.room_after(self.buffer.len() + sample.stack.len());
                    if room != Room::Plenty && !sample.stack.is_empty() {
                        (sample.stack, entry.copy_dropped) = (&[], true);
                    }
                    encode_sample(attr, &sample, &mut self.buffer)
                });
                self.given_up.copies += u64::from(entry.copy_dropped);
                if trimmed.is_err() {
                    self.given_up.records += 1;
                    return;
                }
            }
            (kind, _) => {
                if kind == RecordKind::MMAP2 {
                    self.wait = SHORTEST_WAIT;
                }
                record.write_to(&mut self.buffer);
            }
        }
        self.entries.push(entry);
        if self.buffer.len() + usize::from(u16::MAX) > BUFFER_BYTES {
            self.seal();
        }
    }

    /// Puts a loss in the recording where it happened, as the kernel does with its own.
    fn report_given_up(&mut self, before: GivenUp, cpu: u32) {
        let switches = self.given_up.switches - before.switches;
        let samples = self.given_up.records - before.records - switches;
        let origin = Origin { time: self.last_time, cpu: Some(cpu), ..Origin::default() };
        let losses = [
            (samples, Record::LostSamples(samples)),
            (switches, Record::Lost { id: 0, count: switches }),
        ];
        for (_, record) in losses.iter().filter(|(count, _)| *count > 0) {
            self.entries.push(Entry {
                time: origin.time,
                offset: self.buffer.len(),
                ..Entry::default()
            });
            self.layout.encode(origin, record, &mut self.buffer);
        }
    }

    fn seal(&mut self) {
        if !self.entries.is_empty() {
            let full = std::mem::replace(&mut self.buffer, self.queue.empty_buffer());
            let block = Arc::new(self.queue.admit(full));
            self.records
                .extend(self.entries.drain(..).map(|entry| Queued { entry, block: block.clone() }));
        }
    }
}

fn record_at<'a>(ring: &'a Ring, position: u64, spare: &'a mut Vec<u8>) -> Option<RawRecord<'a>> {
    let size = ring.bytes(position, RawRecord::HEADER_SIZE, spare)?.last_chunk().copied()?;
    first_record(ring.bytes(position, u16::from_ne_bytes(size).into(), spare)?)
}
