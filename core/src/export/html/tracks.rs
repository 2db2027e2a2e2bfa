//! Lanes and curves over time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::as_steps;
use crate::analysis::threads::{State, ThreadTimes, Threads};

/// Lighter threads than these share one lane.
const MAX_LANES: usize = 1000;
/// The lanes of a timeline that has more stretches than these are summed by columns.
const MAX_STRETCHES: usize = 100_000;
/// A curve keeps the highest and the last point of each of so many columns.
const CURVE_COLUMNS: u64 = 2000;

/// Lanes over time. Times are nanoseconds from its start.
#[derive(Default, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    /// Its length.
    pub length: u64,
    /// What stretches can be. The first eight have colours of their own.
    pub kinds: Vec<String>,
    /// Its lanes.
    pub lanes: Vec<Lane>,
    /// The time of each drain of a ring, and how full that was, from 0 to 1.
    pub fills: Vec<(u64, f64)>,
}

/// A thread over time.
#[derive(Serialize)]
pub struct Lane {
    /// Its label.
    pub name: String,
    /// Each stretch's start, its end, and an index into [`Timeline::kinds`].
    pub stretches: Vec<(u64, u64, usize)>,
}

/// A timeline as the scripts read it.
#[derive(Default, Serialize)]
pub(super) struct Tracks {
    /// A script's numbers cannot hold the nanoseconds of a long uptime.
    #[serde(serialize_with = "as_text")]
    origin: u64,
    length: u64,
    kinds: Vec<String>,
    lanes: Vec<Track>,
    curves: Vec<Curve>,
}

/// Each stretch has `amount` of one kind, spread over its length.
#[derive(Default, Serialize)]
struct Track {
    name: String,
    tids: Vec<i32>,
    #[serde(rename = "start_step", serialize_with = "as_steps")]
    start: Vec<u64>,
    length: Vec<u64>,
    kind: Vec<usize>,
    amount: Vec<u64>,
}

#[derive(Serialize)]
struct Curve {
    name: &'static str,
    unit: &'static str,
    points: Vec<(u64, f64)>,
}

fn as_text<S: Serializer>(number: &u64, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(number)
}

impl Track {
    fn push(&mut self, (start, end): (u64, u64), kind: usize, amount: u64) {
        self.start.push(start);
        self.length.push(end.saturating_sub(start));
        self.kind.push(kind);
        self.amount.push(amount);
    }

    /// The same with each kind's time summed in `count` columns. Stretches must be of one kind.
    fn in_columns(self, length: u64, count: usize) -> Self {
        let (step, mut sums) = (length / count as u64 + 1, BTreeMap::new());
        for ((&start, &lasts), &kind) in self.start.iter().zip(&self.length).zip(&self.kind) {
            let end = (start + lasts).min(length);
            for column in start / step..end.div_ceil(step) {
                let part = end.min((column + 1) * step).saturating_sub(start.max(column * step));
                *sums.entry((column, kind)).or_insert(0) += part;
            }
        }
        let mut summed = Self { name: self.name, ..Self::default() };
        for ((column, kind), amount) in sums {
            summed.push((column * step, (column + 1) * step), kind, amount);
        }
        summed
    }

    fn of(thread: &ThreadTimes, origin: u64) -> Self {
        let name = format!("{} {}", thread.comm, thread.tid);
        let mut track = Self { name, tids: vec![thread.tid], ..Self::default() };
        for interval in &thread.intervals {
            let [start, end] =
                [interval.start, interval.end].map(|time| time.saturating_sub(origin));
            for (kind, state) in State::ALL.into_iter().enumerate() {
                if interval.times[state] > 0 {
                    track.push((start, end), kind, interval.times[state]);
                }
            }
        }
        track
    }
}

impl Tracks {
    /// Lanes for `threads`, heaviest first, and the lane of each of the catalog's threads, whose
    /// `weights` are given. `sampled` is the time that the samples cover.
    pub fn of(threads: &Threads, weights: &[f64], sampled: Option<(u64, u64)>) -> (Self, Vec<u32>) {
        let lived = (!threads.threads.is_empty()).then_some((threads.start, threads.end));
        let spans = || lived.into_iter().chain(sampled);
        let origin = spans().map(|(start, _)| start).min().unwrap_or(0);
        let length = spans().map(|(_, end)| end.saturating_sub(origin)).max().unwrap_or(0);
        let mut order: Vec<&ThreadTimes> = threads.threads.iter().collect();
        order.sort_by_cached_key(|thread| {
            let weight: f64 = thread.ids.iter().map(|id| weights[id.0 as usize]).sum();
            Reverse((weight * 1e9) as u64)
        });
        let (shown, others) = order.split_at(order.len().min(MAX_LANES));
        let mut lane_of = vec![shown.len() as u32; weights.len()];
        for (lane, thread) in (0..).zip(shown) {
            thread.ids.iter().for_each(|id| lane_of[id.0 as usize] = lane);
        }
        let mut lanes: Vec<_> = shown.iter().map(|thread| Track::of(thread, origin)).collect();
        lanes.extend((!others.is_empty()).then(|| Track {
            name: format!("{} other threads", others.len()),
            tids: others.iter().map(|thread| thread.tid).collect(),
            ..Track::default()
        }));
        let kinds = State::ALL.map(|state| state.name().into()).into();
        (Self { origin, length, kinds, lanes, curves: Vec::new() }, lane_of)
    }

    pub fn origin(&self) -> u64 {
        self.origin
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// `points` are in order of time, on the records' clock.
    pub fn add_curve(&mut self, name: &'static str, unit: &'static str, points: &[(u64, f64)]) {
        let since = |time: u64| time.saturating_sub(self.origin).min(self.length);
        let column = |(time, _): &(u64, f64)| since(*time) / (self.length / CURVE_COLUMNS + 1);
        let mut kept = Vec::new();
        for close in points.chunk_by(|left, right| column(left) == column(right)) {
            let highest = close.iter().max_by(|left, right| left.1.total_cmp(&right.1));
            let ends = highest.into_iter().chain(close.last());
            kept.extend(ends.map(|(time, value)| (since(*time), *value)));
        }
        kept.dedup();
        self.curves.extend((!kept.is_empty()).then_some(Curve { name, unit, points: kept }));
    }

    pub fn serialize_timeline<S: Serializer>(
        timeline: &Option<Timeline>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        timeline.as_ref().map(Self::of_timeline).serialize(to)
    }

    fn of_timeline(Timeline { length, kinds, lanes, fills, .. }: &Timeline) -> Self {
        let track = |Lane { name, stretches }: &Lane| {
            let mut track = Track { name: name.clone(), ..Track::default() };
            for &(start, end, kind) in stretches.iter().filter(|(.., kind)| *kind < kinds.len()) {
                track.push((start, end), kind, end.saturating_sub(start));
            }
            if track.start.len() > MAX_STRETCHES / lanes.len() {
                track = track.in_columns(*length, MAX_STRETCHES / lanes.len() / 4 + 1);
            }
            track
        };
        let lanes = lanes.iter().map(track).collect();
        let mut tracks = Self { length: *length, kinds: kinds.clone(), lanes, ..Self::default() };
        tracks.add_curve("ring fill", "share", fills);
        tracks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_timeline_is_bounded_and_keeps_each_kinds_time() {
        let stretches =
            (0..300_000).map(|at| (10 * at, 10 * at + 7, at as usize % 3 / 2)).collect();
        let (kinds, lanes) =
            (vec![String::new(); 2], vec![Lane { name: String::new(), stretches }]);
        let timeline = Timeline { length: 3_000_000, kinds, lanes, ..Timeline::default() };
        let [lane] = &Tracks::of_timeline(&timeline).lanes[..] else { panic!() };
        let mut sums = [0; 2];
        lane.kind.iter().zip(&lane.amount).for_each(|(kind, amount)| sums[*kind] += amount);
        assert!(lane.start.len() <= MAX_STRETCHES);
        assert_eq!(sums, [1_400_000, 700_000]);
    }
}
