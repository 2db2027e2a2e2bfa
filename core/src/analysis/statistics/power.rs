//! What a comparison could have shown, and what a finer one would take.

use super::Ratio;
use super::ratio::Student;
use super::runs::{POWER, runs_to_find};

/// How finely two sides were measured.
#[derive(Clone, Copy, Debug)]
pub struct Power {
    runs: f64,
    /// The variance of the ratio's logarithm, and the part of it that comes from sampling.
    variance: f64,
    of_sampling: f64,
    freedom: f64,
}

impl Power {
    /// That of a total with `samples` in all on each side, or with none if it is measured exactly.
    /// `None` if its interval has no end.
    pub(crate) fn of(ratio: &Ratio, runs: [usize; 2], samples: Option<[u64; 2]>) -> Option<Self> {
        let is_repeated = runs != [1, 1];
        let freedom = if is_repeated { (runs[0] + runs[1] - 2) as f64 } else { f64::INFINITY };
        let reach = Some((ratio.high / ratio.low).ln() / 2.0).filter(|reach| reach.is_finite())?;
        let variance = (reach / Student::new(freedom).reach()).powi(2);
        let of_sampling = match samples {
            None => 0.0,
            // A timer counts a whole run to one sample.
            Some(samples) if is_repeated => {
                let of_side = |side: usize| runs[side] as f64 / (samples[side] as f64).powi(2);
                (of_side(0) + of_side(1)).min(variance)
            }
            Some(_) => variance,
        };
        Some(Self { runs: runs[0].min(runs[1]) as f64, variance, of_sampling, freedom })
    }

    /// The smallest change, 0.02 for 2%, that runs like these show four times in five.
    pub fn smallest_change(&self) -> f64 {
        let student = Student::new(self.freedom);
        ((student.reach() + student.quantile(POWER)) * self.variance.sqrt()).exp_m1()
    }

    /// How many runs a side would show `change` as often, if they were sampled `finer` times as finely.
    pub fn runs_needed(&self, change: f64, finer: f64) -> Option<u64> {
        let variance = self.variance - self.of_sampling * (1.0 - 1.0 / finer);
        runs_to_find(change, variance * self.runs)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{ratio_of_runs, runs_needed};
    use super::*;

    #[test]
    fn an_interval_tells_as_much_as_its_runs() {
        let runs = [9.0, 10.0, 11.0];
        let power = Power::of(&ratio_of_runs(&runs, &runs).unwrap(), [3, 3], None).unwrap();
        assert_eq!(power.runs_needed(0.1, 1.0), runs_needed(&runs, &runs, 0.1));
        assert_eq!(power.runs_needed(0.1, 20.0), runs_needed(&runs, &runs, 0.1));
        assert_eq!(power.runs_needed(power.smallest_change() * 1.001, 1.0), Some(3));
    }
}
