//! The memory that the workload's processes share with the recorder.
//!
//! It is System V's: it cannot shrink under its reader, is found after an exec by its number alone,
//! and is gone with its last user, however that one ends.

use std::io;
use std::ptr::{NonNull, null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;

use super::protocol::{Field, RING_BYTES, SHARED_BYTES, ring_offset};

pub(super) struct Memory {
    id: i32,
    start: NonNull<u8>,
}

// SAFETY: it is only reached by atomic words and by copies, as other processes write it anyway.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn new() -> io::Result<Self> {
        let flags = libc::IPC_CREAT | libc::SHM_NORESERVE | 0o600;
        // SAFETY: the kernel chooses a free address, and removal takes no structure.
        unsafe {
            let id = Errno::result(libc::shmget(libc::IPC_PRIVATE, SHARED_BYTES, flags))?;
            let attached = Errno::result(libc::shmat(id, null(), 0));
            // Linux lets others attach to it for as long as one still is.
            libc::shmctl(id, libc::IPC_RMID, null_mut());
            Ok(Self { id, start: NonNull::new(attached?.cast()).ok_or(Errno::EFAULT)? })
        }
    }

    pub fn id(&self) -> i32 {
        self.id
    }

    /// Whether any other process has it.
    pub fn is_in_use(&self) -> bool {
        // SAFETY: the structure is made of integers, and the call fills it.
        unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            libc::shmctl(self.id, libc::IPC_STAT, &raw mut status) == 0 && status.shm_nattch > 1
        }
    }

    pub fn word(&self, field: Field) -> &AtomicU64 {
        assert!(field.offset() < ring_offset(0));
        // SAFETY: the word is aligned and inside the memory, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.start.add(field.offset()).cast().as_ptr()) }
    }

    pub fn get(&self, field: Field) -> u64 {
        self.word(field).load(Ordering::Acquire)
    }

    pub fn set(&self, field: Field, value: u64) {
        self.word(field).store(value, Ordering::Release);
    }

    /// Copies from a position in a ring, so that what is then checked cannot change.
    pub fn read(&self, ring: usize, position: u64, into: &mut [u8]) {
        let offset = ring_offset(ring) + ((position % RING_BYTES as u64) as usize & !7);
        assert!(offset + into.len() <= SHARED_BYTES);
        // SAFETY: the range is inside the memory, and any bytes are valid.
        unsafe { self.start.add(offset).as_ptr().copy_to(into.as_mut_ptr(), into.len()) };
    }

    /// Does what a workload may do.
    pub fn fill_ring(&self, ring: usize, head: u64, bytes: &[u8]) {
        self.set(Field::Head(ring), head);
        let length = bytes.len().min(RING_BYTES);
        // SAFETY: the ring exists, as it has a head, and it is at least that long.
        unsafe { self.start.add(ring_offset(ring)).as_ptr().copy_from(bytes.as_ptr(), length) };
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: no reference to it outlives `self`.
        unsafe { libc::shmdt(self.start.as_ptr().cast()) };
    }
}
