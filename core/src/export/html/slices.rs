//! Samples with their times: each one while they are few, and else summed by slices of time.

use std::ops::ControlFlow;

use hashbrown::HashMap;

use crate::load::{LoadedSample, Recording, Sink, StackId};
use crate::process::ThreadId;
use crate::profile::Weight;
use crate::schedule::State;

const MAX_SINGLE_SAMPLES: usize = 120_000;
/// Slices double in length whenever a recording outgrows this many.
const MAX_SLICES: u64 = 256;

/// All that tells samples apart but their time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub event: u32,
    pub thread: ThreadId,
    pub stack: StackId,
    /// What its thread was doing, if it did not run.
    pub wait: Option<&'static str>,
}

/// One sample and the time of its end; or several, and the number of their slice.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Row {
    pub time: u64,
    pub key: Key,
    pub weight: Weight,
}

/// The sink that gathers a page's samples.
#[derive(Default)]
pub struct TimeSlices {
    /// The time that they cover.
    pub(super) span: Option<(u64, u64)>,
    /// With each, how long it lasted.
    singles: Vec<(Row, u64)>,
    /// Once there are slices, each lasts 2 to the power of this, in nanoseconds.
    pub(super) doublings: Option<u32>,
    sums: HashMap<(u64, Key), Weight>,
    /// By event.
    are_stretches: Vec<bool>,
}

impl TimeSlices {
    /// In order of time.
    pub(super) fn into_rows(self) -> Vec<Row> {
        let sums = self.sums.into_iter().map(|((time, key), weight)| Row { time, key, weight });
        let mut rows: Vec<_> = sums.chain(self.singles.into_iter().map(|(row, _)| row)).collect();
        rows.sort_unstable();
        rows
    }

    /// Each slice gets its part of a stretch, and the last one counts it.
    fn add_to_slices(&mut self, Row { time: end, key, weight }: Row, length: u64, doublings: u32) {
        let (start, mut rest) = (end.saturating_sub(length), weight);
        for slice in start >> doublings..end >> doublings {
            let period = ((slice + 1) << doublings) - start.max(slice << doublings);
            *self.sums.entry((slice, key)).or_default() += Weight { period, samples: 0 };
            rest.period -= period;
        }
        *self.sums.entry((end >> doublings, key)).or_default() += rest;
    }

    /// Makes the slices long enough for the span.
    fn fit(&mut self, (first, last): (u64, u64)) -> u32 {
        let before = self.doublings.unwrap_or(0);
        let fits = |doublings: &u32| (last >> doublings) - (first >> doublings) < MAX_SLICES;
        let doublings = (before..u64::BITS).find(fits).unwrap_or(before);
        if doublings > before {
            for ((slice, key), weight) in std::mem::take(&mut self.sums) {
                *self.sums.entry((slice >> (doublings - before), key)).or_default() += weight;
            }
        }
        *self.doublings.insert(doublings)
    }
}

/// The names that `page/waits.js` knows, or else the kind of wait.
fn wait_of(recording: &Recording, sample: &LoadedSample) -> Option<&'static str> {
    let activity = recording.activity_of(sample);
    match (recording.state_of(sample), activity.and_then(|known| known.wait.as_ref())) {
        (State::Running | State::Unknown, _) => None,
        _ if activity.is_some_and(|known| !known.has_stack) => Some("unseen"),
        (State::Preempted, _) => Some("preempted"),
        (State::Blocked, Some(wait)) if wait.is_idle => Some("idle"),
        (State::Blocked, wait) => Some(wait.map(|wait| wait.kind).unwrap_or_default().name()),
    }
}

impl Sink for TimeSlices {
    fn needs_waits(&self) -> bool {
        true
    }

    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        if self.are_stretches.len() <= sample.event {
            let events = recording.metadata.events.iter();
            self.are_stretches = events.map(|event| event.description().is_stretch()).collect();
        }
        let is_stretch = self.are_stretches.get(sample.event) == Some(&true);
        let (time, length) = (sample.recorded.origin.time, sample.period * u64::from(is_stretch));
        let (first, last) = self.span.unwrap_or((u64::MAX, 0));
        let span = *self.span.insert((first.min(time.saturating_sub(length)), last.max(time)));
        let wait = is_stretch.then(|| wait_of(recording, sample)).flatten();
        let LoadedSample { event, thread, stack, period, .. } = *sample;
        let key = Key { event: event as u32, thread, stack, wait };
        self.singles.push((Row { time, key, weight: Weight { samples: 1, period } }, length));
        if self.doublings.is_some() || self.singles.len() > MAX_SINGLE_SAMPLES {
            let doublings = self.fit(span);
            while let Some((row, length)) = self.singles.pop() {
                self.add_to_slices(row, length, doublings);
            }
        }
        ControlFlow::Continue(())
    }
}
