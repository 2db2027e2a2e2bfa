//! The table of functions that every Go program keeps for its own tracebacks, even when stripped:
//! `.gopclntab`, in each layout since Go 1.2.

mod function;
mod locate;

use std::ops::Range;

pub(crate) use function::GoFunction;
use object::{Endian, Endianness};

use super::Bytes;

const MAX_NAME_BYTES: usize = 4096;

/// The release that introduced a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Layout {
    Go2,
    Go16,
    Go18,
    Go20,
}

pub(crate) struct GoTable {
    bytes: Bytes,
    endian: Endianness,
    layout: Layout,
    /// Instructions are multiples of this long.
    quantum: u64,
    pointer_size: usize,
    functions: usize,
    /// What the entries of functions count from.
    text: u64,
    parts: Parts,
    /// What the trees of inlined calls are in.
    function_data: Option<Bytes>,
}

/// Where each part of the table starts.
#[derive(Default)]
struct Parts {
    names: usize,
    units: usize,
    files: usize,
    values: usize,
    /// Pairs of a function's entry and the offset of its record, which counts from `records`.
    index: usize,
    records: usize,
}

impl GoTable {
    /// Reads the header at the start of `bytes`.
    fn parse(bytes: Bytes, endian: Endianness) -> Option<Self> {
        let &[a, b, c, d, 0, 0, quantum @ (1 | 2 | 4), pointer_size @ (4 | 8)] =
            bytes.first_chunk()?
        else {
            return None;
        };
        let layout = match endian.read_u32([a, b, c, d]) {
            0xffff_fffb => Layout::Go2,
            0xffff_fffa => Layout::Go16,
            0xffff_fff0 => Layout::Go18,
            0xffff_fff1 => Layout::Go20,
            _ => return None,
        };
        let mut table = Self {
            bytes,
            endian,
            layout,
            quantum: quantum.into(),
            pointer_size: pointer_size.into(),
            functions: 0,
            text: 0,
            parts: Parts::default(),
            function_data: None,
        };
        let size = |field: usize| {
            let size = usize::try_from(table.pointer(8 + field * table.pointer_size)?).ok()?;
            (size <= table.bytes.len()).then_some(size)
        };
        let functions = size(0).filter(|count| *count > 0)?;
        let parts = if layout == Layout::Go2 {
            let index = 8 + table.pointer_size;
            let units = table.word(index + (2 * functions + 1) * table.pointer_size)? as usize;
            Parts { index, units, ..Parts::default() }
        } else {
            let first = if layout == Layout::Go16 { 2 } else { 3 };
            let [names, units, files, values, index] = std::array::from_fn(|at| size(first + at));
            let (names, units, files, values, index) = (names?, units?, files?, values?, index?);
            Parts { names, units, files, values, index, records: index }
        };
        (table.functions, table.parts) = (functions, parts);
        if layout >= Layout::Go18 {
            table.text = table.pointer(8 + 2 * table.pointer_size)?;
        }
        // The index ends with the end of the last function.
        let is_sound = table.entry(0)? < table.entry(functions)?
            && table.function(0)?.is_indexed()
            && table.function(functions - 1)?.is_indexed();
        is_sound.then_some(table)
    }

    /// Every function, by address.
    pub fn functions(&self) -> impl Iterator<Item = GoFunction<'_>> {
        (0..self.functions).filter_map(|number| self.function(number))
    }

    pub fn function_at(&self, address: u64) -> Option<GoFunction<'_>> {
        let Range { mut start, mut end } = 0..self.functions;
        while end - start > 1 {
            let middle = start.midpoint(end);
            *(if self.entry(middle)? <= address { &mut start } else { &mut end }) = middle;
        }
        self.function(start).filter(|function| function.range.contains(&address))
    }

    fn function(&self, number: usize) -> Option<GoFunction<'_>> {
        let record = usize::try_from(self.index_field(2 * number + 1)?).ok()?;
        let record = self.parts.records.checked_add(record).filter(|at| *at < self.bytes.len())?;
        Some(GoFunction {
            table: self,
            range: self.entry(number)?..self.entry(number + 1)?,
            record,
        })
    }

    fn entry(&self, number: usize) -> Option<u64> {
        self.text.checked_add(self.index_field(2 * number)?)
    }

    fn index_field(&self, number: usize) -> Option<u64> {
        self.entry_field(self.parts.index + number * self.entry_size())
    }

    fn entry_size(&self) -> usize {
        if self.layout >= Layout::Go18 { 4 } else { self.pointer_size }
    }

    fn entry_field(&self, at: usize) -> Option<u64> {
        number(self.bytes.get(at..)?, self.entry_size(), self.endian)
    }

    fn pointer(&self, at: usize) -> Option<u64> {
        number(self.bytes.get(at..)?, self.pointer_size, self.endian)
    }

    fn word(&self, at: usize) -> Option<u32> {
        Some(self.endian.read_u32(*self.bytes.get(at..)?.first_chunk()?))
    }

    fn text_at(&self, part: usize, offset: u32) -> Option<&[u8]> {
        let rest = self.bytes.get(part.checked_add(offset as usize)?..)?;
        let rest = &rest[..rest.len().min(MAX_NAME_BYTES)];
        Some(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())])
    }
}

/// The number of `size` bytes, 4 or 8, that `bytes` start with.
fn number(bytes: &[u8], size: usize, endian: Endianness) -> Option<u64> {
    match size {
        4 => Some(endian.read_u32(*bytes.first_chunk()?).into()),
        _ => Some(endian.read_u64(*bytes.first_chunk()?)),
    }
}
