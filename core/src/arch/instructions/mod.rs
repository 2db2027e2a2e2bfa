//! Machine instructions: what they say, where they lead, and which of them can be slow.
//!
//! x86 code is decoded on any host, so that a recording can be read away from its machine.

#[cfg(target_arch = "x86_64")]
mod loops;
mod x86;

#[cfg(target_arch = "x86_64")]
pub use loops::{Culprit, Landmarks, SlowLoop};
pub(crate) use x86::Decoder;
pub use x86::Syntax;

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
        Self { address, length: 1, flow, target, slot, cost: 1, fuses: false, is_padding: false }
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
