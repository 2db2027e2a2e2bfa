//! Reading back the records that a destination is given.

use crate::capture::pipeline::first_record;
use crate::event::{Attr, ByteOrder, Decoder, Event, RawRecord, RecordKind};

/// The events of a recording, as its file shows them.
#[derive(Default)]
pub(super) struct Layout {
    pub decoder: Decoder,
    pub attrs: Vec<Attr>,
    /// By event: whether its samples are stretches of time, which end at their own time.
    pub has_stretches: Vec<bool>,
}

pub(super) struct Timed<'a> {
    pub raw: RawRecord<'a>,
    pub event: usize,
    pub time: u64,
}

impl Timed<'_> {
    pub fn is_sample(&self) -> bool {
        self.raw.kind == RecordKind::SAMPLE
    }
}

impl Layout {
    pub fn new(events: &[Event]) -> Self {
        Self {
            decoder: Decoder::new(events, ByteOrder::NATIVE),
            attrs: events.iter().map(|event| event.attr).collect(),
            has_stretches: events.iter().map(|event| event.description().is_stretch()).collect(),
        }
    }

    pub fn records<'a>(&self, mut bytes: &'a [u8]) -> impl Iterator<Item = Timed<'a>> {
        std::iter::from_fn(move || {
            let raw = first_record(bytes)?;
            bytes = &bytes[raw.size()..];
            let event = self.decoder.event_of(raw).unwrap_or(0);
            Some(Timed { raw, event, time: self.decoder.time_of(raw, event).unwrap_or(0) })
        })
    }

    /// How long after a moment the samples that tell of it may come. A long wait is told in pieces,
    /// several times a second.
    pub fn lateness(&self) -> u64 {
        if self.has_stretches.contains(&true) { 800_000_000 } else { 0 }
    }
}
