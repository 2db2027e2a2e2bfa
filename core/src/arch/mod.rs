//! Everything particular to a CPU architecture. A sample's registers say which one it is of, so
//! a recording is unwound and annotated on any machine.
//!
//! Registers have their DWARF numbers, unless a name says otherwise.

mod aarch64;
mod architecture;
mod i386;
pub mod instructions;
pub(crate) mod probing;
mod symbolic;
mod x86_64;

pub(crate) use aarch64::Aarch64;
pub(crate) use architecture::{Architecture, Code, Exit, Preceding, Return, ReturnAddress};
pub(crate) use i386::I386;
pub(crate) use x86_64::X86_64;

#[cfg(target_arch = "aarch64")]
use aarch64 as host;
#[cfg(target_arch = "x86_64")]
use x86_64 as host;

pub use host::PERF_NUMBERS;

/// The architecture that selfprof was built for.
#[cfg(target_arch = "aarch64")]
pub(crate) type Host = Aarch64;
/// The architecture that selfprof was built for.
#[cfg(target_arch = "x86_64")]
pub(crate) type Host = X86_64;

/// perf's number of the instruction pointer, on this machine.
pub const PERF_IP: u32 = Host::PERF_IP;
pub(crate) const STACK_POINTER: u16 = Host::STACK_POINTER;

/// The `sample_regs_user` mask of a recording that is made here, and is to be unwound.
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

/// Asks for `LINES` cache lines from `offset` in `bytes` on, which are about to be read. They may
/// lie past its end.
#[inline(always)]
pub(crate) fn prefetch<const LINES: usize>(bytes: &[impl Sized], offset: usize) {
    let start = bytes.as_ptr().cast::<u8>().wrapping_add(offset);
    #[cfg(target_arch = "x86_64")]
    for line in 0..LINES {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has this instruction. It is only a hint, and never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(64 * line).cast()) };
    }
    let _ = start;
}
