//! Delivers the samples of a heap: allocations as they come, and at the end those that were live.

use super::Processor;
use super::delivery::give;
use crate::event::{HeapEvent, Release, Sample};
use crate::load::chain::Chain;
use crate::load::{LoadedSample, Sink};

impl<S: Sink> Processor<'_, S> {
    pub(super) fn deliver_of_heap(&mut self, event: usize, sample: &Sample, chain: &Chain) {
        let origin = &sample.origin;
        if HeapEvent::of(&self.recording.metadata.events[event].attr) == Some(HeapEvent::Freed) {
            self.heap.iter_mut().for_each(|ledger| ledger.release(sample));
            if Release::of(sample) == Some(Release::ShortLived) {
                let thread = self.machine.thread(origin.pid, origin.tid);
                self.update_catalog();
                self.sink.unfiltered(&self.recording, event, thread, sample);
            }
            return;
        }
        let thread = self.machine.thread(origin.pid, origin.tid);
        self.update_catalog();
        if self.stopped || !self.options.filters.allows_thread(&self.recording.catalog[thread]) {
            return;
        }
        // The two events that follow from it stand behind it.
        let depth = self.depths[event..].iter().take(3).find_map(|depth| *depth);
        let passes = self.window.contains(origin.tid, origin.time) && self.allows(thread, origin);
        let interned = depth.filter(|_| passes).and_then(|depth| self.intern(depth, origin, chain));
        let stack = interned.as_ref().map(|interned| interned.stack);
        self.heap.iter_mut().for_each(|ledger| ledger.allocate(sample, thread, stack));
        let Some(interned) = interned else { return };
        self.tally.sample(interned.top, interned.cut);
        let is_from_before = sample.period == 0 && sample.weight > 0;
        if self.depths[event].is_some() && !is_from_before {
            let stack = interned.stack;
            let period = sample.period;
            let loaded =
                LoadedSample { event, thread, stack, period, branches: &[], recorded: sample };
            self.stopped = give(self.sink, &mut self.recording, &loaded);
        }
    }

    /// Each sample has the time of its allocation.
    pub(super) fn deliver_live_heap(&mut self) {
        let Some(ledger) = self.heap.take() else { return };
        for event in (0..self.depths.len()).filter(|event| self.depths[*event].is_some()) {
            let kind = HeapEvent::of(&self.recording.metadata.events[event].attr);
            for block in kind.map(|kind| ledger.blocks_of(kind)).unwrap_or_default() {
                let Some(stack) = block.stack.filter(|_| !self.stopped) else { continue };
                let thread = block.thread;
                let named = &self.recording.catalog[block.thread];
                let recorded = &ledger.sample_of(block, named.pid, named.tid);
                let period = recorded.period;
                let loaded = LoadedSample { event, thread, stack, period, branches: &[], recorded };
                self.stopped = give(self.sink, &mut self.recording, &loaded);
            }
        }
        self.recording.heap.timeline = Some(ledger.into_timeline());
    }
}
