//! What one binary's tables and instructions say about an address.

use std::sync::Arc;

use gimli::UnwindContext;
use object::NativeEndian;
use object::elf::{FileHeader32, FileHeader64, PT_GNU_EH_FRAME, PT_INTERP};
use object::read::elf::{FileHeader, ProgramHeader};

use super::rule::Rule;
use super::tables::{Function, Tables};
use super::{Cut, go};
use crate::address::{ElfAddress, FileOffset};
use crate::arch::{Architecture, Exit, Preceding};
use crate::binary::{Binaries, Binary, ModuleKind};
use crate::process::Module;

/// The most that the assembly at a program's entry point takes. It has no tables in glibc's loader
/// or in musl.
const ENTRY_CODE_BYTES: u64 = 64;

/// The functions that start `main` and threads are far shorter than this.
const MAX_START_FUNCTION_BYTES: u64 = 4096;

/// A function may put off its prologue until its quick paths are done, but not further than this.
const MAX_PROLOGUE_BYTES: u64 = 16 << 10;

/// A binary, as the unwinder sees it.
pub(super) struct Image<A> {
    binary: Arc<Binary>,
    tables: Tables<A>,
    entry: u64,
    holds_c_library: bool,
    /// Whether it is one generated function, which `perf inject` has put in a file of its own.
    is_injected: bool,
    pub holds_python: bool,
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

impl<A: Architecture> Image<A> {
    pub fn open(binaries: &Binaries, module: &Module) -> Result<Self, Cut> {
        if !matches!(module.key.kind, ModuleKind::File | ModuleKind::Vdso) {
            return Err(Cut::NoTables);
        }
        let _phase = tracing::info_span!("record.tables", binary = &*module.name).entered();
        let binary = binaries.open(&module.key).map_err(|_| Cut::NoBinary)?;
        match A::WORD {
            4 => Self::read::<FileHeader32<NativeEndian>>(binary, module),
            _ => Self::read::<FileHeader64<NativeEndian>>(binary, module),
        }
    }

    fn read<Header: FileHeader>(binary: Arc<Binary>, module: &Module) -> Result<Self, Cut> {
        let header = Header::parse(binary.data()).map_err(|_| Cut::Foreign)?;
        let endian = header.endian().map_err(|_| Cut::Foreign)?;
        if header.e_machine(endian).0 != A::ELF_MACHINE {
            return Err(Cut::Foreign);
        }
        let segments = header.program_headers(endian, binary.data()).unwrap_or_default();
        let segment = |kind| segments.iter().find(|segment| segment.p_type(endian) == kind);
        let tables =
            Tables::new(segment(PT_GNU_EH_FRAME).map(|at| ElfAddress(at.p_vaddr(endian).into())));
        let entry: u64 = header.e_entry(endian).into();
        // A program without an interpreter is linked statically, or is musl itself.
        let holds_c_library = (entry != 0 && segment(PT_INTERP).is_none())
            || ["libc.so", "libc-2."].iter().any(|name| module.name.starts_with(name));
        let is_injected = module.name.starts_with("jitted-") && module.name.ends_with(".so");
        // The interpreter exports its main loop, unless it is linked statically.
        let holds_python = module.name.trim_start_matches("lib").starts_with("python")
            || (binary.elf.contents_of(".dynstr")).is_some_and(|names| {
                memchr::memmem::find(names, b"\0_PyEval_EvalFrameDefault\0").is_some()
            });
        Ok(Self { binary, tables, entry, holds_c_library, is_injected, holds_python })
    }

    pub fn binary(&self) -> &Binary {
        &self.binary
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
        if let Some(rule) = go::rule::<A>(&self.binary, within, returned_to) {
            return rule;
        }
        let rule = match self.tables.function_at(&self.binary, within) {
            Some(function) => self.rule_in(&function, within, returned_to, context),
            None if self.is_injected => Rule::Unknown(Cut::NoTables),
            None => self.rule_without_tables(next, returned_to),
        };
        let preceding = || A::preceding(&|address| self.code(address), next);
        if !returned_to
            || self.is_injected
            || rule.is_signal()
            || preceding() != Some(Preceding::Other)
        {
            return rule;
        }
        // `makecontext` plants a function's first address, and some runtimes its second.
        let first_step = if A::LINK_REGISTER.is_some() { 4 } else { 1 };
        match self.tables.function_at(&self.binary, next) {
            Some(function) if function.range().start >= next.saturating_sub(first_step) => {
                Rule::StackBottom
            }
            _ => Rule::Invalid(Cut::BadTables),
        }
    }

    fn rule_in(
        &self,
        function: &Function<A>,
        within: u64,
        returned_to: bool,
        context: &mut UnwindContext<usize>,
    ) -> Rule {
        let Some(row) = function.row(within, context) else { return Rule::Unknown(Cut::BadTables) };
        let (start, next) = (function.range().start, within.wrapping_add(returned_to.into()));
        let code = |address| self.code(address);
        let has_frame = row.has_frame::<A>();
        if let Some(exit) = A::exit_despite_tables(&code, start, next, returned_to, has_frame) {
            return Rule::from_exit::<A>(exit);
        }
        let so_far =
            || self.code(start)?.get(..next.wrapping_sub(start).min(MAX_PROLOGUE_BYTES) as usize);
        Rule::from_table::<A>(row, || so_far().is_some_and(A::sets_frame_pointer))
    }

    fn rule_without_tables(&self, next: u64, returned_to: bool) -> Rule {
        let code = |address| self.code(address);
        // A library's entry point may be just the start of its code.
        let at_entry = self.entry != 0 && next.wrapping_sub(self.entry) < ENTRY_CODE_BYTES;
        let is_described = || self.tables.function_at(&self.binary, self.entry).is_some();
        if at_entry && !is_described() && !self.returns_from(self.entry, false) {
            return Rule::Outermost;
        }
        A::find_exit(&code, next, returned_to)
            .map_or(Rule::Unknown(Cut::NoTables), Rule::from_exit::<A>)
    }

    fn returns_from(&self, address: u64, returned_to: bool) -> bool {
        let exit = A::find_exit(&|address| self.code(address), address, returned_to);
        matches!(exit, Some(Exit::Return(_)))
    }

    /// Whether the call that ends at `next` is one of the function that holds `address`. `None` if
    /// it goes through a register or a stub.
    pub fn calls(&self, next: u64, address: u64) -> Option<bool> {
        let Preceding::DirectCall(callee) = A::preceding(&|at| self.code(at), next)? else {
            return None;
        };
        let function = self.tables.function_at(&self.binary, callee)?.range();
        (!A::is_stub(self.code(callee)?))
            .then_some(function.start < address && address <= function.end)
    }

    /// [`Architecture::frame_size`] at `address`, in the function that holds `within`.
    pub fn frame_size(&self, within: u64, address: u64) -> Option<u64> {
        let function = self.tables.function_at(&self.binary, within)?.range();
        A::frame_size(&|at| self.code(at), function, address)
    }

    /// About the call whose last byte is at `offset`.
    pub fn call(&self, offset: FileOffset) -> Option<Call> {
        let within = self.binary.address_of(offset)?.0;
        let next = within.checked_add(1)?;
        let code = |address| self.code(address);
        match A::preceding(&code, next)? {
            Preceding::DirectCall(callee) if !A::is_stub(self.code(callee)?) => {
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
                A::runs_main_or_thread(&code, next, function).then_some(Call::OfMainOrThread)
            }
            _ => None,
        }
    }
}
