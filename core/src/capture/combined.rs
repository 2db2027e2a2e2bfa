//! The sources of one recording, as one.

use super::Error;
use super::pipeline::Inlet;
use super::plan::Role;
use super::source::{Events, Source, SourceTotals};
use crate::event::SampleType;

/// The kernel numbers its events from 1, and never gets this far.
const FIRST_OWN_ID: u64 = 1 << 48;

/// Their events stand in the file in their order, and the first one carries mappings and threads.
pub(super) struct CombinedSource {
    sources: Vec<Box<dyn Source>>,
    events: Events,
}

impl CombinedSource {
    /// An event that comes without an id gets one. If there are several sources, those that pass on
    /// the kernel's records must have asked it for [`SampleType::IDENTIFIER`].
    pub fn new(sources: Vec<Box<dyn Source>>) -> Self {
        let mut events = Events::default();
        for own in sources.iter().map(|source| source.events()) {
            for (index, planned) in own.planned.iter().enumerate() {
                let own_id = || vec![FIRST_OWN_ID + events.planned.len() as u64];
                events.ids.push(own.ids.get(index).cloned().unwrap_or_else(own_id));
                events.planned.push(planned.clone());
            }
            events.may_overlap |= own.may_overlap;
            events.see_kernel |= own.see_kernel;
            events.report_all_mappings |= own.report_all_mappings;
        }
        if events.planned.len() > 1 {
            for planned in &mut events.planned {
                planned.spec.attr.sample_type |= SampleType::IDENTIFIER;
            }
        }
        Self { sources, events }
    }
}

impl Source for CombinedSource {
    fn events(&self) -> &Events {
        &self.events
    }

    fn inlets(&self) -> usize {
        self.sources.iter().map(|source| source.inlets()).sum()
    }

    fn feed(&mut self, inlets: Vec<Inlet>) -> Result<(), Error> {
        let mut inlets = inlets.into_iter();
        let mut first_event = 0;
        for source in &mut self.sources {
            let own = inlets.by_ref().take(source.inlets());
            source.feed(own.map(|inlet| inlet.counting_events_from(first_event)).collect())?;
            first_event += source.events().planned.len();
        }
        Ok(())
    }

    fn enable(&mut self, chosen: &dyn Fn(Role) -> bool) -> Result<(), Error> {
        self.sources.iter_mut().try_for_each(|source| source.enable(chosen))
    }

    fn time_of_living(&self) -> Option<u64> {
        self.sources.iter().find_map(|source| source.time_of_living())
    }

    fn finish(self: Box<Self>) -> SourceTotals {
        let all = self.sources.into_iter().map(|source| source.finish());
        all.reduce(SourceTotals::plus).unwrap_or_default()
    }
}
