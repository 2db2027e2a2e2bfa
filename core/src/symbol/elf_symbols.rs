//! Gathers the functions of a binary from each symbol table that describes it.

use std::io::Read;
use std::ops::Range;

use hashbrown::HashMap;
use object::Endianness;
use object::elf::{self, Sym32, Sym64};
use object::read::elf::Sym;

use super::extent::Bounds;
use super::table::{Binding, Entry, LANDMARKS, SymbolTable, TableBuilder, Text};
use super::{extent, plt};
use crate::binary::{Binary, Elf, GoTable, ModuleKind, Section};

/// From here on, a section's index says that a symbol is absolute, or that the index is elsewhere.
const FIRST_RESERVED_INDEX: u16 = 0xff00;
const MAX_MINI_DEBUG_BYTES: u64 = 256 << 20;

/// The table, and whether it is complete rather than a list of exported functions.
pub(super) fn read(binary: &Binary, bounds: &Bounds) -> (SymbolTable, bool) {
    let own = &binary.elf;
    let mut table = TableBuilder::default();
    let indirect = HashMap::new();
    table.has_versions = own.section(".gnu.version_d").is_some();
    let mut gathered = Gathered { binary, bounds, table, indirect, has_local_functions: false };
    // `strip --discard-all` leaves a table without the local functions.
    let mut complete =
        gathered.add(own, elf::SHT_SYMTAB) && (gathered.has_local_functions || own.has_dwarf());
    if !complete {
        let debug_file = binary.debug_file();
        complete = debug_file.is_some_and(|file| gathered.add(&file.elf, elf::SHT_SYMTAB));
        if !complete && let Some(mini) = mini_debug_info(own) {
            complete = gathered.add(&mini, elf::SHT_SYMTAB);
        }
        gathered.add(own, elf::SHT_DYNSYM);
        if let Some(go) = binary.go().filter(|_| !complete) {
            gathered.add_go(go);
        }
    }
    let Gathered { mut table, indirect, .. } = gathered;
    plt::add_stubs(own, &indirect, &mut table);
    if binary.key.kind == ModuleKind::Vdso && !complete {
        extent::add_jump_targets(binary, bounds, &mut table);
    }
    (table.build(), complete)
}

/// The small ELF file of local symbols that Fedora and its kin keep in stripped binaries.
fn mini_debug_info(elf: &Elf) -> Option<Elf> {
    let packed = &elf.contents_of(".gnu_debugdata")?[..];
    let reader = lzma_rust2::XzReader::new_mem_limit(packed, false, 128 << 10);
    let mut bytes = Vec::new();
    reader.take(MAX_MINI_DEBUG_BYTES).read_to_end(&mut bytes).ok()?;
    Elf::parse(bytes.into()).ok()
}

struct Gathered<'a> {
    binary: &'a Binary,
    bounds: &'a Bounds,
    table: TableBuilder,
    /// Indirect functions, by the address of their resolver.
    indirect: HashMap<u64, Entry>,
    has_local_functions: bool,
}

impl Gathered<'_> {
    fn add_go(&mut self, go: &GoTable) {
        // Names that overlap could add up to far more than the file holds.
        let mut room = self.binary.data().len();
        for function in go.functions() {
            let Range { start, end } = function.range.clone();
            let name = function.name();
            let Some(left) = room.checked_sub(name.len()) else { break };
            room = left;
            if let Some(name) = self.table.add_text(name).filter(|_| !name.is_empty()) {
                let unit = None;
                let binding = Binding::Weak;
                let entry = Entry { start, end, name, unit, sized: true, function: true, binding };
                self.table.entries.push(entry);
            }
        }
    }

    /// Whether `elf` has a readable table of this kind.
    fn add(&mut self, elf: &Elf, kind: elf::SectionType) -> bool {
        let section = elf.sections.iter().find(|section| section.kind == kind);
        let added = section.and_then(|section| match elf.is_64 {
            true => self.add_section::<Sym64<Endianness>>(elf, section),
            false => self.add_section::<Sym32<Endianness>>(elf, section),
        });
        added.is_some()
    }

    fn add_section<S: Sym<Endian = Endianness>>(&mut self, elf: &Elf, of: &Section) -> Option<()> {
        let symbols = object::pod::slice_from_all_bytes::<S>(elf.contents(of)?).ok()?;
        let strings = elf.contents(elf.sections.get(of.link)?)?;
        let base = self.table.add_text(strings)?;
        let is_stubs: Vec<bool> = elf.sections.iter().map(plt::is_stub_section).collect();
        let mut unit: Option<Text> = None;
        for symbol in symbols {
            let (offset, kind) = (symbol.st_name(elf.endian), symbol.st_type());
            let Some(text) = strings.get(offset as usize..).filter(|text| !text.is_empty()) else {
                continue;
            };
            if kind == elf::STT_FILE {
                unit = Some(base + offset);
            }
            let index = symbol.st_shndx(elf.endian).0;
            let is_code = matches!(kind, elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE);
            if !is_code || offset == 0 || index == 0 || is_stubs.get(index as usize) == Some(&true)
            {
                continue;
            }
            let (mut start, size): (u64, u64) =
                (symbol.st_value(elf.endian).into(), symbol.st_size(elf.endian).into());
            if elf.machine == elf::EM_ARM {
                // The lowest bit marks Thumb code.
                start &= !1;
            }
            let section = (elf.sections.get(usize::from(index)))
                .filter(|_| elf.has_section_headers && index < FIRST_RESERVED_INDEX);
            // A symbol needs no section if a segment shows that it is code.
            let room = match section {
                Some(section) if section.executable => {
                    Some(section.address..section.address.saturating_add(section.size))
                }
                _ if kind == elf::STT_NOTYPE && (size == 0 || section.is_some()) => None,
                _ => self.binary.elf.code_around(start),
            };
            let Some(room) = room else { continue };
            if kind == elf::STT_NOTYPE {
                let is = |name: &&str| text.strip_prefix(name.as_bytes()).is_some_and(ends_here);
                self.table
                    .landmarks
                    .extend(LANDMARKS.into_iter().find(is).map(|landmark| (landmark, start)));
                if ends_here(text) || text.starts_with(b"$") || text.starts_with(b".L") {
                    continue;
                }
            }
            let end = match size {
                // Where local functions are not listed, no later symbol would end it.
                0 if of.kind == elf::SHT_DYNSYM => match self.bounds.function_around(start) {
                    Some(function) if function.start == start => function.end,
                    _ => continue,
                },
                0 if start < room.start => continue,
                0 => room.end,
                _ => start.saturating_add(size),
            };
            let binding = match symbol.st_bind() {
                elf::STB_LOCAL => Binding::Local,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Global,
            };
            let unit = unit.filter(|_| binding == Binding::Local);
            let sized = size > 0;
            let function = kind == elf::STT_FUNC;
            let entry = Entry { start, end, name: base + offset, unit, sized, function, binding };
            self.has_local_functions |= function && unit.is_some();
            self.table.entries.push(entry);
            if kind == elf::STT_GNU_IFUNC {
                let best = self.indirect.entry(start).or_insert(entry);
                if self.table.preference(&entry) < self.table.preference(best) {
                    *best = entry;
                }
            }
        }
        Some(())
    }
}

fn ends_here(text: &[u8]) -> bool {
    text.first() == Some(&0)
}
