//! Tells a change from noise.

mod costs;
mod counts;
mod discoveries;
mod noise;
mod power;
mod ratio;
mod runs;
mod schedule;
#[cfg(test)]
mod simulation;

pub(crate) use costs::{Costs, as_certain_as, compare_rows, compare_totals};
#[doc(hidden)]
pub use discoveries::ratios_of_parts;
#[doc(hidden)]
pub use power::Power;
use ratio::LEVEL;
pub use ratio::{Ratio, Verdict};
#[doc(hidden)]
pub use runs::mean_and_error;
pub use runs::{ratio_of_runs, runs_needed};
pub use schedule::schedule;
