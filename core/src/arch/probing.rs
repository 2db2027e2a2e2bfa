//! What probes need to know of x86-64: its registers, and how control flows through a function.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::Code;

pub const ELF_MACHINE: u16 = object::elf::EM_X86_64.0;
pub const FRAME_POINTER: u16 = 6;
pub const STACK_POINTER: u16 = 7;
pub const INSTRUCTION_POINTER: u16 = 16;
pub const ARGUMENTS: [u16; 6] = [5, 4, 1, 2, 8, 9];
pub const RESULTS: [u16; 2] = [0, 1];
pub const FLOAT_RESULT: u16 = 17;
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
    Some((REGISTERS.iter().position(|it| *it == whole)? as u16, shift))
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

/// The instructions of one function.
pub struct FunctionCode {
    entry: u64,
    instructions: BTreeMap<u64, Instruction>,
    /// Where a jump through a register may lead.
    cases: Vec<u64>,
}

/// A way out of a function, apart from exceptions.
pub enum Exit {
    Return(u64),
    /// A jump from here to another function, or through a register to who knows where.
    Jump(u64),
}

impl FunctionCode {
    /// Decodes `parts`, the first of which is entered; `None` if they hold anything but code.
    pub fn decode(code: Code, parts: &[std::ops::Range<u64>]) -> Option<Self> {
        let mut instructions = BTreeMap::new();
        for part in parts {
            let length = usize::try_from(part.end.checked_sub(part.start)?).ok()?;
            let bytes = code(part.start)?.get(..length)?;
            for instruction in Decoder::with_ip(64, bytes, part.start, DecoderOptions::NONE) {
                if instruction.is_invalid() {
                    return None;
                }
                instructions.insert(instruction.ip(), instruction);
            }
        }
        Some(Self { entry: parts.first()?.start, cases: cases(&instructions), instructions })
    }

    /// The start of the instruction that holds `address`.
    pub fn instruction_at(&self, address: u64) -> Option<u64> {
        let (start, instruction) = self.instructions.range(..=address).next_back()?;
        (address < instruction.next_ip()).then_some(*start)
    }

    pub fn exits(&self) -> impl Iterator<Item = Exit> {
        self.instructions.values().filter_map(|it| match it.flow_control() {
            FlowControl::Return => Some(Exit::Return(it.ip())),
            FlowControl::IndirectBranch => Some(Exit::Jump(it.ip())),
            _ => target(it)
                .filter(|to| !self.instructions.contains_key(to))
                .map(|_| Exit::Jump(it.ip())),
        })
    }

    /// Whether the function jumps back to its own first instruction.
    pub fn loops_to_entry(&self) -> bool {
        self.instructions.values().any(|it| target(it) == Some(self.entry))
    }

    /// Those of `marks` that control can reach from the entry before any other of them.
    pub fn first_of(&self, marks: &BTreeSet<u64>) -> BTreeSet<u64> {
        &self.reach(vec![self.entry], marks) & marks
    }

    /// Whether control can come back to `address` without passing any of `marks`.
    pub fn repeats_without(&self, address: u64, marks: &BTreeSet<u64>) -> bool {
        let next = self.instructions.get(&address).map(|it| self.successors(it));
        self.reach(next.unwrap_or_default(), marks).contains(&address)
    }

    fn reach(&self, mut pending: Vec<u64>, stops: &BTreeSet<u64>) -> BTreeSet<u64> {
        let mut reached = BTreeSet::new();
        while let Some(address) = pending.pop() {
            if reached.insert(address) && !stops.contains(&address) {
                pending.extend(
                    self.instructions.get(&address).iter().flat_map(|it| self.successors(it)),
                );
            }
        }
        reached
    }

    fn successors(&self, instruction: &Instruction) -> Vec<u64> {
        if instruction.flow_control() == FlowControl::IndirectBranch {
            return self.cases.clone();
        }
        let next = falls_through(instruction).then(|| instruction.next_ip());
        next.into_iter().chain(target(instruction)).collect()
    }
}

/// The cases of a jump table are the code that nothing else leads to.
fn cases(instructions: &BTreeMap<u64, Instruction>) -> Vec<u64> {
    let targets: BTreeSet<_> = instructions.values().filter_map(target).collect();
    let mut after_end = false;
    let is_case = |it: &&Instruction| {
        let padding = matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
        let starts = after_end && !padding;
        after_end = !falls_through(it) || (after_end && padding);
        starts && !targets.contains(&it.ip())
    };
    instructions.values().filter(is_case).map(Instruction::ip).collect()
}

fn falls_through(instruction: &Instruction) -> bool {
    use FlowControl::{Exception, IndirectBranch, Return, UnconditionalBranch};
    !matches!(instruction.flow_control(), Return | UnconditionalBranch | IndirectBranch | Exception)
}

fn target(instruction: &Instruction) -> Option<u64> {
    let jumps = instruction.op0_kind() == OpKind::NearBranch64 && !instruction.is_call_near();
    jumps.then(|| instruction.near_branch64())
}
