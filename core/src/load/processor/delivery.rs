//! Filters a sample, shapes and interns its stack, and gives it to the sink.

use std::ops::ControlFlow;

use super::Processor;
use crate::event::{HeapEvent, Origin, Sample};
use crate::load::chain::Chain;
use crate::load::counters::Counters;
use crate::load::naming::Namer;
use crate::load::places::Spaces;
use crate::load::stacks::{Depth, Interned};
use crate::load::{Callers, LoadedBranch, LoadedSample, Recording, Sink};
use crate::process::{Machine, ThreadId};

/// Fleeting stacks are forgotten once they have this many frames.
const MAX_FLEETING_FRAMES: usize = 1 << 16;

impl<S: Sink> Processor<'_, S> {
    #[inline]
    pub(super) fn deliver(&mut self, event: usize, sample: &Sample, chain: &Chain) {
        let attr = &self.recording.metadata.events[event].attr;
        if HeapEvent::of(attr).is_some() {
            return self.deliver_of_heap(event, sample, chain);
        }
        if !Counters::are_read_by(attr) {
            return self.deliver_as(event, sample.period, sample, chain);
        }
        for (member, period) in self.counters.advance(sample, attr, &self.decoder) {
            self.deliver_as(member, period, sample, chain);
        }
    }

    fn deliver_as(&mut self, event: usize, period: u64, sample: &Sample, chain: &Chain) {
        let origin = &sample.origin;
        self.tally.running.sample(event, &self.recording.metadata.events[event], origin, period);
        let thread = self.machine.thread(origin.pid, origin.tid);
        if thread.0 as usize >= self.recording.catalog.threads.len() {
            self.update_catalog();
        }
        self.sink.unfiltered(&self.recording, event, thread, sample);
        if self.stopped {
            return;
        }
        if self.is_wait[event] {
            return self.deliver_wait((event, period), thread, sample, chain);
        }
        if self.wall.is_some() || self.explainer.is_some() {
            self.note_waker(event, sample, chain);
            self.note_running((event, period), thread, sample, chain);
        }
        let period = self.elapsed.as_mut().map_or(period, |elapsed| {
            elapsed.weigh(event, &self.recording.metadata.events[event], origin, period)
        });
        let Some(depth) = self.depths[event] else { return };
        if self.stopped
            || !self.window.contains(origin.tid, origin.time)
            || !self.allows(thread, origin)
        {
            return;
        }
        let Some(interned) = self.intern(depth, origin, chain) else { return };
        self.branches.clear();
        if self.options.branches {
            let catalog = &mut self.recording.catalog;
            let spaces = spaces_of(&self.machine, &self.namer, origin);
            // Unused slots of the hardware's buffer read as zeros.
            let taken = sample.branches.iter().filter(|branch| branch.from != 0 || branch.to != 0);
            self.branches.extend(taken.map(|branch| LoadedBranch {
                from: spaces.locate(branch.from, catalog),
                to: spaces.locate(branch.to, catalog),
                mispredicted: branch.mispredicted,
                cycles: branch.cycles,
            }));
            if self.names_at_once {
                self.namer.name_new_locations(catalog);
            }
        }
        self.tally.sample(interned.top, interned.cut);
        let stack = interned.stack;
        let branches = &self.branches[..];
        let loaded = LoadedSample { event, thread, stack, period, branches, recorded: sample };
        self.stopped = give(self.sink, &mut self.recording, &loaded);
    }

    /// Whether the filters on threads, CPUs and phases let a sample pass.
    #[inline]
    pub(super) fn allows(&self, thread: ThreadId, origin: &Origin) -> bool {
        let filters = &self.options.filters;
        filters.allows_thread(&self.recording.catalog[thread])
            && filters.allows_cpu_and_phase(origin, &self.recording)
    }

    /// A chain's stack; `None` if the shape or the filters on code drop it.
    #[inline(always)]
    pub(super) fn intern(
        &mut self,
        depth: Depth,
        origin: &Origin,
        chain: &Chain,
    ) -> Option<Interned> {
        let catalog = &mut self.recording.catalog;
        let filters = &self.options.filters;
        let spaces = spaces_of(&self.machine, &self.namer, origin);
        // The wall clock and the heap hold stacks for a while.
        if self.callers == Callers::Fleeting
            && catalog.stack_count() > MAX_FLEETING_FRAMES
            && self.wall.is_none()
            && self.heap.is_none()
        {
            self.stacks.forget(catalog);
        }
        let interned = match &mut self.shaper {
            None => self.stacks.intern(chain, depth, &spaces, catalog),
            Some(shaper) => {
                let (top, cut) = self.stacks.locate(chain, &spaces, catalog);
                self.namer.name_new_locations(catalog);
                if !shaper.apply(&mut self.stacks.path, catalog) {
                    return None;
                }
                if !matches!(depth, Depth::Whole | Depth::SometimesWhole) {
                    self.stacks.path.truncate(1);
                }
                Interned { stack: self.stacks.intern_path(catalog), top, cut }
            }
        };
        if self.names_at_once {
            self.namer.name_new_locations(catalog);
        }
        (!filters.looks_at_code() || filters.allows_code(catalog, interned.top)).then_some(interned)
    }
}

#[inline]
pub(super) fn spaces_of<'a>(machine: &'a Machine, namer: &Namer, origin: &Origin) -> Spaces<'a> {
    let jit_epoch = namer.symbolizer.jit_epoch(origin.pid, origin.time);
    Spaces { user: machine.space(origin.pid), kernel: machine.kernel(), jit_epoch }
}

/// Returns whether the sink has seen enough.
#[inline]
pub(super) fn give(sink: &mut impl Sink, recording: &mut Recording, sample: &LoadedSample) -> bool {
    let time = sample.recorded.origin.time;
    let span = recording.sampled_span.get_or_insert((time, time));
    *span = (span.0.min(time), span.1.max(time));
    sink.sample(recording, sample) == ControlFlow::Break(())
}
