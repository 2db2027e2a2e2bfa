//! Follows each thread from state to state.
//!
//! A stretch counts as what it seemed only if the signal that ends it fits, and no gap can hide
//! another. Every moment of a thread's life goes to exactly one state.

use hashbrown::{HashMap, HashSet};

use super::lanes::Lanes;
use super::signal::{Signal, What};
use super::spans::Spans;
use super::{Delays, Interval, Parallelism, State, StateTimes, ThreadTimes, Wait};
use crate::load::{Catalog, Filters};
use crate::process::ThreadId;

/// A thread may still be seen for a moment after its exit. Later, its number is another's.
const AFTERLIFE: u64 = 1_000_000_000;
/// A thread can be woken while it is leaving its CPU. An older wake-up kept it from leaving.
const TIME_TO_LEAVE: u64 = 50_000;

pub(super) struct Life {
    pub thread: ThreadTimes,
    /// Whether it did anything while it was recorded.
    pub active: bool,
    /// `None` once it has ended.
    state: Option<State>,
    since: u64,
    cpu: Option<u32>,
    woken: Option<(u64, Option<ThreadId>)>,
    passes_filters: bool,
}

#[derive(Default)]
pub(super) struct Tracker {
    pub lives: Vec<Life>,
    pub lanes: Lanes,
    pub gaps: Spans,
    /// The same by the CPU whose records are missing, where that is known.
    pub gaps_by_cpu: HashMap<Option<u32>, Spans>,
    pub parallelism: Parallelism,
    /// By waker and index into `lives`.
    pub wake_ups: HashMap<(Option<ThreadId>, usize), Delays>,
    pub has_switches: bool,
    filters: Filters,
    /// The times that the filters allow.
    windows: Spans,
    by_tid: HashMap<i32, usize>,
    running: HashSet<usize>,
    running_at_start: HashSet<i32>,
    alive: usize,
    start: u64,
    now: u64,
}

impl Tracker {
    pub fn new(filters: &Filters, lanes: Lanes) -> Self {
        let mut spans: Vec<_> =
            filters.time.as_ref().map_or(vec![(0, u64::MAX)], |it| it.spans().collect());
        spans.sort_by_key(|(_, end)| *end);
        let mut windows = Spans::default();
        spans.into_iter().for_each(|(start, end)| windows.add(start, end));
        Self { filters: filters.clone(), windows, lanes, ..Self::default() }
    }

    /// Sets the time from which switches were recorded. What a thread does first in `ahead` tells
    /// whether it had a CPU then.
    pub fn begin<'a>(&mut self, start: u64, ahead: impl Iterator<Item = &'a Signal>) {
        (self.start, self.now) = (start, start);
        let mut seen = HashSet::new();
        let telling = ahead.filter(|it| {
            it.time >= start && !matches!(it.what, What::Named | What::Woken(_) | What::GapEnds)
        });
        let firsts = telling.filter(|it| seen.insert(it.tid));
        let running = firsts.filter(|it| !matches!(it.what, What::In | What::Forked));
        self.running_at_start = running.map(|it| it.tid).collect();
    }

    pub fn take(&mut self, signal: Signal, catalog: &Catalog) {
        self.advance(signal.time);
        if signal.what == What::GapEnds {
            return self.forget_who_runs_on(signal.cpu);
        }
        let Some(index) = self.subject(&signal, catalog) else { return };
        let (now, counts) = (self.now, self.counts(&signal));
        let life = &mut self.lives[index];
        let (state, figures) = (life.state, &mut life.thread.figures);
        life.active |= signal.time >= self.start && !matches!(signal.what, What::Named);
        match signal.what {
            What::In => {
                let moved = life.cpu.zip(signal.cpu).is_some_and(|(last, this)| last != this);
                figures.migrations += u64::from(counts && moved);
                let woken = life.woken.take().filter(|_| counts && state == Some(State::Blocked));
                if let Some((time, waker)) = woken
                    && self.gaps.within(time, now).next().is_none()
                {
                    let delay = now - time.max(life.since);
                    let delays = Delays { count: 1, total: delay, longest: delay };
                    figures.wake_ups += delays;
                    *self.wake_ups.entry((waker, index)).or_default() += delays;
                }
                self.change(index, state != Some(State::Running), Some(State::Running));
                self.lives[index].cpu = signal.cpu;
            }
            What::Out { preempted } => {
                figures.forced_switches += u64::from(counts && preempted);
                figures.voluntary_switches += u64::from(counts && !preempted);
                let next = if preempted { State::Preempted } else { State::Blocked };
                life.woken.take_if(|(time, _)| now - *time > TIME_TO_LEAVE);
                self.leave(index, signal.cpu, Some(next));
            }
            What::Exited if signal.time < self.start => self.change(index, true, None),
            What::Exited => self.leave(index, signal.cpu, None),
            What::Sampled { kernel } => {
                figures.kernel_samples += u64::from(counts && kernel);
                figures.user_samples += u64::from(counts && !kernel);
                self.see_running(index, signal.cpu);
            }
            What::Executed if signal.time >= self.start => self.see_running(index, signal.cpu),
            What::Woken(waker) => life.woken = Some((now, waker)),
            What::Executed | What::Forked | What::Named | What::GapEnds => {}
        }
    }

    /// Ends the stretches of the threads that outlive the recording.
    pub fn end(&mut self, time: u64) {
        self.advance(time);
        (0..self.lives.len()).for_each(|index| self.change(index, true, None));
    }

    fn counts(&self, signal: &Signal) -> bool {
        self.allows_cpu(signal.cpu)
            && self.windows.within(signal.time, signal.time.saturating_add(1)).next().is_some()
    }

    fn allows_cpu(&self, cpu: Option<u32>) -> bool {
        let allowed = &self.filters.cpus;
        allowed.is_empty() || cpu.is_some_and(|cpu| allowed.iter().any(|it| it.contains(&cpu)))
    }

    fn advance(&mut self, time: u64) {
        if time > self.now && self.alive > 0 {
            let counted = |life: &&Life| life.passes_filters && self.allows_cpu(life.cpu);
            let level = self.running.iter().map(|it| &self.lives[*it]).filter(counted).count();
            let Parallelism { levels, unknown } = &mut self.parallelism;
            levels.resize(levels.len().max(level + 1), 0);
            for (start, end) in self.windows.within(self.now, time) {
                let missing: u64 = self.gaps.within(start, end).map(|(from, to)| to - from).sum();
                *unknown += missing;
                levels[level] += end - start - missing;
            }
        }
        self.now = self.now.max(time);
    }

    /// The living thread that `signal` is about, which may be new.
    fn subject(&mut self, signal: &Signal, catalog: &Catalog) -> Option<usize> {
        let known = self.by_tid.get(&signal.tid).copied();
        let living = known.filter(|index| self.lives[*index].state.is_some());
        let has_just_ended = known.is_some_and(|it| self.now - self.lives[it].since < AFTERLIFE);
        let index = match (signal.what, living) {
            (What::Forked, _) if signal.time >= self.start => {
                living.into_iter().for_each(|earlier| self.change(earlier, false, None));
                self.add(signal.tid, State::Preempted)
            }
            (_, Some(index)) => index,
            (What::Woken(_) | What::Exited, None) => return None,
            _ if signal.time < self.start && self.running_at_start.contains(&signal.tid) => {
                self.add(signal.tid, State::Running)
            }
            _ if signal.time < self.start => self.add(signal.tid, State::Blocked),
            (What::Executed, None) => {
                // Any thread that calls exec takes over the number of its process.
                let is_caller = |index: &usize| self.lives[*index].thread.pid == signal.tid;
                if let Some(caller) = self.running.iter().copied().find(is_caller) {
                    self.change(caller, true, None);
                }
                self.add(signal.tid, State::Unknown)
            }
            _ if has_just_ended => return None,
            _ => self.add(signal.tid, State::Unknown),
        };
        let life = &mut self.lives[index];
        if let Some(id) = signal.id.filter(|id| life.thread.ids.last() != Some(id)) {
            life.thread.ids.push(id);
            life.thread.pid = catalog[id].pid;
            life.passes_filters = self.filters.allows_thread(&catalog[id]);
        }
        Some(index)
    }

    fn add(&mut self, tid: i32, state: State) -> usize {
        let (index, since) = (self.lives.len(), self.now);
        let state = Some(if self.has_switches { state } else { State::Unknown });
        let thread = ThreadTimes { pid: -1, tid, start: u64::MAX, ..ThreadTimes::default() };
        let (cpu, woken, active, passes_filters) = (None, None, false, false);
        self.lives.push(Life { thread, active, state, since, cpu, woken, passes_filters });
        self.by_tid.insert(tid, index);
        self.running.extend((state == Some(State::Running)).then_some(index));
        self.alive += 1;
        index
    }

    fn see_running(&mut self, index: usize, cpu: Option<u32>) {
        if self.has_switches && self.lives[index].state == Some(State::Unknown) {
            self.change(index, true, Some(State::Running));
            self.lives[index].cpu = cpu;
        } else if self.lives[index].cpu.is_none() {
            self.lives[index].cpu = cpu;
        }
    }

    fn leave(&mut self, index: usize, cpu: Option<u32>, next: Option<State>) {
        let life = &mut self.lives[index];
        let fits = life.state == Some(State::Running) && life.cpu.is_none_or(|it| Some(it) == cpu);
        life.cpu = cpu;
        self.change(index, fits, next);
    }

    fn forget_who_runs_on(&mut self, cpu: Option<u32>) {
        for index in self.running.clone() {
            if may_be_same(self.lives[index].cpu, cpu) {
                self.change(index, true, Some(State::Unknown));
            }
        }
    }

    /// Until when the state of `life` is certain. A running thread may have left its CPU in a gap
    /// of that CPU, and a waiting one may have run in a gap of any.
    fn certain_until(&self, life: &Life) -> u64 {
        let start_of_first = |gaps: &Spans| Some(gaps.within(life.since, self.now).next()?.0);
        let gap = start_of_first(&self.gaps).and_then(|start| match life.state {
            Some(State::Running) => {
                let own = self.gaps_by_cpu.iter().filter(|(cpu, _)| may_be_same(life.cpu, **cpu));
                own.filter_map(|(_, gaps)| start_of_first(gaps)).min()
            }
            _ => Some(start),
        });
        gap.unwrap_or(self.now)
    }

    /// Ends the thread's stretch now. It is unknown unless it `fits` what ends it.
    fn change(&mut self, index: usize, fits: bool, next: Option<State>) {
        let Some(state) = self.lives[index].state else { return };
        if fits {
            self.credit(index, state, self.certain_until(&self.lives[index]));
        }
        self.credit(index, State::Unknown, self.now);
        self.lives[index].state = next;
        self.alive -= usize::from(next.is_none());
        if next == Some(State::Running) {
            self.running.insert(index);
        } else {
            self.running.remove(&index);
        }
    }

    fn credit(&mut self, index: usize, state: State, until: u64) {
        let since = std::mem::replace(&mut self.lives[index].since, until);
        if since == until || !self.allows_cpu(self.lives[index].cpu) {
            return;
        }
        let thread = &mut self.lives[index].thread;
        for (start, end) in self.windows.within(since, until).filter(|(start, end)| start < end) {
            let times = StateTimes::of(state, end - start);
            (thread.start, thread.end) = (thread.start.min(start), end);
            thread.figures.times += times;
            if matches!(state, State::Preempted | State::Blocked) {
                thread.figures.note_wait(Wait { start, length: end - start, state });
            }
            self.lanes.push(index, Interval { start, end, times });
        }
    }
}

fn may_be_same(one: Option<u32>, other: Option<u32>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}
