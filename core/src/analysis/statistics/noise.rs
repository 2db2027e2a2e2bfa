//! How much rows vary from run to run, learnt from all of them together.
//!
//! A row's variance is that of sampling plus a fixed share of its squared cost. All rows estimate
//! that share. Each row's own variance is then drawn towards the estimate, the more so the better
//! the rows agree; a row that is far noisier than the rest keeps its own.

use super::runs::Spread;

/// However well the rows agree, they count for no more degrees of freedom than this.
const MAX_POOLED_FREEDOM: f64 = 50.0;
/// The normal quantile beyond which a row's variance is an outlier: one in a thousand.
const OUTLIER: f64 = 3.09;

/// A row's runs on one side.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sampled {
    pub spread: Spread,
    /// What one sample costs.
    pub unit: f64,
}

impl Sampled {
    /// The variance of one run over its cost, for a cost of `mean`.
    fn dispersion(&self, mean: f64, relative_variance: f64) -> f64 {
        self.unit + relative_variance * mean
    }
}

/// What a row's runs say of a guess at the relative variance.
struct Evidence {
    freedom: f64,
    /// The variance seen over the variance expected.
    excess: f64,
    /// How much that depends on the guess.
    weight: f64,
}

impl Evidence {
    fn of(row: &[Sampled; 2], relative_variance: f64) -> Option<Self> {
        let (mut freedom, mut excess, mut weight) = (0.0, 0.0, 0.0);
        for side in row.iter().filter(|side| side.spread.mean > 0.0) {
            let Spread { runs, mean, variance } = side.spread;
            let dispersion = side.dispersion(mean, relative_variance);
            freedom += runs - 1.0;
            excess += (runs - 1.0) * variance / (mean * dispersion);
            weight += (runs - 1.0) * mean / dispersion;
        }
        (freedom > 0.0).then_some(Self { freedom, excess: excess / freedom, weight })
    }

    /// The largest excess that chance explains, by Wilson and Hilferty's cube.
    fn limit(&self) -> f64 {
        let variance = 2.0 / (9.0 * self.freedom);
        (1.0 - variance + OUTLIER * variance.sqrt()).powi(3)
    }
}

/// The noise that the rows share.
pub(super) struct Noise {
    relative_variance: f64,
    freedom: f64,
}

/// The noise of one row.
pub(super) struct RowNoise {
    relative_variance: f64,
    factor: f64,
    /// The degrees of freedom of the row's own runs.
    pub own_freedom: f64,
    /// Those and what the other rows add.
    pub freedom: f64,
}

impl Noise {
    pub fn of(rows: &[[Sampled; 2]]) -> Self {
        let evidence = |guess: f64| rows.iter().filter_map(move |row| Evidence::of(row, guess));
        let (mut low, mut high) = (1e-10_f64, 1e2_f64);
        for _ in 0..16 {
            let guess = (low * high).sqrt();
            let pull = evidence(guess).map(|row| row.weight * (row.excess.min(row.limit()) - 1.0));
            *if pull.sum::<f64>() > 0.0 { &mut low } else { &mut high } = guess;
        }
        let (mut weights, mut squares, mut scatter, mut most) = (0.0, 0.0, 0.0, 0.0_f64);
        for row in evidence(high) {
            weights += row.weight;
            squares += row.weight * row.weight / row.freedom;
            scatter += row.weight * row.excess * row.excess / (1.0 + 2.0 / row.freedom);
            most = most.max(row.freedom);
        }
        // If true variances scatter as those of f degrees of freedom do, this is 2 / (f - 4).
        let scatter = (scatter / weights - 1.0).max(0.0);
        let of_other_rows = (weights * weights / squares - most).max(0.0);
        let freedom = (4.0 + 2.0 / scatter).min(of_other_rows).min(MAX_POOLED_FREEDOM);
        Self { relative_variance: high, freedom }
    }

    pub fn of_row(&self, row: &[Sampled; 2]) -> RowNoise {
        let relative_variance = self.relative_variance;
        let Some(own) = Evidence::of(row, relative_variance) else {
            let freedom = if self.freedom > 0.0 { self.freedom } else { f64::INFINITY };
            return RowNoise { relative_variance, factor: 1.0, own_freedom: freedom, freedom };
        };
        let pooled = if own.excess > own.limit() { 0.0 } else { self.freedom };
        let freedom = own.freedom + pooled;
        let factor = (own.freedom * own.excess + pooled) / freedom;
        RowNoise { relative_variance, factor, own_freedom: own.freedom, freedom }
    }
}

impl RowNoise {
    /// The variance of one run over its cost, for a cost of `mean`; never below that of sampling.
    pub fn dispersion(&self, side: &Sampled, mean: f64) -> f64 {
        (self.factor * side.dispersion(mean, self.relative_variance)).max(side.unit)
    }
}
