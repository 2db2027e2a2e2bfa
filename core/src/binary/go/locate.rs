//! Finds Go's table in a binary, and the runtime's record of the module, which says where the
//! addresses in the table count from.

use object::Endianness;
use object::elf::{self, Rela64};

use super::{GoTable, Layout, number};
use crate::binary::{Bytes, Elf};

/// The fields of the module's record, counted in pointers.
const LOWEST_ADDRESS: usize = 20;
const TEXT: usize = 22;
/// Releases add fields before that of the functions' data, so each of these is tried.
const FUNCTION_DATA: std::ops::Range<usize> = 38..48;

/// Chance matches are rare, and a file that is full of them is no program.
const MAX_CANDIDATES: usize = 256;
const TREES_CHECKED: usize = 16;

impl GoTable {
    pub(in crate::binary) fn find(elf: &Elf) -> Option<Self> {
        let (address, mut table) = in_section(elf).or_else(|| in_segments(elf))?;
        if table.layout < Layout::Go18 {
            return Some(table);
        }
        let first_entry = table.index_field(0)?;
        let module = modules(elf, address, table.pointer_size)
            .find(|module| module[LOWEST_ADDRESS].checked_sub(module[TEXT]) == Some(first_entry));
        let Some(module) = module else { return (table.text != 0).then_some(table) };
        table.text = module[TEXT];
        let holds_trees = |data: &Bytes| {
            let trees = table.functions().filter_map(|function| function.has_tree_in(data));
            trees.take(TREES_CHECKED).all(|fits| fits)
        };
        let mut candidates = module[FUNCTION_DATA].iter().filter_map(|at| elf.loaded_at(*at));
        table.function_data = candidates.find(holds_trees);
        Some(table)
    }
}

fn in_section(elf: &Elf) -> Option<(u64, GoTable)> {
    let section = elf.section(".gopclntab").or_else(|| elf.section(".data.rel.ro.gopclntab"))?;
    Some((section.address, GoTable::parse(elf.loaded_at(section.address)?, elf.endian)?))
}

/// The C linker merges the table into another section, and some tools drop all sections.
fn in_segments(elf: &Elf) -> Option<(u64, GoTable)> {
    let marks_go = |name: &str| name.starts_with(".go.") || name.starts_with(".note.go.");
    if elf.has_section_headers && !elf.sections.iter().any(|section| marks_go(&section.name)) {
        return None;
    }
    let (pattern, lead): (&[u8], _) = match elf.endian {
        Endianness::Little => (b"\xff\xff\xff\0\0", 1),
        Endianness::Big => (b"\xff\xff\xff", 0),
    };
    elf.segments.iter().take(MAX_CANDIDATES).find_map(|segment| {
        let bytes = elf.bytes.part(segment.offset, segment.file_size)?;
        let hits = memchr::memmem::find_iter(&bytes, pattern);
        hits.filter_map(|hit| hit.checked_sub(lead)).filter(|at| at % 4 == 0).find_map(|at| {
            let rest = bytes.part(at as u64, (bytes.len() - at) as u64)?;
            Some((segment.address.checked_add(at as u64)?, GoTable::parse(rest, elf.endian)?))
        })
    })
}

/// The fields of each record that starts with a pointer to the table.
fn modules(elf: &Elf, table: u64, size: usize) -> impl Iterator<Item = [u64; FUNCTION_DATA.end]> {
    let writable = elf.segments.iter().filter(|segment| segment.writable);
    let stored = writable.take(MAX_CANDIDATES).flat_map(move |segment| {
        let bytes = elf.bytes.part(segment.offset, segment.file_size).unwrap_or_default();
        let pointers = (segment.address.wrapping_neg() as usize % size..bytes.len()).step_by(size);
        pointers
            .filter(move |at| number(&bytes[*at..], size, elf.endian) == Some(table))
            .map(|at| segment.address.wrapping_add(at as u64))
    });
    let relocated = relocations(elf).filter(move |(_, value)| *value == table);
    stored.chain(relocated.map(|(place, _)| place)).take(MAX_CANDIDATES).filter_map(move |start| {
        let bytes = elf.loaded_at(start)?;
        let mut fields = [0; FUNCTION_DATA.end];
        for (field, stored) in fields.iter_mut().zip(bytes.chunks_exact(size)) {
            *field = number(stored, size, elf.endian)?;
        }
        for (place, value) in relocations(elf) {
            if let Some(field) = fields.get_mut(place.wrapping_sub(start) as usize / size) {
                *field = value;
            }
        }
        Some(fields)
    })
}

/// The places and values of pointers that the loader fills in; the file may hold zeros there.
fn relocations(elf: &Elf) -> impl Iterator<Item = (u64, u64)> {
    let sections = elf.sections.iter().filter(|section| elf.is_64 && section.kind == elf::SHT_RELA);
    let lists = sections.take(8).filter_map(|section| {
        object::pod::slice_from_all_bytes::<Rela64<Endianness>>(elf.contents(section)?).ok()
    });
    let plain = lists.flatten().filter(|relocation| relocation.r_sym(elf.endian, false) == 0);
    plain.map(|entry| (entry.r_offset.get(elf.endian), entry.r_addend.get(elf.endian) as u64))
}
