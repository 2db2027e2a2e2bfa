//! Samples that carry the counts of a whole group.

use hashbrown::HashMap;

use crate::event::{Attr, AttrFlags, Decoder, ReadFormat, Sample, SampleType};

/// The last count of each counter.
#[derive(Default)]
pub struct Counters(HashMap<(u64, i32), u64>);

impl Counters {
    #[inline]
    pub fn are_read_by(attr: &Attr) -> bool {
        attr.sample_type.contains(SampleType::READ) && attr.read_format.contains(ReadFormat::ID)
    }

    /// The events that counted since their last reading, each with how much.
    pub fn advance(
        &mut self,
        sample: &Sample,
        attr: &Attr,
        decoder: &Decoder,
    ) -> Vec<(usize, u64)> {
        // Inherited counters share an id, but count for each thread.
        let owner = if attr.flags.contains(AttrFlags::INHERIT) { sample.origin.tid } else { -1 };
        sample
            .counters(attr.read_format)
            .filter_map(|counter| {
                let event = decoder.event_with_id(counter.id)?;
                let before = self.0.insert((counter.id, owner), counter.value).unwrap_or(0);
                let growth = counter.value.checked_sub(before).unwrap_or(counter.value);
                (growth > 0).then_some((event, growth))
            })
            .collect()
    }
}
