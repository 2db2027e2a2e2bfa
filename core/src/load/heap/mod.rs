//! What is live on the heap: over time, at the peak, and at the end.

mod ledger;
mod timeline;

pub(super) use self::ledger::Ledger;
pub use self::timeline::HeapTimeline;
use super::Recording;
use crate::profile::EventProfile;

/// What a recording knows of its heap beside the samples.
#[derive(Debug, Default)]
pub(crate) struct HeapFacts {
    pub timeline: Option<HeapTimeline>,
    /// Sums that go with the profile's events; see `profile::heap`.
    pub figures: Vec<EventProfile>,
}

impl Recording {
    /// The bytes that were live over time, if it sampled the heap. Filled once all is read.
    pub fn heap_timeline(&self) -> Option<&HeapTimeline> {
        self.heap.timeline.as_ref()
    }
}
