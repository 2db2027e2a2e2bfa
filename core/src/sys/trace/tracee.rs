//! A thread that the calling thread traces.
//!
//! Stops are only looked at, not collected. The kernel forgets a signal's number once its stop
//! is collected, and so would lose the signal if the tracer were killed just then.

use std::io;

use nix::errno::Errno;
use nix::sys::uio::RemoteIoVec;
use nix::unistd::Pid;

use crate::sys::read_memory;

/// What a tracee may start that is traced too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Follow {
    Nothing,
    Threads,
    ThreadsAndChildren,
}

/// Why a tracee stands still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stopped {
    /// It was interrupted, is new, or its process got `SIGCONT`.
    Paused,
    /// Its process was stopped, as by Ctrl-Z.
    WithItsProcess,
    /// It is about to get this signal.
    Signal(i32),
    /// It enters or leaves a system call.
    AtSystemCall,
    /// It has started a thread or process, whose number is its [`Tracee::message`].
    Spawned,
    /// It has run an exec, before which its number was its [`Tracee::message`].
    Executed,
    Exiting,
    /// It ended without a stop.
    Dead,
}

/// Requests fail only if the thread was killed, which a later stop tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tracee(pub i32);

impl Tracee {
    /// Begins to trace it, without stopping it. That ends with the calling thread.
    pub fn seize(self, follow: Follow) -> io::Result<()> {
        let always =
            libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACEEXIT;
        let followed = match follow {
            Follow::Nothing => 0,
            Follow::Threads => libc::PTRACE_O_TRACECLONE,
            Follow::ThreadsAndChildren => {
                libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK
            }
        };
        Ok(self.request(libc::PTRACE_SEIZE.into(), always | followed)?)
    }

    /// Makes it stop soon. False if it is gone.
    pub fn interrupt(self) -> bool {
        self.request(libc::PTRACE_INTERRUPT.into(), 0).is_ok()
    }

    /// Lets it run on, and get `signal` unless that is 0.
    pub fn resume(self, signal: i32) {
        let _ = self.request(libc::PTRACE_CONT.into(), signal);
    }

    /// The same, until it enters or leaves a system call.
    pub fn resume_until_system_call(self, signal: i32) {
        let _ = self.request(libc::PTRACE_SYSCALL.into(), signal);
    }

    /// Leaves it stopped with its process, until that is continued.
    pub fn listen(self) {
        let _ = self.request(libc::PTRACE_LISTEN.into(), 0);
    }

    pub fn detach(self, signal: i32) {
        let _ = self.request(libc::PTRACE_DETACH.into(), signal);
    }

    pub fn message(self) -> Option<i32> {
        nix::sys::ptrace::getevent(self.pid()).ok().map(|message| message as i32)
    }

    /// After an exec, a thread whose number has changed takes no request until this is called.
    pub fn acknowledge_exec(self) {
        let _ = wait(Some(self), libc::WSTOPPED | libc::WNOHANG);
    }

    /// Collects it once it is dead, which hands it on to its parent.
    pub fn reap(self) {
        let _ = wait(Some(self), libc::WEXITED | libc::WNOHANG);
    }

    /// Copies its memory from `address` on, as far as that can be read.
    pub fn read(self, address: u64, into: &mut [u8]) -> &[u8] {
        read_memory(self.0, &[RemoteIoVec { base: address as usize, len: into.len() }], into)
    }

    pub(super) fn pid(self) -> Pid {
        Pid::from_raw(self.0)
    }

    /// nix knows neither `LISTEN` nor real-time signals.
    fn request(self, request: i64, data: i32) -> nix::Result<()> {
        // SAFETY: the requests made here take no pointers.
        let result =
            unsafe { libc::syscall(libc::SYS_ptrace, request, self.0, 0, i64::from(data)) };
        Errno::result(result).map(drop)
    }
}

/// Waits until a tracee, or `only` that one, stands still. `None` if a signal came first.
pub(crate) fn next_stop(only: Option<Tracee>, with_dead: bool) -> Option<(Tracee, Stopped)> {
    let dead = if with_dead { libc::WEXITED } else { 0 };
    let info = match wait(only, libc::WSTOPPED | libc::WNOWAIT | dead) {
        Err(Errno::ECHILD) if only.is_none() => {
            nix::unistd::pause();
            return None;
        }
        result => result.ok()?,
    };
    explain(info)
}

/// A tracee, or `only` that one, if it stands still already.
pub(crate) fn waiting_stop(only: Option<Tracee>, with_dead: bool) -> Option<(Tracee, Stopped)> {
    let dead = if with_dead { libc::WEXITED } else { 0 };
    explain(wait(only, libc::WSTOPPED | libc::WNOWAIT | libc::WNOHANG | dead).ok()?)
}

/// Lets go of the threads that are ending. A signal handler may call this.
pub(super) fn release_ending_threads() {
    let flags = libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT | libc::WNOHANG;
    // SAFETY: the call takes no pointers, and signal 0 is only a question.
    let is_process = |tid: i32| unsafe { libc::syscall(libc::SYS_tgkill, tid, tid, 0) } == 0;
    loop {
        match wait(None, flags).ok().and_then(explain) {
            Some((tracee, Stopped::Exiting)) => tracee.detach(0),
            Some((tracee, Stopped::Dead)) if !is_process(tracee.0) => tracee.reap(),
            _ => return,
        }
    }
}

fn explain(info: libc::siginfo_t) -> Option<(Tracee, Stopped)> {
    // SAFETY: waitid fills in the fields of a child's signal.
    let (tid, status) = unsafe { (info.si_pid(), info.si_status()) };
    let stopped = match (status >> 8, status & 0xff) {
        _ if tid == 0 => return None,
        _ if info.si_code != libc::CLD_TRAPPED => Stopped::Dead,
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Stopped::Paused,
        (libc::PTRACE_EVENT_STOP, _) => Stopped::WithItsProcess,
        (libc::PTRACE_EVENT_EXEC, _) => Stopped::Executed,
        (libc::PTRACE_EVENT_EXIT, _) => Stopped::Exiting,
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Stopped::AtSystemCall,
        (0, signal) => Stopped::Signal(signal),
        _ => Stopped::Spawned,
    };
    Some((Tracee(tid), stopped))
}

/// The children of this process's other threads are left alone.
fn wait(only: Option<Tracee>, flags: i32) -> nix::Result<libc::siginfo_t> {
    let (kind, id) = only.map_or((libc::P_ALL, 0), |tracee| (libc::P_PID, tracee.0 as u32));
    // SAFETY: the structure is made of integers, and the call writes no more than it.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let flags = flags | libc::__WALL | libc::__WNOTHREAD;
        Errno::result(libc::waitid(kind, id, &raw mut info, flags)).map(|_| info)
    }
}
