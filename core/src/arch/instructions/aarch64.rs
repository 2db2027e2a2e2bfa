//! 64-bit Arm instructions.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use super::{Decoded, Flow};
use crate::arch::aarch64::encoding::{Control, NOP, Transfer, field, signed_field, words};

pub(super) fn decode(code: &[u8], start: u64) -> Vec<Decoded> {
    // Stubs, and calls that avoid them, load their target from a page that `adrp` names.
    let (mut page, mut loaded) = (None, None);
    let describe = |(index, word): (usize, u32)| {
        let address = start.wrapping_add(4 * index as u64);
        let (flow, target) = match Control::of(word, address) {
            Control::Next | Control::SystemCall => (Flow::Next, None),
            Control::Branch(target) => (Flow::Branch, Some(target)),
            Control::Jump(target) => (Flow::Jump, Some(target)),
            Control::JumpThrough(_) => (Flow::Jump, None),
            Control::Call(target) => (Flow::Call, target),
            Control::Return => (Flow::Return, None),
            Control::Trap => (Flow::Stop, None),
        };
        let [written, read] = [0, 5].map(|lowest| field(word, lowest, 5));
        let is_indirect = matches!(flow, Flow::Jump | Flow::Call) && target.is_none();
        let slot = loaded.filter(|(register, _)| is_indirect && *register == read);
        if flow != Flow::Next {
            (page, loaded) = (None, None);
        } else if word & 0x9f00_0000 == 0x9000_0000 {
            let pages = signed_field(word, 5, 19) << 2 | i64::from(field(word, 29, 2));
            page = Some((written, (address & !0xfff).wrapping_add_signed(pages << 12)));
        } else if let Some(load) = Transfer::of(word).filter(|transfer| transfer.loads) {
            let from = page.filter(|(register, _)| *register == read);
            loaded =
                from.map(|(_, page): (_, u64)| (written, page.wrapping_add_signed(load.offset)));
        }
        Decoded {
            address,
            length: 4,
            flow,
            target,
            slot: slot.map(|(_, slot)| slot),
            is_valid: true,
            cost: cost(word),
            fuses: false,
            is_padding: word == NOP || word == 0,
        }
    };
    words(code).enumerate().map(describe).collect()
}

/// Only the order of magnitude matters: it decides between paths that meet.
fn cost(word: u32) -> u16 {
    let is_any = |patterns: &[(u32, u32)]| patterns.iter().any(|(mask, bits)| word & mask == *bits);
    // Exclusive and atomic accesses, barriers, and system calls.
    const ORDERING: [(u32, u32); 4] = [
        (0x3f00_0000, 0x0800_0000),
        (0x3f20_0c00, 0x3820_0000),
        (0xffff_f01f, 0xd503_301f),
        (0xffe0_001f, 0xd400_0001),
    ];
    // Of integers, floating-point numbers and vectors; then square roots of the last two.
    const DIVISIONS: [(u32, u32); 5] = [
        (0x7fe0_f800, 0x1ac0_0800),
        (0xff20_fc00, 0x1e20_1800),
        (0xbfa0_fc00, 0x2e20_fc00),
        (0xff3f_fc00, 0x1e21_c000),
        (0xbfbf_fc00, 0x2ea1_f800),
    ];
    match word {
        _ if is_any(&ORDERING) => 200,
        _ if is_any(&DIVISIONS) => 100,
        // Loads and stores, and then multiplications.
        _ if word & 0x0a00_0000 == 0x0800_0000 => 10,
        _ if word & 0x1f00_0000 == 0x1b00_0000 => 4,
        _ => 1,
    }
}

/// What the decoder does not know, such as scalable vectors, is shown as the assembler takes it.
pub(super) fn text(code: &[u8], address: u64) -> String {
    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(code)) else {
        return format!(".inst  {:#010x}", words(code).next().unwrap_or(0));
    };
    let mut text = instruction.to_string();
    for operand in instruction.operands {
        if let Operand::PCOffset(offset) = operand {
            let base = if instruction.opcode == Opcode::ADRP { address & !0xfff } else { address };
            let target = base.wrapping_add_signed(offset);
            text = text.replace(&operand.to_string(), &format!("{target:#x}"));
        }
    }
    match text.split_once(' ') {
        Some((mnemonic, operands)) => format!("{mnemonic:6} {operands}"),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_addresses() {
        for (word, expected) in [
            (0x97ff_fffe_u32, "bl     0x1230"),
            (0x5400_0041, "b.ne   0x1240"),
            (0xb000_0010, "adrp   x16, 0x2000"),
            (0xd65f_03c0, "ret"),
        ] {
            assert_eq!(text(&word.to_le_bytes(), 0x1238), expected);
        }
    }

    #[test]
    fn a_stub_jumps_through_its_slot() {
        // adrp x16, 0x2000; ldr x17, [x16, #0x18]; add x16, x16, #0x18; br x17
        let stub = [0xb000_0010_u32, 0xf940_0e11, 0x9100_6210, 0xd61f_0220];
        let decoded = decode(stub.map(u32::to_le_bytes).as_flattened(), 0x1238);
        assert_eq!((decoded[3].flow, decoded[3].slot), (Flow::Jump, Some(0x2018)));
    }

    #[test]
    fn control_is_what_the_decoder_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for word in (0..100_000).map(|_| random.u32(..)) {
            let text = text(&word.to_le_bytes(), 1 << 32);
            let mnemonic = text.split([' ', '.']).next().unwrap();
            let is_direct = ["b", "bc", "bl", "cbz", "cbnz", "tbz", "tbnz"].contains(&mnemonic);
            match decode(&word.to_le_bytes(), 1 << 32)[0].target {
                Some(target) => {
                    assert!(text.ends_with(&format!("{target:#x}")), "{word:#x} {text}")
                }
                None => assert!(!is_direct, "{word:#x} {text}"),
            }
        }
    }
}
