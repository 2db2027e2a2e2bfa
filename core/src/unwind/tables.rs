//! Finds the row for an address in a binary's `.eh_frame` or `.debug_frame`.

use std::cell::OnceCell;
use std::marker::PhantomData;
use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice,
    FrameDescriptionEntry, NativeEndian, ParsedEhFrameHdr, RegisterRule, UnwindContext,
    UnwindExpression, UnwindSection,
};

use super::rule::{Formula, Recovery, Row};
use crate::address::ElfAddress;
use crate::arch::Architecture;
use crate::binary::Binary;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Rows are cached with their expressions, of which real ones have a few dozen bytes.
const MAX_EXPRESSION_BYTES: usize = 256;

/// The first address of each function and the offset of its entry, in order.
type Index = Vec<(u64, usize)>;

/// What has been learnt about the tables of one binary.
pub(super) struct Tables<A> {
    /// Where `.eh_frame_hdr` is loaded.
    header: Option<ElfAddress>,
    eh_frame_index: OnceCell<Index>,
    debug_frame_index: OnceCell<Index>,
    architecture: PhantomData<A>,
}

/// The entry of one function.
pub(super) struct Function<'a, A> {
    entry: FrameDescriptionEntry<Bytes<'a>>,
    section: Section<'a>,
    bases: BaseAddresses,
    architecture: PhantomData<A>,
}

enum Section<'a> {
    Eh(EhFrame<Bytes<'a>>),
    Debug(DebugFrame<Bytes<'a>>),
}

impl<A: Architecture> Tables<A> {
    pub fn new(header: Option<ElfAddress>) -> Self {
        Self {
            header,
            eh_frame_index: OnceCell::new(),
            debug_frame_index: OnceCell::new(),
            architecture: PhantomData,
        }
    }

    pub fn function_at<'a>(&self, binary: &'a Binary, address: u64) -> Option<Function<'a, A>> {
        self.in_eh_frame(binary, address).or_else(|| self.in_debug_frame(binary, address))
    }

    fn header<'a>(&self, binary: &'a Binary) -> Option<ParsedEhFrameHdr<Bytes<'a>>> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(self.header?.0);
        EhFrameHdr::new(binary.bytes_at(self.header?)?, NativeEndian)
            .parse(&bases, A::WORD as u8)
            .ok()
    }

    fn in_eh_frame<'a>(&self, binary: &'a Binary, address: u64) -> Option<Function<'a, A>> {
        let header = self.header(binary);
        let (start, bytes) = match &header {
            Some(header) => {
                let start = ElfAddress(header.eh_frame_ptr().direct().ok()?);
                (start, binary.bytes_at(start)?)
            }
            None => binary.section(".eh_frame")?,
        };
        let bases = BaseAddresses::default()
            .set_eh_frame(start.0)
            .set_eh_frame_hdr(self.header.unwrap_or_default().0);
        let mut section = EhFrame::new(bytes, NativeEndian);
        section.set_vendor(A::DWARF_VENDOR);
        section.set_address_size(A::WORD as u8);
        let offset = match header.as_ref().and_then(ParsedEhFrameHdr::table) {
            Some(table) => table.pointer_to_offset(table.lookup(address, &bases).ok()?).ok()?.0,
            None => look_up(self.eh_frame_index.get_or_init(|| index(&section, &bases)), address)?,
        };
        let entry = entry_at(&section, &bases, offset, address)?;
        Some(Function { entry, section: Section::Eh(section), bases, architecture: PhantomData })
    }

    fn in_debug_frame<'a>(&self, binary: &'a Binary, address: u64) -> Option<Function<'a, A>> {
        let mut section = DebugFrame::new(binary.section(".debug_frame")?.1, NativeEndian);
        section.set_vendor(A::DWARF_VENDOR);
        section.set_address_size(A::WORD as u8);
        let bases = BaseAddresses::default();
        let offset =
            look_up(self.debug_frame_index.get_or_init(|| index(&section, &bases)), address)?;
        let entry = entry_at(&section, &bases, offset, address)?;
        Some(Function { entry, section: Section::Debug(section), bases, architecture: PhantomData })
    }
}

fn index<'a, S: UnwindSection<Bytes<'a>>>(section: &S, bases: &BaseAddresses) -> Index {
    let (mut entries, mut index) = (section.entries(bases), Index::new());
    while let Ok(Some(entry)) = entries.next() {
        // The entries of functions that the linker dropped stay behind, at address zero.
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(S::cie_from_offset)
            && entry.initial_address() != 0
            && entry.len() != 0
        {
            index.push((entry.initial_address(), entry.offset()));
        }
    }
    index.sort_unstable();
    index
}

fn look_up(index: &Index, address: u64) -> Option<usize> {
    Some(index[..index.partition_point(|(start, _)| *start <= address)].last()?.1)
}

fn entry_at<'a, S: UnwindSection<Bytes<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    offset: usize,
    address: u64,
) -> Option<FrameDescriptionEntry<Bytes<'a>>> {
    let entry = section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
    entry.contains(address).then_some(entry)
}

impl<'a, A: Architecture> Function<'a, A> {
    /// The entry for `address` in the `.eh_frame` of the generated function at `code`, and the
    /// address as that entry states it. The tables count as if they followed the code, but not all
    /// runtimes get that right, so a single entry is taken to begin with the code.
    pub fn of_generated(bytes: &'a [u8], code: &Range<u64>, address: u64) -> Option<(Self, u64)> {
        let mut section = EhFrame::new(bytes, NativeEndian);
        section.set_vendor(A::DWARF_VENDOR);
        section.set_address_size(A::WORD as u8);
        let size = (code.end - code.start).checked_next_multiple_of(8)?;
        let bases = BaseAddresses::default().set_eh_frame(code.start.wrapping_add(size));
        let index = index(&section, &bases);
        let address = match index[..] {
            [(start, _)] => start.checked_add(address - code.start)?,
            _ => address,
        };
        let entry = entry_at(&section, &bases, look_up(&index, address)?, address)?;
        Some((
            Self { entry, section: Section::Eh(section), bases, architecture: PhantomData },
            address,
        ))
    }

    pub fn range(&self) -> Range<u64> {
        self.entry.initial_address()..self.entry.end_address()
    }

    /// The row for `address`, unless the entry is damaged.
    pub fn row(&self, address: u64, context: &mut UnwindContext<usize>) -> Option<Row> {
        match &self.section {
            Section::Eh(section) => self.row_in(section, address, context),
            Section::Debug(section) => self.row_in(section, address, context),
        }
    }

    fn row_in(
        &self,
        section: &impl UnwindSection<Bytes<'a>>,
        address: u64,
        context: &mut UnwindContext<usize>,
    ) -> Option<Row> {
        let row =
            self.entry.unwind_info_for_address(section, &self.bases, context, address).ok()?;
        let expression = |expression: &UnwindExpression<usize>| {
            let bytes = expression.get(section).ok()?.0.slice();
            (bytes.len() <= MAX_EXPRESSION_BYTES).then(|| Formula::Expression(bytes.into()))
        };
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                Formula::FromRegister(register.0, *offset)
            }
            CfaRule::Expression(cfa) => expression(cfa)?,
        };
        let return_column = self.entry.cie().return_address_register();
        let mut registers = Vec::new();
        for (column, rule) in row.registers() {
            let register = if *column == return_column { A::RETURN_ADDRESS } else { column.0 };
            let recovery = match rule {
                _ if register > A::RETURN_ADDRESS => continue,
                RegisterRule::SameValue => Recovery::Is(Formula::FromRegister(column.0, 0)),
                RegisterRule::Register(other) => Recovery::Is(Formula::FromRegister(other.0, 0)),
                RegisterRule::Offset(offset) => Recovery::SavedAt(Formula::FromCfa(*offset)),
                RegisterRule::ValOffset(offset) => Recovery::Is(Formula::FromCfa(*offset)),
                RegisterRule::Expression(at) => Recovery::SavedAt(expression(at)?),
                RegisterRule::ValExpression(value) => Recovery::Is(expression(value)?),
                _ => Recovery::Lost,
            };
            registers.push((register, recovery));
        }
        Some(Row { cfa, registers, signal: self.entry.is_signal_trampoline() })
    }
}
