//! The functions of a jitdump, with their code and unwind tables, as time goes on.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;

use hashbrown::HashMap;

use crate::binary::{Bytes, DumpReader, DumpRecord, Placed};

/// How often, in the samples' time, the file is asked whether it has grown.
const GROWTH_INTERVAL_NS: u64 = 1_000_000;

pub(super) struct Dump {
    file: File,
    bytes: Bytes,
    reader: DumpReader,
    read: usize,
    measured_at: Option<u64>,
    /// The tables of the next function.
    tables: [Range<usize>; 2],
    by_index: HashMap<u64, Stored>,
    /// Those that no later one overlaps.
    by_start: BTreeMap<u64, (Placed, Stored)>,
}

/// Where the parts of a function are in the file.
#[derive(Clone)]
struct Stored {
    code: Range<usize>,
    /// The format puts the index before the tables, and runtimes put it after them.
    tables: [Range<usize>; 2],
}

pub(super) struct Dumped<'a> {
    /// Tells it from every other function that had its address.
    pub id: usize,
    pub range: Range<u64>,
    pub code: &'a [u8],
    /// The two places where its `.eh_frame` may be.
    pub tables: [&'a [u8]; 2],
}

impl Dump {
    pub fn new(file: File) -> Self {
        let (bytes, reader, tables, by_index, by_start) = Default::default();
        Self { file, bytes, reader, read: 0, measured_at: None, tables, by_index, by_start }
    }

    /// The function at `address`, for times that mostly rise.
    pub fn function_at(&mut self, address: u64, time: u64) -> Option<Dumped<'_>> {
        if self.measured_at.is_none_or(|then| time.saturating_sub(then) >= GROWTH_INTERVAL_NS) {
            self.measured_at = Some(time);
            if self.file.metadata().is_ok_and(|file| file.len() > self.bytes.len() as u64) {
                self.bytes = Bytes::map(&self.file).ok()?;
            }
        }
        self.read_until(time);
        let (_, (placed, stored)) = self.by_start.range(..=address).next_back()?;
        let part = |range: &Range<usize>| self.bytes.get(range.clone()).unwrap_or_default();
        (address - placed.start < placed.size && placed.time <= time).then(|| Dumped {
            id: stored.code.start,
            range: placed.start..placed.start.saturating_add(placed.size),
            code: part(&stored.code),
            tables: stored.tables.each_ref().map(part),
        })
    }

    fn read_until(&mut self, time: u64) {
        let bytes = self.bytes.clone();
        let range_of = |part: &[u8]| {
            let start = part.as_ptr().addr().wrapping_sub(bytes.as_ptr().addr());
            start..start.wrapping_add(part.len())
        };
        while let Some(rest) = bytes.get(self.read..)
            && let Ok(Some((record, length))) = self.reader.next(rest)
        {
            match record {
                DumpRecord::Load { placed, .. } | DumpRecord::Move(placed)
                    if placed.time > time =>
                {
                    return;
                }
                DumpRecord::Load { placed, code, .. } => {
                    let code = if code.is_empty() { self.read..self.read } else { range_of(code) };
                    let stored = Stored { code, tables: std::mem::take(&mut self.tables) };
                    self.by_index.insert(placed.index, stored);
                    self.place(placed);
                }
                DumpRecord::Move(placed) => self.place(placed),
                DumpRecord::Unwinding { tables, index_size } => {
                    let index = index_size.min(tables.len() as u64) as usize;
                    self.tables = [&tables[..tables.len() - index], &tables[index..]].map(range_of);
                }
                DumpRecord::Other => {}
            }
            self.read += length;
        }
    }

    fn place(&mut self, placed: Placed) {
        let Some(stored) = self.by_index.get(&placed.index) else { return };
        let end = placed.start.saturating_add(placed.size);
        while let Some((&start, (old, _))) = self.by_start.range(..end).next_back()
            && start.saturating_add(old.size) > placed.start
        {
            self.by_start.remove(&start);
        }
        self.by_start.insert(placed.start, (placed, stored.clone()));
    }
}
