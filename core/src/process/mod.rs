//! Threads and mappings, as they change over time.

mod brief;
mod copies;
mod detached;
mod family;
mod inspector;
mod live;
mod machine;
mod modules;
mod space;

#[doc(hidden)]
pub use brief::brief;
pub(crate) use detached::Detached;
pub(crate) use family::Processes;
#[doc(hidden)]
pub use family::SeenArguments;
pub(crate) use inspector::{Correction, Inspector};
pub use machine::{Machine, Thread, ThreadId};
pub use modules::{Module, ModuleId, TRUNCATED_NAME};
pub use space::{AddressSpace, Mapping};
