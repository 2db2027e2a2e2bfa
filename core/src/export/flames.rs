//! Stacks of functions, without addresses and lines: what flame graphs are drawn from.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::Serialize;

use crate::analysis::diff::{EventChange, MatchId, Matching, Run, RunId, common_events};
use crate::analysis::tree;
use crate::load::{Catalog, Frame, FunctionId, FunctionKind, LocationId, StackId, Trie};
use crate::profile::{Entry, EventProfile};

/// A picture has no room for a frame that holds less than this share.
const LEAST_PERCENT: f64 = 0.02;

/// A function as a picture shows it.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Shown {
    pub name: String,
    pub dso: String,
    /// `user`, `kernel`, `inlined` or `unknown`, which decides its colour.
    pub kind: &'static str,
}

/// A tree whose node 0 is the root. A node's parent has a smaller index.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Stacks {
    pub functions: Vec<Shown>,
    pub parent: Vec<u32>,
    pub function: Vec<u32>,
}

/// Stacks with the cost that ends in each, for one profile or for two.
pub struct Flames {
    pub(super) stacks: Stacks,
    pub(super) counts_time: bool,
    /// By node: the periods of one profile; or of the old and the new side, for one run.
    pub(super) costs: Vec<Vec<f64>>,
}

pub(super) struct StacksBuilder<K> {
    pub stacks: Stacks,
    pub function_ids: HashMap<K, u32>,
    node_ids: Trie,
}

impl<K: Hash + Eq> StacksBuilder<K> {
    pub fn new() -> Self {
        let all = Shown { name: "all".into(), dso: String::new(), kind: "unknown" };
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
pub(super) enum Key<T> {
    Named(T),
    Unnamed(Arc<str>),
}

fn key<T>(catalog: &Catalog, function: FunctionId, named: T) -> Key<T> {
    match catalog[function].kind {
        FunctionKind::Unnamed => Key::Unnamed(catalog.module_of(function).name.clone()),
        _ => Key::Named(named),
    }
}

fn describe(catalog: &Catalog, function: FunctionId, name: &str) -> Shown {
    let module = catalog.module_of(function);
    let (name, kind) = match catalog[function].kind {
        FunctionKind::Unnamed => (format!("[unnamed in {}]", module.name), "unknown"),
        FunctionKind::Truncated => (name.into(), "unknown"),
        _ if module.key.is_kernel() => (name.into(), "kernel"),
        FunctionKind::Inlined => (name.into(), "inlined"),
        FunctionKind::Physical(_) => (name.into(), "user"),
    };
    Shown { name, dso: module.name.to_string(), kind }
}

impl StacksBuilder<Key<FunctionId>> {
    fn intern(&mut self, catalog: &Catalog, id: FunctionId) -> u32 {
        self.function(key(catalog, id, id), || describe(catalog, id, &catalog[id].name))
    }

    /// The node of each of the catalog's stacks.
    pub fn add(&mut self, catalog: &Catalog) -> Vec<u32> {
        let mut intern = |id: FunctionId| self.intern(catalog, id);
        let functions_at: Vec<_> = catalog
            .locations
            .iter()
            .map(|it| it.frames.iter().rev().map(|frame| intern(frame.function)).collect())
            .collect();
        self.nodes(catalog, &functions_at)
    }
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
        let (mut builder, mut costs, mut path) = (StacksBuilder::new(), vec![whole], vec![0]);
        for node in tree::callees_by(catalog, event, true, LEAST_PERCENT, by_function) {
            let (parent, total) = (path[node.depth], node.total.period as f64);
            let function = builder.intern(catalog, node.frame.function);
            path.truncate(node.depth + 1);
            path.push(builder.child(parent, function));
            costs[parent as usize] -= total;
            costs.push(total);
        }
        Self::finish(builder.stacks, event.counts_time(), vec![costs])
    }

    /// Those of the two sides that `change` compares, with functions as `matching` pairs them.
    pub fn of_change(sides: &[Vec<Run>], matching: &Matching, change: &EventChange) -> Self {
        let (mut builder, mut costs) = (StacksBuilder::new(), vec![Vec::new(); 2]);
        // The comparison has given the warnings already.
        let events = common_events(sides, &mut Vec::new()).unwrap_or_default();
        let event = events.iter().find(|event| event.name == change.name);
        for (side, costs) in [0, change.side].into_iter().zip(&mut costs) {
            for (run, recorded) in sides[side].iter().enumerate() {
                let (id, catalog) = (RunId { side, run }, recorded.catalog());
                let Some(event) = event.filter(|event| event.profile(id).is_some()) else {
                    continue;
                };
                let mut at = |location: LocationId| -> Vec<u32> {
                    let intern = |(index, matched): (usize, MatchId)| {
                        let function = catalog[location].frames[index].function;
                        builder.function(key(catalog, function, matched), || {
                            describe(catalog, function, &matching[matched].name)
                        })
                    };
                    matching.real_frames(id, location).rev().map(intern).collect()
                };
                let functions_at: Vec<_> =
                    (0..catalog.locations.len() as u32).map(|it| at(LocationId(it))).collect();
                add_costs(
                    costs,
                    event.entries(id, catalog),
                    &builder.nodes(catalog, &functions_at),
                    sides[side].len(),
                );
            }
        }
        Self::finish(builder.stacks, change.counts_time, costs)
    }

    fn finish(stacks: Stacks, counts_time: bool, mut costs: Vec<Vec<f64>>) -> Self {
        costs.iter_mut().for_each(|side| side.resize(stacks.parent.len(), 0.0));
        Self { stacks, counts_time, costs }
    }

    /// A node is as wide as its larger side, so what vanished keeps its room.
    pub(super) fn widths(&self) -> Vec<f64> {
        let widest = |node| self.costs.iter().map(|side| side[node]).fold(0.0, f64::max);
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
