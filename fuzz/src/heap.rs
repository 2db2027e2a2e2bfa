//! What a workload may write into the memory that it shares with the recorder of its heap.

use selfprof_core::capture::read_heap_memory;
use selfprof_core::event::{ByteOrder, RawRecord};

/// Rings one after another: each has its head, the length of its contents in two bytes, and those.
pub fn check(mut bytes: &[u8]) {
    let mut rings = Vec::new();
    while let Some((head, rest)) = bytes.split_first_chunk()
        && let Some((length, rest)) = rest.split_first_chunk()
    {
        let contents;
        (contents, bytes) = rest.split_at(rest.len().min(u16::from_le_bytes(*length).into()));
        rings.push((u64::from_le_bytes(*head), contents));
    }
    let records = read_heap_memory(&rings);
    let mut rest = &records[..];
    while !rest.is_empty() {
        rest = &rest[RawRecord::first(rest, ByteOrder::NATIVE).unwrap().unwrap().size()..];
    }
}

/// Two rings, each with a start, mappings, an allocation, its end, and an exec.
pub fn seed() -> Vec<u8> {
    let start = [&1_u64.to_ne_bytes()[..], &[7; 16], b"name\0\0\0\0\0\0\0\0\0\0\0\0"].concat();
    let exec = [&(1_u64 << 32).to_ne_bytes()[..], &start[8..]].concat();
    let mappings = b"1000-3000 r-xp 0 fe:01 7 /a\n2000-4000 rwxp 0 0:0 0\n5000-".to_vec();
    let allocation = [1_u64; 24].map(u64::to_ne_bytes).concat();
    let free = [1_u64; 2].map(u64::to_ne_bytes).concat();
    let ring = |pid: u32| {
        let mut contents = Vec::new();
        let messages = [(1, &start), (2, &mappings), (3, &allocation), (4, &free), (1, &exec)];
        for (time, (kind, body)) in (1..).zip(messages) {
            let header = [24 + body.len() as u32, kind, pid, pid, time, 0];
            contents.extend(header.map(u32::to_ne_bytes).as_flattened().iter().chain(body));
            contents.resize(contents.len().next_multiple_of(8), 0);
        }
        let length = contents.len();
        [&(length as u64).to_le_bytes()[..], &(length as u16).to_le_bytes(), &contents].concat()
    };
    [ring(1), ring(2)].concat()
}
