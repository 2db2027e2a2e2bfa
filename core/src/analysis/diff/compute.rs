//! The orders of rows that `perf diff` knows.

use std::str::FromStr;

use super::{EventChange, Row};

/// How rows are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compute {
    /// By the change of a row's share.
    Delta,
    /// By the size of that change.
    DeltaAbs,
    /// By the new cost over the old.
    Ratio,
    /// By the new cost less the old, each times its weight.
    WeightedDiff([i32; 2]),
    /// By the cycles of basic blocks, in place of rows.
    Cycles,
}

impl FromStr for Compute {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let weights = || {
            let (old, new) = text.strip_prefix("wdiff:")?.split_once(',')?;
            Some([old.trim().parse().ok()?, new.trim().parse().ok()?])
        };
        Ok(match text {
            "delta" => Self::Delta,
            "delta-abs" => Self::DeltaAbs,
            "ratio" => Self::Ratio,
            "cycles" => Self::Cycles,
            _ => Self::WeightedDiff(weights().ok_or(
                "choose among delta, delta-abs, ratio, cycles and wdiff:W1,W2 with whole numbers",
            )?),
        })
    }
}

impl Compute {
    /// What rows are sorted by, highest first.
    pub fn rank(self, event: &EventChange, row: &Row) -> f64 {
        match self {
            Self::Delta => row.delta,
            Self::DeltaAbs => row.delta.abs(),
            Self::Ratio => {
                Some(row.change.ratio.ratio).filter(|ratio| ratio.is_finite()).unwrap_or(-1.0)
            }
            Self::WeightedDiff(_) | Self::Cycles => self.weighted(event, row).unwrap_or(0) as f64,
        }
    }

    /// The weighted difference of the mean costs, if that was asked for.
    pub fn weighted(self, event: &EventChange, row: &Row) -> Option<i128> {
        let Self::WeightedDiff(weights) = self else { return None };
        let [old, new] = [0, 1].map(|side| {
            let sum = i128::from(row.change.costs()[side].period);
            sum * i128::from(weights[side]) / event.runs[side] as i128
        });
        Some(new - old)
    }
}
