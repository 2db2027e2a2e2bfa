//! ELF files, their debug information, and the cache that keeps them.

mod binaries;
mod bytes;
mod cache;
mod debug_file;
mod debuginfod;
mod dwarf;
mod dynamic;
mod elf;
mod file;
mod files;
mod folder;
mod go;
mod holding;
mod jitdump;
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
#[doc(hidden)]
pub use options::stated_cache_limit;
pub use shrink::survive_shrinking_files;

pub(crate) use binaries::lock;
pub(crate) use bytes::Bytes;
pub(crate) use cache::Digest;
pub(crate) use dwarf::DwarfReader;
pub(crate) use elf::{Elf, Section, Segment, build_id_in_notes};
pub(crate) use files::{Root, open_regular, read_bounded, too_large, under};
pub(crate) use go::{GoFunction, GoTable};
pub(crate) use holding::ElfFinder;
pub(crate) use jitdump::{DumpReader, DumpRecord, Placed};
pub(crate) use locate::inode_of;
pub(crate) use search::{Part, Search};
