//! ELF files, their debug information, and the cache that keeps them.

mod binaries;
mod bytes;
mod cache;
mod debug_file;
mod debuginfod;
mod dwarf;
mod elf;
mod file;
mod files;
mod folder;
mod keep;
mod key;
mod locate;
mod options;
mod pin;
mod search;
mod shrink;
mod vdso;

pub use binaries::{Binaries, Missing};
pub use file::Binary;
pub use key::{ModuleKey, ModuleKind};
pub use options::SearchOptions;

pub(crate) use binaries::lock;
pub(crate) use bytes::Bytes;
pub(crate) use cache::Digest;
pub(crate) use dwarf::DwarfReader;
pub(crate) use elf::{Elf, Section, build_id_in_notes};
pub(crate) use files::{Root, open_regular, read_bounded, too_large, under};
pub(crate) use search::{Part, Search};
