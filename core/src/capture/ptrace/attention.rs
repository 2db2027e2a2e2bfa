//! Which threads are worth a look. Looking at hundreds of sleepers at every tick would cost more
//! than sampling, so they are left alone until their process's clock shows that one has run.

use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;

/// So many threads are watched whatever they do.
const ALWAYS_WATCHED: usize = 16;
/// Running earns a thread this many times as long of being watched, up to a limit.
const ATTENTION_FOR_RUNNING: u64 = 500;
const LONGEST_ATTENTION: u64 = 2_000_000_000;
const FIRST_ATTENTION: u64 = 20_000_000;
/// The sleepers of a process are searched once so much of its time is unexplained.
const WORTH_A_SEARCH: i64 = 300_000;
/// The clocks advance with the scheduler's tick, so reading them more often tells little.
const BETWEEN_CHECKS: u64 = 2_000_000;
/// The kernel adds up all threads for a reading. While no sleeper stirs, the time between readings
/// grows to a tenth of that quiet, up to this much for each sleeper.
const PAUSE_FOR_EACH_SLEEPER: u64 = 25_000;

struct Process {
    clock: Option<ClockId>,
    last_reading: u64,
    /// Its running time that none of its threads was seen to use.
    unexplained: i64,
    worth_a_search: i64,
    threads: usize,
    sleepers: HashSet<i32>,
}

#[derive(Default)]
pub(in crate::capture) struct Attention {
    processes: HashMap<i32, Process>,
    /// Each thread's process, and until when it is watched.
    watched: HashMap<i32, (i32, u64)>,
    next_check: u64,
    last_stir: u64,
    last_run: u64,
    misses_nothing: bool,
}

impl Attention {
    /// One that searches for a sleeper however briefly that has run.
    pub fn missing_nothing() -> Self {
        Self { misses_nothing: true, ..Self::default() }
    }

    pub fn add(&mut self, pid: i32, tid: i32, now: u64) {
        let process = self.processes.entry(pid).or_insert_with(|| {
            let clock = clock_getcpuclockid(Pid::from_raw(pid)).ok();
            let last_reading = read(clock).unwrap_or(0);
            let sleepers = HashSet::new();
            let worth_a_search = if self.misses_nothing { 1 } else { WORTH_A_SEARCH };
            Process { clock, last_reading, unexplained: 0, worth_a_search, threads: 0, sleepers }
        });
        process.threads += 1;
        (self.last_stir, self.last_run) = (now, now);
        self.watched.insert(tid, (pid, now + FIRST_ATTENTION));
    }

    /// Returns whether that was the last thread of its process.
    pub fn remove(&mut self, pid: i32, tid: i32) -> bool {
        self.watched.remove(&tid);
        let Some(process) = self.processes.get_mut(&pid) else { return true };
        process.sleepers.remove(&tid);
        process.threads -= 1;
        process.threads == 0 && self.processes.remove(&pid).is_some()
    }

    /// Takes note that a thread has run for `nanoseconds` more.
    pub fn saw_run(&mut self, pid: i32, tid: i32, nanoseconds: u64, now: u64) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        process.unexplained -= nanoseconds as i64;
        self.last_run = now;
        if process.sleepers.remove(&tid) {
            self.last_stir = now;
            self.next_check = self.next_check.min(now + BETWEEN_CHECKS);
        }
        let (_, until) = self.watched.entry(tid).or_insert((pid, now));
        let earned = nanoseconds.saturating_mul(ATTENTION_FOR_RUNNING);
        *until = (*until).max(now).saturating_add(earned).min(now + LONGEST_ATTENTION);
    }

    /// Watches a sleeper that has woken, and waits for a CPU.
    pub fn saw_wake(&mut self, pid: i32, tid: i32, now: u64) {
        self.saw_run(pid, tid, 0, now);
        self.watched.insert(tid, (pid, now + LONGEST_ATTENTION));
    }

    /// For how long no thread has been seen to run.
    pub fn quiet_for(&self, now: u64) -> u64 {
        now.saturating_sub(self.last_run)
    }

    /// The threads to look at now. Those that have long been idle become sleepers.
    pub fn watched(&mut self, now: u64) -> Vec<i32> {
        let mut expired: Vec<_> = match self.watched.len() {
            ..=ALWAYS_WATCHED => Vec::new(),
            _ => self.watched.iter().filter(|(_, (_, until))| *until < now).collect(),
        };
        expired.sort_unstable_by_key(|(_, (_, until))| *until);
        expired.truncate(self.watched.len().saturating_sub(ALWAYS_WATCHED));
        let expired: Vec<_> = expired.into_iter().map(|(tid, (pid, _))| (*pid, *tid)).collect();
        for (pid, tid) in expired {
            self.watched.remove(&tid);
            self.processes.entry(pid).and_modify(|process| _ = process.sleepers.insert(tid));
        }
        self.watched.keys().copied().collect()
    }

    /// Reads the clocks of the processes that have sleepers, if it is time to. Looks that follow
    /// explain what the watched threads have used.
    pub fn read_clocks(&mut self, now: u64) -> bool {
        if now < self.next_check {
            return false;
        }
        let sleepers: usize = self.processes.values().map(|process| process.sleepers.len()).sum();
        let pause =
            (now.saturating_sub(self.last_stir) / 10).min(sleepers as u64 * PAUSE_FOR_EACH_SLEEPER);
        self.next_check = now + pause.max(BETWEEN_CHECKS);
        for process in self.processes.values_mut().filter(|process| !process.sleepers.is_empty()) {
            let reading = read(process.clock).unwrap_or(process.last_reading);
            process.unexplained += reading.saturating_sub(process.last_reading) as i64;
            process.last_reading = reading;
        }
        true
    }

    /// The sleepers of the processes in which one seems to have run.
    pub fn suspects(&self) -> Vec<i32> {
        let stirring = self.processes.values().filter(|process| process.is_stirring());
        stirring.flat_map(|process| &process.sleepers).copied().collect()
    }

    /// After a search that `took` so long. What is still unexplained belongs to threads that have
    /// ended or are not traced.
    pub fn searched(&mut self, took: u64) {
        let stirring = self.processes.values_mut().filter(|process| process.is_stirring());
        stirring.for_each(|process| process.unexplained = 0);
        self.next_check += 8 * took;
    }
}

impl Process {
    fn is_stirring(&self) -> bool {
        self.unexplained >= self.worth_a_search && !self.sleepers.is_empty()
    }
}

fn read(clock: Option<ClockId>) -> Option<u64> {
    Some(Duration::from(clock?.now().ok()?).as_nanos() as u64)
}
