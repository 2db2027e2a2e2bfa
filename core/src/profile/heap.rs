//! What goes with the bytes of a heap's events: the numbers of allocations, and the uncertainty.
//!
//! Each is kept as the profile of an event of its own, so whatever sums bytes can sum these too.

use hashbrown::HashMap;

use super::entries::EntryIndex;
use super::{EventProfile, LabelsId, Weight};
use crate::event::{Attr, HeapEvent, Pick, Release, Sample};
use crate::load::{LoadedSample, Notice, Recording, StackId};
use crate::process::ThreadId;

/// A pick stands for no whole number of allocations, so they are summed in fractions.
const PARTS_OF_ALLOCATION: f64 = 4096.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Figure {
    Allocations,
    ShortLived,
    /// Of the bytes.
    Variance,
}

impl Figure {
    const ALL: [Self; 3] = [Self::Allocations, Self::ShortLived, Self::Variance];

    /// What a period of one is worth.
    pub fn unit(self, attr: &Attr) -> f64 {
        match self {
            Self::Allocations | Self::ShortLived => 1.0 / PARTS_OF_ALLOCATION,
            Self::Variance => attr.sample_period.max(1) as f64,
        }
    }

    fn index(self, event: HeapEvent) -> usize {
        event as usize * Self::ALL.len() + self as usize
    }
}

type Key = (ThreadId, StackId, LabelsId);

#[derive(Default)]
pub(super) struct FigureBuilder {
    /// By [`Figure::index`].
    sums: Vec<(EventProfile, EntryIndex)>,
    /// By thread: its last block, which alone can still turn out to be short-lived.
    last: HashMap<i32, (u64, Key, Pick, Attr)>,
}

impl FigureBuilder {
    pub fn add(&mut self, event: HeapEvent, attr: &Attr, sample: &LoadedSample, labels: LabelsId) {
        let recorded = sample.recorded;
        let key = (sample.thread, sample.stack, labels);
        let pick = Pick::new(recorded.weight, attr.sample_period);
        self.sum(event, Figure::Allocations, attr, key, pick.allocations());
        self.sum(event, Figure::Variance, attr, key, pick.variance());
        if event == HeapEvent::Allocated {
            self.last.insert(recorded.origin.tid, (recorded.address, key, pick, *attr));
        }
    }

    pub fn release(&mut self, sample: &Sample) {
        if Release::of(sample) == Some(Release::ShortLived)
            && let Some((block, key, pick, attr)) = self.last.remove(&sample.origin.tid)
            && block == sample.address
        {
            self.sum(HeapEvent::Allocated, Figure::ShortLived, &attr, key, pick.allocations());
        }
    }

    pub fn finish(self) -> Vec<EventProfile> {
        self.sums.into_iter().map(|(profile, _)| profile).collect()
    }

    fn sum(&mut self, event: HeapEvent, figure: Figure, attr: &Attr, key: Key, value: f64) {
        self.sums.resize_with(HeapEvent::ALL.len() * Figure::ALL.len(), Default::default);
        let (profile, index) = &mut self.sums[figure.index(event)];
        let weight = Weight { samples: 1, period: (value / figure.unit(attr)).round() as u64 };
        index.find(&mut profile.entries, key).weight += weight;
        profile.total += weight;
    }
}

impl Recording {
    /// `None` unless `event` is of a heap that has samples. The entries of allocations and of
    /// variance are the event's own, in the same order.
    pub(crate) fn heap_figure(
        &self,
        event: &EventProfile,
        figure: Figure,
    ) -> Option<&EventProfile> {
        self.heap.figures.get(figure.index(HeapEvent::of(&event.attr)?))
    }
}

/// An empty profile must not pass for a program that allocates nothing.
pub(super) fn notice_of_no_samples(
    recording: &Recording,
    events: &[EventProfile],
) -> Option<Notice> {
    if recording.notices().iter().any(|notice| notice.kind() == "unseen-heap") {
        return None;
    }
    let is_first = |event: &&EventProfile| HeapEvent::of(&event.attr) == Some(HeapEvent::Allocated);
    let message = "no allocation was sampled, yet there may have been some; --heap=1 records every \
                   call of malloc, and `-e page-faults` sees memory from any allocator";
    (events.iter().find(is_first)?.total.samples == 0).then(|| Notice::new("no-samples", message))
}
