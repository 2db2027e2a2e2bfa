//! What probes need to know of x86-64.

use iced_x86::{Decoder, DecoderOptions, Mnemonic, Register};

use crate::arch::Code;

pub const NAME: &str = "x86-64";
pub const ARGUMENTS: [u16; 6] = [5, 4, 1, 2, 8, 9];
pub const RESULTS: [u16; 2] = [0, 1];
pub const FLOAT_RESULT: u16 = 17;
/// How many breakpoints every CPU has, or `None` if models differ.
pub const BREAKPOINTS: Option<usize> = Some(4);
/// The length that the kernel wants for a breakpoint on an instruction.
pub const BREAKPOINT_BYTES: u64 = 8;
/// What a call pushes.
pub const RETURN_ADDRESS_BYTES: i64 = 8;

/// The kernel's names, by DWARF number.
pub const REGISTERS: [&str; 17] = [
    "ax", "dx", "cx", "bx", "si", "di", "bp", "sp", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
    "r15", "ip",
];

/// A register of any width, and the bit at which it starts in the whole one.
pub fn register_named(name: &str) -> Option<(u16, u64)> {
    let (whole, shift) = match name.as_bytes() {
        [letter @ b'a'..=b'd', half @ (b'l' | b'h')] => {
            (format!("{}x", char::from(*letter)), if *half == b'h' { 8 } else { 0 })
        }
        [b'r', b'0'..=b'9', ..] => (name.trim_end_matches(['d', 'w', 'b']).into(), 0),
        [b'r' | b'e', _, _] => (name[1..].into(), 0),
        _ => (name.strip_suffix('l').unwrap_or(name).into(), 0),
    };
    Some((REGISTERS.iter().position(|known| *known == whole)? as u16, shift))
}

/// Why the kernel would silently leave the instruction at `address` without its probe.
pub fn obstacle(code: Code, address: u64) -> Option<&'static str> {
    let Some(bytes) = code(address) else { return Some("no code") };
    let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    let segment =
        !matches!(instruction.segment_prefix(), Register::None | Register::FS | Register::GS);
    match instruction.mnemonic() {
        _ if instruction.has_lock_prefix() => Some("an atomic instruction"),
        _ if segment => Some("an instruction with a segment prefix"),
        Mnemonic::INVALID | Mnemonic::Hlt | Mnemonic::Int | Mnemonic::Int3 => Some("a trap"),
        _ => None,
    }
}
