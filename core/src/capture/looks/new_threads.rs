//! Finds the target's new threads and children. Listing them costs too much to do often, so the
//! numbers that the kernel has given out since the last time are tried.

use std::fs::File;
use std::os::unix::fs::FileExt;

use hashbrown::HashMap;

use crate::capture::{Options, Scope, Target};
use crate::sys::{TaskStatus, Watched, process_ids, threads_of};

/// With more new numbers than this, or once they wrap around, all of /proc is listed.
const MOST_TRIED: i32 = 2048;
/// A number is given out a moment before /proc has it.
const TRIES: u8 = 3;
/// A container may make up its /proc/loadavg, so threads are also listed this often.
const BETWEEN_LISTINGS: u64 = 1_000_000_000;

pub(super) struct NewThreads {
    /// The command, which is still the recorder's own code until its exec.
    pub launched: Option<i32>,
    first: Vec<i32>,
    follows_threads: bool,
    follows_children: bool,
    /// How many threads of each process are known.
    processes: HashMap<i32, usize>,
    load: Option<File>,
    last_number: i32,
    /// Each with its tries so far.
    pending: Vec<(i32, u8)>,
    next_listing: u64,
}

impl NewThreads {
    pub fn new(options: &Options, scope: &Scope) -> Self {
        let tid = |watched: &Watched| match watched {
            Watched::Thread(tid) => Some(*tid),
            _ => None,
        };
        let first: Vec<_> = scope.watched.iter().filter_map(tid).collect();
        let mut new_threads = Self {
            launched: first.first().copied().filter(|_| options.target == Target::Command),
            first,
            follows_threads: options.target.is_inherited(),
            follows_children: options.target.is_inherited() && !options.threads_only,
            processes: HashMap::new(),
            load: File::open("/proc/loadavg").ok(),
            last_number: 0,
            pending: Vec::new(),
            next_listing: 0,
        };
        new_threads.last_number = new_threads.newest_number().unwrap_or(0);
        new_threads
    }

    /// Processes and threads that belong to the target. Some may be known already.
    pub fn find(&mut self, now: u64) -> Vec<(i32, i32)> {
        let process_of = |tid| Some((TaskStatus::read(tid).ok()?.get("Tgid")?, tid));
        let mut found: Vec<_> = self.first.drain(..).filter_map(process_of).collect();
        found.iter().for_each(|(pid, _)| _ = self.processes.entry(*pid).or_default());
        if !self.follows_threads {
            return found;
        }
        let newest = self.newest_number().unwrap_or(self.last_number);
        let last = std::mem::replace(&mut self.last_number, newest);
        if (0..=MOST_TRIED).contains(&(newest - last)) {
            self.pending.extend((last + 1..=newest).map(|number| (number, 0)));
        } else {
            let is_new = |pid: &i32| match last < newest {
                true => (last + 1..=newest).contains(pid),
                false => *pid > last || *pid <= newest,
            };
            self.pending.extend(process_ids().into_iter().filter(is_new).map(|pid| (pid, 0)));
            self.next_listing = 0;
        }
        for (tid, tries) in std::mem::take(&mut self.pending) {
            let status = TaskStatus::read(tid).ok();
            match status.and_then(|status| status.get::<i32>("Tgid").zip(status.get("PPid"))) {
                Some((pid, parent)) if self.is_ours(pid, parent) => {
                    self.processes.entry(pid).or_default();
                    found.push((pid, tid));
                }
                None if tries + 1 < TRIES => self.pending.push((tid, tries + 1)),
                _ => {}
            }
        }
        if now >= self.next_listing {
            self.next_listing = now + BETWEEN_LISTINGS;
            for (&pid, &known) in &self.processes {
                let threads = TaskStatus::read(pid).ok().and_then(|status| status.get("Threads"));
                if threads != Some(known) {
                    found.extend(threads_of(pid).into_iter().map(|tid| (pid, tid)));
                }
            }
            self.processes.retain(|pid, known| *known > 0 || found.iter().any(|new| new.0 == *pid));
        }
        found
    }

    pub fn add_thread_of(&mut self, pid: i32) {
        *self.processes.entry(pid).or_default() += 1;
    }

    pub fn remove_thread_of(&mut self, pid: i32) {
        self.processes.entry(pid).and_modify(|known| *known -= 1);
    }

    fn is_ours(&self, pid: i32, parent: i32) -> bool {
        self.processes.contains_key(&pid)
            || self.follows_children && self.processes.contains_key(&parent)
    }

    fn newest_number(&self) -> Option<i32> {
        let mut text = [0; 128];
        let length = self.load.as_ref()?.read_at(&mut text, 0).ok()?;
        str::from_utf8(&text[..length]).ok()?.split_ascii_whitespace().nth(4)?.parse().ok()
    }
}
