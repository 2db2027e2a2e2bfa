//! What whole runs cost: each event's samples, the CPU time that the kernel charged, and wall time.

use super::{Comparison, EventChange, Run};
use crate::analysis::statistics::{
    Power, Ratio, Verdict, as_certain_as, compare_totals, ratio_of_runs,
};
use crate::capture::CommandCost;
use crate::event::{AttrFlags, EventDescription, EventKind, Unit};
use crate::perfdata::Note;
use crate::profile::{Profile, Weight};

/// An interval that stays this close to 1 says that nothing changed, and not that nothing is known.
const NARROW: f64 = 0.05;
/// A change that is certainly below this is none, however clear.
const NEGLIGIBLE: f64 = 0.01;
/// If the kernel charged a command less than this part of its threads' running time, it has left
/// out children that nobody waited for.
const COMPLETE_CHARGE: f64 = 0.8;
const USUAL_PERIOD_NS: u64 = 1_000_000;

/// What a [`Total`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The samples of an event.
    Sampled {
        /// Its place among the comparison's events.
        index: usize,
        /// What they stand for.
        description: EventDescription,
        /// Whether none were taken in the kernel.
        in_user_code: bool,
    },
    /// All CPU time, whether it could be sampled or not.
    Charged,
    /// The time from a command's start to its end.
    Wall,
}

/// One cost of a whole run, on the old side and on one other.
#[derive(Clone, Debug)]
pub struct Total {
    /// What it measures.
    pub measure: Measure,
    /// The index of the other side.
    pub side: usize,
    /// The mean old and new cost of a run.
    pub means: [f64; 2],
    /// The part of charged time that was spent in the kernel, if that is known.
    pub in_kernel: Option<[f64; 2]>,
    /// `None` for the wall time of single runs.
    pub ratio: Option<Ratio>,
    /// `None` if a side has too little for any bound.
    pub power: Option<Power>,
}

/// The bound, such as 0.01, within which an interval shows that nothing changed.
pub fn unchanged_within(ratio: &Ratio) -> Option<f64> {
    let bound = (ratio.high - 1.0).max(1.0 - ratio.low);
    let holds_one = ratio.low <= 1.0 && 1.0 <= ratio.high;
    (bound <= if holds_one { NARROW } else { NEGLIGIBLE }).then_some(bound)
}

impl Total {
    /// Those of each side after the old: its events', then what every run tells of the others.
    pub fn all(sides: &[Vec<Run>], comparison: &Comparison) -> Vec<Self> {
        let of_side = |side: usize| {
            let runs = [&sides[0][..], &sides[side]];
            let events =
                comparison.events.iter().enumerate().filter(move |entry| entry.1.side == side);
            let events = events.filter_map(move |(index, event)| Self::sampled(index, event, runs));
            events.chain(Self::charged(side, runs)).chain(Self::wall(side, runs))
        };
        (1..sides.len()).flat_map(of_side).collect()
    }

    /// What its means are measured in.
    pub fn unit(&self) -> Unit {
        self.description().map_or(Unit::Nanoseconds, |description| description.unit())
    }

    /// What its samples stand for, if it has any.
    pub fn description(&self) -> Option<EventDescription> {
        match self.measure {
            Measure::Sampled { description, .. } => Some(description),
            Measure::Charged | Measure::Wall => None,
        }
    }

    /// Whether it is a part of the charged time, or stands for one.
    pub fn samples_cpu_time(&self) -> bool {
        let kind = self.description().map(|description| description.kind());
        matches!(kind, Some(EventKind::Clock | EventKind::Cycles))
    }

    /// Its ratio, if that is beyond noise and not negligible.
    pub fn change(&self) -> Option<&Ratio> {
        let is_change =
            |ratio: &&Ratio| ratio.verdict != Verdict::Unclear && unchanged_within(ratio).is_none();
        self.ratio.as_ref().filter(is_change)
    }

    fn sampled(index: usize, event: &EventChange, runs: [&[Run]; 2]) -> Option<Self> {
        let profiles = runs.into_iter().flatten().flat_map(|run| &run.profile.events);
        let named = profiles.filter(|profile| profile.name == event.name);
        let recorded = runs[0][0].profile.recording.shown_events().map(|(_, event)| event);
        let mut recorded = recorded.filter(|recorded| recorded.name == event.name);
        let attr =
            named.map(|profile| profile.attr).next().or(recorded.next().map(|event| event.attr))?;
        let description = EventDescription::of(&event.name, &attr);
        let ratio = event.total.ratio;
        let samples = event.total.costs().map(|sum| as_certain_as(description, sum).samples);
        Some(Self {
            measure: Measure::Sampled {
                index,
                description,
                in_user_code: attr.flags.contains(AttrFlags::EXCLUDE_KERNEL),
            },
            side: event.side,
            means: event.per_run(event.total.costs()),
            in_kernel: None,
            ratio: Some(ratio),
            power: Power::of(&ratio, event.runs, Some(samples)),
        })
    }

    fn charged(side: usize, runs: [&[Run]; 2]) -> Option<Self> {
        let by_switches = of_each(runs, running_time);
        let by_account = of_command(runs, |cost| cost.user_ns.saturating_add(cost.kernel_ns));
        let is_complete = |charged: &[Vec<f64>; 2]| {
            let running = by_switches.as_ref().map_or([0.0; 2], means);
            means(charged).iter().zip(running).all(|(part, all)| *part >= COMPLETE_CHARGE * all)
        };
        let (times, in_kernel) = match by_account.filter(is_complete) {
            Some(times) => (times, of_command(runs, |cost| cost.kernel_ns).as_ref().map(means)),
            // Where the kernel was sampled, the events already tell all that switches do.
            None => {
                (by_switches.filter(|_| runs[0].iter().chain(runs[1]).any(skips_kernel))?, None)
            }
        };
        let mut total = Self { in_kernel, ..Self::exact(Measure::Charged, side, &times) };
        if total.ratio.is_none() {
            // Single runs tell nothing of their noise. They are allowed that of their samples.
            let mut events = runs[0][0].profile.events.iter();
            let period = events.find_map(|event| event.description().time_per_sample());
            let period = period.unwrap_or(USUAL_PERIOD_NS).max(1);
            let [old, new] = total
                .means
                .map(|time| Weight { period: time as u64, samples: time as u64 / period });
            let ratio = compare_totals([&[old], &[new]]);
            total.power = Power::of(&ratio, [1, 1], Some([old.samples, new.samples]));
            total.ratio = Some(ratio);
        }
        Some(total)
    }

    fn wall(side: usize, runs: [&[Run]; 2]) -> Option<Self> {
        Some(Self::exact(Measure::Wall, side, &of_command(runs, |cost| cost.wall_ns)?))
    }

    fn exact(measure: Measure, side: usize, times: &[Vec<f64>; 2]) -> Self {
        let ratio = ratio_of_runs(&times[0], &times[1]);
        let runs = times.each_ref().map(Vec::len);
        let power = ratio.and_then(|ratio| Power::of(&ratio, runs, None));
        Self { measure, side, means: means(times), in_kernel: None, ratio, power }
    }
}

fn skips_kernel(run: &Run) -> bool {
    run.profile.events.iter().any(|event| event.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL))
}

/// The time between the switches of a recording's threads, in which its clock ticked or not.
fn running_time(profile: &Profile) -> Option<u64> {
    let recording = &profile.recording;
    let event =
        profile.events.iter().find(|event| event.description().time_per_sample().is_some())?;
    let is_clock = event.description().kind() == EventKind::Clock;
    let estimated = || recording.estimated_time(&event.name, event.total.period);
    let sampled = is_clock.then_some(event.total.period).or_else(estimated)?;
    Some(sampled.saturating_add(recording.quality.unsampled_ns?))
}

fn of_command(runs: [&[Run]; 2], part: fn(CommandCost) -> u64) -> Option<[Vec<f64>; 2]> {
    of_each(runs, |profile| profile.recording.notes.iter().rev().find_map(Note::get).map(part))
}

/// `None` unless every run has the figure.
fn of_each(runs: [&[Run]; 2], figure: impl Fn(&Profile) -> Option<u64>) -> Option<[Vec<f64>; 2]> {
    let [old, new] =
        runs.map(|runs| runs.iter().map(|run| Some(figure(run.profile)? as f64)).collect());
    Option::zip(old, new).map(Into::into)
}

fn means(sides: &[Vec<f64>; 2]) -> [f64; 2] {
    sides.each_ref().map(|runs| runs.iter().sum::<f64>() / runs.len() as f64)
}
