//! Starting a workload in two steps, so that events can be opened on it before it runs.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{ForkResult, Pid, fork};

use super::system::ORIGINAL_FILE_LIMIT;
use super::{now, process_descriptor, wait_readable};

/// How long a workload has between `SIGTERM` and `SIGKILL`.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(3);

/// Where one of a workload's standard streams leads.
#[derive(Clone, Debug, Default)]
pub enum Stream {
    /// Where ours does.
    #[default]
    Inherit,
    /// To our standard error.
    Stderr,
    /// To `/dev/null`.
    Null,
    /// To a file or pipe.
    To(Arc<OwnedFd>),
}

/// A command to run.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The program, which is looked up in `PATH`, and its arguments.
    pub arguments: Vec<OsString>,
    /// Variables to set, beside those of this process.
    pub environment: Vec<(OsString, OsString)>,
    /// Its standard input.
    pub stdin: Stream,
    /// Its standard output.
    pub stdout: Stream,
    /// Its standard error.
    pub stderr: Stream,
}

/// A process that waits to run its command. Dropping it ends it.
#[derive(Debug)]
pub struct Paused {
    child: Child,
    go: PipeWriter,
    failure: PipeReader,
}

/// A running workload. Dropping it kills it; its descriptor is readable once it has ended.
#[derive(Debug)]
pub struct Child {
    pid: Pid,
    descriptor: OwnedFd,
    started: u64,
    reaped: bool,
}

/// How a workload ended, and what it and the children that it waited for used.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// Its status.
    pub status: ExitStatus,
    /// When it was let go, on the clock of [`now`].
    pub started: u64,
    /// The time from then until it was waited for.
    pub wall: Duration,
    /// CPU time in its own code.
    pub user: Duration,
    /// CPU time in the kernel.
    pub system: Duration,
    /// The most memory that one of its processes held.
    pub peak_rss_bytes: u64,
    /// Page faults, minor and major.
    pub page_faults: u64,
    /// How often it blocked.
    pub voluntary_switches: u64,
    /// How often it was preempted.
    pub forced_switches: u64,
}

impl Exit {
    /// The status as a shell gives it: 128 plus the signal, if one killed it.
    pub fn code(&self) -> u8 {
        self.status.code().unwrap_or_else(|| 128 + self.status.signal().unwrap_or(0)) as u8
    }
}

impl Stream {
    fn open(&self) -> io::Result<Option<OwnedFd>> {
        Ok(Some(match self {
            Self::Inherit => return Ok(None),
            Self::Stderr => io::stderr().as_fd().try_clone_to_owned()?,
            Self::Null => File::options().read(true).write(true).open("/dev/null")?.into(),
            Self::To(fd) => fd.try_clone()?,
        }))
    }
}

impl Launch {
    /// A command with this process's environment and streams.
    pub fn new(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Makes the process, and leaves it waiting just before its exec.
    pub fn pause(&self) -> io::Result<Paused> {
        let variables: BTreeMap<_, _> =
            std::env::vars_os().chain(self.environment.clone()).collect();
        let variables =
            variables.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
        let (_variables, envp) = c_array(variables)?;
        let (arguments, argv) =
            c_array(self.arguments.iter().map(|word| word.as_bytes().to_vec()))?;
        let program = arguments.first().ok_or(Errno::ENOENT)?;
        let streams = [self.stdin.open()?, self.stdout.open()?, self.stderr.open()?];
        let (mut wait, go) = io::pipe()?;
        let (failure, mut report) = io::pipe()?;
        // SAFETY: the child neither allocates nor takes a lock, and leaves only by exec or _exit.
        match unsafe { fork() }? {
            ForkResult::Parent { child: pid } => {
                let descriptor = process_descriptor(pid.as_raw())?;
                Ok(Paused {
                    child: Child { pid, descriptor, started: 0, reaped: false },
                    go,
                    failure,
                })
            }
            ForkResult::Child => {
                drop(go);
                restore_process_state(&streams);
                if wait.read_exact(&mut [0]).is_ok() {
                    // SAFETY: both arrays end with a null, and their strings are alive.
                    unsafe { libc::execvpe(program.as_ptr(), argv.as_ptr(), envp.as_ptr()) };
                    let _ = report.write_all(&Errno::last_raw().to_ne_bytes());
                }
                // SAFETY: it ends the process at once, which is all that is left to do.
                unsafe { libc::_exit(127) }
            }
        }
    }
}

/// The strings, and the null-terminated array of pointers to them.
fn c_array(
    texts: impl Iterator<Item = Vec<u8>>,
) -> io::Result<(Vec<CString>, Vec<*const libc::c_char>)> {
    let strings = texts.map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let pointers = strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect();
    Ok((strings, pointers))
}

/// Undoes what this process changed for itself. None of the calls can fail with these arguments.
fn restore_process_state(streams: &[Option<OwnedFd>; 3]) {
    for (number, stream) in (0..).zip(streams) {
        if let Some(stream) = stream {
            // SAFETY: it replaces a standard stream, which nothing owns.
            unsafe { libc::dup2(stream.as_raw_fd(), number) };
        }
    }
    // SAFETY: no handler is installed. Rust's runtime ignores this signal, and exec keeps that.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let _ = SigSet::empty().thread_set_mask();
    if let Some(&(soft, hard)) = ORIGINAL_FILE_LIMIT.get() {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft, hard);
    }
}

impl Paused {
    /// Its process id.
    pub fn pid(&self) -> i32 {
        self.child.pid()
    }

    /// Lets it run its command. The error is that of exec.
    pub fn release(mut self) -> io::Result<Child> {
        self.child.started = now();
        self.go.write_all(&[0])?;
        let mut errno = [0; 4];
        match self.failure.read_exact(&mut errno) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))),
            Err(_closed_by_exec) => Ok(self.child),
        }
    }
}

impl Child {
    /// Its process id.
    pub fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    /// Whether it ends within `patience`.
    pub fn ends_within(&self, patience: Duration) -> io::Result<bool> {
        Ok(wait_readable(&[self.as_fd()], Some(patience))?.is_some())
    }

    /// Asks it to end, kills it if it does not, and waits for it.
    pub(crate) fn terminate(self) -> io::Result<Exit> {
        kill(self.pid, Signal::SIGTERM)?;
        if !self.ends_within(TIME_TO_CLEAN_UP)? {
            kill(self.pid, Signal::SIGKILL)?;
        }
        self.wait()
    }

    /// Waits until it ends.
    pub fn wait(mut self) -> io::Result<Exit> {
        self.reap()
    }

    fn reap(&mut self) -> io::Result<Exit> {
        self.reaped = true;
        let mut status = 0;
        // SAFETY: the structure is made of integers.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are to locals of the right types.
        while unsafe { libc::wait4(self.pid(), &raw mut status, 0, &raw mut usage) } < 0 {
            if Errno::last() != Errno::EINTR {
                return Err(io::Error::last_os_error());
            }
        }
        let time =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        Ok(Exit {
            status: ExitStatus::from_raw(status),
            started: self.started,
            wall: Duration::from_nanos(now() - self.started),
            user: time(usage.ru_utime),
            system: time(usage.ru_stime),
            peak_rss_bytes: usage.ru_maxrss as u64 * 1024,
            page_faults: (usage.ru_minflt + usage.ru_majflt) as u64,
            voluntary_switches: usage.ru_nvcsw as u64,
            forced_switches: usage.ru_nivcsw as u64,
        })
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.reaped && kill(self.pid, Signal::SIGKILL).is_ok() {
            let _ = self.reap();
        }
    }
}
