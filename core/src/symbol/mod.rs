//! Names, inlined frames, lines and source text for addresses. No name is better than a wrong one.

mod archive;
mod compat;
mod demangle;
mod elf_symbols;
mod extent;
mod jit;
mod keeper;
mod kernel;
mod known;
mod lines;
mod names;
mod plt;
mod remedy;
mod resolved;
mod shared_code;
mod short;
mod sources;
mod symbolizer;
mod table;
mod units;

pub use archive::{Packed, pack_archive, unpack_archive};
#[allow(deprecated)]
pub use compat::Sources;
pub use demangle::demangle;
pub use jit::{JitSymbol, parse_jitdump, parse_perf_map};
pub use keeper::Keeper;
pub use kernel::{KernelMapping, running_kernel};
#[doc(hidden)]
pub use known::KnownNames;
pub use names::Names;
pub use resolved::{Detail, Query, Resolved, SourceFrame, Symbol};
pub(crate) use shared_code::own_name;
#[doc(hidden)]
pub use short::{ShortNames, cut_to, fit_name, shorter_forms};
pub use sources::{Source, SourceFile, SourceFiles, SourceFolder, is_library_source};
pub use symbolizer::Symbolizer;
