//! ELF files, their debug information, and the cache that keeps them.

mod key;

pub use key::{ModuleKey, ModuleKind};
