//! One reading of the far part of a live stack.

use std::ops::Range;
use std::sync::Arc;

use nix::sys::uio::RemoteIoVec;

use crate::event::little_endian;
use crate::sys::{now, read_memory};

pub(super) const PAGE: u64 = 4096;

type Page = Arc<[u8; PAGE as usize]>;

pub(super) struct Look {
    pub began: u64,
    pub ended: u64,
    /// By address. Those that have not changed are shared with the look before.
    pages: Vec<(u64, Page)>,
    /// The bytes that are not.
    pub own_bytes: usize,
    /// Whether any is new, which shows that the thread has run.
    pub has_changed: bool,
    /// The time of the sample for which the thread stood still throughout.
    pub of_sample: Option<u64>,
}

impl Look {
    /// Reads `ranges`, which are whole pages in order. `None` if the thread is gone, or closed to us.
    pub fn take(
        tid: i32,
        ranges: &[Range<u64>],
        previous: Option<&Look>,
        buffer: &mut Vec<u8>,
    ) -> Option<Self> {
        let piece = |range: &Range<u64>| RemoteIoVec {
            base: range.start as usize,
            len: (range.end - range.start) as usize,
        };
        let pieces: Vec<_> = ranges.iter().map(piece).collect();
        buffer.resize(pieces.iter().map(|piece| piece.len).sum(), 0);
        let began = now();
        let (contents, _) = read_memory(tid, &pieces, buffer).as_chunks();
        let mut look = Self {
            began,
            ended: now(),
            pages: Vec::new(),
            own_bytes: 0,
            has_changed: false,
            of_sample: None,
        };
        let addresses = ranges.iter().flat_map(|range| range.clone().step_by(PAGE as usize));
        for (address, bytes) in addresses.zip(contents) {
            let same =
                previous.and_then(|look| look.page(address)).filter(|page| ***page == *bytes);
            look.own_bytes += if same.is_some() { size_of::<(u64, Page)>() } else { bytes.len() };
            look.has_changed |= same.is_none();
            look.pages.push((address, same.cloned().unwrap_or_else(|| Arc::new(*bytes))));
        }
        (!look.pages.is_empty()).then_some(look)
    }

    fn page(&self, address: u64) -> Option<&Page> {
        let index = self.pages.binary_search_by_key(&address, |(start, _)| *start).ok()?;
        Some(&self.pages[index].1)
    }

    /// The little-endian word of `width` bytes at `address`.
    pub fn word(&self, address: u64, width: usize) -> Option<u64> {
        let offset = (address % PAGE) as usize;
        Some(little_endian(self.page(address - offset as u64)?.get(offset..offset + width)?))
    }
}
