//! Reads, expands and sorts on a thread of its own, ahead of the loader.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use super::finders::{Finders, Found};
use crate::binary::Binaries;
use crate::event::Decoder;
use crate::perfdata::{Metadata, Note, ReadError, Reader, Skipped, StoredRecord, TimeOrder};

/// Enough to be worth waking a thread, and little enough that one round spreads over several.
const BATCH_BYTES: usize = 3 << 20;
/// Rounds come in bursts; these keep all threads busy meanwhile.
const SPARE_BATCHES: usize = 4;

pub struct Batch {
    /// Present if it changed since the last batch.
    pub metadata: Option<(Metadata, Arc<Decoder>)>,
    pub notes: Vec<Note>,
    found: Receiver<Found>,
    /// Present in the last batch.
    pub ending: Option<Ending>,
}

#[derive(Default)]
pub struct Ending {
    pub gap: Option<String>,
    pub skipped: Skipped,
    pub late_records: u64,
}

pub struct Feed(Receiver<Result<Batch, ReadError>>);

impl Feed {
    /// Its threads are not joined: one may be waiting on a pipe when the loader has seen enough.
    pub fn start(reader: Reader, binaries: Arc<Binaries>) -> Result<Self, ReadError> {
        let (sender, receiver) = sync_channel(Finders::width(reader.decoder()) + SPARE_BATCHES);
        let mut feeder = Feeder {
            reader,
            order: TimeOrder::default(),
            sorted: VecDeque::new(),
            revision: None,
            decoder: Arc::default(),
            finders: Finders::new(binaries.clone()),
            binaries,
        };
        let run = move || {
            loop {
                let batch = feeder.next_batch();
                let more = batch.as_ref().is_ok_and(|batch| batch.ending.is_none());
                if sender.send(batch).is_err() || !more {
                    return;
                }
            }
        };
        std::thread::Builder::new().name("reader".into()).spawn(run).map_err(ReadError::Io)?;
        Ok(Self(receiver))
    }

    /// Must not be called again after the batch that has the ending.
    pub fn next(&self) -> Result<(Batch, Found), ReadError> {
        let died = |_| ReadError::Io(io::Error::other("a thread of the loader has died"));
        let batch = self.0.recv().map_err(died)??;
        let found = batch.found.recv().map_err(died)?;
        Ok((batch, found))
    }
}

struct Feeder {
    reader: Reader,
    order: TimeOrder,
    sorted: VecDeque<StoredRecord>,
    revision: Option<u64>,
    decoder: Arc<Decoder>,
    finders: Finders,
    binaries: Arc<Binaries>,
}

impl Feeder {
    fn next_batch(&mut self) -> Result<Batch, ReadError> {
        let span = tracing::info_span!("report.read", bytes = 0, records = 0).entered();
        let (records, bytes) = self.next_records()?;
        span.record("records", records.len()).record("bytes", bytes);
        let reader = &mut self.reader;
        let changed = self.revision.replace(reader.revision()) != Some(reader.revision());
        if changed {
            self.decoder = Arc::new(reader.decoder().clone());
            self.finders.machine.list_build_ids(&reader.metadata().build_ids);
        }
        let notes = reader.take_notes();
        // Unwinding comes before the loader sees these.
        notes.iter().for_each(|note| drop(self.binaries.learn(note)));
        Ok(Batch {
            metadata: changed.then(|| (reader.metadata().clone(), self.decoder.clone())),
            notes,
            ending: records.is_empty().then(|| Ending {
                gap: reader.gap().map(Into::into),
                skipped: reader.skipped(),
                late_records: self.order.late_records(),
            }),
            found: self.finders.start(&self.decoder, records).map_err(ReadError::Io)?,
        })
    }

    /// With their size.
    fn next_records(&mut self) -> Result<(Vec<StoredRecord>, usize), ReadError> {
        if self.sorted.is_empty() {
            self.sorted = self.order.next_batch(&mut self.reader)?.unwrap_or_default().into();
        }
        let (mut count, mut bytes) = (0, 0);
        while let Some(record) = self.sorted.get(count).filter(|_| bytes < BATCH_BYTES) {
            (count, bytes) = (count + 1, bytes + record.size());
        }
        let records = match count == self.sorted.len() {
            true => std::mem::take(&mut self.sorted).into(),
            false => self.sorted.drain(..count).collect(),
        };
        Ok((records, bytes))
    }
}
