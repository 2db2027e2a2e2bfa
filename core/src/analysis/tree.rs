//! Call trees: from the outermost frames down, or from one function up through its callers.

use std::cmp::Reverse;

use hashbrown::HashMap;

use crate::load::{Catalog, Frame, FunctionId, StackId};
use crate::profile::{EventProfile, Weight};

/// What a tree's nodes stand for.
#[derive(Clone, Copy, Debug, Default)]
pub struct TreeOptions {
    /// Whether inlined functions are nodes too.
    pub inline: bool,
    /// Whether each line of a function is a node of its own.
    pub by_line: bool,
}

/// A function on one path. A tree is a list of these: each is followed by its descendants, and
/// siblings stand heaviest first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// 0 for a root.
    pub depth: usize,
    /// The function, at its heaviest line on this path.
    pub frame: Frame,
    /// The samples whose path ends here.
    pub own: Weight,
    /// Those whose path ends here or goes on.
    pub total: Weight,
}

/// The tree of callees, whose roots are the outermost frames.
pub fn callees(catalog: &Catalog, event: &EventProfile, options: TreeOptions) -> Vec<Node> {
    let _phase = tracing::info_span!("report.analyze", records = event.entries.len()).entered();
    let own = weights_by_stack(catalog, event);
    let mut totals = own.clone();
    let stacks =
        || (0..catalog.stack_count()).filter_map(|at| Some((at, catalog.pop(StackId(at as u32))?)));
    for (stack, (callers, _)) in stacks().rev() {
        let total = totals[stack];
        totals[callers.0 as usize] += total;
    }
    let mut builder = Builder::new(options);
    let mut nodes = vec![ROOT; catalog.stack_count()];
    for (stack, (callers, top)) in stacks().filter(|(stack, _)| totals[*stack].samples > 0) {
        let frames = catalog[top].visible_frames(options.inline).iter().rev();
        nodes[stack] = builder.add(nodes[callers.0 as usize], frames, totals[stack], own[stack]);
    }
    builder.finish(catalog)
}

/// The tree of callers, whose roots are `functions`. A stack counts once, from its innermost
/// frame that is one of them.
pub fn callers(
    catalog: &Catalog,
    event: &EventProfile,
    functions: &[FunctionId],
    options: TreeOptions,
) -> Vec<Node> {
    let _phase = tracing::info_span!("report.analyze", records = event.entries.len()).entered();
    let mut is_root = vec![false; catalog.functions.len()];
    functions.iter().for_each(|function| is_root[function.0 as usize] = true);
    let mut builder = Builder::new(options);
    for (stack, weight) in sampled_stacks(catalog, event) {
        let frames = catalog.frames(stack, options.inline);
        builder.add(ROOT, frames.skip_while(|it| !is_root[it.function.0 as usize]), weight, weight);
    }
    builder.finish(catalog)
}

/// The stacks in which `event` has samples, with those of all threads summed.
pub(super) fn sampled_stacks(
    catalog: &Catalog,
    event: &EventProfile,
) -> impl Iterator<Item = (StackId, Weight)> {
    let stacks = (0..).map(StackId).zip(weights_by_stack(catalog, event));
    stacks.filter(|(_, weight)| weight.samples > 0)
}

fn weights_by_stack(catalog: &Catalog, event: &EventProfile) -> Vec<Weight> {
    let mut weights = vec![Weight::default(); catalog.stack_count()];
    event.entries.iter().for_each(|entry| weights[entry.stack.0 as usize] += entry.weight);
    weights
}

const ROOT: u32 = u32::MAX;

/// A frame's function, and its line where that matters.
type Key<'a> = (FunctionId, Option<u32>, Option<&'a str>);

struct Draft<'a> {
    parent: u32,
    frame: &'a Frame,
    frame_period: u64,
    own: Weight,
    total: Weight,
}

struct Builder<'a> {
    by_line: bool,
    drafts: Vec<Draft<'a>>,
    children: HashMap<(u32, Key<'a>), u32>,
    line_periods: HashMap<(u32, Option<u32>), u64>,
}

impl<'a> Builder<'a> {
    fn new(TreeOptions { by_line, .. }: TreeOptions) -> Self {
        Self { by_line, drafts: Vec::new(), children: HashMap::new(), line_periods: HashMap::new() }
    }

    /// Adds a path below `node`, and returns its end.
    fn add(
        &mut self,
        mut node: u32,
        path: impl Iterator<Item = &'a Frame>,
        total: Weight,
        own: Weight,
    ) -> u32 {
        for frame in path {
            let key = match self.by_line {
                true => (frame.function, frame.line, frame.file.as_deref()),
                false => (frame.function, None, None),
            };
            node = *self.children.entry((node, key)).or_insert_with(|| {
                let none = Weight::default();
                self.drafts.push(Draft {
                    parent: node,
                    frame,
                    frame_period: 0,
                    own: none,
                    total: none,
                });
                self.drafts.len() as u32 - 1
            });
            let draft = &mut self.drafts[node as usize];
            draft.total += total;
            let period = self.line_periods.entry((node, frame.line)).or_default();
            *period = period.saturating_add(total.period);
            if *period > draft.frame_period {
                (draft.frame, draft.frame_period) = (frame, *period);
            }
        }
        if let Some(end) = self.drafts.get_mut(node as usize) {
            end.own += own;
        }
        node
    }

    /// Without recursion, since stacks can be thousands deep.
    fn finish(self, catalog: &Catalog) -> Vec<Node> {
        let drafts = self.drafts;
        let mut order: Vec<u32> = (0..drafts.len() as u32).collect();
        order.sort_by_key(|index| {
            let draft = &drafts[*index as usize];
            (draft.parent, Reverse(draft.total), &catalog[draft.frame.function].name)
        });
        let parent = |index: &u32| drafts[*index as usize].parent;
        let children = |node: u32| {
            let first = order.partition_point(|index| parent(index) < node);
            order[first..].iter().take_while(move |index| parent(index) == node)
        };
        let mut nodes = Vec::with_capacity(drafts.len());
        let mut path = vec![children(ROOT)];
        while let Some(siblings) = path.last_mut() {
            let Some(&index) = siblings.next() else {
                path.pop();
                continue;
            };
            let Draft { frame, own, total, .. } = drafts[index as usize];
            nodes.push(Node { depth: path.len() - 1, frame: frame.clone(), own, total });
            path.push(children(index));
        }
        nodes
    }
}
