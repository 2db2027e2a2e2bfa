//! Each thread's states in time order, in bounded memory.
//!
//! Intervals are exact until there are too many. Then neighbours that together are no longer than
//! a grain are merged, and the grain doubles as often as needed. Long intervals stay exact, and
//! the time in each state is never changed.

use super::{State, StateTimes};

/// A limit that takes about 10 MB, and is finer than any screen.
pub const DEFAULT_INTERVALS: usize = 200_000;

const FIRST_GRAIN: u64 = 1 << 10;

/// A stretch of a thread's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// When it began, on the records' clock.
    pub start: u64,
    /// When it ended.
    pub end: u64,
    /// Its time by state: all in one, unless several short stretches were merged.
    pub times: StateTimes,
}

impl Interval {
    /// The state that fills most of it.
    pub fn state(&self) -> State {
        State::ALL.into_iter().max_by_key(|state| self.times[*state]).unwrap_or(State::Unknown)
    }

    fn absorb(&mut self, next: &Self, grain: u64) -> bool {
        let fits = next.end.saturating_sub(self.start) <= grain;
        if fits {
            self.end = next.end;
            self.times += next.times;
        }
        fits
    }
}

/// Spreads `intervals` over `count` equal columns from `start` to `end`.
pub fn columns<'a>(
    intervals: impl IntoIterator<Item = &'a Interval>,
    (start, end): (u64, u64),
    count: usize,
) -> Vec<StateTimes> {
    let mut columns = vec![StateTimes::default(); count];
    let scale = |value: u64, by: u64, over: u64| {
        (u128::from(value) * u128::from(by) / u128::from(over.max(1))) as u64
    };
    let length = end.saturating_sub(start);
    let edge = |column: usize| start + scale(length, column as u64, count as u64);
    for interval in intervals {
        let first = scale(interval.start.saturating_sub(start).min(length), count as u64, length);
        let reached = (first as usize..count).take_while(|column| edge(*column) < interval.end);
        for column in reached {
            let overlap =
                edge(column + 1).min(interval.end).saturating_sub(edge(column).max(interval.start));
            for state in State::ALL {
                let time = scale(interval.times[state], overlap, interval.end - interval.start);
                columns[column] += StateTimes::of(state, time);
            }
        }
    }
    columns
}

#[derive(Default)]
pub(super) struct Timelines {
    timelines: Vec<Vec<Interval>>,
    /// How many intervals may be kept, beside one for each thread; 0 keeps none.
    limit: usize,
    count: usize,
    grain: u64,
}

impl Timelines {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn push(&mut self, timeline: usize, interval: Interval) {
        if self.limit == 0 {
            return;
        }
        if self.timelines.len() <= timeline {
            self.timelines.resize_with(timeline + 1, Vec::new);
        }
        let timeline = &mut self.timelines[timeline];
        if timeline.last_mut().is_some_and(|last| last.absorb(&interval, self.grain)) {
            return;
        }
        self.count += usize::from(!timeline.is_empty());
        timeline.push(interval);
        if self.count > self.limit {
            self.coarsen();
        }
    }

    fn coarsen(&mut self) {
        while self.count > self.limit / 2 {
            self.grain = self.grain.saturating_mul(2).max(FIRST_GRAIN);
            for timeline in &mut self.timelines {
                timeline.dedup_by(|next, kept| kept.absorb(next, self.grain));
            }
            self.count =
                self.timelines.iter().map(|timeline| timeline.len().saturating_sub(1)).sum();
        }
        self.timelines.iter_mut().for_each(Vec::shrink_to_fit);
    }

    pub fn take(&mut self, timeline: usize) -> Vec<Interval> {
        self.timelines.get_mut(timeline).map(std::mem::take).unwrap_or_default()
    }
}
