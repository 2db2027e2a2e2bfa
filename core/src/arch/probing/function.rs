//! How control flows through a function.

use std::collections::{BTreeMap, BTreeSet};

use crate::arch::Code;
use crate::arch::instructions::{Decoded, Decoder, Flow};

/// The instructions of one function.
pub struct FunctionCode {
    entry: u64,
    instructions: BTreeMap<u64, Decoded>,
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
        let decoder = Decoder::for_machine(super::ELF_MACHINE)?;
        let mut instructions = BTreeMap::new();
        for part in parts {
            let length = usize::try_from(part.end.checked_sub(part.start)?).ok()?;
            for instruction in decoder.decode(code(part.start)?.get(..length)?, part.start) {
                if !instruction.is_valid {
                    return None;
                }
                instructions.insert(instruction.address, instruction);
            }
        }
        Some(Self { entry: parts.first()?.start, cases: cases(&instructions), instructions })
    }

    /// The start of the instruction that holds `address`.
    pub fn instruction_at(&self, address: u64) -> Option<u64> {
        let (start, instruction) = self.instructions.range(..=address).next_back()?;
        (address < instruction.end()).then_some(*start)
    }

    pub fn exits(&self) -> impl Iterator<Item = Exit> {
        self.instructions.values().filter_map(|instruction| {
            let stays = instruction.target.is_some_and(|to| self.instructions.contains_key(&to));
            match instruction.flow {
                Flow::Return => Some(Exit::Return(instruction.address)),
                Flow::Jump | Flow::Branch if !stays => Some(Exit::Jump(instruction.address)),
                _ => None,
            }
        })
    }

    /// Whether the function jumps back to its own first instruction.
    pub fn loops_to_entry(&self) -> bool {
        self.instructions.values().any(|jump| target(jump) == Some(self.entry))
    }

    /// Those of `marks` that control can reach from the entry before any other of them.
    pub fn first_of(&self, marks: &BTreeSet<u64>) -> BTreeSet<u64> {
        &self.reach(vec![self.entry], marks) & marks
    }

    /// Whether control can come back to `address` without passing any of `marks`.
    pub fn repeats_without(&self, address: u64, marks: &BTreeSet<u64>) -> bool {
        let next = self.instructions.get(&address).map(|from| self.successors(from));
        self.reach(next.unwrap_or_default(), marks).contains(&address)
    }

    fn reach(&self, mut pending: Vec<u64>, stops: &BTreeSet<u64>) -> BTreeSet<u64> {
        let mut reached = BTreeSet::new();
        while let Some(address) = pending.pop() {
            if reached.insert(address) && !stops.contains(&address) {
                pending.extend(
                    self.instructions.get(&address).iter().flat_map(|from| self.successors(from)),
                );
            }
        }
        reached
    }

    fn successors(&self, instruction: &Decoded) -> Vec<u64> {
        if instruction.flow == Flow::Jump && instruction.target.is_none() {
            return self.cases.clone();
        }
        let next = instruction.continues().then(|| instruction.end());
        next.into_iter().chain(target(instruction)).collect()
    }
}

/// The cases of a jump table are the code that nothing else leads to.
fn cases(instructions: &BTreeMap<u64, Decoded>) -> Vec<u64> {
    let targets: BTreeSet<_> = instructions.values().filter_map(target).collect();
    let mut after_end = false;
    let is_case = |instruction: &&Decoded| {
        let starts = after_end && !instruction.is_padding;
        after_end = !instruction.continues() || (after_end && instruction.is_padding);
        starts && !targets.contains(&instruction.address)
    };
    instructions.values().filter(is_case).map(|case| case.address).collect()
}

fn target(instruction: &Decoded) -> Option<u64> {
    instruction.target.filter(|_| instruction.jumps())
}
