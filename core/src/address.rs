//! Addresses, typed by what they are relative to.

/// An address in a running process or in the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuntimeAddress(pub u64);

/// A position in a mapped file. For the kernel, its modules and JIT code, which have no mapped
/// file, it equals the runtime address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileOffset(pub u64);

/// An address as a binary's symbols and debug information state it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ElfAddress(pub u64);

/// An entry of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CodeAddress {
    /// The first byte of an instruction that was about to run.
    Sampled(RuntimeAddress),
    /// The byte after a call, which may already belong to the next line or function.
    Return(RuntimeAddress),
}

impl CodeAddress {
    /// An address inside the instruction that this entry stands for.
    pub fn within_instruction(self) -> RuntimeAddress {
        match self {
            Self::Sampled(address) => address,
            Self::Return(address) => RuntimeAddress(address.0.wrapping_sub(1)),
        }
    }
}
