//! Compares the time that threads ran, by their switch records, with the time that samples saw.

use hashbrown::HashMap;

use crate::event::{AttrFlags, Event, Origin, Record};

#[derive(Default)]
struct Thread {
    running_since: Option<u64>,
    ran: u64,
}

#[derive(Default)]
pub struct RunningTime {
    threads: HashMap<i32, Thread>,
    switches_seen: bool,
    total: u64,
    /// The stretch that the last record ended.
    last_stretch: u64,
    /// The running time of ended threads, by the power of two that it stays below.
    by_length: Vec<u64>,
    /// Samples and their periods, by event, whatever the filters say.
    sampled: Vec<(u64, u64)>,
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
    pub fn sample(&mut self, event: usize, origin: &Origin, period: u64) {
        if self.sampled.len() <= event {
            self.sampled.resize(event + 1, (0, 0));
        }
        if origin.tid != 0 {
            let (samples, total) = &mut self.sampled[event];
            (*samples, *total) = (*samples + 1, total.saturating_add(period));
        }
    }

    pub fn record(&mut self, origin: &Origin, record: &Record) {
        let last_stretch = std::mem::take(&mut self.last_stretch);
        match record {
            // The switch that ended a stretch may be among the lost. The kernel times the first
            // record after a loss just before the news of it.
            Record::Lost { .. } => {
                self.total -= last_stretch.min(self.total);
                self.threads.values_mut().for_each(|thread| thread.running_since = None);
            }
            _ if origin.time == 0 || origin.tid == 0 => {}
            Record::Switch(switch) if switch.out => {
                self.switches_seen = true;
                self.stop(origin.tid, origin.time);
            }
            Record::Switch(_) => {
                self.switches_seen = true;
                self.threads.entry(origin.tid).or_default().running_since = Some(origin.time);
            }
            // Recording starts at the exec of a thread that is running already.
            Record::Comm(comm) if comm.exec => {
                self.threads.entry(comm.tid).or_default().running_since.get_or_insert(origin.time);
            }
            Record::Exit(task) => {
                self.stop(task.tid, origin.time);
                let ran = self.threads.remove(&task.tid).map_or(0, |thread| thread.ran);
                self.by_length.resize(u64::BITS as usize, 0);
                let sum = &mut self.by_length[ran.max(1).ilog2() as usize];
                *sum = sum.saturating_add(ran);
            }
            _ => {}
        }
    }

    fn stop(&mut self, tid: i32, time: u64) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            let stretch = thread.running_since.take().map_or(0, |since| time.saturating_sub(since));
            thread.ran = thread.ran.saturating_add(stretch);
            (self.total, self.last_stretch) = (self.total.saturating_add(stretch), stretch);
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
        let seen = timed.iter().take(count).filter(|(_, attr, _)| attr.kind == first.kind).map(
            |(event, attr, period)| {
                let (samples, total) = self.sampled.get(*event).copied().unwrap_or_default();
                if attr.is_clock() { total } else { samples.saturating_mul(*period) }
            },
        );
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
