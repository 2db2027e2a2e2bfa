//! Names for the stubs through which 64-bit code calls other libraries. Linkers lay stubs out in
//! many ways, so each is decoded, and named after the slot that it jumps through.

use std::ops::Range;

use hashbrown::HashMap;
use iced_x86::{Code, Decoder, DecoderOptions, Mnemonic};
use object::Endianness;
use object::elf::{self, Rela64, Sym64};
use object::pod::slice_from_all_bytes;

use super::table::{Binding, Entry, TableBuilder};
use crate::arch::instructions::{self, Flow};
use crate::binary::{Elf, Section};

const MAX_STUB_NAME: usize = 4096;

pub(super) fn is_stub_section(section: &Section) -> bool {
    matches!(&*section.name, ".plt" | ".plt.sec" | ".plt.got" | ".plt.bnd" | ".iplt")
}

/// What a stub leads to.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    /// The address of a slot in the global offset table.
    Slot(u64),
    /// An entry of `.rela.plt`, which the stub asks the dynamic linker to bind.
    Relocation(usize),
}

pub(super) fn add_stubs(elf: &Elf, indirect: &HashMap<u64, Entry>, table: &mut TableBuilder) {
    if !matches!(elf.machine, elf::EM_X86_64 | elf::EM_AARCH64) || !elf.is_64 {
        return;
    }
    let mut by_slot = HashMap::new();
    for section in elf.sections.iter().filter(|section| section.kind == elf::SHT_RELA).take(8) {
        for relocation in
            relocations(elf, section).iter().filter(|relocation| fills_slot(elf, relocation))
        {
            by_slot.insert(relocation.r_offset.get(elf.endian), (section, relocation));
        }
    }
    let lazy = elf.section(".rela.plt").map_or(&[][..], |section| relocations(elf, section));
    for section in elf.sections.iter().filter(|section| is_stub_section(section)).take(8) {
        let Some(code) = elf.contents(section) else { continue };
        let stubs = if elf.machine == elf::EM_AARCH64 { arm_stubs } else { stubs };
        for (range, target) in stubs(code, section.address) {
            let slot = match target {
                Target::Slot(slot) => Some(slot),
                Target::Relocation(index) => {
                    lazy.get(index).map(|relocation| relocation.r_offset.get(elf.endian))
                }
            };
            let name =
                slot.and_then(|slot| by_slot.get(&slot)).and_then(|(section, relocation)| {
                    match relocation.r_sym(elf.endian, false) {
                        0 => {
                            let resolver = relocation.r_addend.get(elf.endian) as u64;
                            table
                                .text(indirect.get(&resolver)?.name)
                                .split(|byte| *byte == b'@')
                                .next()
                        }
                        symbol => symbol_name(elf, section, symbol),
                    }
                });
            let name = name.map(|name| [&name[..name.len().min(MAX_STUB_NAME)], b"@plt"].concat());
            if let Some(name) = name.and_then(|name| table.add_text(&name)) {
                let Range { start, end } = range;
                let binding = Binding::Global;
                let stub =
                    Entry { start, end, name, unit: None, sized: true, function: true, binding };
                table.entries.push(stub);
            }
        }
    }
}

fn relocations<'a>(elf: &Elf, section: &'a Section) -> &'a [Rela64<Endianness>] {
    elf.contents(section).and_then(|bytes| slice_from_all_bytes(bytes).ok()).unwrap_or_default()
}

fn fills_slot(elf: &Elf, relocation: &Rela64<Endianness>) -> bool {
    let kind = relocation.r_type(elf.endian, false);
    matches!(kind, elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_IRELATIVE)
        || matches!(
            kind,
            elf::R_AARCH64_JUMP_SLOT | elf::R_AARCH64_GLOB_DAT | elf::R_AARCH64_IRELATIVE
        )
}

fn symbol_name<'a>(elf: &'a Elf, relocations: &Section, index: u32) -> Option<&'a [u8]> {
    let section = elf.sections.get(relocations.link)?;
    let symbols = slice_from_all_bytes::<Sym64<Endianness>>(elf.contents(section)?).ok()?;
    let strings = elf.contents(elf.sections.get(section.link)?)?;
    let rest = strings.get(symbols.get(index as usize)?.st_name.get(elf.endian) as usize..)?;
    rest[..rest.len().min(MAX_STUB_NAME)].split(|byte| *byte == 0).next()
}

/// Cuts `code` after each jump, and says where each piece leads.
fn stubs(code: &[u8], address: u64) -> Vec<(Range<u64>, Target)> {
    let mut stubs: Vec<(Range<u64>, Target)> = Vec::new();
    let mut start = None;
    let mut pushed = None;
    for instruction in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
        if start.is_none() && matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) {
            continue;
        }
        let first = *start.get_or_insert(instruction.ip());
        if instruction.code() == Code::Pushq_imm32 {
            pushed = Some((instruction.ip(), instruction.immediate32() as usize));
        }
        if instruction.mnemonic() != Mnemonic::Jmp {
            continue;
        }
        let range = first..instruction.next_ip();
        match (pushed, stubs.last_mut()) {
            _ if instruction.is_ip_rel_memory_operand() => {
                stubs.push((range, Target::Slot(instruction.ip_rel_memory_address())));
            }
            // The classic stub goes on after its jump, for the first call.
            (Some((at, _)), Some((last, Target::Slot(_)))) if at == last.end => {
                last.end = range.end
            }
            (Some((_, index)), _) => stubs.push((range, Target::Relocation(index))),
            (None, _) => {}
        }
        (start, pushed) = (None, None);
    }
    stubs
}

/// The same for Arm, where each stub jumps through a slot.
fn arm_stubs(code: &[u8], address: u64) -> Vec<(Range<u64>, Target)> {
    let decoded = instructions::Decoder::Aarch64.decode(code, address);
    let pieces = decoded.split_inclusive(|instruction| instruction.flow == Flow::Jump);
    let stubs = pieces.filter_map(|piece| {
        let first = piece.iter().find(|first| !first.is_padding)?;
        let jump = piece.last()?;
        Some((first.address..jump.end(), Target::Slot(jump.slot?)))
    });
    stubs.collect()
}

/// Where the function at `range`, which starts with `code`, jumps if it does nothing else.
pub(super) fn sole_jump(elf: &Elf, code: &[u8], range: Range<u64>) -> Option<u64> {
    let bitness = match elf.machine {
        elf::EM_X86_64 => 64,
        elf::EM_386 => 32,
        _ => return None,
    };
    let first = Decoder::with_ip(bitness, code, range.start, DecoderOptions::NONE)
        .into_iter()
        .take(2)
        .find(|instruction| {
            !matches!(instruction.mnemonic(), Mnemonic::Endbr64 | Mnemonic::Endbr32)
        })?;
    (first.is_jmp_short_or_near() && first.next_ip() == range.end)
        .then(|| first.near_branch_target())
}
