//! A catalog's stacks as a tree of segments: runs of frames in which no stack ends or branches off.
//! There are few for each stack, however deep it is, so each can have its weights.

use crate::load::{Catalog, RankedSet};
use crate::profile::{EventProfile, Weight};

/// Segment 0 is the empty stack. Each other holds the stacks after the last of the one before it.
#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    pub last: u32,
    /// Of those with samples; 0 for none.
    first_child: u32,
    next_sibling: u32,
    pub own: Weight,
    pub total: Weight,
}

pub(super) struct Segments(pub Vec<Segment>);

impl Segments {
    pub fn new(catalog: &Catalog, event: &EventProfile) -> Self {
        let stacks = &catalog.stacks;
        let of_runs = stacks.runs().iter().flat_map(|run| [run.after, run.parent]);
        let sampled = event.entries.iter().map(|entry| entry.stack.0);
        let ends = RankedSet::of(stacks.last(), of_runs.chain(sampled).chain([0, stacks.last()]));
        let ending_at = |stack: u32| ends.count_to(stack) - 1;
        let mut segments = Vec::with_capacity(ends.count_to(stacks.last()));
        segments.extend(ends.iter().map(|last| Segment { last, ..Segment::default() }));
        for entry in &event.entries {
            segments[ending_at(entry.stack.0)].own += entry.weight;
        }
        for index in (1..segments.len()).rev() {
            let Segment { own, mut total, .. } = segments[index];
            total += own;
            let below = stacks.pop(segments[index - 1].last + 1).filter(|_| total.samples > 0);
            let Some((callers, _)) = below else { continue };
            let parent = &mut segments[ending_at(callers)];
            parent.total += total;
            let next_sibling = std::mem::replace(&mut parent.first_child, index as u32);
            segments[index] = Segment { total, next_sibling, ..segments[index] };
        }
        Self(segments)
    }

    /// The children of a segment, each with its first stack.
    pub fn children(&self, segment: u32) -> impl Iterator<Item = (u32, u32)> {
        let first = self.0[segment as usize].first_child;
        std::iter::successors(Some(first), |child| Some(self.0[*child as usize].next_sibling))
            .take_while(|child| *child != 0)
            .map(|child| (child, self.0[child as usize - 1].last + 1))
    }
}
