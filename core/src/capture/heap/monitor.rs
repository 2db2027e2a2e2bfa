//! Watches the workload's processes from outside: when they end, and which the library misses.

use std::fs;
use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::time::ClockId;
use nix::unistd::Pid;

use super::PreparedHeap;
use super::protocol::Program;
use super::unseen::{Cause, Unseen};
use crate::capture::Options;
use crate::sys::{TaskStatus, children_of, now, process_descriptor, thread_name, threads_of};

/// Visits are so far apart, and further for each thread, so that their cost stays a small part.
const BETWEEN_VISITS: u64 = 80_000_000;
const PAUSE_PER_THREAD: u64 = 10_000_000;
/// A program that is so old and has not reported never will. The loader's work comes before that.
const TIME_TO_REPORT: u64 = 200_000_000;
/// Stacks, variables and the loader's tables are not the heap's either.
const MEMORY_BESIDE_HEAP: u64 = 48 << 20;
const MOST_MEMBERS: usize = 1 << 16;

/// A process that has reported.
struct Member {
    /// `None` if it had ended by then.
    descriptor: Option<OwnedFd>,
    name: String,
    /// What it ran when it reported, until a silent program has replaced that.
    program: Option<Program>,
    is_forked: bool,
    seen_alive: u64,
    cpu_time: u64,
}

pub(super) struct ProcessMonitor {
    root: i32,
    command: String,
    has_root_reported: bool,
    library: PathBuf,
    interval: u64,
    follows_children: bool,
    sees_all_allocations: bool,
    members: HashMap<i32, Member>,
    /// Since when each other process has been known.
    strangers: HashMap<i32, u64>,
    examined: HashSet<Program>,
    unseen: Unseen,
    worked: u64,
    next_visit: u64,
}

impl ProcessMonitor {
    pub fn new(root: i32, heap: &PreparedHeap, options: &Options) -> Self {
        let program = options.command.as_ref().and_then(|command| command.arguments.first());
        let name = program.and_then(|program| std::path::Path::new(program).file_name());
        Self {
            root,
            command: name.map_or("the command".into(), |name| name.to_string_lossy().into()),
            has_root_reported: false,
            library: heap.library.clone(),
            interval: heap.interval,
            follows_children: !options.threads_only,
            sees_all_allocations: options.delay.is_zero(),
            members: HashMap::new(),
            strangers: HashMap::new(),
            examined: HashSet::new(),
            unseen: Unseen::default(),
            worked: 0,
            next_visit: 0,
        }
    }

    pub fn add(&mut self, pid: i32, is_exec: bool, program: Program, name: &[u8]) {
        let descriptor = match process_descriptor(pid) {
            Err(error) if error.raw_os_error() == Some(Errno::EMFILE as i32) => return,
            _ if self.members.len() >= MOST_MEMBERS => return,
            opened => opened.ok(),
        };
        self.has_root_reported |= pid == self.root;
        self.strangers.remove(&pid);
        self.examine(pid);
        let name = String::from_utf8_lossy(name).into_owned();
        let cpu_time = self.members.get(&pid).map_or(0, |member| member.cpu_time);
        let is_forked = !is_exec;
        let program = Some(program);
        let member = Member { descriptor, name, program, is_forked, seen_alive: 0, cpu_time };
        self.members.insert(pid, member);
    }

    pub fn has_own_malloc(&mut self, pid: i32) {
        if let Some(member) = self.members.get(&pid) {
            self.unseen.add(Cause::BuiltIn, &member.name);
        }
    }

    /// The processes that have ended, each with the time when it was last seen alive.
    pub fn take_ended(&mut self) -> Vec<(i32, u64)> {
        let time = now();
        let (pids, mut polled): (Vec<i32>, Vec<_>) = (self.members.iter())
            .filter_map(|(pid, member)| Some((pid, member.descriptor.as_ref()?.as_fd())))
            .map(|(pid, descriptor)| (*pid, PollFd::new(descriptor, PollFlags::POLLIN)))
            .unzip();
        if poll(&mut polled, PollTimeout::ZERO).is_err() {
            return Vec::new();
        }
        let alive = pids.iter().zip(&polled).filter(|(_, polled)| polled.any() == Some(false));
        for pid in alive.map(|(pid, _)| *pid).collect::<Vec<_>>() {
            self.members.entry(pid).and_modify(|member| member.seen_alive = time);
        }
        let ended = self.members.extract_if(|_, member| member.seen_alive != time);
        ended.map(|(pid, member)| (pid, member.seen_alive)).collect()
    }

    /// The CPU time of the processes that have reported, while any of them lives.
    pub fn worked(&mut self) -> Option<u64> {
        for (pid, member) in &mut self.members {
            let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(*pid)).and_then(ClockId::now);
            let ran = clock.map_or(0, |time| Duration::from(time).as_nanos() as u64);
            self.worked += ran.saturating_sub(member.cpu_time);
            member.cpu_time = member.cpu_time.max(ran);
        }
        self.members.values().any(|member| member.descriptor.is_some()).then_some(self.worked)
    }

    pub fn is_due(&self) -> bool {
        now() >= self.next_visit
    }

    /// `allocated_by` gives the bytes that a process is known to have allocated. Returns the
    /// processes that have newly replaced their program by one that does not report.
    pub fn visit_all(&mut self, allocated_by: impl Fn(i32) -> Option<u64>) -> Vec<i32> {
        let mut replaced = Vec::new();
        let mut waiting: Vec<i32> = self.members.keys().copied().collect();
        waiting.extend((!self.has_root_reported).then_some(self.root));
        let mut visited = HashSet::new();
        let mut pause = BETWEEN_VISITS;
        while let Some(pid) = waiting.pop() {
            if !visited.insert(pid) {
                continue;
            }
            self.visit(pid, allocated_by(pid).unwrap_or(0), &mut replaced);
            for tid in threads_of(pid).into_iter().filter(|_| self.follows_children) {
                waiting.extend(children_of(pid, tid));
                pause += PAUSE_PER_THREAD;
            }
        }
        self.strangers.retain(|pid, _| visited.contains(pid));
        self.next_visit = now() + pause;
        replaced
    }

    fn visit(&mut self, pid: i32, allocated: u64, replaced: &mut Vec<i32>) {
        let program = program_of(pid);
        let is_same = |member: &&mut Member| program.is_none() || program == member.program;
        let Some(member) = self.members.get_mut(&pid).filter(is_same) else {
            return self.visit_stranger(pid, program, replaced);
        };
        let held = TaskStatus::read(pid).ok().and_then(|status| status.get::<u64>("RssAnon"));
        let explained = allocated.saturating_add(self.interval.saturating_mul(8)).saturating_mul(2);
        if let Some(held) = held.map(|kilobytes| kilobytes << 10)
            && held.saturating_sub(MEMORY_BESIDE_HEAP) > explained
            && self.sees_all_allocations
            && !member.is_forked
        {
            self.unseen.add(Cause::OtherMemory, &member.name);
        }
    }

    fn visit_stranger(&mut self, pid: i32, program: Option<Program>, replaced: &mut Vec<i32>) {
        let since = *self.strangers.entry(pid).or_insert_with(now);
        // Until its exec, the workload's first process is a copy of the recorder.
        if program == program_of(std::process::id() as i32) {
            return;
        }
        self.examine(pid);
        if now() - since > TIME_TO_REPORT
            && let Some(cause) = self.cause_of_silence(pid)
            && let Some(name) = thread_name(pid)
        {
            self.unseen.add(cause, &name);
            let program = self.members.get_mut(&pid).and_then(|member| member.program.take());
            replaced.extend(program.map(|_| pid));
        }
    }

    /// Looks once into each program. A process gets its name a moment after its program.
    fn examine(&mut self, pid: i32) {
        if program_of(pid).is_some_and(|program| self.examined.insert(program))
            && let Some(cause) = Cause::in_program(pid)
            && let Ok(path) = fs::read_link(format!("/proc/{pid}/exe"))
        {
            let name = path.file_name().unwrap_or_default().as_bytes();
            self.unseen.add(cause, &String::from_utf8_lossy(&name[..name.len().min(15)]));
        }
    }

    /// Why a process has not reported, unless it still may. One that has ended has no mappings.
    fn cause_of_silence(&self, pid: i32) -> Option<Cause> {
        let library = self.library.as_os_str().as_bytes();
        match fs::read(format!("/proc/{pid}/maps")) {
            Ok(maps) if maps.is_empty() => None,
            Ok(maps) if memchr::memmem::find(&maps, library).is_none() => Some(Cause::NotLoaded),
            Ok(_) => {
                let is_apart = |kind: &&str| {
                    let of = |process| fs::read_link(format!("/proc/{process}/ns/{kind}")).ok();
                    of(pid).is_some_and(|own| Some(own) != of(std::process::id() as i32))
                };
                ["pid", "ipc"].iter().any(is_apart).then_some(Cause::Contained)
            }
            Err(error) => (error.kind() == ErrorKind::PermissionDenied).then_some(Cause::NotLoaded),
        }
    }

    pub fn take_new_warnings(&mut self) -> Vec<String> {
        self.unseen.take_new_warnings()
    }

    pub fn warnings(&mut self) -> Vec<String> {
        if !self.has_root_reported && self.unseen.is_empty() {
            self.unseen.add(Cause::NotLoaded, &self.command);
        }
        self.unseen.warnings()
    }
}

fn program_of(pid: i32) -> Option<Program> {
    fs::metadata(format!("/proc/{pid}/exe")).ok().map(|file| (file.dev(), file.ino()))
}
