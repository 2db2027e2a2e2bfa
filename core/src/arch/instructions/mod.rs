//! Machine instructions: what they say, where they lead, and which of them can be slow.
//!
//! Code is decoded on any host, so that a recording can be read away from its machine.

mod aarch64;
mod loops;
mod x86;

pub use loops::{Culprit, Landmarks, SlowLoop};
use object::elf::{EM_386, EM_AARCH64, EM_X86_64};

/// How x86 instructions are written. Arm has one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    /// As perf and the GNU tools do, with the destination last.
    #[default]
    Att,
    /// As Intel's manuals do, with the destination first.
    Intel,
}

/// Decodes the code of one architecture.
#[derive(Clone, Copy)]
pub(crate) enum Decoder {
    X86 { bits: u32 },
    Aarch64,
}

/// Gives the text of the instruction that some code, at some address, begins with.
pub(crate) type Printer = Box<dyn FnMut(&[u8], u64) -> String>;

impl Decoder {
    /// The decoder for ELF's `e_machine`, if there is one.
    pub fn for_machine(machine: u16) -> Option<Self> {
        match object::elf::Machine(machine) {
            EM_X86_64 => Some(Self::X86 { bits: 64 }),
            EM_386 => Some(Self::X86 { bits: 32 }),
            EM_AARCH64 => Some(Self::Aarch64),
            _ => None,
        }
    }

    /// All instructions of `code`, which lies at `address`.
    pub fn decode(self, code: &[u8], address: u64) -> Vec<Decoded> {
        match self {
            Self::X86 { bits } => x86::decode(bits, code, address),
            Self::Aarch64 => aarch64::decode(code, address),
        }
    }

    pub fn printer(self, syntax: Syntax) -> Printer {
        match self {
            Self::X86 { bits } => x86::printer(bits, syntax),
            Self::Aarch64 => Box::new(aarch64::text),
        }
    }
}

/// Where an instruction hands control to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// The next instruction.
    Next,
    /// Its target or the next instruction.
    Branch,
    /// Its target.
    Jump,
    /// Its target, which returns to the next instruction.
    Call,
    /// Its function's caller.
    Return,
    /// Nowhere: it traps, or is no instruction.
    Stop,
}

/// What the analyses know of an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decoded {
    pub address: u64,
    pub length: u8,
    pub flow: Flow,
    /// Where it jumps or calls to, if the code says.
    pub target: Option<u64>,
    /// The fixed address from which it loads its target.
    pub slot: Option<u64>,
    /// Whether the bytes may be an instruction.
    pub is_valid: bool,
    /// Roughly how long it tends to keep the CPU waiting; the quickest have 1.
    pub cost: u16,
    /// Whether the CPU runs it as one with a conditional jump that follows.
    pub fuses: bool,
    /// Whether compilers fill gaps with it.
    pub is_padding: bool,
}

impl Decoded {
    /// An instruction of which only the address is known.
    pub fn unknown(address: u64) -> Self {
        let (flow, target, slot) = (Flow::Next, None, None);
        Self {
            address,
            length: 1,
            flow,
            target,
            slot,
            is_valid: false,
            cost: 1,
            fuses: false,
            is_padding: false,
        }
    }

    /// The address after it.
    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.length.into())
    }

    /// Whether the next instruction can run after it.
    pub fn continues(&self) -> bool {
        matches!(self.flow, Flow::Next | Flow::Branch | Flow::Call)
    }

    /// Whether it is a jump, conditional or not.
    pub fn jumps(&self) -> bool {
        matches!(self.flow, Flow::Branch | Flow::Jump)
    }
}
