//! 32-bit x86. Of code without tables, only what compilers and linkers add themselves is read.

use super::x86_64::{self, PERF_DATA_SEGMENTS};
use super::{Architecture, Code, Exit, Preceding, Return, ReturnAddress};
use crate::event::Registers;

const ENDBR32: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfb];
const INT_0X80: [u8; 2] = [0xcd, 0x80];
const PERF_AX: u32 = 0;
const PERF_CS: u32 = 10;

#[derive(Clone, Copy)]
pub(crate) struct I386;

impl Architecture for I386 {
    const ELF_MACHINE: u16 = object::elf::EM_386.0;
    const WORD: u64 = 4;
    /// eax, ecx, edx, ebx, esp, ebp, esi, edi and eip.
    const PERF_NUMBERS: &[u32] = &[0, 2, 3, 1, 7, 6, 4, 5, 8];
    const PERF_IP: u32 = 8;
    const STACK_POINTER: u16 = 4;
    const FRAME_POINTER: u16 = 5;
    const RETURN_ADDRESS: u16 = 8;
    const PRESERVED: &[u16] = &[Self::FRAME_POINTER, 3, 6, 7];

    /// A 32-bit kernel samples as many registers as 32-bit Arm has, but one is its code segment.
    fn gave(registers: &Registers) -> bool {
        let code_segment = registers.get(PERF_CS).map(|selector| selector as u16);
        registers.abi == 1
            && (registers.mask & PERF_DATA_SEGMENTS == 0
                || (registers.mask >> 16 == 0 && code_segment == Some(0x73)))
    }

    /// The kernel puts `-ENOSYS` in the place of the result until it has one.
    fn in_system_call(registers: &Registers) -> bool {
        registers.get(PERF_AX).is_some_and(|result| result as i32 == -libc::ENOSYS)
    }

    fn preceding(code: Code, address: u64) -> Option<Preceding> {
        match x86_64::preceding(code, address)? {
            Preceding::Other if code(address.wrapping_sub(2))?.starts_with(&INT_0X80) => {
                Some(Preceding::SystemCall)
            }
            preceding => Some(preceding),
        }
    }

    fn is_stub(code: &[u8]) -> bool {
        matches!(code.strip_prefix(&ENDBR32).unwrap_or(code), [0xff, 0x25 | 0xa3, ..])
    }

    fn find_exit(code: Code, address: u64, _: bool) -> Option<Exit> {
        let code = code(address)?;
        // A return, or the function by which code learns its own address.
        let returns = matches!(code, [0xc3, ..] | [0x8b, _, 0x24, 0xc3, ..]);
        (returns || Self::is_stub(code)).then(|| {
            let address = ReturnAddress::SavedAt(-4);
            Exit::Return(Return { base: Self::STACK_POINTER, offset: 4, address, restored: vec![] })
        })
    }
}
