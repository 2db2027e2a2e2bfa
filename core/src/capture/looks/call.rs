//! The system call in which a thread is blocked, and what that waits for.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;

use libc::{
    AT_FDCWD, AT_STATX_DONT_SYNC, S_IFBLK, S_IFDIR, S_IFIFO, S_IFMT, S_IFREG, S_IFSOCK, STATX_TYPE,
    c_long, mode_t, statx,
};

use crate::event::WaitKind;

const ON_DESCRIPTOR: [c_long; 18] = [
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_readv,
    libc::SYS_writev,
    libc::SYS_pread64,
    libc::SYS_pwrite64,
    libc::SYS_preadv,
    libc::SYS_pwritev,
    libc::SYS_preadv2,
    libc::SYS_pwritev2,
    libc::SYS_fsync,
    libc::SYS_fdatasync,
    libc::SYS_syncfs,
    libc::SYS_ftruncate,
    libc::SYS_fallocate,
    libc::SYS_getdents64,
    libc::SYS_splice,
    libc::SYS_copy_file_range,
];
/// They are a disk's fault if the thread cannot be interrupted. -1 is a page fault.
const ON_FILES: [c_long; 8] = [
    -1,
    libc::SYS_openat,
    libc::SYS_statx,
    libc::SYS_unlinkat,
    libc::SYS_renameat2,
    libc::SYS_mkdirat,
    libc::SYS_sync,
    libc::SYS_msync,
];
/// `futex_waitv` and `futex_wait`, which have these numbers on all architectures.
const NEWER_FUTEX_CALLS: [c_long; 2] = [449, 455];
/// A shared mutex holds a number up to this, which a container may also give to a thread.
const LARGEST_LOCK_STATE: i32 = 2;

/// The file `syscall`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Call {
    number: c_long,
    pub arguments: [u64; 3],
    pub sp: u64,
    pub ip: u64,
}

impl Call {
    /// The inner `None` is for a thread that runs or has ended.
    pub fn parse(text: &[u8]) -> Option<Option<Self>> {
        let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let mut words = str::from_utf8(text).ok()?.split_ascii_whitespace();
        let mut call = || {
            let number = words.next()?.parse().ok()?;
            let (ip, sp) = (hex(words.next_back()?)?, hex(words.next_back()?)?);
            Some(Self {
                number,
                arguments: [(); 3].map(|()| words.next().and_then(hex).unwrap_or(0)),
                sp,
                ip,
            })
        };
        Some(call().filter(|call| call.ip != 0))
    }

    /// A 64-bit process has no stack so low.
    pub fn is_64_bit(&self) -> bool {
        (self.sp | self.ip) >> 32 != 0
    }

    /// Whether it waits for another thread of process `pid` to end. C libraries do so on a shared
    /// futex that holds that thread's number, in a function that only debug information names.
    pub fn is_join(&self, pid: i32) -> bool {
        let [_, operation, value] = self.arguments.map(|argument| argument as i32);
        let waits = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET];
        self.number == libc::SYS_futex
            && waits.contains(&(operation & !libc::FUTEX_CLOCK_REALTIME))
            && value > LARGEST_LOCK_STATE
            && std::fs::exists(format!("/proc/{pid}/task/{value}")).unwrap_or(false)
    }

    /// Its kind if the call tells, and the path of its file.
    pub fn object(
        &self,
        tid: i32,
        is_uninterruptible: impl FnOnce() -> bool,
    ) -> (Option<WaitKind>, Vec<u8>) {
        let kind = match self.number {
            _ if !self.is_64_bit() => None,
            libc::SYS_futex => Some(WaitKind::Lock),
            libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Some(WaitKind::Sleep),
            libc::SYS_accept
            | libc::SYS_accept4
            | libc::SYS_connect
            | libc::SYS_recvfrom
            | libc::SYS_recvmsg
            | libc::SYS_recvmmsg
            | libc::SYS_sendto
            | libc::SYS_sendmsg
            | libc::SYS_sendmmsg => Some(WaitKind::Socket),
            libc::SYS_ppoll
            | libc::SYS_pselect6
            | libc::SYS_epoll_pwait
            | libc::SYS_epoll_pwait2
            | libc::SYS_io_uring_enter => Some(WaitKind::Poll),
            libc::SYS_wait4 | libc::SYS_waitid | libc::SYS_clone | libc::SYS_clone3 => {
                Some(WaitKind::Child)
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll | libc::SYS_select | libc::SYS_epoll_wait => Some(WaitKind::Poll),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_vfork => Some(WaitKind::Child),
            number if NEWER_FUTEX_CALLS.contains(&number) => Some(WaitKind::Lock),
            number if ON_DESCRIPTOR.contains(&number) => return descriptor(tid, self.arguments[0]),
            number if ON_FILES.contains(&number) => is_uninterruptible().then_some(WaitKind::Disk),
            _ => None,
        };
        (kind, Vec::new())
    }
}

fn descriptor(tid: i32, number: u64) -> (Option<WaitKind>, Vec<u8>) {
    let link = format!("/proc/{tid}/fd/{}", number as i32);
    let target = std::fs::read_link(&link).unwrap_or_default().into_os_string().into_vec();
    let kind = match file_type(link) {
        _ if target == b"anon_inode:[timerfd]" => Some(WaitKind::Sleep),
        Some(S_IFSOCK) => Some(WaitKind::Socket),
        Some(S_IFIFO) => Some(WaitKind::Pipe),
        Some(S_IFREG | S_IFDIR | S_IFBLK) if target.starts_with(b"/") => Some(WaitKind::Disk),
        _ => None,
    };
    (kind, if target.starts_with(b"/") { target } else { Vec::new() })
}

/// Without asking the file system, which may be what the thread waits for.
fn file_type(path: String) -> Option<mode_t> {
    let path = CString::new(path).ok()?;
    // SAFETY: the struct has only integers, for which zeros are values.
    let mut found: statx = unsafe { std::mem::zeroed() };
    // SAFETY: the path ends with a null, and `found` has room for what is written.
    let result =
        unsafe { statx(AT_FDCWD, path.as_ptr(), AT_STATX_DONT_SYNC, STATX_TYPE, &raw mut found) };
    (result == 0).then(|| mode_t::from(found.stx_mode) & S_IFMT)
}
