//! Mapped files that may shrink. Reading past a file's new end raises SIGBUS, so a mere `cp` over
//! a library would end a recording. If the program asks for it, such pages read as zeros instead,
//! and the map remembers that they did.

use std::fs::File;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use memmap2::Mmap;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

const MAX_MAPS: usize = 32_768;

/// One for each map; a signal handler can take no lock.
static SLOTS: [Slot; MAX_MAPS] = [const {
    Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0), shrunk: AtomicBool::new(false) }
}; MAX_MAPS];
static EARLIER_ACTION: OnceLock<nix::Result<SigAction>> = OnceLock::new();

struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
    shrunk: AtomicBool,
}

/// Installs a `SIGBUS` handler for the whole process, so that it lives on if a binary shrinks while
/// this library reads it. The binary then loses its names, with a warning. Any other `SIGBUS` goes
/// to the earlier handler.
pub fn survive_shrinking_files() -> io::Result<()> {
    let installed = EARLIER_ACTION.get_or_init(|| {
        let handler = SigHandler::SigAction(on_bus_error);
        let action = SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty());
        // SAFETY: the handler only uses atomics and makes system calls.
        unsafe { sigaction(Signal::SIGBUS, &action) }
    });
    Ok(installed.map(drop)?)
}

pub(super) struct GuardedMap {
    map: Mmap,
    slot: &'static Slot,
}

impl GuardedMap {
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: another process may still change the file. Its bytes are only ever parsed as
        // untrusted input, with bounds that do not depend on them staying the same.
        let map = unsafe { Mmap::map(file) }?;
        let start = map.as_ptr() as usize;
        let slot = SLOTS
            .iter()
            .find(|Slot { start: first, .. }| {
                first.load(SeqCst) == 0 && first.compare_exchange(0, start, SeqCst, SeqCst).is_ok()
            })
            .ok_or_else(|| io::Error::other(format!("{MAX_MAPS} files are mapped already")))?;
        slot.shrunk.store(false, SeqCst);
        slot.end.store(start + map.len(), SeqCst);
        Ok(Self { map, slot })
    }

    pub fn has_shrunk(&self) -> bool {
        self.slot.shrunk.load(SeqCst)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.map
    }
}

impl Drop for GuardedMap {
    fn drop(&mut self) {
        self.slot.end.store(0, SeqCst);
        self.slot.start.store(0, SeqCst);
    }
}

extern "C" fn on_bus_error(_: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, and `sysconf` only reads a constant here.
    let (address, page_size) =
        unsafe { ((*info).si_addr() as usize, libc::sysconf(libc::_SC_PAGESIZE) as usize) };
    let holds = |slot: &&Slot| (slot.start.load(SeqCst)..slot.end.load(SeqCst)).contains(&address);
    if let Some(slot) = SLOTS.iter().find(holds) {
        slot.shrunk.store(true, SeqCst);
        let page = (address & !(page_size - 1)) as *mut libc::c_void;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the page belongs to a live map of ours, which unmaps it along with the rest.
        if unsafe { libc::mmap(page, page_size, libc::PROT_READ, flags, -1, 0) } == page {
            return;
        }
    }
    // The access is repeated on return, and then meets whatever handled it before.
    if let Some(Ok(earlier)) = EARLIER_ACTION.get() {
        // SAFETY: this action was installed before.
        let _ = unsafe { sigaction(Signal::SIGBUS, earlier) };
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_shrinks_reads_as_zeros_and_says_so() {
        survive_shrinking_files().unwrap();
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![7; 1 << 18]).unwrap();
        let map = GuardedMap::new(&file).unwrap();
        assert_eq!(std::hint::black_box(map.bytes())[200_000], 7);
        assert!(!map.has_shrunk());
        file.set_len(0).unwrap();
        assert_eq!(std::hint::black_box(map.bytes())[200_000], 0);
        assert!(map.has_shrunk());
    }
}
