//! Finds a binary's code in memory that has taken its place, as when a program moves itself to
//! huge pages. Only pages whose bytes are the file's get its names.

use std::ops::Range;

use super::inspector::Correction;
use super::live::Listed;
use crate::address::RuntimeAddress;
use crate::binary::{Binaries, ModuleKey, Segment};
use crate::sys::copy_memory;

const PAGE: usize = 4096;
const CHUNK: usize = 256 * PAGE;
const MAX_STRETCHES: usize = 256;

/// The stretches of `range` that hold code of the binary whose first byte would be at `origin`.
pub(super) fn matching_pages(
    binaries: &Binaries,
    key: &ModuleKey,
    origin: u64,
    pid: i32,
    range: &Range<u64>,
) -> Vec<Correction> {
    let mut stretches: Vec<Correction> = Vec::new();
    let Some(binary) = binaries.pinned_binary(key) else { return stretches };
    for segment in binary.elf.segments.iter().filter(|segment| segment.executable) {
        let first = origin.wrapping_add(segment.offset);
        let (start, end) =
            (first.max(range.start), first.saturating_add(segment.file_size).min(range.end));
        for (address, length) in pieces(start..end, CHUNK) {
            let Some(bytes) = copy_memory(pid, address, length) else { break };
            for (page, length) in pieces(address..address + bytes.len() as u64, PAGE) {
                let file_offset = page.wrapping_sub(origin);
                let stored = binary.data().get(file_offset as usize..).unwrap_or_default();
                if !stored.starts_with(&bytes[(page - address) as usize..][..length]) {
                    continue;
                }
                let length = length as u64;
                match stretches.last_mut() {
                    Some(last) if last.start + last.length == page => last.length += length,
                    _ => stretches.push(Correction {
                        start: page,
                        length,
                        file_offset,
                        key: key.clone(),
                    }),
                }
            }
        }
    }
    stretches.truncate(MAX_STRETCHES);
    stretches
}

/// The same where the code was replaced before the recording began. The binary's other segments
/// are still among the `files` around it, and tell where its code belongs.
pub(super) fn beside_their_data(
    binaries: &Binaries,
    pid: i32,
    range: Range<u64>,
    files: &[Listed],
) -> Vec<Correction> {
    let before = files.partition_point(|listed| listed.range.start < range.start);
    let after = files.partition_point(|listed| listed.range.start < range.end);
    let neighbours = files[..before].last().into_iter().chain(files.get(after));
    let mut copies = neighbours.filter_map(|listed| {
        let (start, end) = (RuntimeAddress(listed.range.start), RuntimeAddress(listed.range.end));
        let mut key = listed.key.clone()?;
        binaries.pin(&key, pid, start, end);
        let binary = binaries.pinned_binary(&key)?;
        if binary.build_id().is_some() {
            (key.build_id, key.inode) = (binary.build_id(), None);
            binaries.pin(&key, pid, start, end);
        }
        // Segments may share a page of the file, and differ in how far they are loaded from it.
        let shift = |segment: &Segment| segment.address.wrapping_sub(segment.offset);
        let code = binary.elf.segments.iter().find(|segment| segment.executable)?;
        let mut found = binary.elf.segments.iter().take(16).map(|segment| {
            let origin = start.0.wrapping_sub(listed.offset).wrapping_sub(shift(segment));
            matching_pages(binaries, &key, origin.wrapping_add(shift(code)), pid, &range)
        });
        found.find(|stretches| !stretches.is_empty())
    });
    copies.next().unwrap_or_default()
}

/// The start and the length of each part of `range`, cut at the multiples of `size`.
fn pieces(range: Range<u64>, size: usize) -> impl Iterator<Item = (u64, usize)> {
    let next = move |start: &u64| (start | (size as u64 - 1)).checked_add(1);
    let starts = std::iter::successors(Some(range.start), next);
    starts.take_while(move |start| *start < range.end).map(move |start| {
        (start, (next(&start).unwrap_or(u64::MAX).min(range.end) - start) as usize)
    })
}
