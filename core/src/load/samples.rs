//! Gathers a sample's call chain from wherever its recorder left it.

use hashbrown::HashMap;

use crate::arch::prefetch;
use crate::event::{Attr, Decoder, Sample, Words, context};
use crate::perfdata::{ReadError, StoredRecord};

/// Another core framed the records, so their bytes are fetched this far ahead.
const RECORDS_AHEAD: usize = 6;
/// The default of `kernel.perf_event_max_stack`.
const USUAL_DEPTH_LIMIT: usize = 127;
/// A thread that stays in the kernel never sends its frames.
const MAX_WAITING: usize = 1 << 14;

/// Decodes samples one after another into one place, since they are large to move.
/// `CACHE_LINES` is how much of each record will be read.
pub struct Decoding<'a, const CACHE_LINES: usize> {
    decoder: &'a Decoder,
    records: &'a [StoredRecord],
    sample: Sample<'a>,
    event: usize,
}

impl<'a, const CACHE_LINES: usize> Decoding<'a, CACHE_LINES> {
    pub fn new(decoder: &'a Decoder, records: &'a [StoredRecord]) -> Self {
        Self { decoder, records, sample: Sample::default(), event: 0 }
    }

    #[inline(always)]
    pub fn at(&mut self, index: usize) -> Result<&Sample<'a>, ReadError> {
        if let Some(soon) = self.records.get(index + RECORDS_AHEAD) {
            prefetch::<CACHE_LINES>(soon.raw().body, 0);
        }
        let record = &self.records[index];
        if record.event() != self.event {
            (self.sample, self.event) = (Sample::default(), record.event());
        }
        let refilled = self.decoder.refill(&mut self.sample, record.raw(), self.event);
        refilled.map(|()| &self.sample).map_err(|cause| record.damaged(cause))
    }
}

/// Whether the kernel stopped following frame pointers because it had enough.
#[inline]
pub fn is_at_depth_limit(chain: Words, attr: &Attr) -> bool {
    let limit =
        if attr.sample_max_stack == 0 { USUAL_DEPTH_LIMIT } else { attr.sample_max_stack.into() };
    chain.len() >= limit
        && chain.iter().filter(|entry| *entry < context::FIRST_MARKER).count() == limit
}

/// With `--call-graph lbr`, the branches are the calls that have not returned.
pub fn push_chain_from_branches(sample: &Sample, chain: &mut Vec<u64>) {
    let newest = sample.branches.iter().next().filter(|_| cookie_of(sample.chain).is_none());
    let Some(newest) = newest else { return };
    let mut entries = sample.chain.iter();
    chain.extend(entries.by_ref().take_while(|entry| *entry != context::USER));
    chain.extend([context::USER, entries.next().unwrap_or(newest.to)]);
    chain.extend(sample.branches.iter().map(|call| call.from.wrapping_add(1)));
}

/// How many calls the CPU can record. Models have 16 or 32 records, and the recording shows
/// which by the most that it has used so far.
#[derive(Default)]
pub struct CallRecords(usize);

impl CallRecords {
    /// Whether the oldest calls of `sample` may have been overwritten.
    pub fn are_all_used(&mut self, sample: &Sample) -> bool {
        let used = sample.branches.iter().count();
        self.0 = self.0.max(used.next_power_of_two()).max(16);
        used == self.0
    }
}

/// The cookie of a chain whose user frames come in a later record.
#[inline]
pub fn cookie_of(chain: Words) -> Option<u64> {
    let marker_at = chain.len().checked_sub(2)?;
    chain.get(marker_at + 1).filter(|_| chain.get(marker_at) == Some(context::USER_DEFERRED))
}

pub fn join_deferred(sample: &Sample, user: Words) -> Vec<u64> {
    let kernel = sample.chain.iter().take_while(|entry| *entry != context::USER_DEFERRED);
    kernel.chain([context::USER]).chain(user.iter()).collect()
}

/// Samples that wait for their user frames, by thread.
#[derive(Default)]
pub struct Waiting {
    by_thread: HashMap<i32, Vec<StoredRecord>>,
    count: usize,
}

impl Waiting {
    pub fn push(&mut self, tid: i32, record: &StoredRecord) {
        self.by_thread.entry(tid).or_default().push(record.detached());
        self.count += 1;
    }

    pub fn is_full(&self) -> bool {
        self.count >= MAX_WAITING
    }

    pub fn take_thread(&mut self, tid: i32) -> Vec<StoredRecord> {
        let records = self.by_thread.remove(&tid).unwrap_or_default();
        self.count -= records.len();
        records
    }

    pub fn take_all(&mut self) -> Vec<StoredRecord> {
        let mut records: Vec<_> = std::mem::take(self).by_thread.into_values().flatten().collect();
        records.sort_by_key(|record| (record.time, record.offset));
        records
    }
}
