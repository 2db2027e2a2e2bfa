//! Where functions begin and end according to the unwind tables, which stripping leaves in place.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, EndianSlice, RunTimeEndian, UnwindSection,
};
use object::Endian;

use super::table::{Entry, TableBuilder};
use crate::address::ElfAddress;
use crate::binary::Binary;

/// The bounds of the functions of a binary of any architecture.
pub(super) struct Bounds {
    binary: Arc<Binary>,
    /// Every function by address, for a binary whose tables have no index.
    listed: OnceLock<Vec<Range<u64>>>,
}

impl Bounds {
    pub fn of(binary: Arc<Binary>) -> Self {
        Self { binary, listed: OnceLock::new() }
    }

    /// The addresses of the function that holds `address`.
    pub fn function_around(&self, address: u64) -> Option<Range<u64>> {
        let nearest = self.look_up_in_index(address).or_else(|| {
            let listed = self.listed.get_or_init(|| self.list().unwrap_or_default());
            listed[..listed.partition_point(|function| function.start <= address)].last().cloned()
        });
        nearest.filter(|function| function.contains(&address))
    }

    fn look_up_in_index(&self, address: u64) -> Option<Range<u64>> {
        let index_at = self.binary.elf.unwind_index?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index_at);
        let index = EhFrameHdr::new(self.binary.bytes_at(ElfAddress(index_at))?, self.endian());
        let index = index.parse(&bases, self.address_size()).ok()?;
        let frames_at = index.eh_frame_ptr().direct().ok()?;
        let frames = self.frames(self.binary.bytes_at(ElfAddress(frames_at))?);
        let bases = bases.set_eh_frame(frames_at);
        let pointer = index.table()?.lookup(address, &bases).ok()?.direct().ok()?;
        let offset = usize::try_from(pointer.checked_sub(frames_at)?).ok()?;
        let entry = frames.fde_from_offset(&bases, offset.into(), EhFrame::cie_from_offset).ok()?;
        Some(entry.initial_address()..entry.end_address())
    }

    fn list(&self) -> Option<Vec<Range<u64>>> {
        let (ElfAddress(frames_at), frames) = self.binary.section(".eh_frame")?;
        let frames = self.frames(frames);
        let bases = BaseAddresses::default().set_eh_frame(frames_at);
        let (mut entries, mut functions) = (frames.entries(&bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
                && entry.initial_address() != 0
            {
                functions.push(entry.initial_address()..entry.end_address());
            }
        }
        functions.sort_unstable_by_key(|function| (function.start, function.end));
        Some(functions)
    }

    fn frames<'a>(&self, bytes: &'a [u8]) -> EhFrame<EndianSlice<'a, RunTimeEndian>> {
        let mut frames = EhFrame::new(bytes, self.endian());
        frames.set_address_size(self.address_size());
        frames
    }

    fn endian(&self) -> RunTimeEndian {
        let is_big = self.binary.elf.endian.is_big_endian();
        if is_big { RunTimeEndian::Big } else { RunTimeEndian::Little }
    }

    fn address_size(&self) -> u8 {
        if self.binary.is_64() { 8 } else { 4 }
    }
}

/// The vDSO is stripped, and some of its exported functions only jump to one without a symbol.
/// That one gets the name, unless functions of several names lead to it.
pub(super) fn add_jump_targets(binary: &Binary, bounds: &Bounds, table: &mut TableBuilder) {
    let target = |entry: &Entry| {
        let code = binary.bytes_at(ElfAddress(entry.start))?;
        let target = super::plt::sole_jump(&binary.elf, code, entry.start..entry.end)?;
        bounds.function_around(target).filter(|function| function.start == target)
    };
    let jumps = table.entries.iter().filter_map(|entry| Some((*entry, target(entry)?)));
    let unnamed = |to: &Range<u64>| table.entries.iter().all(|entry| entry.start != to.start);
    let jumps: Vec<_> = jumps.take(64).filter(|(_, to)| unnamed(to)).collect();
    for (entry, function) in &jumps {
        if jumps.iter().all(|(other, to)| to != function || other.start == entry.start) {
            table.entries.push(Entry { start: function.start, end: function.end, ..*entry });
        }
    }
}
