//! How long each thread ran, and why it did not.
//!
//! [`ThreadsBuilder`] reads the loader's stream. Times come from the records of context switches,
//! or from the `sched:sched_switch` tracepoint where a recording lacks those, or else from the
//! accounts that the ptrace sampler notes.

mod accounts;
mod builder;
mod code;
mod model;
mod pools;
mod processes;
mod signal;
#[cfg(test)]
mod tests;
mod timelines;
mod tracker;

pub use builder::ThreadsBuilder;
pub use code::{HotCode, KernelModule};
pub use model::{
    Delays, Figures, Parallelism, StateTimes, ThreadTimes, Threads, Wait, WakeUps, Waker,
};
pub use pools::{Pool, pools};
#[doc(hidden)]
pub use processes::{ProcessTimes, process_tree};
pub use timelines::{DEFAULT_INTERVALS, Interval, columns};

pub use crate::schedule::State;
#[doc(hidden)]
pub use crate::schedule::{Stretch, ThreadStates};
