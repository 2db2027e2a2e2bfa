//! 64-bit Arm, from its procedure call standard and the kernel's headers.

pub(super) mod encoding;
mod exit;

use encoding::{Control, word_at};

use super::{Architecture, Code, Exit, Preceding};
use crate::event::Registers;

/// perf's number of each register, by DWARF number: x0 to x30, then sp.
pub const PERF_NUMBERS: [u32; 32] = [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31,
];

const FRAME_POINTER: u16 = 29;
const LINK_REGISTER: u16 = 30;
const STACK_POINTER: u16 = 31;
const PROGRAM_COUNTER: u16 = 32;
const PRESERVED: [u16; 11] = [FRAME_POINTER, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28];

/// The register that holds the number of a system call, which outlasts the call.
const CALL_NUMBER: u32 = 8;
const EXIT: u64 = 93;
const EXIT_GROUP: u64 = 94;
const CLONE: u64 = 220;
const EXECVE: u64 = 221;
const EXECVEAT: u64 = 281;
const CLONE3: u64 = 435;

#[derive(Clone, Copy)]
pub(crate) struct Aarch64;

impl Architecture for Aarch64 {
    const ELF_MACHINE: u16 = object::elf::EM_AARCH64.0;
    const DWARF_VENDOR: gimli::Vendor = gimli::Vendor::AArch64;
    const PERF_NUMBERS: &[u32] = &PERF_NUMBERS;
    const PERF_IP: u32 = 32;
    const STACK_POINTER: u16 = STACK_POINTER;
    const FRAME_POINTER: u16 = FRAME_POINTER;
    const RETURN_ADDRESS: u16 = PROGRAM_COUNTER;
    const PRESERVED: &[u16] = &PRESERVED;
    const LINK_REGISTER: Option<u16> = Some(LINK_REGISTER);
    const SIGNS_RETURN_ADDRESSES: bool = true;

    fn gave(registers: &Registers) -> bool {
        const VECTOR_GRANULE: u64 = 1 << 46;
        registers.abi == 2 && (registers.mask & !VECTOR_GRANULE) >> Self::PERF_IP == 1
    }

    fn in_system_call(registers: &Registers) -> bool {
        matches!(registers.get(CALL_NUMBER), Some(EXIT | EXIT_GROUP | EXECVE | EXECVEAT))
    }

    fn preceding(code: Code, address: u64) -> Option<Preceding> {
        let at = address.checked_sub(4)?;
        Some(match Control::of(word_at(code, at)?, at) {
            Control::Call(Some(callee)) => Preceding::DirectCall(callee),
            Control::Call(None) => Preceding::IndirectCall,
            Control::SystemCall => Preceding::SystemCall,
            _ => Preceding::Other,
        })
    }

    /// Stubs begin with `adrp x16`, after a landing pad if they have one.
    fn is_stub(code: &[u8]) -> bool {
        let mut words = encoding::words(code).skip_while(|word| encoding::is_hint(*word));
        words.next().is_some_and(|word| word & 0x9f00_001f == 0x9000_0010)
    }

    fn find_exit(code: Code, address: u64, returned_to: bool) -> Option<Exit> {
        exit::signal_return(code, address).or_else(|| exit::search(code, address, returned_to))
    }

    /// Where the vDSO describes the return from a signal handler at all, it names two registers.
    /// And up to version 14, LLVM describes neither prologues nor epilogues.
    fn exit_despite_tables(
        code: Code,
        start: u64,
        address: u64,
        returned_to: bool,
        has_frame: bool,
    ) -> Option<Exit> {
        exit::signal_return(code, address).or_else(|| match (returned_to, has_frame) {
            (true, _) => None,
            (false, true) => exit::in_epilogue(code, address),
            (false, false) => exit::in_prologue(code, start, address),
        })
    }

    /// `add x29, sp, #offset`
    fn sets_frame_pointer(code: &[u8]) -> bool {
        encoding::words(code).any(|word| word & 0xffc0_03ff == 0x9100_03fd)
    }

    /// The result is zero, there is a new stack in x1 (or `clone3` has its arguments' size there),
    /// and the result is compared with zero, which the code for `vfork` does not do.
    fn is_new_thread<'a>(registers: &Registers, code: impl FnOnce() -> Option<&'a [u8]>) -> bool {
        const COMPARE_X0_WITH_ZERO: u32 = 0xf100_001f;
        let tests_result = |word| word == COMPARE_X0_WITH_ZERO || word & 0xff00_001f == 0xb400_0000;
        matches!(registers.get(CALL_NUMBER), Some(CLONE | CLONE3))
            && registers.get(0) == Some(0)
            && registers.get(1) != Some(0)
            && code().and_then(|code| encoding::words(code).next()).is_some_and(tests_result)
    }

    /// The result is in x0 already for a call of `exit`, or else is stored at once.
    fn runs_main_or_thread(code: Code, after: u64, function: Option<&[u8]>) -> bool {
        let stores_result = |word: u32| word & 0xffc0_001f == 0xf900_0000;
        let following =
            std::iter::successors(Some(after), |&at| match Control::of(word_at(code, at)?, at) {
                Control::Jump(target) => Some(target),
                _ => at.checked_add(4),
            });
        let calls = |word| matches!(Control::of(word, after), Control::Call(Some(_)));
        let passes_result = word_at(code, after).is_some_and(calls)
            || following.take(3).filter_map(|at| word_at(code, at)).any(stores_result);
        let returns = |function| {
            encoding::words(function).any(|word| Control::of(word, 0) == Control::Return)
        };
        passes_result && !function.is_some_and(returns)
    }
}
