//! Follows each thread's life, and gives every moment of it to exactly one state.

use hashbrown::{HashMap, HashSet};

use super::signal::{Signal, What};
use super::timelines::Timelines;
use super::{Delays, Interval, Parallelism, State, StateTimes, ThreadTimes, Wait};
use crate::load::{Catalog, Filters};
use crate::process::ThreadId;
use crate::schedule::{Losses, Spans, Standing, Stretch};

/// A thread may still be seen for a moment after its exit. Later, its number is another's.
const AFTERLIFE: u64 = 1_000_000_000;
/// A thread can be woken while it is leaving its CPU. An older wake-up kept it from leaving.
const TIME_TO_LEAVE: u64 = 50_000;

pub(super) struct Life {
    pub thread: ThreadTimes,
    /// Whether it did anything while it was recorded.
    pub active: bool,
    standing: Standing,
    has_ended: bool,
    woken: Option<(u64, Option<ThreadId>)>,
    passes_filters: bool,
}

#[derive(Default)]
pub(super) struct Tracker {
    pub lives: Vec<Life>,
    pub timelines: Timelines,
    pub losses: Losses,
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
    pub fn new(filters: &Filters, timelines: Timelines) -> Self {
        let mut spans: Vec<_> =
            filters.time.as_ref().map_or(vec![(0, u64::MAX)], |ranges| ranges.spans().collect());
        spans.sort_by_key(|(_, end)| *end);
        let mut windows = Spans::default();
        spans.into_iter().for_each(|(start, end)| windows.add(start, end));
        Self { filters: filters.clone(), windows, timelines, ..Self::default() }
    }

    /// Sets the time from which switches were recorded. What a thread does first in `ahead` tells
    /// whether it had a CPU then.
    pub fn begin<'a>(&mut self, start: u64, ahead: impl Iterator<Item = &'a Signal>) {
        (self.start, self.now) = (start, start);
        let mut seen = HashSet::new();
        let telling = ahead.filter(|signal| {
            signal.time >= start
                && !matches!(signal.what, What::Named | What::Woken(_) | What::GapEnds)
        });
        let firsts = telling.filter(|signal| seen.insert(signal.tid));
        let running = firsts.filter(|signal| !matches!(signal.what, What::In | What::Forked));
        self.running_at_start = running.map(|signal| signal.tid).collect();
    }

    pub fn take(&mut self, signal: Signal, catalog: &Catalog) {
        self.advance(signal.time);
        if signal.what == What::GapEnds {
            return self.forget_who_runs_on(signal.cpu);
        }
        let Some(index) = self.subject(&signal, catalog) else { return };
        let now = self.now;
        let counts = self.counts(&signal);
        let life = &mut self.lives[index];
        let standing = &mut life.standing;
        let figures = &mut life.thread.figures;
        life.active |= signal.time >= self.start && !matches!(signal.what, What::Named);
        match signal.what {
            What::In => {
                let moved = standing.cpu.zip(signal.cpu).is_some_and(|(last, this)| last != this);
                figures.migrations += u64::from(counts && moved);
                let woken =
                    life.woken.take().filter(|_| counts && standing.state == State::Blocked);
                if let Some((time, waker)) = woken
                    && self.losses.gaps.within(time, now).next().is_none()
                {
                    let delay = now - time.max(standing.since);
                    let delays = Delays { count: 1, total: delay, longest: delay };
                    figures.wake_ups += delays;
                    *self.wake_ups.entry((waker, index)).or_default() += delays;
                }
                self.change(index, |standing| Some(standing.enter(signal.cpu, now)));
            }
            What::Out { preempted } => {
                figures.forced_switches += u64::from(counts && preempted);
                figures.voluntary_switches += u64::from(counts && !preempted);
                life.woken.take_if(|(time, _)| now - *time > TIME_TO_LEAVE);
                self.change(index, |standing| Some(standing.leave(signal.cpu, preempted, now)));
            }
            What::Exited if signal.time < self.start => self.end_life(index, true),
            What::Exited => {
                self.change(index, |standing| Some(standing.leave(signal.cpu, false, now)));
                self.end_life(index, true);
            }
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
        (0..self.lives.len()).for_each(|index| self.end_life(index, true));
    }

    fn counts(&self, signal: &Signal) -> bool {
        self.allows_cpu(signal.cpu)
            && self.windows.within(signal.time, signal.time.saturating_add(1)).next().is_some()
    }

    fn allows_cpu(&self, cpu: Option<u32>) -> bool {
        let allowed = &self.filters.cpus;
        allowed.is_empty()
            || cpu.is_some_and(|cpu| allowed.iter().any(|range| range.contains(&cpu)))
    }

    fn advance(&mut self, time: u64) {
        if time > self.now && self.alive > 0 {
            let counted = |life: &&Life| life.passes_filters && self.allows_cpu(life.standing.cpu);
            let level =
                self.running.iter().map(|index| &self.lives[*index]).filter(counted).count();
            let Parallelism { levels, unknown } = &mut self.parallelism;
            levels.resize(levels.len().max(level + 1), 0);
            for (start, end) in self.windows.within(self.now, time) {
                let missing: u64 =
                    self.losses.gaps.within(start, end).map(|(from, to)| to - from).sum();
                *unknown += missing;
                levels[level] += end - start - missing;
            }
        }
        self.now = self.now.max(time);
    }

    /// The living thread that `signal` is about, which may be new.
    fn subject(&mut self, signal: &Signal, catalog: &Catalog) -> Option<usize> {
        let known = self.by_tid.get(&signal.tid).copied();
        let living = known.filter(|index| !self.lives[*index].has_ended);
        let has_just_ended =
            known.is_some_and(|index| self.now - self.lives[index].standing.since < AFTERLIFE);
        let index = match (signal.what, living) {
            (What::Forked, _) if signal.time >= self.start => {
                living.into_iter().for_each(|earlier| self.end_life(earlier, false));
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
                    self.end_life(caller, true);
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
        let index = self.lives.len();
        let since = self.now;
        let state = if self.has_switches { state } else { State::Unknown };
        let thread = ThreadTimes { pid: -1, tid, start: u64::MAX, ..ThreadTimes::default() };
        self.lives.push(Life {
            thread,
            active: false,
            standing: Standing::new(state, since),
            has_ended: false,
            woken: None,
            passes_filters: false,
        });
        self.by_tid.insert(tid, index);
        self.running.extend((state == State::Running).then_some(index));
        self.alive += 1;
        index
    }

    fn see_running(&mut self, index: usize, cpu: Option<u32>) {
        let now = self.now;
        let standing = &mut self.lives[index].standing;
        match self.has_switches {
            true => self.change(index, |standing| standing.see_running(cpu, now)),
            false => standing.cpu = standing.cpu.or(cpu),
        }
    }

    fn forget_who_runs_on(&mut self, cpu: Option<u32>) {
        let now = self.now;
        for index in self.running.clone() {
            self.change(index, |standing| standing.doubt(cpu, now));
        }
    }

    /// The last stretch is unknown unless it `fits` what ends it.
    fn end_life(&mut self, index: usize, fits: bool) {
        let now = self.now;
        if !std::mem::replace(&mut self.lives[index].has_ended, true) {
            self.change(index, |standing| Some(standing.change(fits, State::Unknown, now)));
            self.alive -= 1;
        }
    }

    /// Credits the stretch that `step` ends, if it ends one.
    fn change(&mut self, index: usize, step: impl FnOnce(&mut Standing) -> Option<Stretch>) {
        let Some(stretch) = step(&mut self.lives[index].standing) else { return };
        let certain = self.losses.certain_part(stretch);
        self.credit(index, certain);
        self.credit(index, Stretch { state: State::Unknown, start: certain.end, ..stretch });
        if self.lives[index].standing.state == State::Running {
            self.running.insert(index);
        } else {
            self.running.remove(&index);
        }
    }

    fn credit(&mut self, index: usize, Stretch { state, start: since, end: until, cpu }: Stretch) {
        if since == until || !self.allows_cpu(cpu) {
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
            self.timelines.push(index, Interval { start, end, times });
        }
    }
}
