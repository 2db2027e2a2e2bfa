//! Taking hold of the target's threads, and explaining what forbids it.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use nix::unistd::{geteuid, gettid};

use crate::capture::{Error, Options, Refusal, Scope, Target};
use crate::sys::trace::{Follow, Tracee};
use crate::sys::{KeptFile, SchedStat, TaskStatus, Watched, perf_setting, thread_name, threads_of};

/// Whom to trace.
#[derive(Clone, Debug)]
pub(super) struct Tracees {
    threads: Vec<i32>,
    /// The running processes whose every thread is wanted.
    processes: Vec<i32>,
    pub follow: Follow,
    /// Whether it is a command that has yet to run its exec.
    pub is_launched: bool,
}

impl Tracees {
    pub fn new(options: &Options, scope: &Scope) -> Self {
        let tid =
            |watched: &Watched| if let Watched::Thread(tid) = watched { Some(*tid) } else { None };
        Self {
            threads: scope.watched.iter().filter_map(tid).collect(),
            processes: match &options.target {
                Target::Processes(pids) => pids.clone(),
                _ => Vec::new(),
            },
            follow: match options.target.is_inherited() {
                false => Follow::Nothing,
                true if options.threads_only => Follow::Threads,
                true => Follow::ThreadsAndChildren,
            },
            is_launched: options.target == Target::Command,
        }
    }

    /// Makes the calling thread their tracer, and returns those that it got.
    pub fn seize(&self) -> Result<BTreeSet<i32>, Error> {
        if let Some(obstacle) = obstacle() {
            return Err(cannot_trace(&obstacle));
        }
        let (mut seized, mut pending) = (BTreeSet::new(), self.threads.clone());
        // Only a thread that is not traced yet can start one that is not, so this ends.
        while !pending.is_empty() {
            let mut has_more = false;
            for tid in pending {
                match Tracee(tid).seize(self.follow) {
                    Ok(()) => (has_more, _) = (true, seized.insert(tid)),
                    Err(error) => self.explain(tid, &error)?,
                }
            }
            let unfinished = self.processes.iter().filter(|_| has_more);
            pending = unfinished.flat_map(|pid| threads_of(*pid)).collect();
            // After an exec, a process's number may be another thread's.
            pending.retain(|tid| !seized.contains(tid) || self.processes.contains(tid));
        }
        if seized.is_empty() { Err(Error::Gone) } else { Ok(seized) }
    }

    /// A thread that has ended, or that came with its maker, is no error.
    fn explain(&self, tid: i32, error: &io::Error) -> Result<(), Error> {
        let Ok(status) = TaskStatus::read(tid) else { return Ok(()) };
        let tracer = status.get("TracerPid").unwrap_or(0);
        if tracer == gettid().as_raw() || matches!(status.get("State"), Some('Z' | 'X')) {
            return Ok(());
        }
        let owner = fs::metadata(format!("/proc/{tid}/mem")).map_or(0, |file| file.uid());
        let privilege = match geteuid().is_root() {
            true => "start the container with `--cap-add SYS_PTRACE`",
            false => "run as root",
        };
        Err(cannot_trace(&if tracer != 0 {
            let name = thread_name(tracer).unwrap_or_default();
            format!("{name} ({tracer}) already traces thread {tid}; detach that debugger first")
        } else if owner != geteuid().as_raw() {
            format!("thread {tid} belongs to another user or is not dumpable; {privilege}")
        } else if !self.is_launched && yama_level() == 1 {
            format!(
                "kernel.yama.ptrace_scope=1 allows it only on a command that selfprof starts; name \
                 the command after `--`, or {privilege}, or run `sudo sysctl \
                 kernel.yama.ptrace_scope=0`"
            )
        } else {
            format!(
                "a sandbox or a security module forbids it on thread {tid} ({error}); allow it there"
            )
        }))
    }
}

/// Why not even a command that selfprof starts could be sampled by ptrace, with the remedy.
pub(in crate::capture) fn obstacle() -> Option<String> {
    const CAP_SYS_PTRACE: u32 = 19;
    let own = gettid().as_raw();
    let capabilities = TaskStatus::read(own).ok().and_then(|status| status.get::<String>("CapEff"));
    let capabilities = capabilities.and_then(|hex| u64::from_str_radix(&hex, 16).ok()).unwrap_or(0);
    let schedule =
        KeptFile::open(own, "schedstat").ok().and_then(|file| file.read(SchedStat::parse));
    let obstacle = match yama_level() {
        2 if capabilities >> CAP_SYS_PTRACE & 1 == 0 => {
            "kernel.yama.ptrace_scope=2 forbids it; run `sudo sysctl kernel.yama.ptrace_scope=1`"
        }
        3.. => "kernel.yama.ptrace_scope=3 forbids it; set it to 1 in /etc/sysctl.d, and reboot",
        // No thread has this number, so only a filter gives another answer.
        _ if Tracee(i32::MAX).seize(Follow::Nothing).err()?.raw_os_error() != Some(libc::ESRCH) => {
            "a seccomp filter forbids it; start the container with `--cap-add SYS_PTRACE`"
        }
        _ if schedule.is_none_or(|schedule| schedule.turns == 0) => {
            "/proc does not tell how long each thread has run; mount /proc, and use a kernel built \
             with CONFIG_SCHED_INFO"
        }
        _ => return None,
    };
    Some(obstacle.into())
}

fn yama_level() -> i64 {
    perf_setting("yama/ptrace_scope").unwrap_or(0)
}

fn cannot_trace(why: &str) -> Error {
    let other_way = Refusal::find()
        .map_or(". `--sampler perf` needs no ptrace".into(), |refusal| {
            format!(". It is needed because {refusal}")
        });
    Error::Impossible(format!("cannot use ptrace: {why}{other_way}"))
}

/// A warning if the program that process `pid` has just started lacks privileges that its file
/// grants, which the kernel withholds from a traced process.
pub(super) fn withheld_privileges(pid: i32) -> Option<String> {
    let path = format!("/proc/{pid}/exe");
    let file = fs::metadata(&path).ok()?;
    // The files of a process belong to its effective user and group.
    let process = fs::metadata(format!("/proc/{pid}")).ok()?;
    let has_capabilities = || {
        let path = CString::new(path.as_str()).unwrap_or_default();
        let name = c"security.capability";
        // SAFETY: both strings end with a null, and with no room given nothing is written.
        unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0) > 0 }
    };
    let grant = if file.mode() & libc::S_ISUID != 0 && file.uid() != process.uid() {
        "is set-user-ID"
    } else if file.mode() & libc::S_ISGID != 0 && file.gid() != process.gid() {
        "is set-group-ID"
    } else if !geteuid().is_root() && has_capabilities() {
        "has file capabilities"
    } else {
        return None;
    };
    Some(format!(
        "{} {grant}, but ran without those privileges, as any traced program does; run selfprof \
         itself as root",
        fs::read_link(&path).ok()?.display()
    ))
}
