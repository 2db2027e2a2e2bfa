//! ptrace, for a thread that follows other threads.

mod registers;
mod signals;
mod stop_signals;
mod tracee;

pub(crate) use registers::{SystemCall, UserRegisters};
pub(crate) use signals::{Ticker, TracerSignals};
pub(crate) use stop_signals::StopSignals;
pub(crate) use tracee::{Follow, Stopped, Tracee, next_stop, waiting_stop};
