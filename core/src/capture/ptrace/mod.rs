//! Sampling where perf events are refused: a thread stops each running thread for a moment.
//!
//! [`tracer`] follows the threads and chooses whom to stop; [`sampling`] makes the records that
//! the kernel would have made; [`replay`] hides the stops from the program.

mod account;
mod attach;
mod attention;
mod handle;
mod mappings;
mod pace;
mod placement;
mod replay;
mod sampling;
mod source;
mod thread;
mod tracer;

pub use account::{ThreadAccount, TracerTotals};
pub(super) use attach::obstacle;
pub(super) use attention::Attention;
pub(super) use handle::TracerThread;
pub(super) use mappings::Mappings;
pub(super) use source::PtraceSource;
