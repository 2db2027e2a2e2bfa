//! Waits summed by the function that made them, beside the time that functions ran.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::sync::Arc;

use hashbrown::HashMap;

use super::threads::State;
use crate::event::WaitKind;
use crate::load::{FunctionId, LoadedSample, LocationId, Recording, Sink};
use crate::process::ThreadId;

/// The time of one function: on a CPU or ready for one, or else in one kind of wait.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TimeRow {
    /// For a wait, the innermost function of the user's own.
    pub function: FunctionId,
    /// `None` for time that was not blocked.
    pub wait: Option<WaitKind>,
    /// Nanoseconds, in the order of [`State::ALL`].
    pub times: [u64; 4],
    /// How many samples it has.
    pub samples: u64,
    /// The blocked time that is an estimate.
    pub sampled_ns: u64,
    /// The blocked time that was spent inside async tasks.
    pub in_async_task_ns: u64,
    /// The files or locks that it waited for, as far as they are known, longest first.
    pub objects: Vec<(Arc<str>, u64)>,
    /// The functions that released the lock, likewise.
    pub released_by: Vec<(FunctionId, u64)>,
}

impl TimeRow {
    /// All its time.
    pub fn total(&self) -> u64 {
        self.times.into_iter().fold(0, u64::saturating_add)
    }
}

/// The time of one event.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TimeTable {
    /// Longest first, without the idle time.
    pub rows: Vec<TimeRow>,
    /// The threads that waited for work or for other threads, and for how long, longest first.
    pub idle: Vec<(ThreadId, u64)>,
}

/// Where time was spent. Running code is named only once all is read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Spot {
    Site(FunctionId),
    Top(LocationId),
}

impl Spot {
    /// With the kind of its wait.
    pub fn of(recording: &Recording, sample: &LoadedSample) -> Option<(Self, Option<WaitKind>)> {
        let wait = recording.activity_of(sample).and_then(|activity| activity.wait.as_ref());
        let spot = match wait.and_then(|wait| wait.site.as_ref()) {
            Some(site) => Self::Site(site.function),
            None => Self::Top(recording.catalog.pop(sample.stack)?.1),
        };
        Some((spot, wait.map(|wait| wait.kind)))
    }

    pub fn function(self, recording: &Recording) -> FunctionId {
        match self {
            Self::Site(function) => function,
            Self::Top(location) => recording.catalog[location].physical_function(),
        }
    }
}

#[derive(Default)]
struct Sums {
    times: [u64; 4],
    samples: u64,
    sampled: u64,
    in_async_task: u64,
    objects: HashMap<Arc<str>, u64>,
    released_by: HashMap<FunctionId, u64>,
}

#[derive(Default)]
struct EventSums {
    by_spot: HashMap<(Spot, Option<WaitKind>), Sums>,
    idle: HashMap<ThreadId, u64>,
}

/// The sink that makes a [`TimeTable`] of each event whose samples are stretches of time.
#[derive(Default)]
pub struct TimeTables(HashMap<usize, EventSums>);

impl Sink for TimeTables {
    fn needs_waits(&self) -> bool {
        true
    }

    #[inline]
    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        if let Some(activity) = recording.activity_of(sample)
            && let Some(spot) = Spot::of(recording, sample)
        {
            let event = self.0.entry(sample.event).or_default();
            let time = sample.period;
            let add = |sum: &mut u64| *sum = sum.saturating_add(time);
            if activity.wait.as_ref().is_some_and(|wait| wait.is_idle) {
                add(event.idle.entry(sample.thread).or_default());
                return ControlFlow::Continue(());
            }
            let sums = event.by_spot.entry(spot).or_default();
            add(&mut sums.times[activity.state as usize]);
            sums.samples += 1;
            if let Some(wait) = &activity.wait {
                wait.is_sampled.then(|| add(&mut sums.sampled));
                wait.is_in_async_task.then(|| add(&mut sums.in_async_task));
                wait.object
                    .iter()
                    .for_each(|name| add(sums.objects.entry(name.clone()).or_default()));
                wait.released_by
                    .iter()
                    .for_each(|by| add(sums.released_by.entry(*by).or_default()));
            }
        }
        ControlFlow::Continue(())
    }
}

impl TimeTables {
    /// Takes what the loader returned, and gives each table with its event's name.
    pub fn finish(self, recording: &Recording) -> Vec<(String, TimeTable)> {
        let table = |(event, sums): (usize, EventSums)| {
            (recording.metadata.events[event].name.clone(), sums.finish(recording))
        };
        self.0.into_iter().map(table).collect()
    }
}

impl EventSums {
    fn finish(self, recording: &Recording) -> TimeTable {
        let mut rows = HashMap::<_, TimeRow>::new();
        for ((spot, wait), sums) in self.by_spot {
            let function = spot.function(recording);
            let row = rows.entry((function, wait)).or_insert_with(|| TimeRow {
                function,
                wait,
                times: [0; 4],
                samples: 0,
                sampled_ns: sums.sampled,
                in_async_task_ns: sums.in_async_task,
                objects: longest_first(sums.objects),
                released_by: longest_first(sums.released_by),
            });
            for state in State::ALL.map(|state| state as usize) {
                row.times[state] = row.times[state].saturating_add(sums.times[state]);
            }
            row.samples += sums.samples;
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_by_key(|row| (Reverse(row.total()), row.function, row.wait));
        TimeTable { rows, idle: longest_first(self.idle) }
    }
}

fn longest_first<T: Ord>(times: HashMap<T, u64>) -> Vec<(T, u64)> {
    let mut times = Vec::from_iter(times);
    times.sort_by(|one, other| other.1.cmp(&one.1).then(one.0.cmp(&other.0)));
    times
}
