//! Threads and mappings, as they change over time.

mod machine;
mod modules;
mod space;

pub use machine::{Machine, Thread, ThreadId};
pub use modules::{Module, ModuleId, TRUNCATED_NAME};
pub use space::{AddressSpace, Mapping};
