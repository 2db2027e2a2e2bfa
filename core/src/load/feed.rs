//! Reads, expands and sorts on a thread of its own, ahead of the loader.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use super::LoadOptions;
use super::chain_workers::{Batch, ChainWorkers};
use crate::event::Decoder;
use crate::perfdata::{Metadata, Note, ReadError, Reader, Skipped, StoredRecord, TimeOrder};

/// Enough to be worth waking a thread, and little enough that one round spreads over several.
const BATCH_BYTES: usize = 3 << 20;
/// Rounds come in bursts; these keep all threads busy meanwhile.
const SPARE_BATCHES: usize = 4;

/// What the loader gets, in the recording's order.
pub enum Message<Records = Batch> {
    Update(Box<Update>),
    Records(Records),
    End(Ending),
}

/// What holds for the records that follow.
pub struct Update {
    /// Present if it has changed.
    pub metadata: Option<(Metadata, Arc<Decoder>)>,
    pub notes: Vec<Note>,
    /// A note may tell where a binary is, so no stack is unwound until this is dropped.
    _taken_in: Sender<()>,
}

#[derive(Default)]
pub struct Ending {
    pub gap: Option<String>,
    pub skipped: Skipped,
    pub late_records: u64,
}

type Pending = Result<Message<Receiver<Batch>>, ReadError>;

pub struct Feed(Receiver<Pending>);

impl Feed {
    /// Its threads are not joined: one may be waiting on a pipe when the loader has seen enough.
    pub fn start(reader: Reader, options: &LoadOptions) -> Result<Self, ReadError> {
        let (sender, receiver) =
            sync_channel(ChainWorkers::width(reader.decoder()) + SPARE_BATCHES);
        let mut feeder = Feeder {
            reader,
            order: TimeOrder::default(),
            sorted: VecDeque::new(),
            revision: None,
            decoder: Arc::default(),
            workers: ChainWorkers::new(options),
        };
        let run = move || drop(sender.send(feeder.feed(&sender).map(Message::End)));
        std::thread::Builder::new().name("reader".into()).spawn(run).map_err(ReadError::Io)?;
        Ok(Self(receiver))
    }

    /// Must not be called again after the end.
    pub fn next(&self) -> Result<Message, ReadError> {
        let died = |_| ReadError::Io(io::Error::other("a thread of the loader has died"));
        Ok(match self.0.recv().map_err(died)?? {
            Message::Update(update) => Message::Update(update),
            Message::Records(batch) => Message::Records(batch.recv().map_err(died)?),
            Message::End(ending) => Message::End(ending),
        })
    }
}

struct Feeder {
    reader: Reader,
    order: TimeOrder,
    sorted: VecDeque<StoredRecord>,
    revision: Option<u64>,
    decoder: Arc<Decoder>,
    workers: ChainWorkers,
}

impl Feeder {
    /// Until the recording ends or the loader leaves.
    fn feed(&mut self, loader: &SyncSender<Pending>) -> Result<Ending, ReadError> {
        loop {
            let records = self.next_records()?;
            self.send_update(loader);
            if records.is_empty() {
                break;
            }
            let span = tracing::info_span!("report.read");
            let batch = span.in_scope(|| self.workers.start(&self.decoder, records));
            if loader.send(Ok(Message::Records(batch.map_err(ReadError::Io)?))).is_err() {
                break;
            }
        }
        let gap = self.reader.gap().map(Into::into);
        let skipped = self.reader.skipped();
        Ok(Ending { gap, skipped, late_records: self.order.late_records() })
    }

    fn send_update(&mut self, loader: &SyncSender<Pending>) {
        let reader = &mut self.reader;
        let changed = self.revision.replace(reader.revision()) != Some(reader.revision());
        let metadata = changed.then(|| {
            self.decoder = Arc::new(reader.decoder().clone());
            self.workers.machine.list_build_ids(&reader.metadata().build_ids);
            (reader.metadata().clone(), self.decoder.clone())
        });
        let notes = reader.take_notes();
        if changed || !notes.is_empty() {
            let (_taken_in, is_taken_in) = channel();
            let _ =
                loader.send(Ok(Message::Update(Box::new(Update { metadata, notes, _taken_in }))));
            let _ = is_taken_in.recv();
        }
    }

    fn next_records(&mut self) -> Result<Vec<StoredRecord>, ReadError> {
        let span = tracing::info_span!("report.read", bytes = 0, records = 0).entered();
        if self.sorted.is_empty() {
            self.sorted = self.order.next_batch(&mut self.reader)?.unwrap_or_default().into();
        }
        let (mut count, mut bytes) = (0, 0);
        while let Some(record) = self.sorted.get(count).filter(|_| bytes < BATCH_BYTES) {
            (count, bytes) = (count + 1, bytes + record.size());
        }
        span.record("records", count).record("bytes", bytes);
        Ok(match count == self.sorted.len() {
            true => std::mem::take(&mut self.sorted).into(),
            false => self.sorted.drain(..count).collect(),
        })
    }
}
