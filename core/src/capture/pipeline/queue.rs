//! The memory that records wait in, between a source and the file.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::event::{ByteOrder, RawRecord};
use crate::sys::Loan;

/// A buffer's size. Buffers are used again, which spares a page fault for each stack copy.
pub(super) const BUFFER_BYTES: usize = 512 << 10;
const SPARE_BUFFERS: usize = 64;

/// What the inlets may still add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    Plenty,
    /// Samples without their stack copies.
    Little,
    /// Only what later samples need to be read: mappings and threads.
    None,
}

/// Counts the bytes on their way, and keeps their buffers for reuse.
pub(super) struct Queue {
    limit: usize,
    waiting: AtomicUsize,
    spare: Mutex<Vec<Vec<u8>>>,
}

impl Queue {
    pub fn new(limit: usize) -> Self {
        Self { limit, waiting: AtomicUsize::new(0), spare: Mutex::default() }
    }

    /// The room that is left once `more` bytes are admitted.
    pub fn room_after(&self, more: usize) -> Room {
        match self.waiting.load(Relaxed) + more {
            waiting if waiting < self.limit / 2 => Room::Plenty,
            waiting if waiting < self.limit => Room::Little,
            _ => Room::None,
        }
    }

    /// Whether a source that can wait should, to leave room for those that cannot.
    pub fn is_crowded(&self, more: usize) -> bool {
        self.waiting.load(Relaxed) + more > self.limit / 4
    }

    pub fn empty_buffer(&self) -> Vec<u8> {
        let spare = self.spare.lock().ok().and_then(|mut spare| spare.pop());
        spare.unwrap_or_else(|| Vec::with_capacity(BUFFER_BYTES))
    }

    /// Counts `bytes` as waiting until the block is dropped.
    pub fn admit(self: &Arc<Self>, bytes: Vec<u8>) -> Block {
        self.admit_with_loans(bytes, Vec::new())
    }

    /// Loans count too, since they may have to be copied.
    pub fn admit_with_loans(self: &Arc<Self>, bytes: Vec<u8>, loans: Vec<Arc<Loan>>) -> Block {
        let block = Block { bytes, loans, queue: Some(self.clone()) };
        self.waiting.fetch_add(block.size(), Relaxed);
        block
    }
}

/// Whole records.
pub(super) struct Block {
    pub bytes: Vec<u8>,
    /// The stack copies that are still in their ring.
    loans: Vec<Arc<Loan>>,
    queue: Option<Arc<Queue>>,
}

impl Block {
    /// A block that does not count as waiting, because no stage could work it off.
    pub fn apart(bytes: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { bytes, loans: Vec::new(), queue: None })
    }

    fn size(&self) -> usize {
        self.bytes.len() + self.loans.iter().map(|loan| loan.bytes()).sum::<usize>()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let Some(queue) = &self.queue else { return };
        queue.waiting.fetch_sub(self.size(), Relaxed);
        if self.bytes.capacity() == BUFFER_BYTES
            && let Ok(mut spare) = queue.spare.lock()
            && spare.len() < SPARE_BUFFERS
        {
            self.bytes.clear();
            spare.push(std::mem::take(&mut self.bytes));
        }
    }
}

/// What an inlet knows of a record.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Entry {
    pub time: u64,
    pub offset: usize,
    pub event: usize,
    pub copy_dropped: bool,
    /// Which of its block's loans is its stack copy.
    pub loan: Option<usize>,
}

/// A record on its way.
#[derive(Clone)]
pub(super) struct Queued {
    pub entry: Entry,
    pub block: Arc<Block>,
}

impl Queued {
    pub fn record(&self) -> RawRecord<'_> {
        first_record(&self.block.bytes[self.entry.offset..]).expect("blocks hold whole records")
    }

    pub fn loan(&self) -> Option<&Loan> {
        self.block.loans.get(self.entry.loan?).map(|loan| &**loan)
    }

    /// With its loan.
    pub fn size(&self) -> usize {
        self.record().size() + self.loan().map_or(0, Loan::bytes)
    }

    /// A copy that does not keep the rest of its block alive.
    pub fn detached(&self) -> Self {
        let mut bytes = Vec::with_capacity(self.record().size());
        self.record().write_to(&mut bytes);
        Self { entry: Entry { offset: 0, ..self.entry }, block: Block::apart(bytes) }
    }
}

pub(in crate::capture) fn first_record(bytes: &[u8]) -> Option<RawRecord<'_>> {
    RawRecord::first(bytes, ByteOrder::NATIVE).ok().flatten()
}
