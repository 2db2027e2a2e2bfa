//! What is asked about an address, and what is answered.

use std::sync::Arc;

use crate::address::{ElfAddress, FileOffset};

/// How much to find out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Functions, from symbol tables alone.
    #[default]
    Functions,
    /// Also inlined frames, files and lines, from DWARF.
    Lines,
}

/// An address in a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Query {
    /// A position inside the instruction.
    pub offset: FileOffset,
    /// For JIT code, what [`Symbolizer::jit_epoch`](super::Symbolizer::jit_epoch) said; else 0.
    pub epoch: u64,
}

/// A function as it lies in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// Demangled, without a Rust hash and with the parameters of a C++ function.
    pub name: Arc<str>,
    /// As the symbol table spells it, without a version.
    pub linkage_name: Arc<str>,
    /// Its first address.
    pub start: ElfAddress,
    /// Its length in bytes.
    pub size: u64,
    /// The source file of a local symbol.
    pub unit: Option<Arc<str>>,
}

/// A function as it was written, which may have been inlined into the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFrame {
    /// Its demangled name.
    pub name: Arc<str>,
    /// The source file as the compiler saw it.
    pub file: Option<Arc<str>>,
    /// The line that ran, or that holds the inlined call.
    pub line: Option<u32>,
}

/// All that is known of an address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resolved {
    /// The address in the module's own terms, if the module was found.
    pub address: Option<ElfAddress>,
    /// The function that holds it.
    pub symbol: Option<Arc<Symbol>>,
    /// Innermost first, ending with the physical function. Empty without line information.
    pub frames: Vec<SourceFrame>,
}
