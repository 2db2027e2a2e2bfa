//! Emptying rings. A drain waits for nothing but its rings, so that they do not overflow.

use std::os::fd::AsFd;
use std::time::Duration;

use tracing::{field, info_span};

use crate::capture::pipeline::{GivenUp, Inlet, first_record, waiting};
use crate::capture::rings::{CpuRing, watermark};
use crate::event::{RawRecord, RecordKind};
use crate::sys::{Ring, Stop, favour_this_thread, now, wait_readable};

/// Rings that stay below their watermark are still read: soon while processes are starting, whose
/// files must be found before they end, and otherwise often enough to keep the file up to date.
const SHORTEST_WAIT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_millis(80);
/// While stacks are being completed, a new thread must be seen at its first sample.
const ALERT_WAIT: Duration = Duration::from_millis(1);

/// With less room than this, the kernel may have had to drop a record.
const SAFE_ROOM: u64 = 2 << 16;

pub(super) struct Drained {
    pub given_up: GivenUp,
    pub ring_was_full: bool,
}

pub(super) struct Drain {
    inlet: Inlet,
    ring_was_full: bool,
    wait: Duration,
}

impl Drain {
    pub fn new(inlet: Inlet) -> Self {
        Self { inlet, ring_was_full: false, wait: SHORTEST_WAIT }
    }

    /// Drains until `halt`, and once more after it.
    pub fn run(mut self, mut rings: Vec<CpuRing>, halt: &Stop) -> Drained {
        favour_this_thread();
        let mut spare = Vec::new();
        let mut next_flush = 0;
        loop {
            let wait = if self.inlet.is_alert() { ALERT_WAIT } else { self.wait };
            let fds = [halt.as_fd()].into_iter().chain(rings.iter().map(|each| each.ring.as_fd()));
            let woken = waiting(|| wait_readable(&fds.collect::<Vec<_>>(), Some(wait)));
            let span =
                info_span!("record.drain", bytes = field::Empty, records = field::Empty).entered();
            let time = now();
            self.wait = (self.wait * 2).min(LONGEST_WAIT);
            let drain = |CpuRing { ring, cpu, lends }: &mut _| {
                self.drain_ring(ring, *cpu, *lends, &mut spare)
            };
            let bytes: u64 = rings.iter_mut().map(drain).sum();
            let is_due = time >= next_flush || !matches!(woken, Ok(None));
            let records = if is_due { self.inlet.flush(time) } else { Some(0) };
            if is_due {
                next_flush = time + SHORTEST_WAIT.as_nanos() as u64;
            }
            span.record("bytes", bytes).record("records", records.unwrap_or(0));
            if records.is_none() || woken.is_ok_and(|first| first == Some(0)) {
                drop(rings);
                let given_up = self.inlet.given_up();
                let ring_was_full = self.ring_was_full;
                return Drained { given_up, ring_was_full };
            }
        }
    }

    /// Moves all that a ring holds to the queue, and returns how many bytes that was.
    #[inline(never)]
    fn drain_ring(&mut self, ring: &mut Ring, cpu: u32, lends: bool, spare: &mut Vec<u8>) -> u64 {
        let head = ring.head();
        let tail = ring.tail();
        let size = head - tail;
        let (capacity, held) = (ring.capacity(), ring.held());
        // What one wake-up brings, and what waits for other CPUs to catch up.
        let most_held = watermark(capacity) as u64 * 3 / 2;
        if size == 0 {
            ring.release(most_held);
            return 0;
        }
        let lender = Some(&*ring).filter(|_| lends && !self.ring_was_full && size <= most_held);
        let watermark = watermark(capacity);
        // The kernel wakes a reader whenever the head passes a multiple of the watermark.
        let wake_position = tail.max(1).next_multiple_of(watermark as u64);
        let mut watermark_time = None;
        let before = self.inlet.given_up();
        let mut position = tail;
        while let Some(record) = record_at(ring, position, spare) {
            position += record.size() as u64;
            if record.kind == RecordKind::MMAP2 {
                self.wait = SHORTEST_WAIT;
            }
            self.inlet.take_raw(record, lender);
            if position > wake_position {
                watermark_time.get_or_insert(self.inlet.last_time());
            }
        }
        ring.release(most_held);
        self.ring_was_full |= ring.head() - tail + held + SAFE_ROOM > capacity as u64;
        let after = self.inlet.given_up();
        tracing::info!(
            target: "ring", cpu, old_head = tail, new_head = head, held, capacity, watermark_time,
            dropped_copies = after.copies - before.copies,
            dropped_records = after.records - before.records,
        );
        self.inlet.report_given_up(Some(cpu));
        size
    }
}

fn record_at<'a>(ring: &'a Ring, position: u64, spare: &'a mut Vec<u8>) -> Option<RawRecord<'a>> {
    let size = ring.bytes(position, RawRecord::HEADER_SIZE, spare)?.last_chunk().copied()?;
    first_record(ring.bytes(position, u16::from_ne_bytes(size).into(), spare)?)
}
