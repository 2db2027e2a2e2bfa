//! Stacks of functions, without addresses and lines: what flame graphs are drawn from.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use crate::analysis::diff::{
    EventChange, MatchId, Matching, Run, RunId, common_events, unchanged_within,
};
use crate::analysis::statistics::Verdict;
use crate::analysis::tree;
use crate::event::Unit;
use crate::load::shape::{Call, ROOT_NAME, fold_calls};
use crate::load::{
    Catalog, Frame, FunctionId, FunctionKind, LocationId, Owner, Owners, Shape, StackId, Trie,
};
use crate::profile::{Entry, EventProfile};

/// A picture has no room for a frame that holds less than this share.
const LEAST_PERCENT: f64 = 0.02;

/// A function as a picture shows it.
#[derive(Clone, Debug)]
pub(super) struct Shown {
    pub name: String,
    pub dso: String,
    pub owner: Owner,
    pub is_inlined: bool,
}

impl Shown {
    fn quiet(name: &str) -> Self {
        Self { name: name.into(), dso: String::new(), owner: Owner::Runtime, is_inlined: false }
    }
}

/// A tree whose node 0 is the root. A node's parent has a smaller index.
#[derive(Clone, Debug)]
pub(super) struct Stacks {
    pub functions: Vec<Shown>,
    pub parent: Vec<u32>,
    pub function: Vec<u32>,
}

/// Stacks with the cost that ends in each, for one profile or for two.
pub struct Flames {
    pub(super) stacks: Stacks,
    pub(super) unit: Unit,
    /// By node: the periods of one profile; or for one run, those of the old and the new side, and
    /// their difference if it is beyond noise.
    pub(super) costs: Vec<Vec<f64>>,
    /// The nodes that stand for runtime frames, and for how many at most.
    pub(super) folded: HashMap<u32, u32>,
}

struct StacksBuilder<K> {
    stacks: Stacks,
    function_ids: HashMap<K, u32>,
    node_ids: Trie,
}

impl<K: Hash + Eq> StacksBuilder<K> {
    fn new() -> Self {
        let all = Shown::quiet("all");
        let stacks = Stacks { functions: vec![all], parent: vec![0], function: vec![0] };
        Self { stacks, function_ids: HashMap::new(), node_ids: Trie::default() }
    }

    fn function(&mut self, key: K, describe: impl FnOnce() -> Shown) -> u32 {
        *self.function_ids.entry(key).or_insert_with(|| {
            self.stacks.functions.push(describe());
            self.stacks.functions.len() as u32 - 1
        })
    }

    fn child(&mut self, parent: u32, function: u32) -> u32 {
        let node = self.node_ids.child(parent, function);
        if node as usize == self.stacks.parent.len() {
            self.stacks.parent.push(parent);
            self.stacks.function.push(function);
        }
        node
    }

    /// The node of each of a catalog's stacks, given each location's functions, outermost first.
    fn nodes(&mut self, catalog: &Catalog, functions_at: &[Vec<u32>]) -> Vec<u32> {
        let mut nodes = vec![0];
        for (callers, top) in
            (1..catalog.stack_count() as u32).filter_map(|id| catalog.pop(StackId(id)))
        {
            let below = |parent: u32, function: &u32| self.child(parent, *function);
            nodes.push(functions_at[top.0 as usize].iter().fold(nodes[callers.0 as usize], below));
        }
        nodes
    }
}

/// A module's unnamed addresses are one function, so that they do not shatter the picture.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key<T> {
    Named(T),
    Unnamed(Arc<str>),
}

fn key<T>(catalog: &Catalog, function: FunctionId, named: T) -> Key<T> {
    match catalog[function].kind {
        FunctionKind::Unnamed => Key::Unnamed(catalog.module_of(function).name.clone()),
        _ => Key::Named(named),
    }
}

fn describe(catalog: &Catalog, owners: &Owners, function: FunctionId, name: &str) -> Shown {
    let (module, kind) = (catalog.module_of(function), &catalog[function].kind);
    let name = match kind {
        FunctionKind::Unnamed => format!("[unnamed in {}]", module.name),
        _ => name.into(),
    };
    let is_inlined = matches!(kind, FunctionKind::Inlined);
    Shown { name, dso: module.name.to_string(), owner: owners[function], is_inlined }
}

fn add_costs<'a>(
    costs: &mut Vec<f64>,
    entries: impl Iterator<Item = &'a Entry>,
    nodes: &[u32],
    runs: usize,
) {
    for entry in entries {
        let node = nodes[entry.stack.0 as usize] as usize;
        costs.resize(costs.len().max(node + 1), 0.0);
        costs[node] += entry.weight.period as f64 / runs as f64;
    }
}

impl Flames {
    /// Those of one event. What is too narrow to be drawn ends in its caller.
    pub fn of(catalog: &Catalog, event: &EventProfile) -> Self {
        let by_function = |frame: &Frame| key(catalog, frame.function, frame.function);
        let whole = event.entries.iter().map(|entry| entry.weight.period as f64).sum();
        let mut builder = StacksBuilder::new();
        let mut costs = vec![whole];
        let mut path = vec![0];
        let owners = Owners::of(catalog);
        let mut folded = HashMap::new();
        for node in tree::callees_by(catalog, event, true, LEAST_PERCENT, by_function) {
            let parent = path[node.depth];
            let total = node.total.period as f64;
            let id = node.frame.function;
            let describe = || describe(catalog, &owners, id, &catalog[id].name);
            let function = builder.function(by_function(&node.frame), describe);
            path.truncate(node.depth + 1);
            path.push(builder.child(parent, function));
            folded.extend(node.frame.folded_frames().map(|frames| (costs.len() as u32, frames)));
            costs[parent as usize] -= total;
            costs.push(total);
        }
        Self { folded, ..Self::finish(builder.stacks, event.description().unit(), vec![costs]) }
    }

    /// Those of the two sides that `change` compares, with functions as `matching` pairs them.
    pub fn of_change(sides: &[Vec<Run>], matching: &Matching, change: &EventChange) -> Self {
        let mut builder = StacksBuilder::new();
        let mut costs = vec![Vec::new(); 2];
        let mut unit = Unit::Count;
        // The comparison has given the warnings already.
        let events = common_events(sides, &mut Vec::new()).unwrap_or_default();
        let event = events.iter().find(|event| event.name == change.name);
        for (side, costs) in [0, change.side].into_iter().zip(&mut costs) {
            for (run, recorded) in sides[side].iter().enumerate() {
                let id = RunId { side, run };
                let catalog = recorded.catalog();
                let Some((event, profile)) =
                    event.and_then(|event| Some((event, event.profile(id)?)))
                else {
                    continue;
                };
                let owners = Owners::of(catalog);
                unit = profile.description().unit();
                let mut at = |location: LocationId| -> Vec<u32> {
                    let intern = |(index, matched): (usize, MatchId)| {
                        let function = catalog[location].frames[index].function;
                        builder.function(key(catalog, function, matched), || {
                            describe(catalog, &owners, function, &matching[matched].name)
                        })
                    };
                    matching.real_frames(id, location).rev().map(intern).collect()
                };
                let functions_at: Vec<_> = (0..catalog.locations.len() as u32)
                    .map(|index| at(LocationId(index)))
                    .collect();
                add_costs(
                    costs,
                    event.entries(id, catalog),
                    &builder.nodes(catalog, &functions_at),
                    sides[side].len(),
                );
            }
        }
        let mut flames = Self::finish(builder.stacks, unit, costs);
        flames.costs.push(flames.clear_changes(change));
        flames
    }

    /// By node: the change of its own cost, if its function's row has clearly changed that way.
    fn clear_changes(&self, change: &EventChange) -> Vec<f64> {
        let mut verdicts = HashSet::new();
        for row in change.rows.iter().filter(|row| row.own.is_none()) {
            let ratio = &row.change.ratio;
            let symbol = row.values.iter().find(|(key, _)| &**key == "symbol");
            if let Some((_, name)) = symbol
                && ratio.verdict != Verdict::Unclear
                && unchanged_within(ratio).is_none()
            {
                verdicts.insert((name.to_string(), ratio.verdict == Verdict::Slower));
            }
        }
        let clear_ways = |shown: &Shown| {
            [false, true].map(|grew| verdicts.contains(&(shown.name.clone(), grew)))
        };
        let ways: Vec<_> = self.stacks.functions.iter().map(clear_ways).collect();
        let clear = |(node, function): (usize, &u32)| {
            let change = self.costs[1][node] - self.costs[0][node];
            if ways[*function as usize][usize::from(change > 0.0)] { change } else { 0.0 }
        };
        self.stacks.function.iter().enumerate().map(clear).collect()
    }

    /// The same with its runtime frames folded, as `shape` folds them.
    #[doc(hidden)]
    #[must_use]
    pub fn fold_runtime(&self, shape: &Shape) -> Self {
        let Stacks { functions, parent, function } = &self.stacks;
        let mut builder = StacksBuilder::new();
        let mut costs = vec![Vec::new(); self.costs.len()];
        let mut folded = HashMap::new();
        let mut rows = Vec::new();
        let is_spared = |shown: &Shown| shown.owner != Owner::Own && shape.spares(&shown.name);
        let spared: Vec<_> = functions.iter().map(is_spared).collect();
        for (node, _) in self.widths().iter().enumerate().filter(|(_, width)| **width > 0.0) {
            let outwards = std::iter::successors(Some(node), |node| Some(parent[*node] as usize));
            let mut path: Vec<_> =
                outwards.take_while(|node| *node > 0).map(|node| function[node] as usize).collect();
            path.reverse();
            let call = |id: &usize| {
                let Shown { owner, dso, is_inlined, .. } = &functions[*id];
                Call { owner: *owner, binary: dso, is_inlined: *is_inlined, is_spared: spared[*id] }
            };
            fold_calls(&path.iter().map(call).collect::<Vec<_>>(), &mut rows);
            let mut end = 0;
            for row in &rows {
                let named = (!row.is_root).then(|| path[row.first as usize]);
                let describe =
                    || named.map_or_else(|| Shown::quiet(ROOT_NAME), |id| functions[id].clone());
                let shown = builder.function(named, describe);
                end = builder.child(end, shown);
                if row.is_root || row.frames > 1 {
                    let frames = folded.entry(end).or_insert(0);
                    *frames = row.frames.max(*frames);
                }
            }
            for (sums, side) in costs.iter_mut().zip(&self.costs) {
                sums.resize(builder.stacks.parent.len(), 0.0);
                sums[end as usize] += side[node];
            }
        }
        Self { folded, ..Self::finish(builder.stacks, self.unit, costs) }
    }

    pub(super) fn is_folded(&self, node: usize) -> bool {
        node == 0 || self.folded.contains_key(&(node as u32))
    }

    fn finish(stacks: Stacks, unit: Unit, mut costs: Vec<Vec<f64>>) -> Self {
        costs.iter_mut().for_each(|side| side.resize(stacks.parent.len(), 0.0));
        Self { stacks, unit, costs, folded: HashMap::new() }
    }

    /// A node is as wide as its larger side, so what vanished keeps its room.
    pub(super) fn widths(&self) -> Vec<f64> {
        let widest = |node| self.costs.iter().take(2).map(|side| side[node]).fold(0.0, f64::max);
        (0..self.stacks.parent.len()).map(widest).collect()
    }

    /// `own`, with each node's descendants added to it.
    pub(super) fn totals(&self, mut own: Vec<f64>) -> Vec<f64> {
        for node in (1..own.len()).rev() {
            own[self.stacks.parent[node] as usize] += own[node];
        }
        own
    }
}
