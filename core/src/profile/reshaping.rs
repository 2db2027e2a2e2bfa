//! Shapes a profile that is loaded already.

use super::entries::EntryIndex;
use super::{Entry, Profile};
use crate::load::shape::Shaper;
use crate::load::{LocationId, Shape, StackId};

impl Profile {
    /// Does to its stacks what the loader would have done with `shape`. Stacks get new ids; functions
    /// and locations keep theirs.
    pub fn reshape(&mut self, shape: &Shape) {
        if shape.is_plain() {
            return;
        }
        let _phase = tracing::info_span!("report.analyze").entered();
        let catalog = &mut self.recording.catalog;
        let mut shaper = Shaper::new(shape.clone());
        let unshaped = std::mem::take(&mut catalog.stacks);
        let mut path = Vec::new();
        for event in self.events.iter_mut().chain(&mut self.recording.heap.figures) {
            let mut index = EntryIndex::default();
            for Entry { thread, stack, labels, weight } in std::mem::take(&mut event.entries) {
                path.clear();
                unshaped.walk(stack.0).for_each(|location| path.push(LocationId(location)));
                if shaper.apply(&mut path, catalog) {
                    let stack = (path.iter().rev())
                        .fold(StackId::EMPTY, |callers, top| catalog.intern_stack(callers, *top));
                    index.find(&mut event.entries, (thread, stack, labels)).weight += weight;
                }
            }
            event.total = event.entries.iter().map(|entry| entry.weight).sum();
        }
    }
}
