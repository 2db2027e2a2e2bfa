//! Shapes a profile that is loaded already.

use tracing::info_span;

use super::entries::EntryIndex;
use super::{Entry, Profile};
use crate::load::shape::Shaper;
use crate::load::{Catalog, LocationId, Shape, StackId, Trie};

/// Reading old stacks and storing new ones both wait for memory, so they go on side by side, with
/// so many entries at a time.
const BATCH: usize = 8192;

/// Entries with their shaped stacks, which are not stored yet.
#[derive(Default)]
struct Batch {
    /// With each, how many of the locations are its own.
    entries: Vec<(Entry, usize)>,
    locations: Vec<LocationId>,
}

impl Profile {
    /// Does to its stacks what the loader would have done with `shape`. Stacks get new ids; functions
    /// and locations keep theirs.
    pub fn reshape(&mut self, shape: &Shape) {
        if shape.is_plain() {
            return;
        }
        let catalog = &mut self.recording.catalog;
        let mut shaper = Shaper::new(shape.clone());
        let (unshaped, mut shaped) = (std::mem::take(&mut catalog.stacks), Trie::default());
        let (mut filling, mut full) = (Batch::default(), Batch::default());
        for event in self.events.iter_mut().chain(&mut self.recording.heap.figures) {
            let (old, mut index) = (std::mem::take(&mut event.entries), EntryIndex::default());
            for entries in old.chunks(BATCH) {
                rayon::join(
                    || filling.fill(entries, &unshaped, &mut shaper, catalog),
                    || full.store(&mut shaped, &mut index, &mut event.entries),
                );
                std::mem::swap(&mut filling, &mut full);
            }
            full.store(&mut shaped, &mut index, &mut event.entries);
            event.total = event.entries.iter().map(|entry| entry.weight).sum();
        }
        catalog.stacks = shaped;
    }
}

impl Batch {
    fn fill(
        &mut self,
        entries: &[Entry],
        stacks: &Trie,
        shaper: &mut Shaper,
        catalog: &mut Catalog,
    ) {
        let _phase = info_span!("report.analyze").entered();
        let mut path = Vec::new();
        for entry in entries {
            path.clear();
            stacks.runs_of(entry.stack.0).for_each(|run| path.extend(run.map(LocationId)));
            if shaper.apply(&mut path, catalog) {
                self.entries.push((*entry, path.len()));
                self.locations.extend_from_slice(&path);
            }
        }
    }

    /// Leaves it empty.
    fn store(&mut self, stacks: &mut Trie, index: &mut EntryIndex, entries: &mut Vec<Entry>) {
        let _phase = info_span!("report.analyze").entered();
        let mut rest = &self.locations[..];
        for (Entry { thread, labels, weight, .. }, length) in self.entries.drain(..) {
            let path;
            (path, rest) = rest.split_at(length);
            let stack = path.iter().rfold(0, |callers, top| stacks.child(callers, top.0));
            index.find(entries, (thread, StackId(stack), labels)).weight += weight;
        }
        self.locations.clear();
    }
}
