//! Moves each skidding sample one step back along the control flow. No sample is made or lost.
//!
//! Where several paths meet, they share the samples by how often each runs times how slow its last
//! instruction tends to be.

use std::collections::BTreeMap;
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::Counts;
use super::code::Code;
use super::flow::Graph;
use crate::arch::instructions::Flow;
use crate::profile::Weight;

/// A path that has less of the total weight than this is a guess.
const SURE: f64 = 0.9;
/// The runs granted to a block for which nothing speaks.
const UNSEEN_RUNS: f64 = 1e-4;
/// How often a function's blocks are passed over to estimate their runs.
const SWEEPS: usize = 4;

/// One event's samples in one module.
#[derive(Default)]
pub(super) struct Recorded {
    /// By address, and by the call in the same module that is next on the stack.
    pub samples: BTreeMap<u64, BTreeMap<Option<u64>, Weight>>,
    /// The branches that branch stacks saw, by source and target.
    pub taken: HashSet<(u64, u64)>,
}

/// Samples that were recorded at one address, and likely earned at another.
pub(super) struct Move {
    pub from: u64,
    pub to: u64,
    /// Only the likely and guessed ones.
    pub counts: Counts,
}

/// An instruction that may have earned a sample, and the odds.
type Candidate = (u64, f64);

struct Estimator<'a> {
    code: &'a Code,
    recorded: &'a Recorded,
    /// By a function's first address, how often each of its blocks runs, in no unit.
    runs: HashMap<u64, Rc<[f64]>>,
}

/// Without `code`, all samples stay where they are.
pub(super) fn moves(code: Option<&Code>, recorded: &Recorded) -> Vec<Move> {
    let mut estimator = code.map(|code| Estimator { code, recorded, runs: HashMap::new() });
    let mut moves = Vec::new();
    for (&from, callers) in &recorded.samples {
        let mut split = |candidates: Option<Vec<Candidate>>, weight| {
            let candidates = candidates.filter(|candidates| !candidates.is_empty());
            share(from, weight, &candidates.unwrap_or_else(|| vec![(from, 1.0)]), &mut moves);
        };
        match estimator.as_mut() {
            Some(estimator)
                if estimator.code.extent(from).is_some_and(|extent| extent.start == from) =>
            {
                callers
                    .iter()
                    .for_each(|(call, weight)| split(estimator.before(from, *call), *weight));
            }
            estimator => split(
                estimator.and_then(|estimator| estimator.before(from, None)),
                callers.values().copied().sum(),
            ),
        }
    }
    moves
}

fn share(from: u64, weight: Weight, candidates: &[Candidate], moves: &mut Vec<Move>) {
    let total: f64 = candidates.iter().map(|(_, odds)| odds).sum();
    let parts = divide(weight.samples, candidates.iter().map(|(_, odds)| *odds));
    let periods = divide(weight.period, parts.iter().map(|samples| *samples as f64));
    for ((&(to, odds), likely_samples), likely_period) in candidates.iter().zip(parts).zip(periods)
    {
        let guessed_samples = if odds < SURE * total { likely_samples } else { 0 };
        let counts = Counts { likely_samples, likely_period, guessed_samples, ..Counts::default() };
        moves.extend((counts != Counts::default()).then_some(Move { from, to, counts }));
    }
}

/// Whole parts of `amount` in the ratio of `odds`, which add up to it exactly.
pub(super) fn divide(amount: u64, odds: impl Iterator<Item = f64> + Clone) -> Vec<u64> {
    let total: f64 = odds.clone().sum();
    let (mut so_far, mut given) = (0.0, 0);
    let part = |odds: f64| {
        so_far += odds;
        let rounded = (amount as f64 * so_far / total).round() as u64;
        let due = if so_far >= total { amount } else { rounded.clamp(given, amount) };
        due - std::mem::replace(&mut given, due)
    };
    odds.map(part).collect()
}

impl Estimator<'_> {
    /// What may have run just before `address`, which was reached through the call at `call`.
    fn before(&mut self, address: u64, call: Option<u64>) -> Option<Vec<Candidate>> {
        let graph = self.code.graph(address).ok()?;
        let index = graph.holding(address)?;
        let predecessors = graph.predecessors(index);
        // A loop that begins with its function comes by far more often than the function's calls.
        if index == 0 && predecessors.is_empty() {
            return self.callers(address, call?);
        }
        let mut candidates = Vec::new();
        for (predecessor, runs) in self.arrivals(&graph, index, predecessors) {
            let culprit = &graph.instructions[graph.culprit(predecessor)];
            let callee = culprit.target.filter(|_| culprit.flow == Flow::Call);
            let odds = runs * f64::from(culprit.cost);
            match callee.and_then(|callee| self.returns(callee)) {
                Some(returns) => candidates
                    .extend(returns.iter().map(|candidate| (candidate.0, candidate.1 * odds))),
                None => candidates.push((culprit.address, odds)),
            }
        }
        Some(candidates)
    }

    /// How often each of `predecessors` leads to an instruction.
    fn arrivals(
        &mut self,
        graph: &Graph,
        to: usize,
        predecessors: Vec<usize>,
    ) -> Vec<(usize, f64)> {
        let runs = self.runs(graph);
        let address = |index: usize| graph.instructions[index].address;
        let seen = |from: usize| self.recorded.taken.contains(&(address(from), address(to)));
        let has_branches = !self.recorded.taken.is_empty();
        let arrival = |from: usize| {
            let is_never_taken = has_branches && from + 1 != to && !seen(from);
            (from, runs[graph.block_of(from)] * if is_never_taken { UNSEEN_RUNS } else { 1.0 })
        };
        predecessors.into_iter().map(arrival).collect()
    }

    /// The instructions that can have entered the function at `entry`.
    fn callers(&mut self, entry: u64, call: u64) -> Option<Vec<Candidate>> {
        let caller = self.code.graph(call).ok()?;
        let call = caller.instructions[caller.holding(call)?];
        let Some(between) = call.target.filter(|target| *target != entry) else {
            return (call.flow == Flow::Call).then(|| vec![(call.address, 1.0)]);
        };
        // A tail call leaves no frame, and frame pointers skip the caller at a function's entry.
        let between = self.code.graph(between).ok()?;
        self.weigh(&between, |index| between.instructions[index].target == Some(entry))
    }

    fn returns(&mut self, callee: u64) -> Option<Vec<Candidate>> {
        let callee = self.code.graph(callee).ok()?;
        self.weigh(&callee, |index| callee.instructions[index].flow == Flow::Return)
    }

    /// The wanted instructions, with odds that add up to 1.
    fn weigh(&mut self, graph: &Graph, wanted: impl Fn(usize) -> bool) -> Option<Vec<Candidate>> {
        let runs = self.runs(graph);
        let found: Vec<Candidate> = (0..graph.instructions.len())
            .filter(|index| wanted(*index))
            .map(|index| (graph.instructions[index].address, runs[graph.block_of(index)]))
            .collect();
        let total: f64 = found.iter().map(|(_, runs)| runs).sum();
        (total > 0.0).then(|| found.into_iter().map(|(at, runs)| (at, runs / total)).collect())
    }

    fn runs(&mut self, graph: &Graph) -> Rc<[f64]> {
        let start = graph.instructions.first().map_or(0, |first| first.address);
        self.runs.entry(start).or_insert_with(|| block_runs(graph, self.recorded).into()).clone()
    }
}

/// A block's samples over its cost. A short block may run often and still have no samples, so each
/// starts from half a sample's worth of belief that it runs as often as what leads to it.
fn block_runs(graph: &Graph, recorded: &Recorded) -> Vec<f64> {
    let samples = |index: usize| {
        let callers = recorded.samples.get(&graph.instructions[index].address);
        callers.map_or(0.0, |weights| weights.values().copied().sum::<Weight>().samples as f64)
    };
    let measure = |block: &std::ops::Range<usize>| {
        // Those on its first instruction show that it runs, but other blocks earned them.
        let own = samples(block.start).sqrt() + block.clone().skip(1).map(samples).sum::<f64>();
        let earners = &graph.instructions[block.start..block.end - 1];
        (own, 1.0 + earners.iter().map(|earner| f64::from(earner.cost)).sum::<f64>())
    };
    let measured: Vec<(f64, f64)> = graph.blocks.iter().map(measure).collect();
    let mut runs: Vec<f64> = measured.iter().map(|(own, cost)| own / cost).collect();
    // Each sweep hands the belief on through any number of unsampled blocks, and over one jump back.
    for _ in 0..SWEEPS {
        for (index, (block, (own, cost))) in graph.blocks.iter().zip(&measured).enumerate() {
            let sources = graph.predecessors(block.start).into_iter();
            let rates = sources.map(|source| runs[graph.block_of(source)]);
            let expected = rates.fold(UNSEEN_RUNS.max(own / cost), f64::max);
            runs[index] = (own + 0.5) / (cost + 0.5 / expected);
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parts_add_up(amount: u64, odds in prop::collection::vec(0.0..1e9, 1..20)) {
            let parts = super::divide(amount, odds.iter().copied());
            prop_assert_eq!(parts.iter().sum::<u64>(), amount);
        }
    }
}
