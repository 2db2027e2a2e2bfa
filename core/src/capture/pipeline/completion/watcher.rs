//! The thread that keeps looking at the stacks that have been cut. It starts with the first.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use hashbrown::HashMap;

use super::look::{Look, PAGE};
use crate::capture::existing::parse_mapping;
use crate::capture::pipeline::{join, spawn, waiting};
use crate::sys::{favour_this_thread, now};

/// Nanoseconds between rounds of looks. They vary, so as not to keep step with the program.
const BETWEEN_ROUNDS: Range<u64> = 250_000..450_000;
/// A thread is watched for so long after it last needed it: the longer, the more it has.
const INTEREST: Range<u64> = 500_000_000..4_000_000_000;
const INTEREST_OF_SAMPLE: u64 = 10_000_000;
/// A look is kept until the samples around it are likely to have been unwound.
const RETENTION: u64 = 1_500_000_000;
const DISTRUST: u64 = 1_000_000_000;
const MOST_THREADS: usize = 32;
const MOST_BYTES: usize = 128 << 20;
/// No more of one stack is read.
pub(super) const LONGEST_STACK: u64 = 4 << 20;
/// The inside of a larger frame is not read again, but for a margin at each end.
const LARGE_FRAME: u64 = 64 << 10;
const MARGIN: u64 = 24 << 10;

struct Watched {
    /// From the lowest address that is wanted to the end of the stack.
    stack: Range<u64>,
    holes: Vec<Range<u64>>,
    wanted_until: u64,
    /// Places whose callers have changed briefly, and until when they are distrusted.
    restless: HashMap<u64, u64>,
    looks: VecDeque<Arc<Look>>,
    bytes: usize,
}

#[derive(Default)]
struct State {
    threads: HashMap<i32, Watched>,
    worker: Option<JoinHandle<()>>,
    must_end: bool,
}

#[derive(Default)]
pub(in crate::capture::pipeline) struct Watcher {
    state: Mutex<State>,
    changed: Condvar,
}

impl Watcher {
    /// Has the stack of `tid` watched from `sp` on, for less than `longest` bytes, and returns the
    /// looks from `during` that time.
    pub(super) fn watch(
        self: &Arc<Self>,
        tid: i32,
        sp: u64,
        longest: u64,
        during: Range<u64>,
    ) -> Vec<Arc<Look>> {
        let start = sp / PAGE * PAGE;
        let is_same_stack = |watched: &&mut Watched| {
            (start..start.saturating_add(longest)).contains(&watched.stack.end)
        };
        let mut state = self.lock();
        if let Some(watched) = state.threads.get_mut(&tid).filter(is_same_stack) {
            // It creeps back up, in case the stack has become shallower for good.
            watched.stack.start = (watched.stack.start + PAGE / 16).min(start);
            let (time, longer) = (now(), watched.wanted_until + INTEREST_OF_SAMPLE);
            watched.wanted_until = longer.clamp(time + INTEREST.start, time + INTEREST.end);
            let looks = watched.looks.iter().filter(|look| during.contains(&look.began));
            return looks.cloned().collect();
        }
        let time = now();
        let is_wanted = |watched: &&Watched| watched.wanted_until > time;
        if state.threads.values().filter(is_wanted).count() < MOST_THREADS && !state.must_end {
            drop(state);
            self.begin(tid, start, longest);
        }
        Vec::new()
    }

    fn begin(self: &Arc<Self>, tid: i32, start: u64, longest: u64) {
        let maps = std::fs::read(format!("/proc/{tid}/maps")).unwrap_or_default();
        let mut mappings =
            maps.split(|byte| *byte == b'\n').filter_map(|line| parse_mapping(tid, line));
        let stack = mappings.find(|mmap| (mmap.start..mmap.start + mmap.length).contains(&start));
        // A thread that is gone is noted too, so that it is asked for only once.
        let end =
            stack.map_or(start, |mmap| (mmap.start + mmap.length).min(start + longest - PAGE));
        let (holes, looks, wanted_until) = (Vec::new(), VecDeque::new(), now() + INTEREST.start);
        let mut state = self.lock();
        state.threads.insert(
            tid,
            Watched {
                stack: start..end,
                holes,
                wanted_until,
                restless: HashMap::new(),
                looks,
                bytes: 0,
            },
        );
        if state.worker.is_none() && !state.must_end {
            let watcher = self.clone();
            state.worker = spawn("complete", move || watcher.run()).ok();
        }
        self.changed.notify_one();
    }

    /// Takes note of the `addresses` that unwinding has asked for, in order. If one was missing,
    /// no part of the stack is left out any more.
    pub(super) fn learn(&self, tid: i32, from: u64, addresses: Option<impl Iterator<Item = u64>>) {
        let (mut holes, mut last) = (Vec::new(), from);
        for address in addresses.into_iter().flatten() {
            if address.saturating_sub(last) > LARGE_FRAME + 2 * MARGIN {
                holes
                    .push((last + MARGIN).next_multiple_of(PAGE)..(address - MARGIN) / PAGE * PAGE);
            }
            last = last.max(address);
        }
        self.lock().threads.entry(tid).and_modify(|watched| watched.holes = holes);
    }

    /// Whether the callers at `place` flicker at `time`, or did shortly before.
    pub(super) fn is_restless(&self, tid: i32, place: u64, time: u64, flickers: bool) -> bool {
        let mut state = self.lock();
        let Some(Watched { restless, .. }) = state.threads.get_mut(&tid) else { return true };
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
        let mut buffer = Vec::new();
        loop {
            let is_idle = |state: &mut State| state.threads.is_empty() && !state.must_end;
            let state = waiting(|| self.changed.wait_while(self.lock(), is_idle));
            if state.is_ok_and(|state| !state.must_end) {
                let began = now();
                tracing::info_span!("record.complete").in_scope(|| self.look_at_all(&mut buffer));
                // However much there is to read, it takes no more than half of a CPU.
                let took = now() - began;
                let pause = fastrand::u64(BETWEEN_ROUNDS).saturating_sub(took).max(took);
                waiting(|| std::thread::sleep(Duration::from_nanos(pause)));
            } else {
                return;
            }
        }
    }

    fn look_at_all(&self, buffer: &mut Vec<u8>) {
        let time = now();
        let mut state = self.lock();
        let allowance = MOST_BYTES / state.threads.len().max(1);
        state.threads.retain(|_, watched| watched.forget_old(time, allowance));
        let wanted = state.threads.iter().filter(|(_, watched)| watched.wanted_until > time);
        let wanted: Vec<_> = wanted
            .map(|(tid, watched)| (*tid, watched.ranges(), watched.looks.back().cloned()))
            .collect();
        drop(state);
        for (tid, ranges, previous) in wanted {
            let look = Look::take(tid, &ranges, previous.as_deref(), buffer);
            self.lock().threads.entry(tid).and_modify(|watched| match look {
                Some(look) => {
                    watched.bytes += look.own_bytes;
                    watched.looks.push_back(Arc::new(look));
                }
                None => watched.wanted_until = 0,
            });
        }
    }
}

impl Watched {
    fn ranges(&self) -> Vec<Range<u64>> {
        let (mut ranges, mut start) = (Vec::new(), self.stack.start / PAGE * PAGE);
        for hole in &self.holes {
            ranges.push(start..hole.start.min(self.stack.end));
            start = start.max(hole.end);
        }
        ranges.push(start..self.stack.end);
        ranges.retain(|range| !range.is_empty());
        ranges
    }

    /// Returns whether anything is left to do or to keep.
    fn forget_old(&mut self, now: u64, allowance: usize) -> bool {
        while let Some(oldest) = self.looks.front()
            && (oldest.ended + RETENTION < now || self.bytes > allowance)
        {
            self.bytes -= oldest.own_bytes;
            self.looks.pop_front();
        }
        self.wanted_until > now || !self.looks.is_empty()
    }
}
