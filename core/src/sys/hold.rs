//! Keeping a workload stopped once its code is in memory, so that its addresses are known.

use std::io;

use nix::sys::ptrace::{self, Options};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::Pid;

/// Loading even hundreds of libraries takes fewer.
const MAX_SYSTEM_CALLS: usize = 10_000;

/// A child process that this thread traces. It runs freely again once this is dropped.
#[derive(Debug)]
pub(crate) struct Held(Pid);

impl Held {
    /// Makes the paused process `pid` stop when it has run its exec.
    pub fn at_exec(pid: i32) -> io::Result<Self> {
        let pid = Pid::from_raw(pid);
        ptrace::seize(pid, Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACESYSGOOD)?;
        Ok(Self(pid))
    }

    /// Lets it go on, a system call at a time, until `is_ready`. False if it ends or takes too long.
    pub fn run_until(&self, is_ready: impl Fn() -> bool) -> io::Result<bool> {
        for _ in 0..2 * MAX_SYSTEM_CALLS {
            // Its end is only looked at, and left for its owner to collect.
            let next = waitid(Id::Pid(self.0), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT);
            if matches!(next, Ok(WaitStatus::Exited(..) | WaitStatus::Signaled(..))) {
                return Ok(false);
            }
            match waitpid(self.0, None)? {
                WaitStatus::Stopped(_, signal) => ptrace::syscall(self.0, signal)?,
                _ if is_ready() => return Ok(true),
                _ => ptrace::syscall(self.0, None)?,
            }
        }
        Ok(false)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // It fails only if the process is no longer stopped, and so needs no release.
        let _ = ptrace::detach(self.0, None);
    }
}
