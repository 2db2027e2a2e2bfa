//! Puts records in time order.
//!
//! A recorder empties each CPU's ring in turn, and ends each such round with a marker. Whatever is
//! read after round N + 1 was written after round N was read. So once round N + 1 has ended, no
//! record can follow that is older than the newest one of round N.

use super::{Layout, ReadError, Reader, StoredRecord};
use crate::event::RecordKind;

/// Sorting waits for this much, since rounds can be tiny.
const BATCH_BYTES: usize = 1 << 20;
/// Without markers nothing is ever certain; past this much, the older half is let go.
const MAX_PENDING_BYTES: usize = 512 << 20;
/// The parts of a directory have no markers, but are read abreast.
const MAX_PENDING_DIRECTORY_BYTES: usize = 64 << 20;

/// Gives the kernel's records in sorted batches. Those without a time keep their place.
#[derive(Default)]
pub struct TimeOrder {
    pending: Vec<(u64, StoredRecord)>,
    pending_bytes: usize,
    bytes_after_last_batch: usize,
    newest: u64,
    newest_of_last_round: u64,
    certain_until: u64,
    released_until: u64,
    late_records: u64,
}

impl TimeOrder {
    /// The next batch, which is never empty.
    pub fn next_batch(
        &mut self,
        reader: &mut Reader,
    ) -> Result<Option<Vec<StoredRecord>>, ReadError> {
        let limit = match reader.layout() {
            Layout::Directory => MAX_PENDING_DIRECTORY_BYTES,
            _ => MAX_PENDING_BYTES,
        };
        while let Some(record) = reader.next_record()? {
            let ends_round =
                record.kind == RecordKind::FINISHED_ROUND && record.raw().body.is_empty();
            if ends_round {
                self.certain_until = std::mem::replace(&mut self.newest_of_last_round, self.newest);
            } else if record.kind.is_from_kernel() {
                self.push(record);
            }
            let overflows = self.pending_bytes > limit;
            let is_due = self.pending_bytes > self.bytes_after_last_batch + BATCH_BYTES;
            if overflows || is_due && (ends_round || self.newest == 0) {
                self.pending.sort_by_key(|(time, _)| *time);
                let certain = self.pending.partition_point(|(time, _)| *time <= self.certain_until);
                let count = if overflows { certain.max(self.pending.len() / 2) } else { certain };
                if let Some(batch) = self.release(count) {
                    return Ok(Some(batch));
                }
            }
        }
        self.pending.sort_by_key(|(time, _)| *time);
        Ok(self.release(self.pending.len()))
    }

    /// How many records that change threads or mappings came too late to be put in order.
    pub fn late_records(&self) -> u64 {
        self.late_records
    }

    #[inline]
    fn push(&mut self, record: StoredRecord) {
        use RecordKind as Kind;
        let place = if record.time == 0 { self.certain_until } else { record.time };
        if (1..self.released_until).contains(&record.time)
            && matches!(record.kind, Kind::MMAP | Kind::MMAP2 | Kind::COMM | Kind::FORK)
        {
            self.late_records += 1;
        }
        self.newest = self.newest.max(place);
        self.pending_bytes += cost(&record);
        self.pending.push((place, record));
    }

    fn release(&mut self, count: usize) -> Option<Vec<StoredRecord>> {
        let batch: Vec<_> = self.pending.drain(..count).map(|(_, record)| record).collect();
        self.pending_bytes -= batch.iter().map(cost).sum::<usize>();
        self.bytes_after_last_batch = self.pending_bytes;
        self.released_until = self.released_until.max(batch.last()?.time);
        Some(batch)
    }
}

/// The record, its entry, and the entry's copy while sorting.
#[inline]
fn cost(record: &StoredRecord) -> usize {
    record.size() + 2 * size_of::<(u64, StoredRecord)>()
}
