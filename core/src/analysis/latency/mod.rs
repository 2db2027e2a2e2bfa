//! How long a function's calls took, from probes on its entry and its return.

mod calls;
mod excess;

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use hashbrown::HashMap;

pub use self::calls::{Call, Calls, CallsBuilder, SlowerThan};
pub use self::excess::{Excess, ExcessBuilder};
use crate::load::{LoadedSample, Recording, Sink};
use crate::probe::{Passage, names_function};

/// The calls of one function, with all its instances.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Latency {
    /// The nanoseconds of each call, shortest first. A call includes those that it made itself.
    pub durations: Vec<u64>,
    /// Calls whose return was not seen: they were left by an exception, or ran on at the end.
    pub unfinished: u64,
    /// Returns whose call was not seen: it began before the recording, or in a parent process.
    pub unmatched_returns: u64,
}

/// Pairs each return with the entry that has the same thread and frame, so that neither recursion
/// nor a missing hit shifts the other pairs.
pub struct Pairing {
    function: String,
    /// By event: whether it is the one that is listened to for its passage.
    chosen: Option<Vec<bool>>,
    /// By thread and frame: when the calls began. Tail calls share a frame.
    open: HashMap<(i32, u64), Vec<u64>>,
    latency: Latency,
}

impl Pairing {
    /// For the function of this name, which may be short as in a probe.
    pub fn new(function: &str) -> Self {
        Self {
            function: function.into(),
            chosen: None,
            open: HashMap::new(),
            latency: Latency::default(),
        }
    }

    /// The calls; `None` if the recording lacks a probe on the entry or on the return.
    pub fn finish(mut self, recording: &Recording) -> Option<Latency> {
        self.probes(recording)?;
        self.latency.unfinished +=
            self.open.values().map(|starts| starts.len() as u64).sum::<u64>();
        self.latency.durations.sort_unstable();
        Some(self.latency)
    }

    /// The events of the first probe on the entry, and of the first on the return.
    fn probes(&self, recording: &Recording) -> Option<[String; 2]> {
        let first = |wanted| {
            let mut probes =
                (0..recording.metadata.events.len()).filter_map(|event| recording.probe(event));
            let sees = |(passage, function): (Passage, &str), text: &str| {
                let typed = text.split([' ', '%']).next();
                let is_named = |name| names_function(&self.function, name);
                passage == wanted
                    && (typed == Some(&self.function)
                        || is_named(function)
                        || function.rsplit_once("::{").is_some_and(|(outer, _)| is_named(outer)))
            };
            Some(
                probes
                    .find(|probe| probe.calls().any(|call| sees(call, &probe.text)))?
                    .event
                    .clone(),
            )
        };
        Some([first(Passage::Entry)?, first(Passage::Return)?])
    }

    /// Returns the start of the call that it ends, if it ends one.
    fn pass(&mut self, passage: Passage, key: (i32, u64), time: u64) -> Option<u64> {
        if passage == Passage::Entry {
            self.open.entry(key).or_default().push(time);
            return None;
        }
        let began = self.open.get_mut(&key).and_then(Vec::pop);
        match began {
            Some(began) => self.latency.durations.push(time.saturating_sub(began)),
            None => self.latency.unmatched_returns += 1,
        }
        began
    }

    /// If a call begins or ends at `sample`: which, its thread and frame, and whether it is a poll.
    fn passage_of(
        &mut self,
        recording: &Recording,
        sample: &LoadedSample,
    ) -> Option<(Passage, (i32, u64), bool)> {
        if self.chosen.is_none() {
            let names = self.probes(recording).map(Vec::from).unwrap_or_default();
            let events = recording.metadata.events.iter();
            self.chosen = Some(events.map(|event| names.contains(&event.name)).collect());
        }
        self.chosen.as_ref()?.get(sample.event).filter(|is_chosen| **is_chosen)?;
        let hit = recording.probe(sample.event)?.hit(sample.recorded.raw)?;
        let (passage, _, frame) = hit.call()?;
        Some((passage, (sample.recorded.origin.tid, frame), hit.is_poll()))
    }
}

impl Sink for Pairing {
    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        if let Some((passage, key, _)) = self.passage_of(recording, sample) {
            self.pass(passage, key, sample.recorded.origin.time);
        }
        ControlFlow::Continue(())
    }
}

impl Latency {
    /// The shortest duration that at least `percent` of the calls stayed within.
    pub fn percentile(&self, percent: usize) -> Option<u64> {
        let rank = (percent * self.durations.len()).div_ceil(100);
        self.durations.get(rank.saturating_sub(1)).copied()
    }

    /// The mean duration.
    pub fn mean(&self) -> Option<u64> {
        let total: u128 = self.durations.iter().map(|duration| u128::from(*duration)).sum();
        total.checked_div(self.durations.len() as u128).map(|mean| mean as u64)
    }

    /// The calls in each power of two of nanoseconds, from the shortest to the longest.
    pub fn histogram(&self) -> Vec<(Range<u64>, u64)> {
        let bucket = |duration: &u64| duration.checked_ilog2().unwrap_or(0);
        let mut counts = BTreeMap::<u32, u64>::new();
        self.durations
            .iter()
            .for_each(|duration| *counts.entry(bucket(duration)).or_default() += 1);
        let ends = self.durations.first().zip(self.durations.last());
        let powers = ends.into_iter().flat_map(|(first, last)| bucket(first)..=bucket(last));
        let range = |power: u32| (1_u64 << power) & !1..2_u64.saturating_pow(power + 1);
        powers.map(|power| (range(power), counts.get(&power).copied().unwrap_or(0))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_hit_does_not_shift_the_other_pairs() {
        use Passage::{Entry, Return};
        let mut pairing = Pairing::new("f");
        let hits = [
            (Return, 1, 900),
            (Entry, 1, 800),
            (Entry, 2, 800),
            (Entry, 1, 700),
            (Entry, 1, 600),
            (Return, 1, 700),
            (Return, 1, 800),
        ];
        for (time, (passage, thread, frame)) in (0..).step_by(10).zip(hits) {
            pairing.pass(passage, (thread, frame), time);
        }
        assert_eq!(
            (&pairing.latency.durations[..], pairing.latency.unmatched_returns),
            (&[20, 50][..], 1)
        );
    }

    #[test]
    fn percentiles_are_durations_that_occurred() {
        let latency = Latency { durations: vec![3, 3, 4, 20], ..Latency::default() };
        assert_eq!(
            [0, 50, 51, 100].map(|percent| latency.percentile(percent).unwrap()),
            [3, 3, 4, 20]
        );
        assert_eq!(latency.histogram(), [(2..4, 2), (4..8, 1), (8..16, 0), (16..32, 1)]);
    }
}
