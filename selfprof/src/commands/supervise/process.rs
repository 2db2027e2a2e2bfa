//! Running a process to its end, and leaving nothing of it behind.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::time::clock_getcpuclockid;
use nix::unistd::{Pid, getpid};
use selfprof_core::sys::{
    Child, Exit, ProcessStat, Stop, now, peak_rss_bytes, process_ids, wait_readable,
};

use crate::output::duration;

/// How often a process's memory is looked at: the kernel forgets its peak when it ends.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a profiler has to save its recording and end its workload, once asked to.
const TIME_TO_FINISH: Duration = Duration::from_secs(8);

/// What may end a process early.
#[derive(Clone, Copy)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub interrupt: &'static Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Timeout(Duration),
    Interrupt,
}

/// A process that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Ended {
    pub pid: i32,
    /// Its figures include the children that it waited for; those below do not.
    pub exit: Exit,
    pub cut: Option<Cut>,
    pub time: u64,
    pub cpu_ns: u64,
    pub page_faults: u64,
    /// As last seen.
    pub peak_rss_bytes: u64,
}

impl Ended {
    pub fn wall_ns(&self) -> u64 {
        self.time.saturating_sub(self.exit.started)
    }

    /// What went wrong, as the rest of a sentence about it.
    pub fn failure(&self) -> Option<String> {
        let signal = self.exit.status.signal().and_then(|number| Signal::try_from(number).ok());
        Some(match (self.cut, signal, self.exit.code()) {
            (Some(Cut::Interrupt), ..) => "was interrupted".into(),
            (Some(Cut::Timeout(limit)), ..) => {
                format!("was ended by the --timeout of {}", duration(limit.as_nanos() as u64))
            }
            (None, Some(signal), _) => format!("was killed by {signal}"),
            (None, None, 0) => return None,
            (None, None, code) => format!("exited with status {code}"),
        })
    }
}

/// Waits for `child`, and ends it if a limit says so.
pub fn wait(child: Child, limits: Limits) -> io::Result<Ended> {
    let pid = Pid::from_raw(child.pid());
    let started = Instant::now();
    let mut peak = 0;
    let cut = loop {
        peak = peak_rss_bytes(child.pid()).unwrap_or(peak);
        match wait_readable(&[limits.interrupt.as_fd(), child.as_fd()], Some(POLL_INTERVAL))? {
            Some(0) => break Some(Cut::Interrupt),
            Some(_) => break None,
            None => {}
        }
        if let Some(limit) = limits.timeout.filter(|limit| started.elapsed() >= *limit) {
            break Some(Cut::Timeout(limit));
        }
    };
    if cut.is_some() {
        kill(pid, Signal::SIGTERM)?;
        if !child.ends_within(TIME_TO_FINISH)? {
            kill(pid, Signal::SIGKILL)?;
            wait_readable(&[child.as_fd()], None)?;
        }
    }
    // Until it is waited for, its own use can still be told from that of its children.
    let time = now();
    let cpu_ns = Duration::from(clock_getcpuclockid(pid)?.now()?).as_nanos() as u64;
    let page_faults = ProcessStat::read(child.pid()).map_or(0, |stat| stat.page_faults);
    let (pid, exit) = (child.pid(), child.wait()?);
    Ok(Ended { pid, exit, cut, time, cpu_ns, page_faults, peak_rss_bytes: peak })
}

/// Makes this process the parent of whatever its descendants leave behind. When dropped, it kills
/// all of that, unless it was told to spare it.
pub struct Orphans {
    /// Children that came with the process, as those of a shell that ran it by exec.
    strangers: Vec<Pid>,
}

impl Orphans {
    pub fn adopt() -> io::Result<Self> {
        nix::sys::prctl::set_child_subreaper(true)?;
        Ok(Self { strangers: children() })
    }

    /// Each generation becomes ours when the one before it dies.
    pub fn kill(&self) {
        loop {
            let mut ours = children();
            ours.retain(|pid| !self.strangers.contains(pid) && kill(*pid, Signal::SIGKILL).is_ok());
            if ours.is_empty() {
                return;
            }
            for pid in ours {
                let _ = waitpid(pid, None);
            }
        }
    }

    /// A workload that succeeds may start a server on purpose.
    pub fn spare(self) {
        std::mem::forget(self);
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        self.kill();
    }
}

fn children() -> Vec<Pid> {
    let is_ours =
        |pid: &i32| ProcessStat::read(*pid).is_some_and(|stat| stat.parent == getpid().as_raw());
    process_ids().into_iter().filter(is_ours).map(Pid::from_raw).collect()
}
