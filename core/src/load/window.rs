//! The times that a view sees: those of `--time`, and of each thread those inside chosen calls.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::TimeRanges;
use crate::schedule::Spans;

pub(super) struct Window {
    ranges: Spans,
    by_thread: Option<HashMap<i32, Spans>>,
    is_whole: bool,
}

impl Window {
    /// `calls` are each a thread, a start and an end.
    pub fn new(time: Option<&TimeRanges>, calls: Option<Vec<(i32, u64, u64)>>) -> Self {
        let is_whole = time.is_none() && calls.is_none();
        let ranges = match time {
            Some(ranges) => ranges.spans().collect(),
            None => [(0, u64::MAX)].into_iter().collect(),
        };
        let by_thread = calls.map(|mut calls| {
            calls.sort_unstable_by_key(|(_, _, end)| *end);
            let mut by_thread = HashMap::<_, Spans>::new();
            for (tid, start, end) in calls {
                by_thread.entry(tid).or_default().add(start, end);
            }
            by_thread
        });
        Self { ranges, by_thread, is_whole }
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn follows_calls(&self) -> bool {
        self.by_thread.is_some()
    }

    #[inline]
    pub fn contains(&self, tid: i32, time: u64) -> bool {
        let holds = |spans: &Spans| spans.contains(time);
        self.is_whole
            || holds(&self.ranges)
                && self.by_thread.as_ref().is_none_or(|all| all.get(&tid).is_some_and(holds))
    }

    /// What it shows of a thread's time from `start` to `end`.
    pub fn parts(&self, tid: i32, start: u64, end: u64) -> SmallVec<[(u64, u64); 1]> {
        let in_ranges = self.ranges.within(start, end).filter(|(start, end)| start < end);
        match self.by_thread.as_ref().map(|all| all.get(&tid)) {
            None => in_ranges.collect(),
            Some(None) => SmallVec::new(),
            Some(Some(calls)) => {
                in_ranges.flat_map(|(start, end)| calls.within(start, end)).collect()
            }
        }
    }
}
