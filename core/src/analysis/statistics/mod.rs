//! Tells a change from noise.

mod costs;
mod counts;
mod noise;
mod ratio;
mod runs;
mod schedule;
#[cfg(test)]
mod simulation;

pub(crate) use costs::{Costs, compare_rows, compare_totals};
use ratio::LEVEL;
pub use ratio::{Ratio, Verdict};
pub use runs::{ratio_of_runs, runs_needed};
pub use schedule::schedule;
