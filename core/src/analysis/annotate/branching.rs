//! What branch stacks tell of a function's instructions.

use super::Branching;
use super::flow::holding;
use crate::arch::instructions::{Decoded, Flow};
use crate::event::Attr;
use crate::load::LocationId;
use crate::profile::EventProfile;

#[derive(Clone, Copy, Default)]
struct Tally {
    runs_begun: u64,
    runs_ended: u64,
    taken: u64,
    judged: u64,
    mispredicted: u64,
    timed: u64,
    cycles: u64,
}

/// One entry for each of `instructions`. `address` knows the locations of their module.
pub(super) fn of(
    instructions: &[Decoded],
    events: &[EventProfile],
    address: impl Fn(LocationId) -> Option<u64>,
) -> Vec<Option<Branching>> {
    let index = |location| holding(instructions, address(location)?);
    let mut tallies = vec![Tally::default(); instructions.len()];
    for branch in events.iter().flat_map(|event| &event.branches) {
        let Some(tally) = index(branch.from).map(|index| &mut tallies[index]) else { continue };
        tally.taken += branch.taken;
        tally.judged += branch.judged;
        tally.mispredicted += branch.mispredicted;
        tally.timed += branch.timed;
        tally.cycles += branch.cycles;
    }
    let always_leave =
        |index: &usize| !matches!(instructions[*index].flow, Flow::Next | Flow::Branch);
    let exits: Vec<usize> = (0..instructions.len()).filter(always_leave).collect();
    let exits_before = |index: usize| exits.partition_point(|exit| *exit < index);
    // With any narrower filter, unseen branches lie between the seen ones.
    let unfiltered =
        events.iter().filter(|event| event.attr.branch_sample_type & Attr::BRANCH_ANY != 0);
    for run in unfiltered.flat_map(|event| &event.blocks) {
        // A run that goes backwards or past a call has a branch missing from its stack.
        if let Some((first, last)) = index(run.first).zip(index(run.last))
            && first <= last
            && exits_before(first) == exits_before(last)
        {
            tallies[first].runs_begun += run.runs;
            tallies[last].runs_ended += run.runs;
        }
    }
    let ratio = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
    let mut running = 0;
    let conclude = |(tally, instruction): (Tally, &Decoded)| {
        let runs = running + tally.runs_begun;
        running = runs - tally.runs_ended;
        (runs > 0 || tally.taken > 0).then(|| Branching {
            runs,
            taken: tally.taken,
            taken_rate: ratio(tally.runs_ended, runs).filter(|_| instruction.flow == Flow::Branch),
            mispredicted_rate: ratio(tally.mispredicted, tally.judged),
            cycles: ratio(tally.cycles, tally.timed),
        })
    };
    tallies.into_iter().zip(instructions).map(conclude).collect()
}
