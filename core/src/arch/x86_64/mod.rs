//! x86-64, with the System V calling convention.

mod exit;
mod idioms;
mod prologue;

pub(super) use idioms::preceding;

use super::{Architecture, Code, Exit, Preceding};
use crate::event::Registers;

/// perf's number of each register, by DWARF number: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to
/// r15, and rip.
pub const PERF_NUMBERS: [u32; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];
/// A 64-bit kernel refuses to sample these four; elsewhere the numbers are general registers.
pub(super) const PERF_DATA_SEGMENTS: u64 = 0xf000;

const PERF_AX: u32 = 0;
const PERF_CX: u32 = 2;
const STACK_POINTER: u16 = 7;
const FRAME_POINTER: u16 = 6;
const PRESERVED: [u16; 6] = [FRAME_POINTER, 3, 12, 13, 14, 15];

#[derive(Clone, Copy)]
pub(crate) struct X86_64;

impl Architecture for X86_64 {
    const ELF_MACHINE: u16 = object::elf::EM_X86_64.0;
    const PERF_NUMBERS: &[u32] = &PERF_NUMBERS;
    const PERF_IP: u32 = 8;
    const STACK_POINTER: u16 = STACK_POINTER;
    const FRAME_POINTER: u16 = FRAME_POINTER;
    const RETURN_ADDRESS: u16 = 16;
    const PRESERVED: &[u16] = &PRESERVED;

    fn gave(registers: &Registers) -> bool {
        registers.abi == 2 && registers.mask & PERF_DATA_SEGMENTS == 0
    }

    /// A system call copies rip to rcx.
    fn in_system_call(registers: &Registers) -> bool {
        registers.get(PERF_CX) == registers.get(Self::PERF_IP)
    }

    fn preceding(code: Code, address: u64) -> Option<Preceding> {
        preceding(code, address)
    }

    fn is_stub(code: &[u8]) -> bool {
        idioms::is_stub(code)
    }

    fn find_exit(code: Code, address: u64, returned_to: bool) -> Option<Exit> {
        exit::find_exit(code, address, returned_to)
    }

    fn frame_size(code: Code, function: std::ops::Range<u64>, address: u64) -> Option<u64> {
        prologue::frame_size(code, function, address)
    }

    fn is_new_thread<'a>(registers: &Registers, code: impl FnOnce() -> Option<&'a [u8]>) -> bool {
        registers.get(PERF_AX) == Some(0)
            && Self::in_system_call(registers)
            && code().is_some_and(idioms::follows_clone)
    }

    fn runs_main_or_thread(code: Code, after: u64, function: Option<&[u8]>) -> bool {
        idioms::runs_main_or_thread(code, after, function)
    }
}
