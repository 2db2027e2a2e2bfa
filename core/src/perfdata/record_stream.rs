//! Splits one run of bytes into records, and expands the compressed ones.

use std::sync::Arc;

use super::ReadError;
use super::inflate::Inflater;
use super::source::{Block, Window};
use crate::arch::prefetch;
use crate::event::{ByteOrder, Cursor, Malformed, RawRecord, RecordKind};

/// A record that keeps its bytes alive.
#[derive(Clone, Debug)]
pub struct StoredRecord {
    block: Arc<Block>,
    body_at: u32,
    body_length: u16,
    misc: u16,
    /// Its type.
    pub kind: RecordKind,
    pub(super) event: u32,
    /// Its time, or 0 if it has none.
    pub time: u64,
    /// Where it starts; for a compressed one, where the record that ends it starts.
    pub offset: u64,
}

impl StoredRecord {
    #[inline]
    fn new(block: &Arc<Block>, at: usize, record: RawRecord, offset: u64) -> Self {
        Self {
            block: block.clone(),
            body_at: (at + RawRecord::HEADER_SIZE) as u32,
            body_length: record.body.len() as u16,
            misc: record.misc,
            kind: record.kind,
            event: 0,
            time: 0,
            offset,
        }
    }

    /// Its bytes.
    #[inline]
    pub fn raw(&self) -> RawRecord<'_> {
        let body = &self.block[self.body_at as usize..][..self.body_length.into()];
        RawRecord { kind: self.kind, misc: self.misc, body }
    }

    /// A copy that keeps only its own bytes alive.
    pub fn detached(&self) -> Self {
        Self { block: Arc::new(Block::Copied(self.raw().body.into())), body_at: 0, ..*self }
    }

    /// Its size, with the header.
    #[inline]
    pub fn size(&self) -> usize {
        RawRecord::HEADER_SIZE + usize::from(self.body_length)
    }

    /// The index of its event; 0 unless it is a record of the kernel's.
    #[inline]
    pub fn event(&self) -> usize {
        self.event as usize
    }

    /// The error that says that this record is damaged.
    pub fn damaged(&self, cause: Malformed) -> ReadError {
        ReadError::Record { kind: self.kind, offset: self.offset, cause }
    }
}

/// How a stream ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Clean,
    /// Inside the record that starts here.
    Cut(u64),
    /// With text, such as a recorder's messages, from here on.
    Text(u64),
}

pub struct RecordStream {
    pub window: Window,
    inflater: Option<Inflater>,
    order: ByteOrder,
    pub ending: Option<Ending>,
    /// Whether bytes that are no whole record can only be damage.
    complete: bool,
    pub latest_time: u64,
}

impl RecordStream {
    pub fn new(window: Window, order: ByteOrder, complete: bool) -> Self {
        Self { window, inflater: None, order, ending: None, complete, latest_time: 0 }
    }

    pub fn fork(&self) -> Option<Self> {
        Some(Self::new(self.window.fork()?, self.order, self.complete))
    }

    /// The next record, or `None` once `ending` is set.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<StoredRecord>, ReadError> {
        if self.inflater.is_some()
            && let Some(record) = self.next_inner()?
        {
            return Ok(Some(record));
        }
        while self.ending.is_none() {
            let window = &mut self.window;
            match RawRecord::first(window.available(), self.order) {
                Ok(Some(raw)) if raw.kind.0 <= u32::from(u16::MAX) => {
                    let record = StoredRecord::new(&window.block, window.at, raw, window.offset());
                    // Each header tells where the next is, so the CPU cannot read ahead by itself.
                    prefetch::<3>(window.available(), 6 * record.size());
                    window.at += record.size();
                    return Ok(Some(record));
                }
                Ok(Some(_)) => self.ending = Some(self.diagnose_rest(None)?),
                Err(cause) => self.ending = Some(self.diagnose_rest(Some(cause))?),
                Ok(None) => {
                    if !window.extend()? {
                        self.ending = Some(self.diagnose_rest(None)?);
                    }
                }
            }
        }
        Ok(None)
    }

    fn next_inner(&mut self) -> Result<Option<StoredRecord>, ReadError> {
        let Some(inflater) = &mut self.inflater else { return Ok(None) };
        let offset = inflater.offset;
        let damaged = |cause| ReadError::Record { kind: RecordKind::COMPRESSED, offset, cause };
        loop {
            if let Some(raw) =
                RawRecord::first(inflater.available(), self.order).map_err(damaged)?
            {
                if matches!(raw.kind, RecordKind::COMPRESSED | RecordKind::COMPRESSED2) {
                    return Err(damaged(Malformed("it holds another compressed record")));
                }
                let record = StoredRecord::new(&inflater.block, inflater.at, raw, offset);
                inflater.at += record.size();
                return Ok(Some(record));
            }
            if !inflater.extend().map_err(damaged)? {
                return Ok(None);
            }
        }
    }

    /// Makes the records inside a compressed one come next.
    pub fn expand(&mut self, record: &StoredRecord) -> Result<(), ReadError> {
        let mut body = Cursor::new(record.raw().body, self.order);
        let compressed = match record.kind {
            RecordKind::COMPRESSED => Ok(body.rest),
            _ => body.u64().and_then(|length| body.take(length)),
        };
        let inflater = match &mut self.inflater {
            Some(inflater) => inflater,
            none => none.insert(Inflater::new()?),
        };
        inflater.feed(compressed.map_err(|cause| record.damaged(cause))?, record.offset);
        Ok(())
    }

    /// Ends the stream at a record whose payload is not all there.
    pub fn cut_at(&mut self, record: &StoredRecord) -> Result<(), ReadError> {
        if self.complete {
            return Err(record.damaged(Malformed("its payload runs past the end of the data")));
        }
        self.ending = Some(Ending::Cut(record.offset));
        Ok(())
    }

    /// Says why no record follows.
    #[cold]
    fn diagnose_rest(&mut self, cause: Option<Malformed>) -> Result<Ending, ReadError> {
        let (offset, rest) = (self.window.offset(), self.window.available());
        if rest.is_empty() {
            return Ok(match &self.inflater {
                Some(inflater) if !inflater.available().is_empty() => Ending::Cut(inflater.offset),
                _ => Ending::Clean,
            });
        }
        let kind = RecordKind(Cursor::new(rest, self.order).u32().unwrap_or(0));
        let unheard_of = kind.0 > u32::from(u16::MAX);
        if !self.complete {
            if unheard_of && is_text(rest) {
                return Ok(Ending::Text(offset));
            }
            // After a crash, a file system may give zeros for what it had not stored yet.
            if cause.is_none() && !unheard_of || rest.iter().all(|byte| *byte == 0) {
                return Ok(Ending::Cut(offset));
            }
        }
        let cause = cause.unwrap_or(Malformed(match unheard_of {
            true => "no recorder writes such a type",
            false => "it runs past the end of the data",
        }));
        Err(ReadError::Record { kind, offset, cause })
    }
}

/// Whether the bytes are free of the control characters that text does not have.
pub fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| !byte.is_ascii_control() || b"\t\n\r\x1b".contains(byte))
}
