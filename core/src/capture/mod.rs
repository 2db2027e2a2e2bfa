//! Recording: opens events on a workload or on what already runs, and writes perf.data.
//!
//! A [`Recorder`] does all of it; [`counting`] opens the same events and takes no samples.

mod arguments;
mod combined;
mod cost;
pub mod counting;
mod destination;
mod ending;
mod error;
mod events;
mod existing;
mod heap;
mod host;
mod looks;
mod options;
mod perf;
mod pipeline;
mod plan;
mod probes;
mod ptrace;
mod recorder;
mod refusal;
mod relatives;
mod rings;
mod sampler;
mod scope;
mod session;
mod source;
mod standby;
mod subject;
mod summary;
mod survey;
mod workload;

pub(crate) use cost::CommandCost;
#[doc(hidden)]
pub use cost::RecorderCost;
#[doc(hidden)]
pub use destination::{Delivery, History, Saved, Series, Window};
pub use error::Error;
pub use events::{EventParser, EventSpec, parse_branch_filter};
#[doc(hidden)]
pub use heap::{PreparedHeap, read_heap_memory};
pub use options::{Options, Output, Rate, Stacks, Target};
pub use plan::OFF_CPU_EVENT;
#[doc(hidden)]
pub use ptrace::{ThreadAccount, TracerTotals};
pub use recorder::{Recorder, record, record_with_last_notes};
#[doc(hidden)]
pub use refusal::Refusal;
#[doc(hidden)]
pub use relatives::RunningProcesses;
pub use sampler::Sampler;
#[doc(hidden)]
pub use standby::Standby;
#[doc(hidden)]
pub use subject::Subject;
#[doc(hidden)]
pub use summary::CompletedStacks;
pub use summary::{Ending, Progress, RecordedEvent, RecordedSpan, Summary};
pub use survey::{Capability, available_events, survey};

pub(crate) use relatives::MISSED_CHILDREN;
use scope::Scope;
