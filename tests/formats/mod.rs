//! Other tools' formats, the explorer, and the command's habits.

mod explorer;
mod from_perf;
mod habits;
mod names;
mod readers;
pub mod terminal;

pub use self::names::recorded_odd_names;
use crate::support::{Run, Scratch};

pub fn recorded_calls(flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.build("reporting/calls.c", "calls", "");
    scratch.selfprof(&format!("record {flags} -- ./calls")).succeed();
    scratch
}
