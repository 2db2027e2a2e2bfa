//! The buffer through which the kernel hands over records.
//!
//! `head` and `tail` count bytes since the start. The kernel writes only beyond `head` and never
//! a lap ahead of `tail`, so the bytes between the two are ours to read. The kernel is told of an
//! earlier tail while some bytes before it are lent.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::{Loan, PerfEvent, page_size};

/// An event's ring buffer.
#[derive(Debug)]
pub(crate) struct Ring {
    map: Arc<MmapRaw>,
    owner: PerfEvent,
    capacity: usize,
    head: u64,
    tail: u64,
    /// With their positions, oldest first.
    loans: RefCell<VecDeque<(u64, Arc<Loan>)>>,
}

impl Ring {
    /// Maps a ring of `capacity` bytes, which must be a power of two and at least a page.
    pub fn map(owner: PerfEvent, capacity: usize) -> io::Result<Self> {
        let length = capacity.saturating_add(page_size());
        let map = MmapOptions::new().len(length).map_raw(owner.as_fd().as_raw_fd())?;
        Ok(Self { map: map.into(), owner, capacity, head: 0, tail: 0, loans: RefCell::default() })
    }

    /// How many bytes it can hold.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Looks how far the kernel has written, which is always to the end of a record.
    pub fn head(&mut self) -> u64 {
        self.head =
            self.control(offset_of!(perf_event_mmap_page, data_head)).load(Ordering::Acquire);
        self.head
    }

    /// How far it has been read.
    pub fn tail(&self) -> u64 {
        self.tail
    }

    /// The `length` bytes at `position`, if they lie between the tail and the head last seen.
    /// They are copied, to `spare`, only if they wrap around the ring's end.
    #[inline]
    pub fn bytes<'a>(
        &'a self,
        position: u64,
        length: usize,
        spare: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        let unread = self.tail <= position && length as u64 <= self.head.checked_sub(position)?;
        if !unread || length > self.capacity {
            return None;
        }
        let start = position as usize & (self.capacity - 1);
        let before_end = length.min(self.capacity - start);
        let data = self.map.len() - self.capacity;
        // SAFETY: both pieces lie in the mapping, and the kernel leaves them alone until
        // `release`, which cannot be called while they are borrowed.
        let (first, wrapped) = unsafe {
            let data = self.map.as_ptr().add(data);
            (
                std::slice::from_raw_parts(data.add(start), before_end),
                std::slice::from_raw_parts(data, length - before_end),
            )
        };
        if wrapped.is_empty() {
            return Some(first);
        }
        spare.clear();
        spare.extend_from_slice(first);
        spare.extend_from_slice(wrapped);
        Some(spare)
    }

    /// Lets `part` of what [`Self::bytes`] gave be read after the tail has passed it. Parts must be
    /// lent in order. `None` if it had to be copied, or is no whole words.
    pub fn lend(&self, part: &[u8]) -> Option<Arc<Loan>> {
        let loan = Arc::new(Loan::of(&self.map, part)?);
        let data = self.map.as_ptr().addr() + self.map.len() - self.capacity;
        let past_tail = (part.as_ptr().addr().wrapping_sub(data) as u64).wrapping_sub(self.tail);
        let position = self.tail + past_tail % self.capacity as u64;
        self.loans.borrow_mut().push_back((position, loan.clone()));
        Some(loan)
    }

    /// The bytes before the tail that the kernel cannot use yet.
    pub fn held(&self) -> u64 {
        self.loans.borrow().front().map_or(0, |(position, _)| self.tail.saturating_sub(*position))
    }

    /// Moves the tail to the head last seen, and gives the room back to the kernel. It holds back
    /// only what is still lent, and recalls the loans that are more than `most_held` bytes old.
    pub fn release(&mut self, most_held: u64) {
        self.tail = self.head;
        while let Some((position, loan)) = self.loans.get_mut().front() {
            if !loan.is_settled() && Arc::strong_count(loan) > 1 {
                if self.tail - position <= most_held {
                    break;
                }
                loan.recall();
            }
            self.loans.get_mut().pop_front();
        }
        self.control(offset_of!(perf_event_mmap_page, data_tail))
            .store(self.tail - self.held(), Ordering::Release);
    }

    fn control(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: callers name aligned words of the first page, which the kernel accesses whole.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().add(offset).cast()) }
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.owner.as_fd()
    }
}
