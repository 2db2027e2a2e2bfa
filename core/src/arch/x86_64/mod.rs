//! x86-64, with the System V calling convention.

mod exit;
mod idioms;

pub(crate) use exit::find_exit;
pub(crate) use idioms::{is_new_thread, is_stub, preceding, runs_main_or_thread};

use crate::event::Registers;

/// perf's number of each register, by DWARF number: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to
/// r15, and rip.
pub const PERF_NUMBERS: [u32; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];
/// perf's number of the instruction pointer.
pub const PERF_IP: u32 = 8;

pub(crate) const ELF_MACHINE: object::elf::Machine = object::elf::EM_X86_64;
pub(crate) const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::Default;
pub(crate) const STACK_POINTER: u16 = 7;
pub(crate) const FRAME_POINTER: u16 = 6;
/// The column of an unwind table that holds the return address.
pub(crate) const RETURN_ADDRESS: u16 = 16;
/// The registers that a function leaves as it found them, the frame pointer first.
pub(crate) const PRESERVED: [u16; 6] = [FRAME_POINTER, 3, 12, 13, 14, 15];
/// Whether the caller's stack pointer is the end of the record that a frame pointer points to.
pub(crate) const FRAME_RECORD_ENDS_FRAME: bool = true;
/// The bits of a saved return address that are address.
pub(crate) const CODE_ADDRESS_BITS: u64 = u64::MAX;

/// Whether these are the registers of a 64-bit process of this architecture.
pub(crate) fn is_native(registers: &Registers) -> bool {
    // A 64-bit kernel refuses to sample these four; elsewhere the numbers are general registers.
    const DATA_SEGMENTS: u64 = 0xf000;
    registers.abi == 2 && registers.mask & DATA_SEGMENTS == 0
}

/// Whether a thread that is in the kernel came by a system call, which copies rip to rcx.
pub(crate) fn in_system_call(registers: &Registers) -> bool {
    registers.get(2) == registers.get(PERF_IP)
}
