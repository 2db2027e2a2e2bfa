//! Gathers the samples' branch stacks, whose order a profile does not keep.

use std::ops::ControlFlow;

use hashbrown::HashMap;

use crate::load::{LoadedBranch, LoadedSample, LocationId, Recording, Sink};

/// The longest loop, in taken branches, whose turns are folded.
const LONGEST_LOOP: usize = 16;

/// How often something was seen, and what it took.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Hits {
    pub weight: f64,
    /// How many of the samples told their cycles.
    pub timed: f64,
    pub cycles: f64,
}

impl std::ops::AddAssign for Hits {
    fn add_assign(&mut self, other: Self) {
        self.weight += other.weight;
        self.timed += other.timed;
        self.cycles += other.cycles;
    }
}

/// The sink that sums equal branch stacks. A loop counts once however often it turned, since its
/// number of turns would set otherwise equal paths apart.
#[derive(Default)]
pub struct BranchPaths {
    /// By event: the sampled location, then each branch's target and source, newest first.
    events: Vec<HashMap<Vec<LocationId>, Hits>>,
    kept: Vec<LoadedBranch>,
    path: Vec<LocationId>,
}

impl BranchPaths {
    /// Each path of an event with its sampled location, in a fixed order.
    pub(super) fn of(&self, event: usize) -> Vec<(LocationId, &[LocationId], Hits)> {
        let paths = self.events.get(event).into_iter().flatten();
        let mut paths: Vec<_> = paths.map(|(path, hits)| (path[0], &path[1..], *hits)).collect();
        paths.sort_by_key(|(top, path, _)| (*path, *top));
        paths
    }
}

impl Sink for BranchPaths {
    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        let top = recording.catalog.walk(sample.stack).next();
        let Some(top) = top.filter(|_| !sample.branches.is_empty()) else {
            return ControlFlow::Continue(());
        };
        fold_loops(sample.branches, &mut self.kept);
        self.path.clear();
        self.path.push(top);
        self.path.extend(self.kept.iter().flat_map(|branch| [branch.to, branch.from]));
        let cycles = self.kept.iter().map(|branch| f64::from(branch.cycles)).sum();
        if self.events.len() <= sample.event {
            self.events.resize_with(sample.event + 1, HashMap::new);
        }
        let hits = Hits { weight: 1.0, timed: f64::from(cycles > 0.0), cycles };
        *self.events[sample.event].entry_ref(&self.path[..]).or_default() += hits;
        ControlFlow::Continue(())
    }
}

/// Drops each run of branches that repeats the one before it.
fn fold_loops(branches: &[LoadedBranch], kept: &mut Vec<LoadedBranch>) {
    kept.clear();
    for branch in branches {
        kept.push(*branch);
        let repeats = |length: &usize| {
            let (before, last) = kept[kept.len() - 2 * length..].split_at(*length);
            before.iter().zip(last).all(|(a, b)| (a.from, a.to) == (b.from, b.to))
        };
        let turn = (1..=LONGEST_LOOP.min(kept.len() / 2)).find(repeats);
        kept.truncate(kept.len() - turn.unwrap_or(0));
    }
}
