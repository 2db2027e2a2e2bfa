//! 64-bit Arm, from its procedure call standard and the kernel's headers. Not tested on hardware.
//!
//! Code without tables is not analysed here: frame pointers are the rule on this architecture.

use super::{Code, Exit, Preceding};
use crate::event::Registers;

/// perf's number of each register, by DWARF number: x0 to x30, then sp.
pub const PERF_NUMBERS: [u32; 32] = [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31,
];
/// perf's number of the instruction pointer.
pub const PERF_IP: u32 = 32;

pub(crate) const ELF_MACHINE: object::elf::Machine = object::elf::EM_AARCH64;
pub(crate) const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::AArch64;
pub(crate) const STACK_POINTER: u16 = 31;
pub(crate) const FRAME_POINTER: u16 = 29;
pub(crate) const RETURN_ADDRESS: u16 = 30;
pub(crate) const PRESERVED: [u16; 11] = [FRAME_POINTER, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28];
/// A frame record may lie anywhere in its frame.
pub(crate) const FRAME_RECORD_ENDS_FRAME: bool = false;
/// Higher bits hold a pointer authentication code.
pub(crate) const CODE_ADDRESS_BITS: u64 = (1 << 48) - 1;

pub(crate) fn is_native(registers: &Registers) -> bool {
    const VECTOR_GRANULE: u64 = 1 << 46;
    registers.abi == 2 && (registers.mask & !VECTOR_GRANULE) >> PERF_IP == 1
}

/// The number of the call is still in x8: `exit`, `exit_group`, `execve` or `execveat`.
pub(crate) fn in_system_call(registers: &Registers) -> bool {
    matches!(registers.get(8), Some(93 | 94 | 221 | 281))
}

pub(crate) fn preceding(code: Code, address: u64) -> Option<Preceding> {
    let at = address.checked_sub(4)?;
    let instruction = u32::from_le_bytes(*code(at)?.first_chunk()?);
    Some(match instruction {
        _ if instruction >> 26 == 0b10_0101 => {
            Preceding::DirectCall(at.wrapping_add_signed(((instruction << 6) as i32 >> 4).into()))
        }
        // BLR, with or without authentication.
        _ if instruction & 0xfeff_f000 == 0xd63f_0000 => Preceding::IndirectCall,
        0xd400_0001 => Preceding::SystemCall,
        _ => Preceding::Other,
    })
}

/// Stubs begin with `adrp x16`.
pub(crate) fn is_stub(code: &[u8]) -> bool {
    code.first_chunk().is_some_and(|bytes| u32::from_le_bytes(*bytes) & 0x9f00_001f == 0x9000_0010)
}

pub(crate) fn is_new_thread(_: &Registers, _: &[u8]) -> bool {
    false
}

pub(crate) fn runs_main_or_thread(_: Code, _: u64, _: Option<&[u8]>) -> bool {
    false
}

pub(crate) fn find_exit(_: Code, _: u64, _: bool) -> Option<Exit> {
    None
}
