//! The named values that a sample carries.

use super::{LoadedSample, Recording};
use crate::probe::Description;

impl Recording {
    /// The values of a probe's sample or the fields of a tracepoint's, each with its text.
    pub fn fields(&self, sample: &LoadedSample) -> Vec<(String, String)> {
        if let Some(probe) = self.probe(sample.event) {
            return probe.hit(sample.recorded.raw).map(|hit| hit.values()).unwrap_or_default();
        }
        let attr = &self.metadata.events[sample.event].attr;
        let fields = self.metadata.tracepoint(attr).into_iter().flat_map(|format| &format.fields);
        fields
            .filter_map(|field| {
                let value = field.value(sample.recorded.raw, self.byte_order)?;
                Some((field.name.clone(), value.to_string()))
            })
            .collect()
    }

    /// The probe that an event is, by its index. Probes are described before the first sample,
    /// and this must not be asked earlier.
    pub fn probe(&self, event: usize) -> Option<&Description> {
        let by_event = self.probes.get_or_init(|| {
            let probes: Vec<Description> =
                self.notes.iter().filter_map(|note| note.get()).collect();
            let named = |name: &str| probes.iter().find(|probe| probe.event == name).cloned();
            self.metadata.events.iter().map(|event| named(&event.name)).collect()
        });
        by_event.get(event)?.as_ref()
    }
}
