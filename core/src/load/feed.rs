//! Reads, expands and sorts on a thread of its own, ahead of the loader.

use std::sync::mpsc::{Receiver, sync_channel};

use crate::event::Decoder;
use crate::perfdata::{Metadata, Note, ReadError, Reader, Skipped, StoredRecord, TimeOrder};

pub struct Batch {
    /// Present if it changed since the last batch.
    pub metadata: Option<(Metadata, Decoder)>,
    pub notes: Vec<Note>,
    pub records: Vec<StoredRecord>,
    /// Present in the last batch.
    pub ending: Option<Ending>,
}

#[derive(Default)]
pub struct Ending {
    pub gap: Option<String>,
    pub skipped: Skipped,
    pub late_records: u64,
}

/// The thread is not joined: it may be waiting on a pipe when the loader has seen enough.
pub fn start(mut reader: Reader) -> std::io::Result<Receiver<Result<Batch, ReadError>>> {
    let (sender, receiver) = sync_channel(1);
    std::thread::Builder::new().name("reader".into()).spawn(move || {
        let (mut order, mut revision) = (TimeOrder::default(), None);
        loop {
            let batch = next_batch(&mut reader, &mut order, &mut revision);
            let more = batch.as_ref().is_ok_and(|batch| batch.ending.is_none());
            if sender.send(batch).is_err() || !more {
                return;
            }
        }
    })?;
    Ok(receiver)
}

fn next_batch(
    reader: &mut Reader,
    order: &mut TimeOrder,
    revision: &mut Option<u64>,
) -> Result<Batch, ReadError> {
    let span = tracing::info_span!("report.read", bytes = 0, records = 0).entered();
    let records = order.next_batch(reader)?.unwrap_or_default();
    if !span.is_disabled() {
        span.record("records", records.len());
        span.record("bytes", records.iter().map(StoredRecord::size).sum::<usize>());
    }
    let changed = revision.replace(reader.revision()) != Some(reader.revision());
    Ok(Batch {
        metadata: changed.then(|| (reader.metadata().clone(), reader.decoder().clone())),
        notes: reader.take_notes(),
        ending: records.is_empty().then(|| Ending {
            gap: reader.gap().map(Into::into),
            skipped: reader.skipped(),
            late_records: order.late_records(),
        }),
        records,
    })
}
