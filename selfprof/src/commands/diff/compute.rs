//! The flags of `perf diff`.

use std::str::FromStr;

use selfprof_core::analysis::diff::{EventChange, Row};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "As in perf")]
pub struct PerfFlags {
    /// Sort by delta (of share), delta-abs, ratio or wdiff:W1,W2 (new*W2 - old*W1) in place of the
    /// change of cost; or compare the cycles of basic blocks, from branch stacks
    #[arg(short, long, value_name = "METHOD")]
    pub compute: Option<Compute>,
    /// Leave out the rows that the old side lacks
    #[arg(short, long)]
    pub baseline_only: bool,
    /// Show costs as exact periods
    #[arg(short, long)]
    pub period: bool,
    #[arg(long, hide = true)]
    stdio: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compute {
    Delta,
    DeltaAbs,
    Ratio,
    WeightedDiff([i32; 2]),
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
            Self::Ratio => Some(row.change.ratio.ratio).filter(|it| it.is_finite()).unwrap_or(-1.0),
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
