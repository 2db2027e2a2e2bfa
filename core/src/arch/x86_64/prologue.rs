//! How far the stack pointer has moved since a function set its frame pointer.

use std::ops::Range;

use hashbrown::HashSet;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::arch::Code;

const MAX_INSTRUCTIONS: usize = 50_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    /// The frame pointer is still the caller's.
    Unset,
    Bytes(i64),
    /// It depends on values, as after `alloca`.
    Varying,
}

/// The frame pointer less the stack pointer at `address`, if the `function`'s instructions fix it.
pub(super) fn frame_size(code: Code, function: Range<u64>, address: u64) -> Option<u64> {
    let mut paths = vec![(function.start, Depth::Unset)];
    let mut seen = HashSet::new();
    // The cases of a switch are not followed, and have the depth of its jump.
    let mut at_switch = None;
    let found = loop {
        let Some((at, depth)) = paths.pop() else { break at_switch? };
        if at == address && depth != Depth::Unset {
            break depth;
        }
        if !function.contains(&at) || !seen.insert(at) {
            continue;
        }
        let bytes = code(at).filter(|_| seen.len() <= MAX_INSTRUCTIONS)?;
        let instruction = Decoder::with_ip(64, bytes, at, DecoderOptions::NONE).decode();
        let (next, target) = (instruction.next_ip(), instruction.near_branch_target());
        match instruction.flow_control() {
            // A call that never returns is followed by code that has another depth, if any.
            FlowControl::Call | FlowControl::IndirectCall if next == address => break depth,
            FlowControl::Call | FlowControl::IndirectCall => paths.insert(0, (next, depth)),
            FlowControl::Next => paths.push((next, after(&instruction, depth))),
            FlowControl::ConditionalBranch => paths.extend([(target, depth), (next, depth)]),
            FlowControl::UnconditionalBranch => paths.push((target, depth)),
            FlowControl::IndirectBranch if depth != Depth::Unset => at_switch = Some(depth),
            _ => {}
        }
    };
    match found {
        Depth::Bytes(bytes) => bytes.try_into().ok(),
        Depth::Unset | Depth::Varying => None,
    }
}

fn after(instruction: &Instruction, depth: Depth) -> Depth {
    let written = (instruction.op_count() > 0 && instruction.op0_kind() == OpKind::Register)
        .then(|| instruction.op0_register());
    let constant = instruction.try_immediate(1).ok().map(|constant| constant as i64);
    let pushed = -i64::from(instruction.stack_pointer_increment());
    match (instruction.mnemonic(), written, depth) {
        (Mnemonic::Mov, Some(Register::RBP), _) if instruction.op1_register() == Register::RSP => {
            Depth::Bytes(0)
        }
        (Mnemonic::Leave, ..) | (Mnemonic::Pop, Some(Register::RBP), _) => Depth::Unset,
        (_, _, Depth::Unset | Depth::Varying) | (Mnemonic::Cmp | Mnemonic::Test, ..) => depth,
        (mnemonic, Some(Register::RSP), Depth::Bytes(bytes)) => match (mnemonic, constant) {
            (Mnemonic::Sub, Some(constant)) => Depth::Bytes(bytes.saturating_add(constant)),
            (Mnemonic::Add, Some(constant)) => Depth::Bytes(bytes.saturating_sub(constant)),
            _ => Depth::Varying,
        },
        (_, _, Depth::Bytes(bytes)) => Depth::Bytes(bytes.saturating_add(pushed)),
    }
}
