//! A function's basic blocks, and what can run just before each instruction.

use std::ops::Range;

use hashbrown::HashMap;

use crate::arch::instructions::{Decoded, Flow};

/// An instruction that nothing is seen to lead to is tied to at most this many indirect jumps.
const MAX_INDIRECT_JUMPS: usize = 64;

/// Instructions are known by their index.
pub(super) struct Graph {
    pub instructions: Vec<Decoded>,
    pub blocks: Vec<Range<usize>>,
    /// The jumps that lead to an instruction.
    jumps: HashMap<usize, Vec<usize>>,
    /// Jumps through a register or a table.
    indirect: Vec<usize>,
    /// Whether the instruction before it can run, and then leads to it.
    is_fallen_into: Vec<bool>,
}

impl Graph {
    pub fn new(instructions: Vec<Decoded>) -> Self {
        let (blocks, jumps, indirect, is_fallen_into) = Default::default();
        let mut graph = Self { instructions, blocks, jumps, indirect, is_fallen_into };
        for (index, instruction) in graph.instructions.iter().enumerate() {
            if let Some(target) = graph.jump_target(index) {
                graph.jumps.entry(target).or_default().push(index);
            } else if instruction.jumps() && instruction.target.or(instruction.slot).is_none() {
                graph.indirect.push(index);
            }
        }
        graph.indirect.truncate(MAX_INDIRECT_JUMPS);
        let (mut fallen_into, mut after_transfer) = (false, true);
        for (index, instruction) in graph.instructions.iter().enumerate() {
            let is_target = graph.jumps.contains_key(&index);
            match graph.blocks.last_mut() {
                Some(block) if fallen_into && !after_transfer && !is_target => block.end += 1,
                _ => graph.blocks.push(index..index + 1),
            }
            graph.is_fallen_into.push(fallen_into);
            let is_dead = instruction.is_padding && index > 0 && !fallen_into && !is_target;
            fallen_into = instruction.continues() && !is_dead;
            after_transfer = !matches!(instruction.flow, Flow::Next | Flow::Call);
        }
        graph
    }

    /// The instruction that has a byte at `address`.
    pub fn holding(&self, address: u64) -> Option<usize> {
        holding(&self.instructions, address)
    }

    pub fn block_of(&self, index: usize) -> usize {
        self.blocks.partition_point(|block| block.end <= index)
    }

    /// The instruction of this function that one jumps to.
    pub fn jump_target(&self, index: usize) -> Option<usize> {
        let instruction = &self.instructions[index];
        self.holding(instruction.target.filter(|_| instruction.jumps())?)
    }

    /// The instructions of this function that can run just before one.
    pub fn predecessors(&self, index: usize) -> Vec<usize> {
        let mut found = self.jumps.get(&index).cloned().unwrap_or_default();
        if self.is_fallen_into[index] {
            found.push(index - 1);
        }
        if found.is_empty() && index > 0 { self.indirect.clone() } else { found }
    }

    /// The instruction to blame for a sample that came after one. A comparison and its jump end
    /// together, and if either waited, it was the one that reads memory.
    pub fn culprit(&self, index: usize) -> usize {
        let is_fused = self.instructions[index].flow == Flow::Branch
            && self.is_fallen_into[index]
            && !self.jumps.contains_key(&index)
            && self.instructions[index - 1].fuses;
        let waits = is_fused && self.instructions[index - 1].cost > self.instructions[index].cost;
        index - usize::from(waits)
    }
}

/// The index of the one of `instructions` that has a byte at `address`.
pub(super) fn holding(instructions: &[Decoded], address: u64) -> Option<usize> {
    let index = instructions
        .partition_point(|instruction| instruction.address <= address)
        .checked_sub(1)?;
    (address - instructions[index].address < instructions[index].length.into()).then_some(index)
}
