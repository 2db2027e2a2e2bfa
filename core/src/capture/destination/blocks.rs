//! The picked blocks of the heap that are live, which a recording that begins later takes over.

use rpds::RedBlackTreeMapSync;

use super::layout::{Layout, Timed};
use crate::capture::pipeline::first_record;
use crate::event::{HeapEvent, Origin, Release, Sample, encode_sample};

/// The sample of each, by process and number. A clone shares nearly all its memory.
#[derive(Clone, Default)]
pub(super) struct LiveBlocks(RedBlackTreeMapSync<(i32, u64), Vec<u8>>);

impl LiveBlocks {
    pub fn follow(&mut self, layout: &Layout, timed: &Timed) {
        let event = HeapEvent::of(&layout.attrs[timed.event]).filter(|_| timed.is_sample());
        let Some(event) = event else { return };
        let Ok(sample) = layout.decoder.sample(timed.raw, timed.event) else { return };
        let (pid, block) = (sample.origin.pid, sample.address);
        match (event, Release::of(&sample)) {
            (HeapEvent::Allocated, _) if sample.weight > 0 => {
                let mut record = Vec::with_capacity(timed.raw.size());
                timed.raw.write_to(&mut record);
                self.0.insert_mut((pid, block), record);
            }
            (HeapEvent::Freed, Some(Release::Exit | Release::Exec)) => {
                let of_process = self.0.range((pid, 0)..=(pid, u64::MAX)).map(|(key, _)| *key);
                for key in of_process.collect::<Vec<_>>() {
                    self.0.remove_mut(&key);
                }
            }
            (HeapEvent::Freed, _) => _ = self.0.remove_mut(&(pid, block)),
            _ => {}
        }
    }

    /// Appends them as of `time`, with the period that says that they were allocated before.
    pub fn write(&self, layout: &Layout, time: u64, out: &mut Vec<u8>) {
        for record in self.0.values().filter_map(|bytes| first_record(bytes)) {
            let event = layout.decoder.event_of(record).unwrap_or(0);
            if let Ok(sample) = layout.decoder.sample(record, event) {
                let held = Sample { origin: Origin { time, ..sample.origin }, period: 0, ..sample };
                // What was once a record fits in one.
                let _ = encode_sample(&layout.attrs[event], &held, out);
            }
        }
    }
}
