//! The one machine for the states of threads: running, preempted, blocked or unknown.
//!
//! A stretch counts as what it seemed only if the record that ends it fits, and only up to the first
//! loss that may hide another record. A loss is reported when it is over, so whoever can should wait
//! a while before asking for the certain part of a stretch.

mod losses;
mod spans;
mod standing;
mod states;

pub(crate) use losses::Losses;
pub(crate) use spans::Spans;
pub(crate) use standing::Standing;
pub use standing::{State, Stretch};
pub use states::ThreadStates;
