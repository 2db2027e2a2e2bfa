//! Compares the time that threads ran, by their switch records, with the time that samples saw.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::cycle_time::CycleTimes;
use crate::event::{AttrFlags, Event, EventKind, Origin, Record};
use crate::schedule::{State, Stretch, ThreadStates};

/// The report of a loss follows the first records after it, so so many stretches wait before they count.
const HELD_STRETCHES: usize = 256;

#[derive(Default)]
pub struct RunningTime {
    states: ThreadStates,
    /// Each with its thread; `None` for the thread's end.
    held: VecDeque<(i32, Option<Stretch>)>,
    by_thread: HashMap<i32, u64>,
    switches_seen: bool,
    total: u64,
    /// The running time of ended threads, by the power of two that it stays below.
    by_length: Vec<u64>,
    /// Samples and their periods, by event, whatever the filters say.
    sampled: Vec<(u64, u64)>,
    cycles: CycleTimes,
}

pub struct Unsampled {
    pub running: u64,
    pub unsampled: u64,
    pub period: u64,
    /// How much ran in threads that ended within two sampling periods.
    pub in_short_threads: u64,
    pub excludes_kernel: bool,
}

impl RunningTime {
    #[inline]
    pub fn sample(&mut self, event: usize, described: &Event, origin: &Origin, period: u64) {
        let description = described.description();
        if self.switches_seen && !description.is_stretch() {
            self.states.take_sample(origin);
        }
        if description.kind() == EventKind::Cycles {
            self.cycles.sample(event, origin, period);
        }
        if self.sampled.len() <= event {
            self.sampled.resize(event + 1, (0, 0));
        }
        if origin.tid != 0 {
            let (samples, total) = &mut self.sampled[event];
            (*samples, *total) = (*samples + 1, total.saturating_add(period));
        }
    }

    pub fn record(&mut self, origin: &Origin, record: &Record) {
        self.cycles.record(origin, record);
        self.switches_seen |= matches!(record, Record::Switch(_)) && origin.time != 0;
        self.states.follow(origin, record, |tid, stretch| {
            self.held.extend((stretch.state == State::Running).then_some((tid, Some(stretch))));
        });
        if let Record::Exit(task) = record {
            self.held.push_back((task.tid, None));
        }
        self.count_all_but(HELD_STRETCHES);
    }

    pub fn end(&mut self) {
        self.count_all_but(0);
    }

    fn count_all_but(&mut self, newest: usize) {
        for (tid, stretch) in self.held.drain(..self.held.len().saturating_sub(newest)) {
            if let Some(stretch) = stretch {
                let length = self.states.certain_part(stretch).length();
                for sum in [&mut self.total, self.by_thread.entry(tid).or_default()] {
                    *sum = sum.saturating_add(length);
                }
            } else {
                let ran = self.by_thread.remove(&tid).unwrap_or(0);
                self.by_length.resize(u64::BITS as usize, 0);
                let sum = &mut self.by_length[ran.max(1).ilog2() as usize];
                *sum = sum.saturating_add(ran);
            }
        }
    }

    /// The ticks of clocks that have no sample of their own, but are in the next one's period.
    pub fn merged_ticks(&self, events: &[Event]) -> u64 {
        let clocks = events.iter().zip(&self.sampled).filter(|(event, _)| event.attr.is_clock());
        let merged = clocks.filter_map(|(event, (samples, total))| {
            total.checked_div(event.description().time_per_sample()?)?.checked_sub(*samples)
        });
        merged.fold(0, u64::saturating_add)
    }

    /// By event, for those that count cycles.
    pub fn time_per_cycle(&self, events: &[Event]) -> Vec<Option<f64>> {
        self.cycles.conclude(events, self.switches_seen.then_some(self.total))
    }

    /// `None` without switch records, or without an event that samples by time.
    pub fn unsampled(&self, events: &[Event]) -> Option<Unsampled> {
        let timed = events.iter().enumerate().filter_map(|(index, event)| {
            Some((index, &event.attr, event.description().time_per_sample()?))
        });
        let timed: Vec<_> = timed.collect();
        let &(_, first, period) = timed.first()?;
        if !self.switches_seen && !first.flags.contains(AttrFlags::CONTEXT_SWITCH) {
            return None;
        }
        // Each kind of core of a hybrid CPU has a cycles event of its own.
        let count = if first.is_clock() { 1 } else { timed.len() };
        let time_per_cycle = self.time_per_cycle(events);
        let alike =
            timed.iter().take(count).filter(|(_, attr, _)| attr.is_clock() == first.is_clock());
        let seen = alike.map(|(event, ..)| {
            let (_, total) = self.sampled.get(*event).copied().unwrap_or_default();
            let scale = time_per_cycle.get(*event).copied().flatten();
            scale.map_or(total, |scale| (total as f64 * scale) as u64)
        });
        let short = self.by_length.iter().take(period.max(1).ilog2() as usize + 2);
        Some(Unsampled {
            running: self.total,
            unsampled: seen.fold(self.total, u64::saturating_sub),
            period,
            in_short_threads: short.fold(0, |sum, ran| ran.saturating_add(sum)),
            excludes_kernel: first.flags.contains(AttrFlags::EXCLUDE_KERNEL),
        })
    }
}
