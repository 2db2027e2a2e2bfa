//! Finds the entry of a sample.

use hashbrown::HashMap;

use super::{Entry, LabelsId, Weight};
use crate::load::{RankedSet, StackId};
use crate::process::ThreadId;

/// A new stack has a larger id than all before it, and most stacks have one entry. Those need no hash table.
#[derive(Default)]
pub(super) struct EntryIndex {
    /// The stacks that were the largest so far when they came, and the entry of each.
    newest: RankedSet,
    entries_of_newest: Vec<u32>,
    largest: u32,
    others: HashMap<(ThreadId, StackId, LabelsId), u32>,
}

impl EntryIndex {
    /// The entry among `entries`, to which it is added if it is new.
    #[inline]
    pub fn find<'a>(
        &mut self,
        entries: &'a mut Vec<Entry>,
        (thread, stack, labels): (ThreadId, StackId, LabelsId),
    ) -> &'a mut Entry {
        let next = entries.len() as u32;
        let first = self
            .newest
            .contains(stack.0)
            .then(|| self.entries_of_newest[self.newest.count_to(stack.0) - 1]);
        let is_same = |index: &u32| {
            let entry = &entries[*index as usize];
            (entry.thread, entry.labels) == (thread, labels)
        };
        let index = match first.filter(is_same) {
            Some(index) => index,
            None if stack.0 > self.largest => {
                self.largest = stack.0;
                self.newest.push(stack.0);
                self.entries_of_newest.push(next);
                next
            }
            None => *self.others.entry((thread, stack, labels)).or_insert(next),
        };
        if index == next {
            entries.push(Entry { thread, stack, labels, weight: Weight::default() });
        }
        &mut entries[index as usize]
    }
}
