//! Hiding stops from the program.
//!
//! A stop cuts a system call short as a signal would, and so does a signal that the program
//! ignores, which an untraced one never gets. The kernel starts most calls again by itself. The
//! rest would fail with `EINTR`, or move fewer bytes than they must, so they are made again here.

use std::collections::VecDeque;
use std::ffi::CString;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use crate::sys::trace::{SystemCall, Tracee, UserRegisters};

const EINTR: i64 = -(libc::EINTR as i64);
/// The kernel moves no more in one call.
const MOST_BYTES: u64 = 0x7fff_f000;
const MOST_VECTORS: u64 = 1024;
/// The major number of /dev/zero, /dev/urandom and their like, whose reads are never short.
const MEMORY_DEVICES: u32 = 1;

#[cfg(target_arch = "x86_64")]
const EPOLL_WAIT: i64 = libc::SYS_epoll_wait;
#[cfg(not(target_arch = "x86_64"))]
const EPOLL_WAIT: i64 = libc::SYS_epoll_pwait;

/// A call that is being made again.
struct Replay {
    /// The registers with which the first call returned.
    returned: UserRegisters,
    number: i64,
    arguments: [u64; 6],
    goal: Goal,
    is_in_kernel: bool,
}

enum Goal {
    /// To go on waiting, perhaps only until a time at which it gives a result.
    Wait(Option<(u64, i64)>),
    /// To move the remaining buffers, each an address and a length. The argument at `buffer` takes
    /// the address, and the next one the length.
    Transfer { moved: u64, rest: VecDeque<(u64, u64)>, buffer: usize },
}

/// The calls of one thread.
#[derive(Default)]
pub(super) struct Replayer {
    replay: Option<Box<Replay>>,
    /// The stack pointer and result of a return that is as it should be.
    settled: Option<(u64, i64)>,
}

impl Replayer {
    /// While it is, the thread must be stopped at system calls, and for no sample.
    pub fn is_active(&self) -> bool {
        self.replay.is_some()
    }

    /// Whether the thread must be interrupted, because its wait has run out.
    pub fn is_overdue(&self, now: u64) -> bool {
        self.replay.as_ref().is_some_and(|replay| replay.timeout_result(now).is_some())
    }

    /// Whether a stop with these registers may have cut a call short.
    pub fn may_be_cut(&self, registers: &UserRegisters, call: SystemCall) -> bool {
        let may_be_short = call.result > 0 && registers.is_64_bit() && moves_bytes(call.number);
        (call.result == EINTR || may_be_short)
            && self.settled != Some((registers.sp(), call.result))
    }

    /// At a stop that the program must not notice. It has been in `call` `since` then at least.
    pub fn hide(
        &mut self,
        tracee: Tracee,
        registers: &UserRegisters,
        call: SystemCall,
        since: u64,
    ) {
        if self.is_active() || !self.may_be_cut(registers, call) {
            return;
        }
        self.replay = Replay::plan(tracee, registers, call, since).map(Box::new);
        self.replay.iter_mut().for_each(|replay| replay.make_call(tracee));
    }

    /// At a stop for a signal that the program handles, or that stops it: its call ends as it
    /// would have.
    pub fn reveal(&mut self, tracee: Tracee, registers: &UserRegisters) {
        let registers = self.replay.take().map_or(*registers, |replay| replay.end(tracee, None));
        if UserRegisters::SIGNAL_RETURN_LOOKS_LIKE_CALL {
            self.settled = Some((registers.sp(), registers.result()));
        }
    }

    /// Forgets a settled return once the thread is seen to be past it.
    pub fn saw(&mut self, registers: &UserRegisters) {
        let present = (registers.sp(), registers.result());
        self.settled.take_if(|settled| present.0 >= settled.0 && present != *settled);
    }

    /// At a stop at a system call. Returns the registers if a transfer has come to its end.
    pub fn step(&mut self, tracee: Tracee, now: u64) -> Option<UserRegisters> {
        let mut replay = self.replay.take()?;
        if !std::mem::replace(&mut replay.is_in_kernel, true) {
            self.replay = Some(replay);
            return None;
        }
        let call =
            SystemCall { number: replay.number, result: UserRegisters::read(tracee)?.result() };
        let timeout = replay.timeout_result(now);
        let outcome = match &mut replay.goal {
            Goal::Wait(_) if call.was_interrupted() => timeout,
            Goal::Wait(_) => Some(call.result),
            Goal::Transfer { .. } if call.was_interrupted() => None,
            Goal::Transfer { moved, rest, .. } => {
                *moved += call.result.max(0) as u64;
                skip(rest, call.result.max(0) as u64);
                (call.result <= 0 || rest.is_empty()).then_some(*moved as i64)
            }
        };
        let Some(result) = outcome else {
            replay.make_call(tracee);
            self.replay = Some(replay);
            return None;
        };
        let registers = replay.end(tracee, Some(result));
        let Goal::Transfer { rest, .. } = &replay.goal else { return None };
        self.settled = (!rest.is_empty()).then(|| (registers.sp(), result));
        Some(registers)
    }

    /// Before the tracer leaves, at a stop outside the call. A wait goes on by itself.
    pub fn abandon(&mut self, tracee: Tracee) {
        let replay = self.replay.take_if(|replay| !replay.is_in_kernel);
        if let Some(replay) = replay.filter(|replay| matches!(replay.goal, Goal::Transfer { .. })) {
            replay.end(tracee, None);
        }
    }
}

impl Replay {
    fn plan(
        tracee: Tracee,
        returned: &UserRegisters,
        call: SystemCall,
        since: u64,
    ) -> Option<Self> {
        const CLOSE_OF_32_BITS: i64 = 6;
        let close = if returned.is_64_bit() { libc::SYS_close } else { CLOSE_OF_32_BITS };
        // The descriptor is closed whatever the result.
        let arguments = returned.arguments(tracee).filter(|_| call.number != close)?;
        let (number, arguments, goal) = if call.result == EINTR {
            let limit = time_limit(tracee, call.number, arguments).filter(|_| returned.is_64_bit());
            let deadline = limit.map(|(limit, result)| (since.saturating_add(limit), result));
            (call.number, arguments, Goal::Wait(deadline))
        } else {
            rest_of_transfer(tracee, call, arguments)?
        };
        Some(Self { returned: *returned, number, arguments, goal, is_in_kernel: false })
    }

    fn timeout_result(&self, now: u64) -> Option<i64> {
        match self.goal {
            Goal::Wait(Some((deadline, result))) if deadline <= now => Some(result),
            _ => None,
        }
    }

    fn make_call(&mut self, tracee: Tracee) {
        if let Goal::Transfer { rest, buffer, .. } = &self.goal
            && let Some(&(address, length)) = rest.front()
        {
            (self.arguments[*buffer], self.arguments[buffer + 1]) = (address, length);
        }
        self.is_in_kernel = false;
        self.returned.calling(self.number, self.arguments).write(tracee);
    }

    /// Returns to the program, with `result` or else with what has been achieved.
    fn end(&self, tracee: Tracee, result: Option<i64>) -> UserRegisters {
        let registers = self.returned.with_result(result.unwrap_or(match self.goal {
            Goal::Wait(_) => EINTR,
            Goal::Transfer { moved, .. } => moved as i64,
        }));
        registers.write(tracee);
        registers
    }
}

/// The nanoseconds for which a call waits, and its result then.
fn time_limit(tracee: Tracee, number: i64, arguments: [u64; 6]) -> Option<(u64, i64)> {
    let timespec = |address| match read_words(tracee, address, 2)?[..] {
        [seconds, nanoseconds] => seconds.checked_mul(1_000_000_000)?.checked_add(nanoseconds),
        _ => None,
    };
    let again = -i64::from(libc::EAGAIN);
    Some(match number {
        _ if [EPOLL_WAIT, libc::SYS_epoll_pwait].contains(&number) => {
            (u64::try_from(arguments[3] as i32).ok()? * 1_000_000, 0)
        }
        libc::SYS_epoll_pwait2 => (timespec(arguments[3])?, 0),
        libc::SYS_rt_sigtimedwait => (timespec(arguments[2])?, again),
        libc::SYS_semtimedop => (timespec(arguments[3])?, again),
        libc::SYS_io_getevents => (timespec(arguments[4])?, 0),
        _ => return None,
    })
}

fn moves_bytes(number: i64) -> bool {
    use libc::*;
    const READS: [i64; 6] =
        [SYS_read, SYS_pread64, SYS_readv, SYS_preadv, SYS_recvfrom, SYS_recvmsg];
    const OTHERS: [i64; 5] = [SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_getrandom];
    READS.contains(&number) || OTHERS.contains(&number)
}

/// The call that moves what `call` has left, if that would have moved all.
fn rest_of_transfer(
    tracee: Tracee,
    call: SystemCall,
    arguments: [u64; 6],
) -> Option<(i64, [u64; 6], Goal)> {
    let [first, second, third, ..] = arguments;
    let vectors = |address, count: u64| {
        let words = read_words(tracee, address, 2 * count.min(MOST_VECTORS))?;
        Some(words.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect())
    };
    let (number, arguments, mut rest, buffer): (_, _, VecDeque<_>, _) = match call.number {
        libc::SYS_getrandom => (call.number, arguments, [(first, second)].into(), 0),
        libc::SYS_writev => (libc::SYS_write, arguments, vectors(second, third)?, 1),
        libc::SYS_readv | libc::SYS_preadv => {
            (libc::SYS_read, arguments, vectors(second, third)?, 1)
        }
        libc::SYS_recvmsg => {
            // Ancillary data rightly ends a read early.
            let header = read_words(tracee, second, 5).filter(|header| header[4] == 0)?;
            (libc::SYS_recvfrom, [first, 0, 0, third, 0, 0], vectors(header[2], header[3])?, 1)
        }
        libc::SYS_sendmsg => {
            let header = read_words(tracee, second, 4)?;
            (libc::SYS_sendto, [first, 0, 0, third, 0, 0], vectors(header[2], header[3])?, 1)
        }
        _ => (call.number, arguments, [(second, third)].into(), 1),
    };
    let moved = call.result as u64;
    let total = rest.iter().fold(0, |sum: u64, (_, length)| sum.saturating_add(*length));
    if moved >= total || total > MOST_BYTES {
        return None;
    }
    let descriptor = format!("/proc/{}/fd/{}", tracee.0, first as i32);
    let file = || fs::metadata(&descriptor).ok();
    let moves_all = match number {
        libc::SYS_read | libc::SYS_pread64 => file().is_some_and(|file| {
            file.file_type().is_char_device() && libc::major(file.rdev()) == MEMORY_DEVICES
        }),
        libc::SYS_write => file().is_some_and(|file| !file.is_file()),
        libc::SYS_recvfrom => {
            arguments[3] as i32 & (libc::MSG_WAITALL | libc::MSG_PEEK) == libc::MSG_WAITALL
                && is_stream_socket(&descriptor)
        }
        _ => true,
    };
    skip(&mut rest, moved);
    moves_all.then_some((number, arguments, Goal::Transfer { moved, rest, buffer }))
}

/// Takes the first `bytes` off the buffers, and empty buffers with them.
fn skip(buffers: &mut VecDeque<(u64, u64)>, mut bytes: u64) {
    while let Some((address, length)) = buffers.front_mut() {
        if bytes < *length {
            (*address, *length) = (address.wrapping_add(bytes), *length - bytes);
            return;
        }
        bytes -= *length;
        buffers.pop_front();
    }
}

fn read_words(tracee: Tracee, address: u64, count: u64) -> Option<Vec<u64>> {
    let mut words = vec![0_u64; count as usize];
    let length = tracee.read(address, bytemuck::cast_slice_mut(&mut words)).len();
    (length == size_of_val(&words[..])).then_some(words)
}

fn is_stream_socket(descriptor: &str) -> bool {
    let path = CString::new(descriptor).unwrap_or_default();
    let mut protocol = [0_u8; 32];
    let name = c"system.sockprotoname";
    let room = protocol.len();
    // SAFETY: both strings end with a null, and no more is written than there is room for.
    unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), protocol.as_mut_ptr().cast(), room) };
    protocol.starts_with(b"TCP") || protocol.starts_with(b"UNIX-STREAM")
}
