//! Waiting for several things at once.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::{EfdFlags, EventFd};

/// A request to stop, shared by its clones. Its descriptor is readable once the request is made.
#[derive(Clone, Debug)]
pub struct Stop(Arc<EventFd>);

impl Stop {
    /// A request that nobody has made yet.
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?)))
    }

    /// Makes the request. A signal handler may call this.
    pub fn request(&self) {
        // It fails only when the count of requests is already at its maximum.
        let _ = self.0.write(1);
    }

    /// Whether the request has been made.
    pub fn is_requested(&self) -> bool {
        wait_readable(&[self.as_fd()], Some(Duration::ZERO)).is_ok_and(|ready| ready.is_some())
    }
}

impl AsFd for Stop {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The index of the first descriptor that is readable; `None` if the time ran out before.
pub fn wait_readable(fds: &[BorrowedFd], timeout: Option<Duration>) -> io::Result<Option<usize>> {
    let mut polled: Vec<_> = fds.iter().map(|fd| PollFd::new(*fd, PollFlags::POLLIN)).collect();
    let began = Instant::now();
    loop {
        let left = timeout.map(|timeout| timeout.saturating_sub(began.elapsed()));
        match ppoll(&mut polled, left.map(Into::into), None) {
            Ok(_) => return Ok(polled.iter().position(|fd| fd.any() != Some(false))),
            Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// A descriptor that is readable once process `pid` has ended.
pub(crate) fn process_descriptor(pid: i32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointers, and returns a new descriptor.
    unsafe { own_descriptor(libc::syscall(libc::SYS_pidfd_open, pid, 0)) }
}

/// # Safety
/// `result` must come straight from a system call that returns a new descriptor.
pub(super) unsafe fn own_descriptor(result: libc::c_long) -> io::Result<OwnedFd> {
    let fd = Errno::result(result)? as RawFd;
    // SAFETY: nothing else owns it, as the caller promises.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}
