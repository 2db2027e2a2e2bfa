//! Compares sampled costs: a total, and the rows that make it up.

use hashbrown::HashMap;

use super::counts::{self, Counted};
use super::noise::{Noise, Sampled};
use super::ratio::Student;
use super::runs::{Spread, ratio_of_spreads};
use super::{Ratio, Verdict, discoveries};
use crate::event::EventDescription;
use crate::profile::Weight;

/// Fewer samples than this cannot reach 5%, even if all fall on one side.
const FEWEST_TESTED: u64 = 6;

/// What something cost in each old run, and in each new run.
pub(crate) type Costs<'a> = [&'a [Weight]; 2];

/// A large block of the heap is one sample, but is never missed. So bytes are at least as certain as
/// if each interval of them had been a sample, and likewise each millisecond of a long wait.
pub(crate) fn as_certain_as(event: EventDescription, weight: Weight) -> Weight {
    let interval = event.bytes_per_sample().or(event.is_stretch().then_some(1_000_000));
    let intervals = interval.and_then(|interval| weight.period.checked_div(interval)).unwrap_or(0);
    Weight { samples: weight.samples.max(intervals), ..weight }
}

/// Compares whole runs. With repeats the noise is what they show; without, it is that of sampling.
pub(crate) fn compare_totals(totals: Costs) -> Ratio {
    let sides = sampled(totals, mean_periods(totals));
    // A run's cost is known to one sample at best, however well the runs agree.
    let spreads = sides.map(|side| Spread {
        variance: side.spread.variance.max(side.unit.powi(2)),
        ..side.spread
    });
    ratio_of_spreads(spreads).unwrap_or_else(|| compare_rows(totals, &[totals])[0])
}

/// Compares each row. Of the rows that are called changed, a share of at most 5% is expected
/// to be noise; so if nothing changed, that is the chance that any is.
pub(crate) fn compare_rows(totals: Costs, rows: &[Costs]) -> Vec<Ratio> {
    let periods = mean_periods(totals);
    let sides: Vec<_> = rows.iter().map(|row| sampled(*row, periods)).collect();
    let noise = Noise::of(&sides);
    let whole = sampled(totals, periods).map(|side| side.spread);
    // Most rows have a few samples, and so the same costs as many others.
    let mut known = HashMap::new();
    let compare =
        |(costs, row)| *known.entry(costs).or_insert_with(|| compare_row(row, &noise, whole));
    let mut ratios: Vec<_> = rows.iter().zip(&sides).map(compare).collect();

    let samples = |row: &Costs| row.iter().copied().flatten().copied().sum::<Weight>().samples;
    let tested = ratios.iter_mut().zip(rows).filter(|(_, row)| samples(row) >= FEWEST_TESTED);
    discoveries::judge(tested.map(|(ratio, row)| (ratio, samples(row) as f64)).collect());
    ratios
}

fn compare_row(row: &[Sampled; 2], noise: &Noise, whole: [Spread; 2]) -> Ratio {
    let noise = noise.of_row(row);
    let counted = |side: &Sampled, mean: f64| Counted {
        cost: side.spread.mean,
        unit: noise.dispersion(side, mean) / side.spread.runs.max(1.0),
    };
    let [old, new] = row.map(|side| side.spread.mean);
    let as_seen = row.each_ref().map(|side| counted(side, side.spread.mean));
    let if_equal = row.each_ref().map(|side| counted(side, old.midpoint(new)));

    // Noise that moves a whole run moves all rows at once, so pooling them tells no more of it.
    let of_whole: f64 = whole.iter().map(|spread| spread.relative_variance() / spread.runs).sum();
    let of_row: f64 = if_equal.iter().map(|side| side.unit / old.midpoint(new)).sum();
    let common =
        Some(of_whole / of_row).filter(|factor| factor.is_finite()).unwrap_or(0.0).min(1.0);
    let doubt = common.powi(2) / noise.own_freedom + (1.0 - common).powi(2) / noise.freedom;
    let student = Student::new((1.0 / doubt).min(noise.freedom));

    let (low, high) = counts::interval(as_seen, student.reach());
    let p_value = counts::p_value(if_equal, &student);
    Ratio { ratio: new / old, low, high, p_value, verdict: Verdict::Unclear }
}

fn mean_period(runs: &[Weight]) -> f64 {
    let sum: Weight = runs.iter().copied().sum();
    sum.period as f64 / sum.samples.max(1) as f64
}

/// A side without samples is taken to have been sampled like the other.
fn mean_periods(totals: Costs) -> [f64; 2] {
    let periods = totals.map(mean_period);
    periods.map(|own| if own > 0.0 { own } else { periods[0].max(periods[1]).max(1.0) })
}

/// The kernel starts an event at tiny periods, whose many samples tell little of their function.
/// So no row's samples count as finer than the event's.
fn sampled(row: Costs, periods: [f64; 2]) -> [Sampled; 2] {
    [0, 1].map(|side| Sampled {
        spread: Spread::of(row[side].iter().map(|run| run.period as f64)),
        unit: mean_period(row[side]).max(periods[side]),
    })
}
