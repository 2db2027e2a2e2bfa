//! The buffer through which the kernel hands over records.
//!
//! `head` and `tail` count bytes since the start. The kernel writes only beyond `head` and never
//! a lap ahead of `tail`, so the bytes between the two are ours to read.

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::{PerfEvent, page_size};

/// An event's ring buffer.
#[derive(Debug)]
pub(crate) struct Ring {
    map: MmapRaw,
    owner: PerfEvent,
    capacity: usize,
    head: u64,
    tail: u64,
}

impl Ring {
    /// Maps a ring of `capacity` bytes, which must be a power of two and at least a page.
    pub fn map(owner: PerfEvent, capacity: usize) -> io::Result<Self> {
        let length = capacity.saturating_add(page_size());
        let map = MmapOptions::new().len(length).map_raw(owner.as_fd().as_raw_fd())?;
        Ok(Self { map, owner, capacity, head: 0, tail: 0 })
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

    /// Gives all up to the head last seen back to the kernel.
    pub fn release(&mut self) {
        self.tail = self.head;
        self.control(offset_of!(perf_event_mmap_page, data_tail))
            .store(self.tail, Ordering::Release);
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
