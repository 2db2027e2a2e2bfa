//! Weighing a sample by its part of the elapsed time: threads that run at once share that moment.

use std::collections::VecDeque;

use super::Recording;
use crate::event::{Event, EventKind, Origin, Record, Unit};
use crate::schedule::{State, ThreadStates};

/// Without records of switches, the threads that run at once are estimated from the samples of so
/// many periods before.
const PERIODS_LOOKED_BACK: u64 = 16;

#[derive(Default)]
pub(super) struct ElapsedWeights {
    states: ThreadStates,
    has_switches: bool,
    /// The threads that ran when they were last heard of.
    running: Vec<i32>,
    /// By event.
    recent: Vec<RecentSamples>,
}

/// The time of each, and the running time that it stands for.
#[derive(Default)]
struct RecentSamples {
    samples: VecDeque<(u64, u64)>,
    running: u128,
}

impl Recording {
    /// Whether it was loaded [with elapsed weights](super::Loader::with_elapsed_weights).
    pub fn is_weighed_by_elapsed_time(&self) -> bool {
        self.by_elapsed_time
    }
}

impl ElapsedWeights {
    pub fn follow(&mut self, origin: &Origin, record: &Record) {
        self.states.follow(origin, record, |_, _| {});
        self.has_switches |= matches!(record, Record::Switch(_));
        if matches!(record, Record::Switch(_) | Record::Comm(_)) {
            self.hear_of(origin);
        }
    }

    /// The period of a sample, divided if it measures the work of a CPU.
    pub fn weigh(&mut self, index: usize, event: &Event, origin: &Origin, period: u64) -> u64 {
        let description = event.description();
        if !matches!(description.kind(), EventKind::Clock | EventKind::Cycles) {
            return period;
        }
        if self.has_switches {
            self.states.take_sample(origin);
            self.hear_of(origin);
            return period / self.running.len().max(1) as u64;
        }
        let Some(usual) = description.time_per_sample().filter(|_| origin.tid != 0) else {
            return period;
        };
        if self.recent.len() <= index {
            self.recent.resize_with(index + 1, RecentSamples::default);
        }
        let running = if description.unit() == Unit::Nanoseconds { period } else { usual };
        let window = usual.max(running).saturating_mul(PERIODS_LOOKED_BACK);
        (period as f64 / self.recent[index].threads_at_once(origin.time, running, window)) as u64
    }

    fn hear_of(&mut self, origin: &Origin) {
        self.running.retain(|tid| *tid != origin.tid);
        self.running.push(origin.tid);
        self.running.retain(|tid| {
            self.states.so_far(*tid, origin.time).is_some_and(|now| now.state == State::Running)
        });
    }
}

impl RecentSamples {
    fn threads_at_once(&mut self, time: u64, running: u64, window: u64) -> f64 {
        self.samples.push_back((time, running));
        self.running += u128::from(running);
        while let Some((_, old)) =
            self.samples.pop_front_if(|(taken, _)| time.saturating_sub(*taken) >= window)
        {
            self.running -= u128::from(old);
        }
        (self.running as f64 / window.max(1) as f64).max(1.0)
    }
}
