//! Ends with an error, and not with a core dump, when memory is refused.

use std::alloc::{GlobalAlloc, Layout, System};

use nix::sys::signal::{SigHandler, Signal, signal};

/// The system's allocator, which notices a refusal.
pub struct Allocator;

// SAFETY: each call goes to the system's allocator unchanged, and so does its result.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above; every block came from `System`.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above; every block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        explain_next_abort();
    }
    block
}

/// Some callers cope with a refusal, such as of a size that a damaged file claims. The others abort.
#[cold]
fn explain_next_abort() {
    extern "C" fn explain(_: libc::c_int) {
        const TEXT: &str = "error: out of memory; raise the limit (ulimit -v, -d), or read a part \
                            of the recording with --time or --pid\n";
        // SAFETY: both calls are safe in a signal handler, and the text is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, TEXT.as_ptr().cast(), TEXT.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler touches no state of the program.
    let _ = unsafe { signal(Signal::SIGABRT, SigHandler::Handler(explain)) };
}
