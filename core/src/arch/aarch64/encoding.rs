//! The few groups of Arm instructions that steer control or move the stack. Every instruction is
//! one word of 32 bits, so they are told apart by masks.

use crate::arch::Code;

pub const NOP: u32 = 0xd503_201f;

pub fn words(code: &[u8]) -> impl Iterator<Item = u32> {
    code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))
}

pub fn word_at(code: Code, address: u64) -> Option<u32> {
    words(code(address)?).next()
}

/// No-ops, landing pads, and the signing and checking of the return address.
pub fn is_hint(word: u32) -> bool {
    word & 0xffff_f01f == NOP
}

/// `width` bits from bit `lowest` on.
pub fn field(word: u32, lowest: u32, width: u32) -> u32 {
    word >> lowest & ((1 << width) - 1)
}

pub fn signed_field(word: u32, lowest: u32, width: u32) -> i64 {
    ((word << (32 - lowest - width)) as i32 >> (32 - width)).into()
}

/// Where an instruction hands control to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Next,
    Branch(u64),
    Jump(u64),
    /// A jump to the address in this register.
    JumpThrough(u32),
    Call(Option<u64>),
    Return,
    SystemCall,
    Trap,
}

impl Control {
    /// Each form through a register has variants that authenticate it.
    pub fn of(word: u32, address: u64) -> Self {
        let target =
            |lowest, width| address.wrapping_add_signed(4 * signed_field(word, lowest, width));
        match word {
            _ if word >> 26 == 0b00_0101 => Self::Jump(target(0, 26)),
            _ if word >> 26 == 0b10_0101 => Self::Call(Some(target(0, 26))),
            // On a condition, on a register being zero, and on one of its bits.
            _ if word >> 24 == 0x54 || word >> 25 & 0x3f == 0x1a => Self::Branch(target(5, 19)),
            _ if word >> 25 & 0x3f == 0x1b => Self::Branch(target(5, 14)),
            _ if word & 0xfeff_f000 == 0xd61f_0000 => Self::JumpThrough(field(word, 5, 5)),
            _ if word & 0xfeff_f000 == 0xd63f_0000 => Self::Call(None),
            _ if word & 0xffff_f000 == 0xd65f_0000 => Self::Return,
            0xd400_0001 => Self::SystemCall,
            // `udf`, `brk`, `hlt` and `eret`.
            0..=0xffff | 0xd420_0000..=0xd45f_ffff | 0xd69f_03e0 => Self::Trap,
            _ => Self::Next,
        }
    }
}

/// A load or store of one or two registers, at a constant offset from a register.
pub struct Transfer {
    pub loads: bool,
    /// Those that are whole general registers.
    pub registers: [Option<usize>; 2],
    pub base: usize,
    pub offset: i64,
    /// What is added to the base, before or after.
    pub increment: i64,
}

impl Transfer {
    pub fn of(word: u32) -> Option<Self> {
        let (size, is_vector) = (word >> 30, field(word, 26, 1) == 1);
        let register = |lowest| Some(field(word, lowest, 5) as usize).filter(|number| *number < 31);
        let (registers, distance, indexing) = match word {
            _ if word & 0x3a00_0000 == 0x2800_0000 => {
                let bytes = if is_vector { 4 << size } else { 4 << (size >> 1) };
                let whole = if size == 2 { [register(0), register(10)] } else { [None; 2] };
                (whole, bytes * signed_field(word, 15, 7), field(word, 23, 2))
            }
            // Of words with this size, those with the bit 23 are prefetches.
            _ if word & 0x3a00_0000 == 0x3800_0000 => {
                let whole = [register(0).filter(|_| size == 3 && field(word, 23, 1) == 0), None];
                match (field(word, 24, 1), field(word, 21, 1)) {
                    (1, _) => (whole, i64::from(field(word, 10, 12)) << size, 0),
                    (_, 0) => (whole, signed_field(word, 12, 9), field(word, 10, 2)),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let (offset, increment) = match indexing {
            1 => (0, distance),
            3 => (distance, distance),
            _ => (distance, 0),
        };
        Some(Self {
            loads: field(word, 22, 1) == 1,
            registers: if is_vector { [None; 2] } else { registers },
            base: field(word, 5, 5) as usize,
            offset,
            increment,
        })
    }
}
