//! Everything particular to a CPU architecture. Stacks are unwound only for the one that selfprof
//! was built for.
//!
//! Registers have their DWARF numbers, unless a name says otherwise.

#[cfg(target_arch = "aarch64")]
mod aarch64;
pub mod instructions;
pub(crate) mod probing;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

/// The `sample_regs_user` mask of a recording that is to be unwound.
pub const SAMPLED_REGISTERS: u64 = {
    let (mut mask, mut register) = (1 << PERF_IP, 0);
    while register < PERF_NUMBERS.len() {
        mask |= 1 << PERF_NUMBERS[register];
        register += 1;
    }
    mask
};

/// perf's name for the register that has perf's `number`, in a recording made on `arch`.
pub fn perf_register_name(arch: Option<&str>, number: u32) -> String {
    const X86: &str =
        "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS R8 R9 R10 R11 R12 R13 R14 R15";
    match X86.split(' ').nth(number as usize) {
        Some(name) if arch.is_some_and(|arch| arch.contains("86")) => name.into(),
        _ => format!("x{number}"),
    }
}

/// What the stack pointer is a multiple of at a call.
pub(crate) const STACK_ALIGNMENT: u64 = 16;

/// A binary's machine code: the bytes from an address to the end of its segment.
pub(crate) type Code<'a> = &'a dyn Fn(u64) -> Option<&'a [u8]>;

/// The instruction that ends at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preceding {
    /// A call of this address.
    DirectCall(u64),
    /// A call through a register or memory.
    IndirectCall,
    /// A system call.
    SystemCall,
    /// Anything else, so that nothing returns here.
    Other,
}

/// How code without unwind tables leaves its frame, as its instructions show.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub(crate) enum Exit {
    /// It returns, or hands its return address on to another function.
    Return(Return),
    /// It jumps through a register, which may leave the function or not. If it does, the caller's
    /// stack pointer comes out aligned.
    Jump(Return),
    /// It returns from a signal handler: each register lies at an offset from the stack pointer.
    Signal(Vec<(u16, u8)>),
    /// It ends its thread, which it also began.
    EndOfThread,
}

/// Where the caller's registers are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Return {
    /// The caller's stack pointer is this register plus `offset`.
    pub base: u16,
    pub offset: i64,
    /// The register that holds the return address, unless that is just below the caller's stack.
    pub address_in: Option<u16>,
    /// Registers that change on the way, and from where they are loaded, if that is known: an
    /// offset from the caller's stack pointer.
    pub restored: Vec<(u16, Option<i64>)>,
}

/// Asks for `LINES` cache lines from `offset` in `bytes` on, which are about to be read. They may
/// lie past its end.
#[inline(always)]
pub(crate) fn prefetch<const LINES: usize>(bytes: &[u8], offset: usize) {
    let start = bytes.as_ptr().wrapping_add(offset);
    #[cfg(target_arch = "x86_64")]
    for line in 0..LINES {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has this instruction. It is only a hint, and never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(64 * line).cast()) };
    }
    let _ = start;
}
