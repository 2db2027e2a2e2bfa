//! The thread that keeps looking at the stacks that have been cut. It starts with the first.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use hashbrown::HashMap;

use super::cut_sample::Slot;
use super::guard::{Guard, Quiet};
use super::look::{Look, PAGE};
use super::lookout::{Expected, Lookout, Stack, after_rest};
use super::watched::{LARGE_FRAME, LargeFrame, WatchedStack};
use super::{LONGEST_STACK, MOST_REMEMBERED, stack_pointer, worth_reading};
use crate::capture::pipeline::{join, spawn, waiting};
use crate::event::Sample;
use crate::sys::{favour_this_thread, now};

/// Nanoseconds between rounds of looks. They vary, so as not to keep step with the program.
const BETWEEN_ROUNDS: Range<u64> = 250_000..450_000;
/// Threads that their sampler looks at need no rounds, but their old looks must go.
const BETWEEN_TIDYING: u64 = 10_000_000;
/// After a look that holds its thread up, the next waits so many times as long as that took.
const REST_AFTER_STOP: u64 = 5;
/// A round that seems longer has probably been preempted.
const LONGEST_REST: u64 = 1_000_000;
/// A thread is watched for so long after it last needed it: the longer, the more it has.
const INTEREST: Range<u64> = 500_000_000..4_000_000_000;
const INTEREST_OF_SAMPLE: u64 = 10_000_000;
/// For so long after any thread has needed it, others are watched from their first deep sample.
const ALERTNESS: u64 = 5_000_000_000;
const DISTRUST: u64 = 1_000_000_000;
const MOST_THREADS: usize = 32;
const MOST_BYTES: usize = 128 << 20;

#[derive(Default)]
struct State {
    threads: HashMap<i32, WatchedStack>,
    /// By thread.
    expected: HashMap<i32, Expected>,
    /// By program. A build runs the same compiler many times.
    large_frames: HashMap<PathBuf, Vec<LargeFrame>>,
    worker: Option<JoinHandle<()>>,
    must_end: bool,
}

#[derive(Default)]
pub(in crate::capture::pipeline) struct Watcher {
    state: Mutex<State>,
    changed: Condvar,
    alert_until: AtomicU64,
}

impl Watcher {
    /// Says that a thread keeps needing completion.
    pub(super) fn alert(&self) {
        self.alert_until.store(now() + ALERTNESS, Relaxed);
    }

    /// Whether one did shortly before `time`.
    pub fn is_alert(&self, time: u64) -> bool {
        time < self.alert_until.load(Relaxed)
    }

    /// Has the thread of a `sample` that is not unwound yet watched, if its stack is larger than the
    /// copy, which had `room` bytes. It never waits: the next sample will do as well.
    pub fn expect(&self, sample: &Sample, room: usize) {
        if let Some(sp) = stack_pointer(sample).filter(|_| !sample.stack.is_empty())
            && let Ok(mut state) = self.state.try_lock()
        {
            let expected = Expected::new(sample.origin.time, sp, sample.stack.len(), room);
            state.expected.insert(sample.origin.tid, expected);
            drop(state);
            self.changed.notify_one();
        }
    }

    /// The same for a thread that stands still for its sample, and is looked at before it goes on.
    pub fn look_at_stopped(&self, tid: i32, sample: Expected, lookout: &mut Lookout) {
        if !self.watch_if_deep(tid, &sample, lookout) {
            return;
        }
        let Expected { time, copied, .. } = sample;
        let mut state = self.lock();
        let Some(watched) = state.threads.get_mut(&tid) else { return };
        watched.is_traced = true;
        let is_copied = (copied.start..=copied.end).contains(&watched.stack.end);
        if is_copied || !(watched.next_stopped_look..watched.wanted_until).contains(&time) {
            return;
        }
        let (ranges, previous) = (watched.ranges(), watched.looks.back().cloned());
        drop(state);
        let began = now();
        let mut look = Look::take(tid, &ranges, previous.as_deref(), &mut lookout.buffer);
        look.iter_mut().for_each(|look| look.of_sample = Some(time));
        self.lock().threads.entry(tid).and_modify(|watched| {
            watched.next_stopped_look = after_rest(began, REST_AFTER_STOP);
            watched.add(look);
        });
        // That thread forgets old looks.
        self.changed.notify_one();
    }

    /// Has the stack of `tid` watched from `start` on, for less than `longest` bytes. Returns the
    /// looks from `during` that time and the nearest on each side, and what its guard knows.
    pub(super) fn watch(
        self: &Arc<Self>,
        tid: i32,
        start: u64,
        longest: u64,
        during: Range<u64>,
    ) -> (Vec<Arc<Look>>, Option<Quiet>) {
        let start = start / PAGE * PAGE;
        let is_same_stack = |watched: &&mut WatchedStack| {
            (start..start.saturating_add(longest)).contains(&watched.stack.end)
        };
        let mut state = self.lock();
        if state.worker.is_none() && !state.must_end {
            let watcher = self.clone();
            state.worker = spawn("complete", move || watcher.run()).ok();
        }
        if let Some(watched) = state.threads.get_mut(&tid).filter(is_same_stack) {
            // It creeps back up, in case the stack has become shallower for good.
            watched.stack.start = (watched.stack.start + PAGE / 16).min(start);
            let time = now();
            let longer = watched.wanted_until + INTEREST_OF_SAMPLE;
            watched.wanted_until = longer.clamp(time + INTEREST.start, time + INTEREST.end);
            let first = watched.looks.partition_point(|look| look.began < during.start);
            let last = watched.looks.partition_point(|look| look.began < during.end);
            let looks = watched.looks.iter().take(last + 1).skip(first.saturating_sub(1));
            let looks = looks.cloned().collect();
            return (looks, watched.guard.as_ref().map(Guard::quiet));
        }
        drop(state);
        // A thread that is gone is noted too, so that it is asked for only once.
        let Stack { mapping, program } = Stack::around(tid, start).unwrap_or_default();
        let mut state = self.lock();
        state.begin(tid, start..mapping.end.clamp(start, start + longest - PAGE), program);
        self.changed.notify_one();
        (Vec::new(), None)
    }

    /// See [`WatchedStack::learn`].
    pub(super) fn learn(&self, tid: i32, end: u64, unwound: &Result<Vec<Slot>, Option<u64>>) {
        let State { threads, large_frames, .. } = &mut *self.lock();
        if let Some(watched) = threads.get_mut(&tid) {
            watched.learn(end, unwound);
            if !watched.large_frames.is_empty() && large_frames.len() < MOST_REMEMBERED {
                large_frames.insert(watched.program.clone(), watched.large_frames.clone());
            }
        }
    }

    /// Whether the callers at `place` flicker at `time`, or did shortly before.
    pub(super) fn is_restless(&self, tid: i32, place: u64, time: u64, flickers: bool) -> bool {
        let mut state = self.lock();
        let Some(WatchedStack { restless, .. }) = state.threads.get_mut(&tid) else { return true };
        if flickers {
            restless.retain(|_, until| *until > time);
            restless.insert(place, time + DISTRUST);
        }
        restless.get(&place).is_some_and(|until| *until > time)
    }

    /// Ends its thread. The looks stay.
    pub fn stop(&self) {
        let mut state = self.lock();
        state.must_end = true;
        let worker = state.worker.take();
        drop(state);
        self.changed.notify_one();
        worker.map(join);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn run(&self) {
        favour_this_thread();
        let mut lookout = Lookout::default();
        let is_idle = |state: &mut State| {
            state.threads.is_empty() && state.expected.is_empty() && !state.must_end
        };
        while waiting(|| self.changed.wait_while(self.lock(), is_idle))
            .is_ok_and(|state| !state.must_end)
        {
            let began = now();
            let span = tracing::info_span!("record.complete").entered();
            let expected = std::mem::take(&mut self.lock().expected);
            expected
                .iter()
                .for_each(|(tid, sample)| _ = self.watch_if_deep(*tid, sample, &mut lookout));
            self.look_at_all(&mut lookout.buffer);
            let is_traced = |watched: &WatchedStack| watched.is_traced;
            let are_all_traced = expected.is_empty() && self.lock().threads.values().all(is_traced);
            drop(span);
            // It rests for as long as it has read, so as to leave half of its CPU to others.
            let took = now() - began;
            let pause = match are_all_traced {
                true => BETWEEN_TIDYING,
                false => {
                    fastrand::u64(BETWEEN_ROUNDS).saturating_sub(took).max(took.min(LONGEST_REST))
                }
            };
            waiting(|| std::thread::sleep(Duration::from_nanos(pause)));
        }
    }

    /// Returns whether the sample's stack was found.
    fn watch_if_deep(&self, tid: i32, sample: &Expected, lookout: &mut Lookout) -> bool {
        let &Expected { time, ref copied, is_full } = sample;
        let Some(stack) = lookout.stack_of(tid, copied.start) else { return false };
        let end = stack.mapping.end;
        // Above a thread's frames lie its own variables, often in untouched pages.
        let slack = if is_full { 0 } else { LARGE_FRAME };
        let is_deep = (slack + 1..LONGEST_STACK - (copied.end - copied.start))
            .contains(&end.saturating_sub(copied.end));
        let start = worth_reading(copied.clone()) / PAGE * PAGE;
        let mut state = self.lock();
        if is_deep && !state.threads.contains_key(&tid) {
            state.begin(tid, start..end, stack.program.clone());
        }
        let State { threads, large_frames, .. } = &mut *state;
        if let Some(watched) = threads.get_mut(&tid) {
            watched.was_sampled(time);
            if is_deep && watched.stack.end == end {
                watched.stack.start = watched.stack.start.min(start);
                watched.wanted_until = watched.wanted_until.max(now() + INTEREST.start);
                large_frames.get(&watched.program).inspect(|usual| watched.guess(usual));
                watched.was_deep(time, copied.end);
            }
        }
        true
    }

    fn look_at_all(&self, buffer: &mut Vec<u8>) {
        let time = now();
        let mut state = self.lock();
        let allowance = MOST_BYTES / state.threads.len().max(1);
        state.threads.retain(|_, watched| watched.forget_old(time, allowance));
        let mut wanted = Vec::new();
        for (tid, watched) in &mut state.threads {
            if watched.wanted_until > time && !watched.is_traced && watched.keep_watch(*tid, time) {
                wanted.push((*tid, watched.ranges(), watched.looks.back().cloned()));
            }
        }
        drop(state);
        for (tid, ranges, previous) in wanted {
            let look = Look::take(tid, &ranges, previous.as_deref(), buffer);
            // Its sampler may have taken over meanwhile, and looks must stay in order.
            if let Some(watched) =
                self.lock().threads.get_mut(&tid).filter(|watched| !watched.is_traced)
            {
                watched.add(look);
            }
        }
    }
}

impl State {
    /// Watches `stack`, unless too many are watched already.
    fn begin(&mut self, tid: i32, stack: Range<u64>, program: PathBuf) {
        let time = now();
        let is_wanted = |watched: &&WatchedStack| watched.wanted_until > time && watched.runs(time);
        if self.threads.values().filter(is_wanted).count() < MOST_THREADS {
            let wanted_until = time + INTEREST.start;
            let watched = WatchedStack { stack, program, wanted_until, ..WatchedStack::default() };
            self.threads.insert(tid, watched);
        }
    }
}
