//! Compares two sets of measurements, such as run times: Welch's test on the logarithm of the means.

use super::ratio::Student;
use super::{LEVEL, Ratio, Verdict};

/// How often a difference is to be found by the runs that [`runs_needed`] asks for.
pub(super) const POWER: f64 = 0.8;

/// The measurements of one side, summed up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    pub runs: f64,
    pub mean: f64,
    /// Of one run; 0 if there is only one.
    pub variance: f64,
}

impl Spread {
    pub fn of(values: impl ExactSizeIterator<Item = f64> + Clone) -> Self {
        let runs = values.len() as f64;
        let mean = values.clone().sum::<f64>() / runs.max(1.0);
        let squares: f64 = values.map(|value| (value - mean).powi(2)).sum();
        Self { runs, mean, variance: squares / (runs - 1.0).max(1.0) }
    }

    pub fn relative_variance(&self) -> f64 {
        self.variance / self.mean.powi(2)
    }
}

/// The mean, and its standard error as a share of it, which takes two values.
pub fn mean_and_error(values: &[f64]) -> (f64, Option<f64>) {
    let Spread { runs, mean, variance } = Spread::of(values.iter().copied());
    (mean, (values.len() > 1 && mean > 0.0).then(|| (variance / runs).sqrt() / mean))
}

/// The mean of `new` over the mean of `old`. `None` unless both means are positive and a side has
/// two runs; a side with one run is taken to be as noisy as the other.
pub fn ratio_of_runs(old: &[f64], new: &[f64]) -> Option<Ratio> {
    ratio_of_spreads([old, new].map(|side| Spread::of(side.iter().copied())))
}

pub(super) fn ratio_of_spreads(sides: [Spread; 2]) -> Option<Ratio> {
    let [old, new] = sides;
    let noise = relative_variances(sides)?;
    let errors = [noise[0] / old.runs, noise[1] / new.runs];
    let variance = errors[0] + errors[1];
    let freedom = if old.runs < 2.0 || new.runs < 2.0 || variance == 0.0 {
        old.runs + new.runs - 2.0
    } else {
        variance.powi(2)
            / (errors[0].powi(2) / (old.runs - 1.0) + errors[1].powi(2) / (new.runs - 1.0))
    };
    let student = Student::new(freedom);
    let ratio = new.mean / old.mean;
    let reach = (student.reach() * variance.sqrt()).exp();
    let p_value = student.p_value(ratio.ln() / variance.sqrt());
    let verdict = Verdict::of(p_value < LEVEL, ratio > 1.0);
    Some(Ratio { ratio, low: ratio / reach, high: ratio * reach, p_value, verdict })
}

fn relative_variances(sides: [Spread; 2]) -> Option<[f64; 2]> {
    let repeated = sides.iter().find(|side| side.runs >= 2.0)?;
    let noise = |side: Spread| if side.runs >= 2.0 { side } else { *repeated }.relative_variance();
    sides.iter().all(|side| side.mean > 0.0 && side.variance.is_finite()).then(|| sides.map(noise))
}

/// How many runs a side would show a `difference` (0.02 for 2%) four times in five, if they are as
/// noisy as these. `None` where [`ratio_of_runs`] is, and for a difference of 0.
pub fn runs_needed(old: &[f64], new: &[f64], difference: f64) -> Option<u64> {
    let noise = relative_variances([old, new].map(|side| Spread::of(side.iter().copied())))?;
    runs_to_find(difference, noise[0] + noise[1])
}

/// The same, from the relative variances of one old and one new run together.
pub(super) fn runs_to_find(difference: f64, variance: f64) -> Option<u64> {
    let signal = difference.ln_1p().powi(2);
    let needed_with = |runs: f64| {
        let student = Student::new(2.0 * runs - 2.0);
        (student.reach() + student.quantile(POWER)).powi(2) * variance / signal
    };
    let fewest = Some(needed_with(f64::INFINITY)).filter(|runs| *runs < 1e15)?;
    ((fewest as u64).max(2)..).find(|runs| needed_with(*runs as f64) <= *runs as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_tables() {
        // Each side varies by 10%, so the error is 0.1 * sqrt(2/3); t(4) reaches 2.7764.
        let found = ratio_of_runs(&[9.0, 10.0, 11.0], &[18.0, 20.0, 22.0]).unwrap();
        let reach = (2.7764 * 0.1 * (2.0_f64 / 3.0).sqrt()).exp();
        assert_eq!((found.ratio, found.verdict), (2.0, Verdict::Slower));
        assert!((found.low - 2.0 / reach).abs() < 1e-4 && (found.high - 2.0 * reach).abs() < 1e-4);
        // A difference of one standard deviation takes 17 runs a side.
        let runs = [9.0, 10.0, 11.0];
        assert_eq!(runs_needed(&runs, &runs, 0.1_f64.exp_m1()), Some(17));
        assert_eq!(runs_needed(&runs, &runs, 0.0), None);
    }

    #[test]
    fn says_nothing_without_repeats_or_cost() {
        assert_eq!(ratio_of_runs(&[1.0], &[2.0]), None);
        assert_eq!(ratio_of_runs(&[], &[2.0, 3.0]), None);
        assert_eq!(ratio_of_runs(&[0.0, 0.0], &[2.0, 3.0]), None);
        assert_eq!(ratio_of_runs(&[2.0, 2.0], &[2.0, 2.0]).unwrap().verdict, Verdict::Unclear);
        assert_eq!(ratio_of_runs(&[2.0, 2.0], &[1.0]).unwrap().verdict, Verdict::Faster);
    }

    #[test]
    fn the_error_is_that_of_the_mean() {
        assert_eq!(super::mean_and_error(&[90.0, 110.0]), (100.0, Some(0.1)));
        assert_eq!(super::mean_and_error(&[90.0]), (90.0, None));
    }
}
