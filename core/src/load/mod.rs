//! The one loader: turns records into a stream of samples with threads and named stacks.

mod ahead;
mod catalog;
mod chain;
mod chain_workers;
mod cores;
mod counters;
mod cycle_time;
mod elapsed;
mod feed;
mod fields;
mod filters;
mod heap;
mod loader;
mod naming;
mod notice;
mod owners;
mod phase;
mod places;
mod processor;
mod quality;
mod recording;
mod running;
mod runtimes;
mod samples;
pub(crate) mod shape;
mod stacks;
mod time_range;
mod trie;
mod unnamed;
mod waits;
mod window;

pub use catalog::{
    Catalog, Frame, Function, FunctionId, FunctionKind, Location, LocationId, Place, StackId,
};
pub use filters::Filters;
pub use heap::HeapTimeline;
pub use loader::{Callers, LoadError, LoadOptions, Loader};
pub use notice::Notice;
pub(crate) use notice::counted;
pub use owners::{Owner, Owners};
pub use phase::{PhaseSpan, PhaseSpans};
pub use quality::Quality;
pub use recording::{LoadedBranch, LoadedSample, Recording, Sink};
pub use shape::{BadPattern, Pattern, Shape};
pub use time_range::TimeRanges;
pub(crate) use trie::{RankedSet, Trie};
#[doc(hidden)]
pub use unnamed::Unnamed;
pub use waits::{Activity, Wait};
