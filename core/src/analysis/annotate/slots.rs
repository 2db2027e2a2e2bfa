//! What the slots of the global offset table will hold, for calls that go through them.

use hashbrown::HashMap;
use object::{Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use crate::address::ElfAddress;
use crate::binary::Binary;
use crate::symbol::demangle;

pub(super) enum Slot {
    /// An address in the same binary.
    Address(u64),
    /// A function that the dynamic linker finds by name.
    Import(String),
}

/// By the slot's address. Other pointers are left out, since the program may change them.
pub(super) fn read(binary: &Binary) -> HashMap<u64, Slot> {
    let Some((ElfAddress(start), table)) = binary.section(".got").filter(|_| binary.is_64()) else {
        return HashMap::new();
    };
    let addresses = start..start.saturating_add(table.len() as u64);
    // Static binaries and packed relocations have the address in the slot itself.
    let stored = table.as_chunks().0.iter().map(|word| Slot::Address(u64::from_le_bytes(*word)));
    let mut slots: HashMap<_, _> = addresses.clone().step_by(8).zip(stored).collect();
    let Ok(file) = object::File::parse(binary.data()) else { return slots };
    let symbols = file.dynamic_symbol_table();
    let relocations = file.dynamic_relocations().into_iter().flatten();
    for (address, relocation) in relocations.filter(|(at, _)| addresses.contains(at)) {
        let slot = match relocation.target() {
            RelocationTarget::Symbol(index) => {
                let name = symbols
                    .as_ref()
                    .and_then(|symbols| symbols.symbol_by_index(index).ok()?.name().ok());
                name.map(|name| Slot::Import(demangle(name).into()))
            }
            _ if relocation.has_implicit_addend() => None,
            _ => Some(Slot::Address(relocation.addend() as u64)),
        };
        slots.extend(slot.map(|slot| (address, slot)));
    }
    slots
}
