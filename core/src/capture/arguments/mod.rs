//! Noting the arguments of each process, and the titles that it gives itself.
//!
//! No record of the kernel's holds them, so they are read from `/proc` while the process lives: at
//! once after an exec, and again now and then while it has samples.

mod execs;

use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::quality::FixedState;
use hashbrown::HashMap;

pub(super) use self::execs::ExecWatch;
use crate::event::{Origin, Record};
use crate::perfdata::Note;
use crate::process::SeenArguments;
use crate::sys::{TaskStat, command_line, now};

/// Nanoseconds between two looks at a process that has samples.
const BETWEEN_LOOKS: u64 = 100_000_000;

/// What was last noted of a process.
#[derive(Clone, Copy, Default)]
struct Noted {
    time: u64,
    digest: u64,
    /// Samples before this time cause no look.
    next_look: u64,
}

#[derive(Default)]
struct State {
    by_pid: HashMap<i32, Noted>,
    notes: Vec<Note>,
}

/// Shared by the threads that learn of new programs. The default one notes nothing.
#[derive(Default)]
pub(super) struct Arguments(Option<Mutex<State>>);

impl Arguments {
    pub fn new(is_wanted: bool) -> Self {
        Self(is_wanted.then(Mutex::default))
    }

    /// Takes the recording's records, which come a while after their time.
    pub fn follow(&self, origin: &Origin, record: &Record) {
        match record {
            Record::Sample(_) if origin.pid > 0 => self.look_for_title(origin.pid, origin.time),
            Record::Comm(comm) if comm.exec => _ = self.look_at_new(comm.pid, origin.time),
            Record::Fork(task) if task.pid == task.tid => {
                self.look_at_new(task.pid, origin.time);
            }
            Record::Exit(task) if task.pid == task.tid => {
                self.state().map(|mut state| state.by_pid.remove(&task.pid));
            }
            _ => {}
        }
    }

    /// Notes what process `pid` has run `since` its fork or exec, unless that has been done. False
    /// if it shows no arguments: its exec is not complete yet, or it has ended.
    pub fn look_at_new(&self, pid: i32, since: u64) -> bool {
        let is_noted = |state: MutexGuard<State>| {
            state.by_pid.get(&pid).is_some_and(|noted| noted.time > since)
        };
        self.state().is_none_or(is_noted) || self.look(pid, None)
    }

    /// The notes since the last call.
    pub fn take_notes(&self) -> Vec<Note> {
        self.state().map(|mut state| std::mem::take(&mut state.notes)).unwrap_or_default()
    }

    fn look_for_title(&self, pid: i32, sampled: u64) {
        let Some(mut state) = self.state() else { return };
        let noted = state.by_pid.entry(pid).or_default();
        if sampled >= noted.next_look {
            noted.next_look = sampled + BETWEEN_LOOKS;
            let known = (noted.time > 0).then_some(noted.digest);
            drop(state);
            self.look(pid, known);
        }
    }

    /// `known` is the digest of a command line that need not be noted again.
    fn look(&self, pid: i32, known: Option<u64>) -> bool {
        // Taken first, so that what a program had before its exec never counts for the next.
        let time = now();
        let Some(cmdline) = command_line(pid) else { return false };
        let digest = FixedState::default().hash_one(&cmdline);
        if known == Some(digest) {
            return true;
        }
        let stat = TaskStat::read_text(pid).unwrap_or_default();
        let Some(stat) = TaskStat::parse(&stat) else { return false };
        // Samples are taken while it works, so a title such as `idle` would not be theirs.
        if known.is_some() && stat.is_blocked() && stat.threads() == Some(1) {
            return true;
        }
        let comm = String::from_utf8_lossy(stat.name).into_owned();
        let note = Note::new(&SeenArguments { pid, time, comm, cmdline });
        if let Some(mut state) = self.state() {
            let noted = state.by_pid.entry(pid).or_default();
            (noted.time, noted.digest) = (time, digest);
            state.notes.push(note);
        }
        true
    }

    fn state(&self) -> Option<MutexGuard<'_, State>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
