//! Which function woke a thread, from the scheduler's wake-ups that have stacks.

use std::collections::VecDeque;

use hashbrown::HashMap;

use crate::event::{ByteOrder, FieldFormat, Sample, SampleType, is_in_interrupt};
use crate::load::FunctionId;
use crate::perfdata::Metadata;

/// A wait's sample is stored up to a second after its end, so so many wake-ups of a thread are kept.
const KEPT: usize = 1 << 16;

#[derive(Default)]
pub(in crate::load) struct Wakers {
    /// The event, and its field that names the woken thread.
    source: Option<(usize, FieldFormat)>,
    /// By woken thread, oldest first.
    recent: HashMap<i32, VecDeque<(u64, FunctionId)>>,
}

impl Wakers {
    pub fn learn(&mut self, metadata: &Metadata) {
        self.source = metadata.events.iter().enumerate().find_map(|(index, event)| {
            let format = metadata.tracepoint(&event.attr)?;
            let has_stacks = event.attr.sample_type.contains(SampleType::CALLCHAIN);
            (has_stacks && format.name == "sched_waking")
                .then_some((index, format.field("pid")?.clone()))
        });
    }

    /// The thread that a sample wakes, unless it is no wake-up, or an interrupt's.
    pub fn woken_by(&self, event: usize, sample: &Sample, order: ByteOrder) -> Option<i32> {
        let (_, field) = self.source.as_ref().filter(|(index, _)| *index == event)?;
        let woken = field.value(sample.raw, order)?.as_u64()? as i32;
        (!is_in_interrupt(sample.raw)).then_some(woken)
    }

    pub fn add(&mut self, woken: i32, time: u64, waker: FunctionId) {
        let recent = self.recent.entry(woken).or_default();
        if recent.len() == KEPT {
            recent.pop_front();
        }
        recent.push_back((time, waker));
    }

    /// The function that ended a thread's wait. Earlier wake-ups are forgotten.
    pub fn take(&mut self, tid: i32, start: u64, end: u64) -> Option<FunctionId> {
        let recent = self.recent.get_mut(&tid)?;
        let last = recent.drain(..recent.partition_point(|(time, _)| *time <= end)).next_back();
        last.filter(|(time, _)| *time >= start).map(|(_, waker)| waker)
    }
}
