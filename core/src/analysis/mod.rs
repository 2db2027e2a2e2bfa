//! Questions asked of a profile. No I/O of their own.

pub mod annotate;
pub mod branches;
pub(crate) mod by_location;
#[doc(hidden)]
pub mod commands;
#[doc(hidden)]
pub mod counts;
pub mod diff;
pub mod flat;
#[doc(hidden)]
pub mod folded_changes;
pub mod heap;
pub mod latency;
pub mod neighbours;
pub(crate) mod numbered;
#[doc(hidden)]
pub mod own_callers;
mod rates;
#[doc(hidden)]
pub mod skid;
pub mod statistics;
pub mod streams;
mod sums;
pub mod threads;
pub mod tree;
pub mod waits;
