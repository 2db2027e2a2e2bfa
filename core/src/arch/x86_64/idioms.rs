//! Short sequences of instructions that say something about a stack.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic, Register};

use crate::arch::{Code, Preceding};

const SYSCALL: [u8; 2] = [0x0f, 0x05];
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// What ends at `address`, if the code is there. Instructions cannot be decoded backwards with
/// certainty, so this never misses a call but may see one where there is none.
pub(in crate::arch) fn preceding(code: Code, address: u64) -> Option<Preceding> {
    let before = (1..=7).rev().find_map(|length| {
        code(address.checked_sub(length)?).and_then(|bytes| bytes.get(..length as usize))
    })?;
    if let [.., 0xe8, a, b, c, d] = *before {
        let target = address.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        if code(target).is_some() {
            return Some(Preceding::DirectCall(target));
        }
    }
    Some(if (0..before.len()).any(|start| is_indirect_call(&before[start..])) {
        Preceding::IndirectCall
    } else if before.ends_with(&SYSCALL) {
        Preceding::SystemCall
    } else {
        Preceding::Other
    })
}

/// Whether `bytes` are exactly one `FF /2`. Building a decoder's tables would take longer than
/// most short recordings do.
fn is_indirect_call(bytes: &[u8]) -> bool {
    let [0xff, operand, rest @ ..] = bytes else { return false };
    let (mode, base) = (operand >> 6, operand & 7);
    let index_byte = mode != 3 && base == 4;
    let base = if index_byte { rest.first().map_or(0, |index| index & 7) } else { base };
    let displacement = match (mode, base) {
        (1, _) => 1,
        (2, _) | (0, 5) => 4,
        _ => 0,
    };
    (operand >> 3) & 7 == 2 && rest.len() == usize::from(index_byte) + displacement
}

pub(super) fn is_stub(code: &[u8]) -> bool {
    matches!(
        code.strip_prefix(&ENDBR64).unwrap_or(code),
        [0xff, 0x25, ..] | [0xf2, 0xff, 0x25, ..] | [0x41, 0xbb, _, _, _, _, 0xff, 0x25, ..]
    )
}

/// After `clone`, the C library tests the result, and in the new thread clears the frame pointer.
pub(super) fn follows_clone(code: &[u8]) -> bool {
    let [0x85, 0xc0, rest @ ..] = code.strip_prefix(&[0x48]).unwrap_or(code) else { return false };
    rest.windows(2).take(12).any(|pair| pair == [0x31, 0xed])
}

pub(super) fn runs_main_or_thread(code: Code, after: u64, function: Option<&[u8]>) -> bool {
    let decode = |address| {
        Decoder::with_ip(64, code(address).unwrap_or_default(), address, DecoderOptions::NONE)
            .decode()
    };
    let following = std::iter::successors(Some(decode(after)), |last| {
        let jumps = last.is_jmp_short_or_near();
        Some(decode(if jumps { last.near_branch_target() } else { last.next_ip() }))
    });
    let passes_result = following.take(2).any(|instruction| {
        instruction.mnemonic() == Mnemonic::Mov
            && matches!(instruction.op1_register(), Register::EAX | Register::RAX)
    });
    let returns = |function| {
        let mut instructions = Decoder::new(64, function, DecoderOptions::NONE).into_iter();
        instructions.any(|instruction| instruction.flow_control() == FlowControl::Return)
    };
    passes_result && !function.is_some_and(returns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indirect_calls_are_those_that_a_decoder_finds() {
        for [operand, index] in (0..=u16::MAX).step_by(3).map(u16::to_le_bytes) {
            let bytes = [0xff, operand, index, 0, 0, 0, 0];
            let decoded = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
            for length in 1..=bytes.len() {
                let expected = decoded.is_call_near_indirect() && decoded.len() == length;
                assert_eq!(is_indirect_call(&bytes[..length]), expected, "{bytes:x?} {length}");
            }
        }
    }
}
