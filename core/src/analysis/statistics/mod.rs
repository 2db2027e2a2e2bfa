//! Tells a change from noise.

mod ratio;
mod runs;
mod schedule;

pub use ratio::{LEVEL, Ratio, Verdict};
pub use runs::{ratio_of_runs, runs_needed};
pub use schedule::schedule;
