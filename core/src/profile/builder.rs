//! Sums the loader's stream into a [`Profile`].

use std::ops::ControlFlow;

use hashbrown::HashMap;

use super::entries::EntryIndex;
use super::heap::{FigureBuilder, notice_of_no_samples};
use super::{BlockCount, BranchCount, EventProfile, Label, LabelValue, LabelsId, Profile, Weight};
use crate::capture::MISSED_CHILDREN;
use crate::event::{HeapEvent, Sample, Unit};
use crate::load::{
    Filters, LoadError, LoadedBranch, LoadedSample, Loader, LocationId, Notice, Recording, Sink,
};
use crate::process::ThreadId;

#[derive(Default)]
struct EventBuilder {
    profile: EventProfile,
    entries: EntryIndex,
    branches: HashMap<(LocationId, LocationId), BranchCount>,
    blocks: HashMap<(LocationId, LocationId), BlockCount>,
}

/// The sink that builds a [`Profile`], for those who need a second sink in the same pass.
pub struct ProfileBuilder {
    events: Vec<EventBuilder>,
    heap: FigureBuilder,
    labels: Vec<Label>,
    label_ids: HashMap<Vec<LabelValue>, LabelsId>,
}

impl Profile {
    /// Loads a profile whose entries are kept apart by `labels` too.
    pub fn load(loader: Loader, labels: Vec<Label>) -> Result<Self, LoadError> {
        let filters = loader.options().filters.clone();
        let mut builder = ProfileBuilder::new(labels);
        let recording = loader.stream(&mut builder)?;
        Ok(builder.finish(recording, &filters))
    }
}

impl ProfileBuilder {
    /// A builder whose entries are kept apart by `labels` too.
    pub fn new(labels: Vec<Label>) -> Self {
        let unknown = vec![LabelValue::Unknown; labels.len()];
        let label_ids = [(unknown, LabelsId::default())].into();
        Self { events: Vec::new(), heap: FigureBuilder::default(), labels, label_ids }
    }

    /// Takes what the loader returned, and the filters that it was given.
    pub fn finish(mut self, mut recording: Recording, filters: &Filters) -> Profile {
        self.events.resize_with(recording.metadata.events.len(), EventBuilder::default);
        recording.join_kinds_of_core(filters, |event| self.events[event].profile.total.samples > 0);
        let profiles = self.events.into_iter().map(EventBuilder::finish).collect();
        let mut events = super::joining::join(profiles, &recording);
        events.retain(|event| {
            event.total.samples > 0 || filters.allows_event(&event.name) && !event.attr.is_dummy()
        });
        recording.heap.figures = self.heap.finish();
        notice_of_no_samples(&recording, &events)
            .into_iter()
            .for_each(|notice| recording.notify(notice));
        // That nothing has leaked is a result.
        let is_empty = |event: &EventProfile| {
            event.total.samples == 0 && event.description().unit() != Unit::Bytes
        };
        if events.iter().all(is_empty) {
            let cause = "no samples: the workload was idle or very brief, or filters match none; \
                         --wall shows its waits, and a higher rate (-F) finds brief work";
            if !recording.warnings.iter().any(|known| known.starts_with(MISSED_CHILDREN)) {
                recording.notify(Notice::new("no-samples", cause));
            }
        } else if events.iter().any(is_empty) {
            let names: Vec<_> =
                events.extract_if(.., |event| is_empty(event)).map(|event| event.name).collect();
            let message = format!("no samples of {}", names.join(", "));
            recording.notify(Notice::new("no-samples", message));
        }
        let mut values: Vec<_> = self.label_ids.into_iter().collect();
        values.sort_by_key(|(_, id)| *id);
        let label_values = values.into_iter().map(|(values, _)| values).collect();
        Profile { recording, events, labels: self.labels, label_values }
    }

    fn labels_of(&mut self, recording: &Recording, sample: &LoadedSample) -> LabelsId {
        let values = self.labels.iter().map(|label| label.value_of(recording, sample)).collect();
        let next = LabelsId(self.label_ids.len() as u32);
        *self.label_ids.entry(values).or_insert(next)
    }
}

impl Sink for ProfileBuilder {
    fn needs_waits(&self) -> bool {
        self.labels.iter().any(|label| label.name() == Some("wait"))
    }

    #[inline]
    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        let labels = if self.labels.is_empty() {
            LabelsId::default()
        } else {
            self.labels_of(recording, sample)
        };
        if self.events.len() <= sample.event {
            self.events.resize_with(sample.event + 1, EventBuilder::default);
        }
        self.events[sample.event].add(sample, labels);
        let attr = &recording.metadata.events[sample.event].attr;
        if let Some(event) = HeapEvent::of(attr) {
            self.heap.add(event, attr, sample, labels);
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn unfiltered(&mut self, recording: &Recording, event: usize, _: ThreadId, sample: &Sample) {
        if HeapEvent::of(&recording.metadata.events[event].attr) == Some(HeapEvent::Freed) {
            self.heap.release(sample);
        }
    }
}

impl EventBuilder {
    #[inline]
    fn add(&mut self, sample: &LoadedSample, labels: LabelsId) {
        let thread = sample.thread;
        let stack = sample.stack;
        let profile = &mut self.profile;
        let weight = Weight { samples: 1, period: sample.period };
        self.entries.find(&mut profile.entries, (thread, stack, labels)).weight += weight;
        profile.total += weight;
        profile.exact_samples += u64::from(sample.recorded.exact);
        if !sample.branches.is_empty() {
            self.add_branches(sample.branches);
        }
    }

    fn add_branches(&mut self, branches: &[LoadedBranch]) {
        for &LoadedBranch { from, to, mispredicted, cycles } in branches {
            let none =
                BranchCount { from, to, taken: 0, judged: 0, mispredicted: 0, timed: 0, cycles: 0 };
            let count = self.branches.entry((from, to)).or_insert(none);
            count.taken += 1;
            count.judged += u64::from(mispredicted.is_some());
            count.mispredicted += u64::from(mispredicted == Some(true));
            count.timed += u64::from(cycles > 0);
            count.cycles += u64::from(cycles);
        }
        for [newer, older] in branches.array_windows() {
            let (first, last) = (older.to, newer.from);
            let none = BlockCount { first, last, runs: 0, timed: 0, cycles: 0 };
            let count = self.blocks.entry((first, last)).or_insert(none);
            count.runs += 1;
            count.timed += u64::from(newer.cycles > 0);
            count.cycles += u64::from(newer.cycles);
        }
    }

    fn finish(self) -> EventProfile {
        let mut branches: Vec<_> = self.branches.into_values().collect();
        branches.sort_by_key(|branch| (branch.from, branch.to));
        let mut blocks: Vec<_> = self.blocks.into_values().collect();
        blocks.sort_by_key(|block| (block.first, block.last));
        EventProfile { branches, blocks, ..self.profile }
    }
}
