//! What one binary's tables and instructions say about an address.

use std::sync::Arc;

use gimli::UnwindContext;
use object::NativeEndian;
use object::elf::{FileHeader64, PT_GNU_EH_FRAME, PT_INTERP};
use object::read::elf::{FileHeader, ProgramHeader};

use super::Cut;
use super::rule::Rule;
use super::tables::Tables;
use crate::address::{ElfAddress, FileOffset};
use crate::arch::{self, Exit, Preceding};
use crate::binary::{Binaries, Binary, ModuleKind};
use crate::process::Module;

/// The most that the assembly at a program's entry point takes. It has no tables in glibc's loader
/// or in musl.
const ENTRY_CODE_BYTES: u64 = 64;

/// The functions that start `main` and threads are far shorter than this.
const MAX_START_FUNCTION_BYTES: u64 = 4096;

/// A binary, as the unwinder sees it.
pub(super) struct Image {
    binary: Arc<Binary>,
    tables: Tables,
    entry: u64,
    holds_c_library: bool,
}

/// What the call before a return address says about the frame that it made.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Call {
    /// It is the frame of a function with tables.
    OfDescribedFunction,
    /// It is that of `main`, or of a thread's function.
    OfMainOrThread,
    Other,
}

impl Image {
    pub fn open(binaries: &Binaries, module: &Module) -> Result<Self, Cut> {
        if !matches!(module.key.kind, ModuleKind::File | ModuleKind::Vdso) {
            return Err(Cut::NoTables);
        }
        let _phase = tracing::info_span!("record.tables", binary = &*module.name).entered();
        let binary = binaries.open(&module.key).map_err(|_| Cut::NoBinary)?;
        let header =
            FileHeader64::<NativeEndian>::parse(binary.data()).map_err(|_| Cut::Foreign)?;
        let endian = header.endian().map_err(|_| Cut::Foreign)?;
        if header.e_machine(endian) != arch::ELF_MACHINE {
            return Err(Cut::Foreign);
        }
        let segments = header.program_headers(endian, binary.data()).unwrap_or_default();
        let segment = |kind| segments.iter().find(|segment| segment.p_type(endian) == kind);
        let tables = Tables::new(segment(PT_GNU_EH_FRAME).map(|at| ElfAddress(at.p_vaddr(endian))));
        let entry = header.e_entry(endian);
        // A program without an interpreter is linked statically, or is musl itself.
        let holds_c_library = (entry != 0 && segment(PT_INTERP).is_none())
            || ["libc.so", "libc-2."].iter().any(|name| module.name.starts_with(name));
        Ok(Self { binary, tables, entry, holds_c_library })
    }

    fn code(&self, address: u64) -> Option<&[u8]> {
        self.binary.bytes_at(ElfAddress(address))
    }

    pub fn code_at(&self, offset: FileOffset) -> Option<&[u8]> {
        self.binary.bytes_at(self.binary.address_of(offset)?)
    }

    /// The rule for the instruction that holds `offset`. `returned_to` says that the frame will go
    /// on with the next byte, and not with this one.
    pub fn rule(
        &self,
        offset: FileOffset,
        returned_to: bool,
        context: &mut UnwindContext<usize>,
    ) -> Rule {
        let Some(ElfAddress(within)) = self.binary.address_of(offset) else {
            return Rule::Unknown(Cut::NoTables);
        };
        let next = within.wrapping_add(returned_to.into());
        let rule = match self.tables.function_at(&self.binary, within) {
            Some(function) => function
                .row(within, context)
                .map_or(Rule::Unknown(Cut::BadTables), Rule::from_table),
            None => self.rule_without_tables(next, returned_to),
        };
        let preceding = || arch::preceding(&|address| self.code(address), next);
        if !returned_to || rule.is_signal() || preceding() != Some(Preceding::Other) {
            return rule;
        }
        // `makecontext` plants a function's first address, and Go its second.
        match self.tables.function_at(&self.binary, next) {
            Some(function) if function.range().start >= within => Rule::Planted,
            _ => Rule::Invalid(Cut::BadTables),
        }
    }

    fn rule_without_tables(&self, next: u64, returned_to: bool) -> Rule {
        let code = |address| self.code(address);
        // A library's entry point may be just the start of its code.
        let at_entry = self.entry != 0 && next.wrapping_sub(self.entry) < ENTRY_CODE_BYTES;
        if at_entry && !self.returns_from(self.entry, false) {
            return Rule::Outermost;
        }
        arch::find_exit(&code, next, returned_to)
            .map_or(Rule::Unknown(Cut::NoTables), Rule::from_exit)
    }

    fn returns_from(&self, address: u64, returned_to: bool) -> bool {
        let exit = arch::find_exit(&|address| self.code(address), address, returned_to);
        matches!(exit, Some(Exit::Return(_)))
    }

    /// About the call whose last byte is at `offset`.
    pub fn call(&self, offset: FileOffset) -> Option<Call> {
        let within = self.binary.address_of(offset)?.0;
        let (next, code) = (within.checked_add(1)?, |address| self.code(address));
        match arch::preceding(&code, next)? {
            Preceding::DirectCall(callee) if !arch::is_stub(self.code(callee)?) => {
                self.tables.function_at(&self.binary, callee).map(|_| Call::OfDescribedFunction)
            }
            Preceding::IndirectCall if self.holds_c_library => {
                let function = match self.tables.function_at(&self.binary, within) {
                    Some(function) => {
                        let range = function.range();
                        let length = Some(range.end - range.start)
                            .filter(|length| *length <= MAX_START_FUNCTION_BYTES)?;
                        Some(self.code(range.start)?.get(..length as usize)?)
                    }
                    None if self.returns_from(next, true) => return None,
                    None => None,
                };
                arch::runs_main_or_thread(&code, next, function).then_some(Call::OfMainOrThread)
            }
            _ => None,
        }
    }
}
