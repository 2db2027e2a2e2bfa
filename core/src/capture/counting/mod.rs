//! Counting events without sampling them.

mod accounted;
mod counters;
mod exits;
mod period;
mod presence;
mod reading;
mod run;

pub use reading::{Count, CountedEvent, Counts, ThreadCounts, Uncounted};
pub use run::{DEFAULT_EVENTS, DETAILED_EVENTS, count};
