//! How long a cycle takes, from the time that threads ran between their samples.
//!
//! Two samples in a row of one thread, on one CPU, with no switch between them, are a known time
//! and a known number of cycles apart. Such gaps are weighed by their cycles, so the tiny periods
//! with which the kernel starts count for next to nothing.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::event::{AttrFlags, Event, EventKind, Origin, Record};

/// Gaps are sorted by their nanoseconds a cycle, into eight steps for each power of two. A gap
/// that is outside of 16 GHz to 8 MHz was not spent running.
const FASTEST: f32 = 1.0 / 16.0;
const STEPS_TO_DOUBLE: usize = 8;
const STEPS: usize = 11 * STEPS_TO_DOUBLE;

#[derive(Default)]
pub struct CycleTimes {
    /// By thread, for each event.
    latest: HashMap<i32, SmallVec<[Latest; 2]>>,
    /// By event.
    sums: Vec<Sums>,
}

struct Latest {
    event: usize,
    cpu: Option<u32>,
    time: u64,
}

#[derive(Clone, Default)]
struct Sums {
    cycles: f64,
    squared_cycles: f64,
    gaps: Vec<Gap>,
}

#[derive(Clone, Copy, Default)]
struct Gap {
    nanoseconds: f64,
    cycles: f64,
}

impl CycleTimes {
    /// Takes a sample of an event that counts cycles.
    #[inline]
    pub fn sample(&mut self, event: usize, origin: &Origin, period: u64) {
        // The counter stands still while the idle thread sleeps.
        if origin.tid == 0 {
            return;
        }
        if self.sums.len() <= event {
            self.sums.resize(event + 1, Sums::default());
        }
        let sums = &mut self.sums[event];
        let cycles = period as f64;
        sums.gaps.resize(STEPS, Gap::default());
        sums.cycles += cycles;
        sums.squared_cycles += cycles * cycles;
        let now = Latest { event, cpu: origin.cpu, time: origin.time };
        let of_thread = self.latest.entry(origin.tid).or_default();
        let Some(latest) = of_thread.iter_mut().find(|latest| latest.event == event) else {
            return of_thread.push(now);
        };
        let before = std::mem::replace(latest, now);
        let nanoseconds = origin.time.saturating_sub(before.time) as f64;
        let step = step_of((nanoseconds / cycles) as f32).filter(|_| before.cpu == origin.cpu);
        if let Some(gap) = step.and_then(|step| sums.gaps.get_mut(step)) {
            gap.nanoseconds += nanoseconds;
            gap.cycles += cycles;
        }
    }

    pub fn record(&mut self, origin: &Origin, record: &Record) {
        match record {
            _ if self.latest.is_empty() => {}
            Record::Switch(_) | Record::Throttle(_) => drop(self.latest.remove(&origin.tid)),
            Record::Exit(task) => drop(self.latest.remove(&task.tid)),
            Record::Lost { .. } | Record::LostSamples(_) => self.latest = HashMap::new(),
            _ => {}
        }
    }

    /// The nanoseconds that a cycle of each event took. `running` is the threads' whole running
    /// time, if switch records tell it.
    pub fn conclude(&self, events: &[Event], running: Option<u64>) -> Vec<Option<f64>> {
        let counts_cycles = |event: &&Event| event.description().kind() == EventKind::Cycles;
        let is_only = events.iter().filter(counts_cycles).count() == 1;
        let estimate = |(event, sums): (&Event, &Sums)| {
            let is_partial =
                event.attr.flags.intersects(AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_USER);
            let by_gaps = match running {
                // The quickest gaps are those with the least time in the code that is left out.
                _ if is_partial => sums.by_gaps(0.25, 1),
                // Without switch records, the slow ones are those in which a thread slept.
                None => sums.by_gaps(0.5, STEPS_TO_DOUBLE),
                Some(_) => sums.by_gaps(0.5, STEPS),
            };
            let by_total =
                || Some(running.filter(|time| is_only && *time > 0)? as f64 / sums.cycles);
            let by_rate = || {
                let typical_period = sums.squared_cycles / sums.cycles;
                Some(event.description().time_per_sample()? as f64 / typical_period)
            };
            let time = by_gaps.or_else(by_total).or_else(by_rate);
            time.filter(|time| time.is_finite() && sums.cycles > 0.0)
        };
        events.iter().zip(&self.sums).map(estimate).collect()
    }
}

/// The exponent and the first three bits of the fraction.
fn step_of(nanoseconds: f32) -> Option<usize> {
    let step = |value: f32| (value.to_bits() >> 20) as usize;
    step(nanoseconds).checked_sub(step(FASTEST))
}

impl Sums {
    /// The mean over the gaps that are at most `margin` steps slower than the `quantile`, if the
    /// gaps hold a hundredth of the cycles.
    fn by_gaps(&self, quantile: f64, margin: usize) -> Option<f64> {
        let in_gaps: f64 = self.gaps.iter().map(|gap| gap.cycles).sum();
        let mut so_far = 0.0;
        let reference = self.gaps.iter().position(|gap| {
            so_far += gap.cycles;
            so_far >= quantile * in_gaps
        })?;
        let taken = || self.gaps.iter().take(reference + margin + 1);
        let nanoseconds: f64 = taken().map(|gap| gap.nanoseconds).sum();
        let cycles: f64 = taken().map(|gap| gap.cycles).sum();
        (cycles > 0.0 && in_gaps >= self.cycles / 100.0).then(|| nanoseconds / cycles)
    }
}
