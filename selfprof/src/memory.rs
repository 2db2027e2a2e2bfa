//! Asks for huge pages for large blocks, and ends with an error, not with a core dump, when memory is
//! refused.

use std::alloc::{GlobalAlloc, Layout, System};

use nix::sys::signal::{SigHandler, Signal, signal};

/// Large tables are read all over, and with small pages each read also walks the page tables.
const LARGE_BLOCK: usize = 4 << 20;

/// The system's allocator, with those two additions.
pub struct Allocator;

// SAFETY: each call goes to the system's allocator unchanged, and so does its result.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above; every block came from `System`.
        checked(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above; every block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn checked(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        explain_next_abort();
    } else if size >= LARGE_BLOCK {
        ask_for_huge_pages(block, size);
    }
    block
}

#[cold]
fn ask_for_huge_pages(block: *mut u8, size: usize) {
    // SAFETY: the advice changes no contents, and is refused for what is not mapped.
    unsafe {
        let before = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::madvise(block.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE);
    }
}

/// Some callers cope with a refusal, such as of a size that a damaged file claims. The others abort.
#[cold]
fn explain_next_abort() {
    extern "C" fn explain(_: libc::c_int) {
        const TEXT: &str = "error: out of memory; raise the limit (ulimit -v, -d), or read a part \
                            of the recording with --time or --pid\n";
        crate::explorer::leave_in_handler();
        // SAFETY: both calls are safe in a signal handler, and the text is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, TEXT.as_ptr().cast(), TEXT.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler touches no state of the program.
    let _ = unsafe { signal(Signal::SIGABRT, SigHandler::Handler(explain)) };
}
