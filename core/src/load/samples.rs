//! Gathers a sample's call chain from wherever its recorder left it.

use hashbrown::HashMap;

use crate::event::{Attr, Sample, SampleType, Words, context};
use crate::perfdata::StoredRecord;

const BRANCHES_ARE_CALL_STACK: u64 = 1 << 11;
/// The default of `kernel.perf_event_max_stack`.
const USUAL_DEPTH_LIMIT: usize = 127;
/// A thread that stays in the kernel never sends its frames.
const MAX_WAITING: usize = 1 << 14;

pub fn has_stack_copy(attr: &Attr) -> bool {
    attr.sample_type.contains(SampleType::REGS_USER | SampleType::STACK_USER)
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
#[inline]
pub fn chain_from_branches(sample: &Sample, attr: &Attr) -> Option<Vec<u64>> {
    if attr.branch_sample_type & BRANCHES_ARE_CALL_STACK == 0 {
        return None;
    }
    let newest = sample.branches.iter().next()?;
    let mut entries = sample.chain.iter();
    let mut chain: Vec<u64> =
        entries.by_ref().take_while(|entry| *entry != context::USER).collect();
    chain.extend([context::USER, entries.next().unwrap_or(newest.to)]);
    chain.extend(sample.branches.iter().map(|call| call.from.wrapping_add(1)));
    Some(chain)
}

/// The cookie of a sample whose user frames come in a later record.
#[inline]
pub fn cookie_of(sample: &Sample) -> Option<u64> {
    let marker_at = sample.chain.len().checked_sub(2)?;
    sample
        .chain
        .get(marker_at + 1)
        .filter(|_| sample.chain.get(marker_at) == Some(context::USER_DEFERRED))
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
