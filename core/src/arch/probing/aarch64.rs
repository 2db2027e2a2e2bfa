//! What probes need to know of 64-bit Arm.

use crate::arch::Code;
use crate::arch::aarch64::encoding::{Control, field, is_hint, word_at};

pub const NAME: &str = "64-bit Arm";
pub const ARGUMENTS: [u16; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
pub const RESULTS: [u16; 2] = [0, 1];
pub const FLOAT_RESULT: u16 = 64;
/// How many breakpoints every CPU has, or `None` if models differ.
pub const BREAKPOINTS: Option<usize> = None;
/// The length that the kernel wants for a breakpoint on an instruction.
pub const BREAKPOINT_BYTES: u64 = 4;
/// What a call pushes.
pub const RETURN_ADDRESS_BYTES: i64 = 0;

/// The kernel's names, by DWARF number.
pub const REGISTERS: [&str; 33] = [
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
    "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27",
    "x28", "x29", "x30", "sp", "pc",
];

/// The most instructions between an exclusive load and its store.
const EXCLUSIVE_INSTRUCTIONS: u64 = 16;

/// A register of any width, and the bit at which it starts in the whole one.
pub fn register_named(name: &str) -> Option<(u16, u64)> {
    let whole = match name {
        "fp" => "x29".into(),
        "lr" => "x30".into(),
        _ => name.replacen('w', "x", 1),
    };
    Some((REGISTERS.iter().position(|known| *known == whole)? as u16, 0))
}

/// Why the kernel would silently leave the instruction at `address` without its probe, or why the
/// program could not get past one.
pub fn obstacle(code: Code, address: u64) -> Option<&'static str> {
    let Some(word) = word_at(code, address) else { return Some("no code") };
    let is_exclusive = |word: &u32| word & 0x3f80_0000 == 0x0800_0000;
    let before = (1..=EXCLUSIVE_INSTRUCTIONS).map(|back| address.wrapping_sub(4 * back));
    let last_exclusive = before.filter_map(|at| word_at(code, at)).find(is_exclusive);
    // No-ops, `xpaclri`, signing, and landing pads.
    let is_harmless_hint =
        matches!(field(word, 5, 7), 0 | 7 | 8 | 10 | 24..=27 | 32 | 34 | 36 | 38);
    Some(match Control::of(word, address) {
        Control::Trap | Control::SystemCall => "a trap or a system call",
        Control::Return | Control::JumpThrough(_) | Control::Call(None)
            if field(word, 11, 1) == 1 =>
        {
            "an instruction that checks a signed address"
        }
        _ if is_hint(word) && !is_harmless_hint => {
            "an instruction that checks a signed address, or waits"
        }
        // A probe would break the reservation each time, and the loop would never end.
        _ if word & 0x3f00_0000 == 0x0800_0000
            || last_exclusive.is_some_and(|word| field(word, 22, 1) == 1) =>
        {
            "an atomic instruction"
        }
        _ if word & 0x3b00_0000 == 0x1800_0000 => "a load of a constant from among the code",
        _ if word & 0xfff0_0000 == 0xd510_0000 => "a write to a system register",
        _ => return None,
    })
}
