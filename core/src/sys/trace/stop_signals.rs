//! Learning that a tracee has stopped, without asking the kernel to go through them all.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet};

use super::tracee::{Stopped, Tracee, waiting_stop};
use crate::sys::now;

/// A program that uses the library may replace the handler, which must not hang a tracee.
const LONGEST_TRUST: u64 = 100_000_000;

/// How many `SIGCHLD`s have come. Several stops may share one.
static COUNT: AtomicU32 = AtomicU32::new(0);

/// Tells one tracer of the signals that the kernel sends for each stop and each end of a tracee.
pub(crate) struct StopSignals {
    /// The count before the last search that found nothing, and whether that took in the dead.
    explained: Option<(u32, bool)>,
    searched_at: u64,
}

impl StopSignals {
    pub(super) fn new() -> Self {
        Self { explained: None, searched_at: 0 }
    }

    /// Waits until a tracee stands still. `None` if another signal came first.
    pub fn next_stop(&mut self, with_dead: bool) -> Option<(Tracee, Stopped)> {
        loop {
            let count = COUNT.load(SeqCst);
            if self.explained != Some((count, with_dead))
                || now() > self.searched_at + LONGEST_TRUST
            {
                if let Some(found) = waiting_stop(None, with_dead) {
                    return Some(found);
                }
                (self.explained, self.searched_at) = (Some((count, with_dead)), now());
            }
            if futex(libc::FUTEX_WAIT, count) == Err(Errno::EINTR) {
                return None;
            }
        }
    }
}

/// The action for `SIGCHLD` on which [`StopSignals`] relies.
pub(super) fn counting() -> SigAction {
    extern "C" fn count(_: libc::c_int) {
        let errno = Errno::last_raw();
        COUNT.fetch_add(1, SeqCst);
        let _ = futex(libc::FUTEX_WAKE, i32::MAX as u32);
        Errno::set_raw(errno);
    }
    SigAction::new(SigHandler::Handler(count), SaFlags::SA_RESTART, SigSet::empty())
}

fn futex(operation: libc::c_int, value: u32) -> nix::Result<libc::c_long> {
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    let no_time_limit = std::ptr::null::<libc::timespec>();
    // SAFETY: the word is a static atomic, which the kernel only reads.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_futex, COUNT.as_ptr(), operation, value, no_time_limit)
    })
}
