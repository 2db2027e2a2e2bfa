//! The two ways through stacks.

use super::growth::{Cursor, Frames, Walk};
use super::segments::Segments;
use crate::load::{FunctionId, LocationId, StackId};
use crate::profile::{EventProfile, Weight};

/// From callers to callees. A position is a segment, and a stack in it.
pub(super) struct Down<'a> {
    frames: &'a Frames<'a>,
    segments: Segments,
}

impl<'a> Down<'a> {
    pub fn new(frames: &'a Frames<'a>, event: &EventProfile) -> Self {
        Self { frames, segments: Segments::new(frames.catalog, event) }
    }

    fn enter(&self, (segment, stack): (u32, u32)) -> Option<Cursor> {
        let (_, top) = self.frames.catalog.pop(StackId(stack))?;
        let mut shown = self.frames.shown.range(top);
        let innermost = shown.start;
        let weight = self.segments.0[segment as usize].total;
        Some(self.frames.cursor([shown.next_back()?, innermost], [segment, stack], weight))
    }
}

impl Walk for Down<'_> {
    fn roots(&self) -> Vec<Cursor> {
        self.segments.children(0).filter_map(|child| self.enter(child)).collect()
    }

    fn leave_location(&self, cursor: &Cursor, next: &mut Vec<Cursor>) -> Weight {
        let [segment, stack] = cursor.position;
        let here = &self.segments.0[segment as usize];
        if stack < here.last {
            next.extend(self.enter((segment, stack + 1)));
            return Weight::default();
        }
        next.extend(self.segments.children(segment).filter_map(|child| self.enter(child)));
        here.own
    }
}

/// From `functions` to their callers. A position is the stack below the location.
pub(super) struct Up<'a> {
    pub frames: &'a Frames<'a>,
    pub event: &'a EventProfile,
    pub functions: &'a [FunctionId],
}

impl Walk for Up<'_> {
    fn roots(&self) -> Vec<Cursor> {
        let Frames { catalog, shown } = self.frames;
        let mut is_root = vec![false; catalog.functions.len()];
        self.functions.iter().for_each(|function| is_root[function.0 as usize] = true);
        let frames_from_root = |location| {
            let range = shown.range(LocationId(location));
            let function = |frame: &u32| shown.values[*frame as usize].1.function;
            Some([range.clone().find(|frame| is_root[function(frame).0 as usize])?, range.end - 1])
        };
        let by_location: Vec<_> =
            (0..catalog.locations.len() as u32).map(frames_from_root).collect();
        let roots = self.event.entries.iter().filter_map(|entry| {
            let mut steps =
                std::iter::successors(catalog.pop(entry.stack), |(below, _)| catalog.pop(*below));
            steps.find_map(|(below, top)| {
                Some(self.frames.cursor(by_location[top.0 as usize]?, [below.0, 0], entry.weight))
            })
        });
        roots.collect()
    }

    fn leave_location(&self, cursor: &Cursor, next: &mut Vec<Cursor>) -> Weight {
        let Some((below, top)) = self.frames.catalog.pop(StackId(cursor.position[0])) else {
            return cursor.weight;
        };
        let mut shown = self.frames.shown.range(top);
        let innermost = shown.start;
        next.extend(shown.next_back().map(|outermost| {
            self.frames.cursor([innermost, outermost], [below.0, 0], cursor.weight)
        }));
        Weight::default()
    }
}
