//! Probes: from a probe's text to addresses, to the places of its variables, and back to values.
//!
//! [`Spec`] is the text. [`Program`] resolves it in a binary to a [`Probe`], whose sites hold a
//! formula for each value. `Installed` has the kernel fetch what the formulas need, and the
//! [`Description`] that travels in the recording turns that into text.

mod arguments;
mod description;
mod dwarf;
mod error;
mod fetch;
mod install;
mod kernel;
mod listing;
mod names;
mod points;
mod program;
mod reading;
mod sampled;
mod site;
mod spec;
mod term;
mod usdt;
mod values;

pub use description::{Description, Hit, Passage};
pub use error::Error;
pub use kernel::kernel_probes;
pub use listing::{Function, FunctionLines, PlaceVariables, Variable};
pub use names::matches_pattern;
pub use program::Program;
pub use site::Probe;
pub use spec::Spec;

pub(crate) use install::Installed;
pub(crate) use names::names_function;
pub(crate) use site::Site;
