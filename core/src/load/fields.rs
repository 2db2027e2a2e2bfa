//! The named values that a sample carries.

use super::{LoadedSample, Recording};

impl Recording {
    /// The fields of a tracepoint's sample, each with its value as text.
    pub fn fields(&self, sample: &LoadedSample) -> Vec<(String, String)> {
        let attr = &self.metadata.events[sample.event].attr;
        let fields = self.metadata.tracepoint(attr).into_iter().flat_map(|format| &format.fields);
        fields
            .filter_map(|field| {
                let value = field.value(sample.recorded.raw, self.byte_order)?;
                Some((field.name.clone(), value.to_string()))
            })
            .collect()
    }
}
