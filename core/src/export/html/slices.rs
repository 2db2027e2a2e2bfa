//! Samples summed by slices of time, so that a page can filter by time without holding each one.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use hashbrown::HashMap;

use crate::load::{LoadedSample, Recording, Sink, StackId};
use crate::process::ThreadId;
use crate::profile::Weight;

/// Slices double in length whenever a recording outgrows this many.
const MAX_SLICES: u64 = 256;

/// The sink that sums.
#[derive(Default)]
pub struct TimeSlices {
    start: Option<u64>,
    /// A slice lasts 2 to the power of this, in nanoseconds.
    doublings: u32,
    sums: HashMap<(usize, u32, ThreadId, StackId), Weight>,
}

impl TimeSlices {
    pub(super) fn start(&self) -> u64 {
        self.start.unwrap_or(0)
    }

    pub(super) fn length(&self) -> u64 {
        1 << self.doublings
    }

    /// The sums by event, slice, and whatever `key` makes of thread and stack.
    pub(super) fn sum_by<K: Ord>(
        self,
        key: impl Fn(ThreadId, StackId) -> K,
    ) -> BTreeMap<(usize, u32, K), Weight> {
        let mut sums = BTreeMap::new();
        for ((event, slice, thread, stack), weight) in self.sums {
            *sums.entry((event, slice, key(thread, stack))).or_default() += weight;
        }
        sums
    }
}

impl Sink for TimeSlices {
    fn sample(&mut self, _: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        let time = sample.recorded.origin.time;
        let since = time.saturating_sub(*self.start.get_or_insert(time));
        while since >> self.doublings >= MAX_SLICES {
            self.doublings += 1;
            for ((event, slice, thread, stack), weight) in std::mem::take(&mut self.sums) {
                *self.sums.entry((event, slice / 2, thread, stack)).or_default() += weight;
            }
        }
        let key = (sample.event, (since >> self.doublings) as u32, sample.thread, sample.stack);
        *self.sums.entry(key).or_default() += Weight { samples: 1, period: sample.period };
        ControlFlow::Continue(())
    }
}
