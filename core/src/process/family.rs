//! Who started whom, and with which arguments.
//!
//! The kernel's records tell of forks and execs. The arguments come from notes, each of which says
//! what `/proc` showed at one moment.

use std::sync::Arc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::{Thread, ThreadId};
use crate::event::Record;
use crate::perfdata::{Note, NoteBody};

/// A process is looked at within this many nanoseconds of a sample, if it lives so long.
const LATEST_LOOK: u64 = 1_000_000_000;

/// What a process's command line was at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeenArguments {
    /// The process.
    pub pid: i32,
    /// The moment, on the records' clock.
    pub time: u64,
    /// The process's name then, which tells whether it has run an exec since an earlier moment.
    pub comm: String,
    /// The arguments, joined by spaces.
    pub cmdline: String,
}

impl NoteBody for SeenArguments {
    const KIND: &'static str = "arguments";
}

#[derive(Clone, Debug)]
struct ArgumentsReading {
    time: u64,
    comm: Box<str>,
    cmdline: Arc<str>,
}

/// The index of a process. A parent's is smaller than its child's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ProcessId(usize);

/// A process from its fork or an exec until its next exec or its end.
#[derive(Clone, Debug)]
struct Program {
    pid: i32,
    process: ProcessId,
    comm: Arc<str>,
    /// What holds if it was never looked at: its parent's command line, or its name in brackets.
    presumed: Arc<str>,
    start: u64,
    exit: Option<u64>,
    /// When its number went to another program.
    replaced: u64,
}

/// The processes of a recording, up to the last record that it followed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Processes {
    /// By process number, in time order.
    looks: HashMap<i32, Vec<ArgumentsReading>>,
    /// By [`ProcessId`].
    parents: Vec<Option<ProcessId>>,
    programs: Vec<Program>,
    by_pid: HashMap<i32, usize>,
    by_thread: HashMap<ThreadId, usize>,
}

impl Processes {
    pub fn learn(&mut self, note: &Note) {
        if let Some(seen) = note.get::<SeenArguments>() {
            let looks = self.looks.entry(seen.pid).or_default();
            // Several threads look, so only neighbours are ever out of order.
            let later = looks.iter().rev().take(8).take_while(|look| look.time > seen.time).count();
            let look = ArgumentsReading {
                time: seen.time,
                comm: seen.comm.into(),
                cmdline: seen.cmdline.into(),
            };
            looks.insert(looks.len() - later, look);
        }
    }

    /// Takes a record that is about the thread `id`, once it has had its effect on that `thread`.
    pub fn follow(&mut self, time: u64, record: &Record, id: ThreadId, thread: &Thread) {
        let pid = thread.pid;
        let is_first = thread.pid == thread.tid;
        let known = self.by_pid.get(&pid).copied();
        match (record, known) {
            (Record::Exit(_), Some(known)) if is_first => self.programs[known].exit = Some(time),
            (Record::Fork(task), _) if is_first && !(task.preexisting && known.is_some()) => {
                let parent = self.by_pid.get(&task.parent_pid).map(|at| self.programs[*at].process);
                let inherited =
                    self.cmdline_at(task.parent_pid, time).filter(|_| !task.preexisting);
                let process = self.add_process(parent);
                self.add_program(thread, process, time, inherited);
            }
            (Record::Comm(comm), Some(known)) if comm.exec => {
                let former = &self.programs[known];
                // The heap's library tells of an exec late, when it may have been looked at already.
                let looks = self.looks_at(former);
                let last = looks[..looks.partition_point(|look| look.time < time)].last();
                let early =
                    last.filter(|look| *look.comm != *former.comm && *look.comm == *thread.name());
                self.add_program(
                    thread,
                    former.process,
                    time,
                    early.map(|look| look.cmdline.clone()),
                );
            }
            (Record::Comm(_), Some(known)) if is_first => {
                let program = &mut self.programs[known];
                if program.presumed == bracketed(&program.comm) {
                    program.presumed = bracketed(&thread.name());
                }
                program.comm = thread.name().into();
            }
            (Record::Comm(_) | Record::Fork(_), None) => {
                let process = self.add_process(None);
                self.add_program(thread, process, time, None);
            }
            (Record::Comm(_) | Record::Fork(_), Some(_)) => {}
            _ => return,
        }
        self.by_thread.extend(self.by_pid.get(&pid).map(|program| (id, *program)));
    }

    /// Whether the recorder stored any arguments.
    pub fn has_arguments(&self) -> bool {
        !self.looks.is_empty()
    }

    /// The command line of process `pid` at `time`, which is not before the last record followed.
    pub fn cmdline_at(&self, pid: i32, time: u64) -> Option<Arc<str>> {
        let program = &self.programs[*self.by_pid.get(&pid)?];
        let looks = self.looks_at(program);
        let (earlier, later) = looks.split_at(looks.partition_point(|look| look.time <= time));
        let is_same_program = |look: &&ArgumentsReading| {
            *look.comm == *program.comm && look.time.saturating_sub(time) < LATEST_LOOK
        };
        let look = earlier.last().or_else(|| later.first().filter(is_same_program));
        Some(look.map_or(&program.presumed, |look| &look.cmdline).clone())
    }

    /// The command line that a thread's process had for the longest time before `end`.
    pub fn usual_cmdline(&self, thread: ThreadId, end: u64) -> Option<Arc<str>> {
        let program = &self.programs[*self.by_thread.get(&thread)?];
        let looks = self.looks_at(program);
        let ends = looks.iter().skip(1).map(|next| next.time);
        let ends = ends.chain([program.exit.unwrap_or(end).min(program.replaced)]);
        let mut held = std::collections::BTreeMap::<_, u64>::new();
        for (look, end) in looks.iter().zip(ends) {
            let time = held.entry(&look.cmdline).or_default();
            *time = time.saturating_add(end.saturating_sub(look.time));
        }
        let longest = held.into_iter().max_by_key(|(_, time)| *time);
        Some(longest.map_or(&program.presumed, |(cmdline, _)| cmdline).clone())
    }

    /// Threads that give the same number here have the same command lines.
    pub fn program_of(&self, thread: ThreadId) -> Option<usize> {
        self.by_thread.get(&thread).copied()
    }

    pub fn process_of(&self, thread: ThreadId) -> Option<ProcessId> {
        Some(self.programs[self.program_of(thread)?].process)
    }

    pub fn parent_of(&self, process: ProcessId) -> Option<ProcessId> {
        self.parents[process.0]
    }

    fn looks_at(&self, program: &Program) -> &[ArgumentsReading] {
        let looks = self.looks.get(&program.pid).map_or(&[][..], Vec::as_slice);
        let looks = &looks[looks.partition_point(|look| look.time < program.start)..];
        &looks[..looks.partition_point(|look| look.time < program.replaced)]
    }

    fn add_process(&mut self, parent: Option<ProcessId>) -> ProcessId {
        self.parents.push(parent);
        ProcessId(self.parents.len() - 1)
    }

    fn add_program(
        &mut self,
        thread: &Thread,
        process: ProcessId,
        start: u64,
        inherited: Option<Arc<str>>,
    ) {
        let (pid, comm): (_, Arc<str>) = (thread.pid, thread.name().into());
        if let Some(former) = self.by_pid.insert(pid, self.programs.len()) {
            self.programs[former].replaced = start;
        }
        let presumed = inherited.unwrap_or_else(|| bracketed(&comm));
        let exit = None;
        let replaced = u64::MAX;
        self.programs.push(Program { pid, process, comm, presumed, start, exit, replaced });
    }
}

/// As `ps` shows a process whose arguments it cannot read.
fn bracketed(comm: &str) -> Arc<str> {
    format!("[{comm}]").into()
}
