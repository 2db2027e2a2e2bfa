//! x86 instructions, of 64 and of 32 bits.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter, Instruction, IntelFormatter,
    Mnemonic, OpKind,
};

use super::{Decoded, Flow, Printer, Syntax};

/// All instructions of `code`, which has addresses of so many `bits` and lies at `address`.
pub(super) fn decode(bits: u32, code: &[u8], address: u64) -> Vec<Decoded> {
    let decoder = Decoder::with_ip(bits, code, address, DecoderOptions::NONE);
    decoder.into_iter().map(|instruction| describe(&instruction)).collect()
}

pub(super) fn printer(bits: u32, syntax: Syntax) -> Printer {
    let mut formatter: Box<dyn Formatter> = match syntax {
        Syntax::Att => Box::new(GasFormatter::new()),
        Syntax::Intel => Box::new(IntelFormatter::new()),
    };
    let options = formatter.options_mut();
    options.set_first_operand_char_index(7);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    Box::new(move |code, address| {
        let instruction = Decoder::with_ip(bits, code, address, DecoderOptions::NONE).decode();
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        text
    })
}

fn describe(instruction: &Instruction) -> Decoded {
    use Mnemonic as M;
    let mnemonic = instruction.mnemonic();
    let flow = match instruction.flow_control() {
        FlowControl::ConditionalBranch => Flow::Branch,
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Flow::Jump,
        // System calls count as calls too, but come back without a `ret`.
        FlowControl::Call | FlowControl::IndirectCall if mnemonic == M::Call => Flow::Call,
        FlowControl::Return => Flow::Return,
        FlowControl::Exception => Flow::Stop,
        _ if mnemonic == M::Int3 => Flow::Stop,
        _ => Flow::Next,
    };
    let leads_on = matches!(flow, Flow::Branch | Flow::Jump | Flow::Call);
    let is_direct = matches!(instruction.op0_kind(), OpKind::NearBranch32 | OpKind::NearBranch64);
    Decoded {
        address: instruction.ip(),
        length: instruction.len() as u8,
        flow,
        target: (leads_on && is_direct).then(|| instruction.near_branch_target()),
        slot: (leads_on && instruction.is_ip_rel_memory_operand())
            .then(|| instruction.ip_rel_memory_address()),
        is_valid: !instruction.is_invalid(),
        cost: cost(instruction),
        fuses: matches!(mnemonic, M::Cmp | M::Test | M::Add | M::Sub | M::And | M::Inc | M::Dec),
        is_padding: matches!(mnemonic, M::Nop | M::Int3),
    }
}

/// Only the order of magnitude matters: it decides between paths that meet.
fn cost(instruction: &Instruction) -> u16 {
    use Mnemonic as M;
    let uses_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    let repeats = instruction.is_string_instruction()
        && (instruction.has_rep_prefix() || instruction.has_repne_prefix());
    match instruction.mnemonic() {
        _ if instruction.has_lock_prefix() || repeats => 200,
        M::Xchg if uses_memory => 200,
        M::Syscall | M::Int | M::Cpuid | M::Rdtsc | M::Rdtscp | M::Rdrand | M::Rdseed => 200,
        M::Mfence | M::Lfence | M::Pause | M::Clflush | M::Hlt | M::Mwait => 200,
        M::Div | M::Idiv | M::Fdiv | M::Fdivp | M::Fsqrt | M::Fprem | M::Fsin | M::Fcos => 100,
        M::Divss | M::Divsd | M::Divps | M::Divpd => 100,
        M::Vdivss | M::Vdivsd | M::Vdivps | M::Vdivpd => 100,
        M::Sqrtss | M::Sqrtsd | M::Sqrtps | M::Sqrtpd => 100,
        M::Vsqrtss | M::Vsqrtsd | M::Vsqrtps | M::Vsqrtpd => 100,
        M::Lea | M::Nop => 1,
        _ if uses_memory => 10,
        M::Mul | M::Imul | M::Loop => 4,
        _ => 1,
    }
}
