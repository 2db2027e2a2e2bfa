//! Where functions begin and end according to the unwind tables, which stripping leaves in place.

use std::ops::Range;

use gimli::{BaseAddresses, EhFrame, EhFrameHdr, RunTimeEndian, UnwindSection};
use object::Endian;

use super::table::{Entry, TableBuilder};
use crate::address::ElfAddress;
use crate::binary::Binary;

/// The addresses of the function that holds `address`.
pub(super) fn function_around(binary: &Binary, address: u64) -> Option<Range<u64>> {
    let big = binary.elf.endian.is_big_endian();
    let endian = if big { RunTimeEndian::Big } else { RunTimeEndian::Little };
    let address_size = if binary.is_64() { 8 } else { 4 };
    let ((index_at, index), (frames_at, frames)) =
        (binary.section(".eh_frame_hdr")?, binary.section(".eh_frame")?);
    let bases = BaseAddresses::default().set_eh_frame_hdr(index_at.0).set_eh_frame(frames_at.0);
    let index = EhFrameHdr::new(index, endian).parse(&bases, address_size).ok()?;
    let mut frames = EhFrame::new(frames, endian);
    frames.set_address_size(address_size);
    let pointer = index.table()?.lookup(address, &bases).ok()?.direct().ok()?;
    let offset = usize::try_from(pointer.checked_sub(frames_at.0)?).ok()?;
    let entry = frames.fde_from_offset(&bases, offset.into(), EhFrame::cie_from_offset).ok()?;
    entry.contains(address).then(|| entry.initial_address()..entry.end_address())
}

/// The vDSO is stripped, and some of its exported functions only jump to one without a symbol.
/// That one gets the name, unless functions of several names lead to it.
pub(super) fn add_jump_targets(binary: &Binary, table: &mut TableBuilder) {
    let target = |entry: &Entry| {
        let code = binary.bytes_at(ElfAddress(entry.start))?;
        let target = super::plt::sole_jump(&binary.elf, code, entry.start..entry.end)?;
        function_around(binary, target).filter(|function| function.start == target)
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
