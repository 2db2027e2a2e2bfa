//! Stands in for the section headers of a file that has none. What the loader needs is still
//! there: the dynamic section leads to the exported symbols, and a segment to the unwind tables.

use object::Endian;
use object::elf;

use super::Elf;

const MAX_ENTRIES: usize = 4096;

const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_STRSZ: u64 = 10;
const DT_GNU_HASH: u64 = 0x6fff_fef5;

/// A section that the segments imply.
pub(super) struct Implied {
    pub name: &'static str,
    pub kind: elf::SectionType,
    pub address: u64,
    pub size: u64,
}

/// The sections that the dynamic section at `address` tells of. The strings come first, so that
/// every other section links to them.
pub(super) fn sections(elf: &Elf, address: u64) -> Vec<Implied> {
    let entries = entries(elf, address);
    let value = |wanted| entries.iter().find(|(tag, _)| *tag == wanted).map(|(_, value)| *value);
    let section = |name, kind, start, size: Option<u64>| {
        Some(Implied { name, kind, address: value(start)?, size: size? })
    };
    let symbols = (value(DT_HASH).and_then(|table| word(elf, &elf.loaded_at(table)?, 1)))
        .or_else(|| symbols_in_gnu_hash(elf, value(DT_GNU_HASH)?));
    let symbol_bytes = symbols.map(|count| count * if elf.is_64 { 24 } else { 16 });
    let sections = [
        section(".dynstr", elf::SHT_STRTAB, DT_STRTAB, value(DT_STRSZ)),
        section(".dynsym", elf::SHT_DYNSYM, DT_SYMTAB, symbol_bytes),
        section(".rela.dyn", elf::SHT_RELA, DT_RELA, value(DT_RELASZ)),
    ];
    sections.into_iter().map_while(|section| section).collect()
}

/// Tags and their values.
fn entries(elf: &Elf, address: u64) -> Vec<(u64, u64)> {
    let bytes = elf.loaded_at(address).unwrap_or_default();
    let numbers: Vec<u64> = if elf.is_64 {
        let numbers = bytes.as_chunks().0.iter().take(2 * MAX_ENTRIES);
        numbers.map(|number| elf.endian.read_u64(*number)).collect()
    } else {
        (0..2 * MAX_ENTRIES as u64).map_while(|index| word(elf, &bytes, index)).collect()
    };
    let pairs = numbers.as_chunks().0.iter().map(|&[tag, value]| (tag, value));
    pairs.take_while(|(tag, _)| *tag != 0).collect()
}

/// Nothing states the number of symbols. The last is at the end of the last bucket's chain.
fn symbols_in_gnu_hash(elf: &Elf, address: u64) -> Option<u64> {
    let table = elf.loaded_at(address)?;
    let word = |index| word(elf, &table, index);
    let (bucket_count, first_hashed, filter_size) = (word(0)?, word(1)?, word(2)?);
    let buckets = 4 + filter_size * if elf.is_64 { 2 } else { 1 };
    let chains = buckets + bucket_count;
    let last_chain = (buckets..chains).map_while(word).max()?;
    let hashes = (chains + last_chain.checked_sub(first_hashed)?..).map_while(word);
    Some(last_chain + hashes.take_while(|hash| hash & 1 == 0).count() as u64 + 1)
}

fn word(elf: &Elf, bytes: &[u8], index: u64) -> Option<u64> {
    let word = bytes.as_chunks().0.get(usize::try_from(index).ok()?)?;
    Some(elf.endian.read_u32(*word).into())
}
