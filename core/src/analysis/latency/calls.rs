//! Each call, with what its thread did meanwhile.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use hashbrown::HashMap;

use super::{Latency, Pairing};
use crate::event::{AttrFlags, Origin, Record};
use crate::load::{LoadedSample, Recording, Sink};
use crate::probe::Passage;
use crate::process::ThreadId;
use crate::schedule::{State, Stretch, ThreadStates};

/// One call that was seen to begin and to end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// Its thread.
    pub tid: i32,
    /// When it began.
    pub start: u64,
    /// Its nanoseconds.
    pub duration: u64,
    /// For how many of those it ran, was preempted and was blocked; `None` if the recording has no
    /// switch records, or lost some meanwhile.
    pub times: Option<[u64; 3]>,
    /// The values that were recorded at its entry, if it is among the slowest.
    pub arguments: Vec<(String, String)>,
}

/// Which calls count as slow.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum SlowerThan {
    /// So many nanoseconds.
    Time(u64),
    /// This percentage of all calls. The slowest call always counts.
    Percentile(f64),
}

impl SlowerThan {
    /// How many of `calls`, which stand slowest first, are slow.
    pub fn count_among(self, calls: &[Call]) -> usize {
        match self {
            Self::Time(limit) => calls.partition_point(|call| call.duration > limit),
            Self::Percentile(percent) => {
                let within = (percent * calls.len() as f64 / 100.0 - 1e-9).ceil() as usize;
                calls.len().saturating_sub(within).max(1).min(calls.len())
            }
        }
    }
}

/// All that is known of a function's calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Calls {
    /// Their durations.
    pub latency: Latency,
    /// Slowest first.
    pub calls: Vec<Call>,
    /// Whether the function is the body of an `async fn`, so that a call is one poll.
    pub are_polls: bool,
}

struct Entered {
    /// Its thread's preempted and blocked time so far.
    away: [u64; 2],
    event: usize,
    raw: Box<[u8]>,
}

/// A duration, an index into the calls, and the event and the raw data of the entry.
type Slow = (u64, usize, usize, Box<[u8]>);

/// The sink that finds [`Calls`].
pub struct CallsBuilder {
    pairing: Pairing,
    states: ThreadStates,
    away: HashMap<i32, [u64; 2]>,
    /// By thread and frame, as the pairing has them.
    open: HashMap<(i32, u64), Vec<Entered>>,
    calls: Vec<Call>,
    slowest: BinaryHeap<Reverse<Slow>>,
    with_arguments: usize,
    are_polls: bool,
}

impl CallsBuilder {
    /// For the function of this name. So many of the slowest calls get their arguments.
    pub fn new(function: &str, with_arguments: usize) -> Self {
        Self {
            pairing: Pairing::new(function),
            states: ThreadStates::default(),
            away: HashMap::new(),
            open: HashMap::new(),
            calls: Vec::new(),
            slowest: BinaryHeap::new(),
            with_arguments,
            are_polls: false,
        }
    }

    /// `None` if the recording lacks a probe on the entry or on the return.
    pub fn finish(self, recording: &Recording) -> Option<Calls> {
        let Self { pairing, states, mut calls, slowest, are_polls, .. } = self;
        for Reverse((_, index, event, raw)) in slowest {
            let hit = recording.probe(event).and_then(|probe| probe.hit(&raw));
            calls[index].arguments = hit.map(|hit| hit.values()).unwrap_or_default();
        }
        let mut attrs = recording.metadata.events.iter().map(|event| &event.attr);
        let has_switches = attrs.any(|attr| attr.flags.contains(AttrFlags::CONTEXT_SWITCH));
        for call in &mut calls {
            let (start, end) = (call.start, call.start + call.duration);
            let whole = Stretch { state: State::Unknown, start, end, cpu: None };
            call.times.take_if(|_| !has_switches || states.certain_part(whole) != whole);
        }
        // Of equal calls, the heap has kept the later.
        calls.reverse();
        calls.sort_by_key(|call| Reverse(call.duration));
        Some(Calls { latency: pairing.finish(recording)?, calls, are_polls })
    }

    fn leave(&mut self, key: (i32, u64), start: u64, end: u64) {
        let Some(entered) = self.open.get_mut(&key).and_then(Vec::pop) else { return };
        let tid = key.0;
        let duration = end.saturating_sub(start);
        let away = self.away.get(&tid).copied().unwrap_or_default();
        let [preempted, blocked] = [0, 1].map(|state| away[state] - entered.away[state]);
        let running = duration.checked_sub(preempted.saturating_add(blocked));
        let times = running.map(|running| [running, preempted, blocked]);
        self.slowest.push(Reverse((duration, self.calls.len(), entered.event, entered.raw)));
        if self.slowest.len() > self.with_arguments {
            self.slowest.pop();
        }
        self.calls.push(Call { tid, start, duration, times, arguments: Vec::new() });
    }
}

impl Sink for CallsBuilder {
    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        let Some((passage, key, is_poll)) = self.pairing.passage_of(recording, sample) else {
            return ControlFlow::Continue(());
        };
        let origin = &sample.recorded.origin;
        self.are_polls |= is_poll;
        self.states.take_sample(origin);
        if passage == Passage::Entry {
            let away = self.away.get(&key.0).copied().unwrap_or_default();
            let raw = if self.with_arguments > 0 { sample.recorded.raw } else { &[] };
            let entered = Entered { away, event: sample.event, raw: raw.into() };
            self.open.entry(key).or_default().push(entered);
        }
        if let Some(start) = self.pairing.pass(passage, key, origin.time) {
            self.leave(key, start, origin.time);
        }
        ControlFlow::Continue(())
    }

    fn record(&mut self, _: &Recording, origin: &Origin, _: Option<ThreadId>, record: &Record) {
        self.states.follow(origin, record, |tid, stretch| {
            if let State::Preempted | State::Blocked = stretch.state {
                let away = self.away.entry(tid).or_default();
                let sum = &mut away[usize::from(stretch.state == State::Blocked)];
                *sum = sum.saturating_add(stretch.length());
            }
        });
    }
}
