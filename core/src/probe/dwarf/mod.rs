//! A binary's functions, lines, variables and types, as its debug information describes them.

mod entry;
mod index;
mod lines;
mod location;
mod place;
mod types;
mod variables;

pub(super) use index::{DebugInfo, InstanceId};
pub(super) use lines::Statement;
pub(super) use location::Moment;
pub(super) use place::{IN_FLOAT_REGISTER, OPTIMISED_OUT, OUT_OF_SCOPE, Place, TOO_COMPLEX};
pub(super) use types::{Kind, Type};
