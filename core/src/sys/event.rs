//! One open event of the kernel's.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use perf_event::events::Software;
use perf_event::{Builder, Counter};
use perf_event_open_sys::bindings::perf_event_attr;
use perf_event_open_sys::ioctls;

/// Whose activity an event counts.
#[derive(Clone, Debug)]
pub(crate) enum Watched {
    /// A thread; 0 is the calling one.
    Thread(i32),
    /// The threads of the cgroup whose folder this is.
    Cgroup(Arc<File>),
    /// Whatever runs on the event's CPU.
    Everything,
}

/// An open event.
#[derive(Debug)]
pub(crate) struct PerfEvent(Counter);

impl AsMut<Counter> for PerfEvent {
    fn as_mut(&mut self) -> &mut Counter {
        &mut self.0
    }
}

impl PerfEvent {
    /// Opens the event that `attr`, a `perf_event_attr` in the kernel's layout, describes.
    pub fn open(
        attr: &[u8],
        watched: &Watched,
        cpu: Option<u32>,
        leader: Option<&mut PerfEvent>,
    ) -> io::Result<Self> {
        let mut padded = [0_u8; size_of::<perf_event_attr>()];
        padded.iter_mut().zip(attr).for_each(|(to, from)| *to = *from);
        let mut builder = Builder::new(Software::DUMMY);
        // SAFETY: the structure is made of integers, so any bytes of its size are a valid one.
        *builder.attrs_mut() =
            unsafe { padded.as_ptr().cast::<perf_event_attr>().read_unaligned() };
        match watched {
            Watched::Thread(tid) => builder.observe_pid(*tid),
            Watched::Cgroup(folder) => builder.observe_cgroup(folder),
            Watched::Everything => builder.any_pid(),
        };
        if let Some(cpu) = cpu {
            builder.one_cpu(cpu as usize);
        }
        leader.map_or_else(|| builder.build(), |leader| builder.build_with_group(leader)).map(Self)
    }

    /// Whether the system call gets as far as the kernel's own checks, of which the first is that
    /// of its flags. A seccomp filter answers before them.
    pub fn call_is_reached() -> bool {
        // SAFETY: the only pointer is null, which the kernel checks.
        let result = unsafe { libc::syscall(libc::SYS_perf_event_open, 0, 0, -1, -1, u64::MAX) };
        Errno::result(result) == Err(Errno::EINVAL)
    }

    /// The number by which records and readings name it.
    pub fn id(&self) -> u64 {
        self.0.id()
    }

    /// Starts it, and its inherited copies.
    pub fn enable(&mut self) -> io::Result<()> {
        self.0.enable()
    }

    /// Stops it, and its inherited copies.
    pub fn disable(&mut self) -> io::Result<()> {
        self.0.disable()
    }

    /// Sends its records to the ring of `owner`, which must be on the same CPU and clock.
    pub fn write_to(&self, owner: impl AsFd) -> io::Result<()> {
        // SAFETY: both descriptors are open, and the request takes no pointer.
        Errno::result(unsafe {
            ioctls::SET_OUTPUT(self.0.as_raw_fd(), owner.as_fd().as_raw_fd())
        })?;
        Ok(())
    }

    /// Makes a tracepoint ignore hits whose fields fail `filter`.
    pub fn set_filter(&self, filter: &str) -> io::Result<()> {
        let filter = CString::new(filter)?;
        // SAFETY: the kernel only reads the string, which outlives the call.
        Errno::result(unsafe {
            ioctls::SET_FILTER(self.0.as_raw_fd(), filter.as_ptr().cast_mut())
        })?;
        Ok(())
    }

    /// Reads its counts, summed over inherited copies, in the layout of its `read_format`.
    pub fn read<'a>(&self, words: &'a mut [u64]) -> io::Result<&'a [u64]> {
        let bytes = nix::unistd::read(self, bytemuck::cast_slice_mut(words))?;
        Ok(&words[..bytes / 8])
    }

    /// Whether its thread and all that inherited it have ended. It must write to a ring.
    pub fn has_ended(&self) -> bool {
        let mut polled = [PollFd::new(self.as_fd(), PollFlags::empty())];
        poll(&mut polled, PollTimeout::ZERO) == Ok(1)
    }
}

impl AsFd for PerfEvent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the counter owns the descriptor, and lives as long as the borrow.
        unsafe { BorrowedFd::borrow_raw(self.0.as_raw_fd()) }
    }
}
