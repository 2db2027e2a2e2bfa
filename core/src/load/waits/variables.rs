//! The names of static variables, for locks that are such.

use std::sync::Arc;

use hashbrown::HashMap;
use object::Endianness;
use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STT_OBJECT, Sym32, Sym64};
use object::read::elf::Sym;

use crate::address::RuntimeAddress;
use crate::binary::{Binaries, Binary, Elf, ModuleKind, Section};
use crate::process::{AddressSpace, ModuleId};
use crate::symbol::demangle;

struct Variable {
    start: u64,
    size: u64,
    name: Box<str>,
}

/// A binary, and its variables by address.
type Known = (Arc<Binary>, Vec<Variable>);

#[derive(Default)]
pub(super) struct Variables(HashMap<ModuleId, Option<Known>>);

impl Variables {
    /// A binary's data follows its code, which is all that a recording maps.
    pub fn name_at(
        &mut self,
        address: u64,
        space: &AddressSpace,
        binaries: &Binaries,
    ) -> Option<Arc<str>> {
        let code = space.last_below(RuntimeAddress(address))?;
        let known = self.0.entry(code.module.id).or_insert_with(|| {
            let key = Some(&code.module.key).filter(|key| key.kind == ModuleKind::File)?;
            let binary = binaries.open(key).ok()?;
            let variables = read(&binary);
            Some((binary, variables))
        });
        let (binary, variables) = known.as_ref()?;
        // A mapping starts with a page, which may be before its segment does.
        let segments = binary.elf.segments.iter();
        let segment = segments
            .filter(|segment| segment.executable)
            .find(|segment| segment.offset.saturating_add(segment.file_size) > code.offset.0)?;
        let offset = code.offset_of(RuntimeAddress(address)).0;
        let own = offset.wrapping_sub(segment.offset).wrapping_add(segment.address);
        let variable = variables[..variables.partition_point(|known| known.start <= own)].last()?;
        (own - variable.start < variable.size).then(|| demangle(&variable.name).into())
    }
}

fn read(binary: &Binary) -> Vec<Variable> {
    let in_table = |elf: &Elf, kind| {
        let table = elf.sections.iter().find(|section| section.kind == kind)?;
        match elf.is_64 {
            true => read_table::<Sym64<Endianness>>(elf, table),
            false => read_table::<Sym32<Endianness>>(elf, table),
        }
    };
    let mut variables = in_table(&binary.elf, SHT_SYMTAB)
        .or_else(|| in_table(&binary.debug_file()?.elf, SHT_SYMTAB))
        .or_else(|| in_table(&binary.elf, SHT_DYNSYM))
        .unwrap_or_default();
    variables.sort_by_key(|variable| (variable.start, variable.size));
    variables
}

fn read_table<S: Sym<Endian = Endianness>>(elf: &Elf, table: &Section) -> Option<Vec<Variable>> {
    const LONGEST_NAME: usize = 512;
    let symbols = object::pod::slice_from_all_bytes::<S>(elf.contents(table)?).ok()?;
    let strings = elf.contents(elf.sections.get(table.link)?)?;
    let variables = symbols.iter().filter(|symbol| symbol.st_type() == STT_OBJECT);
    let variables = variables.filter_map(|symbol| {
        let text = strings.get(symbol.st_name(elf.endian) as usize..)?;
        let name = &text[..memchr::memchr(0, &text[..text.len().min(LONGEST_NAME)])?];
        let (start, size) = (symbol.st_value(elf.endian).into(), symbol.st_size(elf.endian).into());
        Some(Variable { start, size, name: String::from_utf8_lossy(name).into() })
    });
    Some(variables.collect())
}
