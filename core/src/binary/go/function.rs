//! What Go's table says of one function: its name, and its frame, lines and inlined calls at each
//! address.

use std::ops::Range;

use gimli::{EndianSlice, LittleEndian, Reader};

use super::{GoTable, Layout, number};

/// The fields that follow the entry in a function's record, four bytes each.
const NAME: usize = 0;
const FRAME_SIZES: usize = 3;
const FILES: usize = 4;
const LINES: usize = 5;
const TABLE_COUNT: usize = 6;
const UNIT: usize = 7;

/// Which of a function's further tables numbers its inlined calls, and which datum describes them.
const INLINE_NUMBERS: usize = 2;
const INLINE_TREE: usize = 3;
const MAX_INLINED_FRAMES: usize = 256;

/// The flag of a function that gives the stack pointer any value.
const WRITES_STACK_POINTER: u8 = 2;

pub(crate) struct GoFunction<'a> {
    pub(super) table: &'a GoTable,
    pub range: Range<u64>,
    pub(super) record: usize,
}

/// A function as it was written.
pub(crate) struct GoFrame<'a> {
    pub name: &'a [u8],
    pub file: Option<&'a [u8]>,
    pub line: Option<u32>,
}

impl<'a> GoFunction<'a> {
    pub fn name(&self) -> &'a [u8] {
        let name = self.field(NAME).and_then(|at| self.table.text_at(self.table.parts.names, at));
        name.unwrap_or_default()
    }

    /// How far the stack pointer has moved since the function's entry.
    pub fn frame_size(&self, address: u64) -> Option<u32> {
        self.value(self.field(FRAME_SIZES)?, address)
    }

    /// Whether it may move to another stack. Go says so since 1.17.
    pub fn writes_stack_pointer(&self) -> bool {
        self.flags().is_some_and(|[_, flags, ..]| flags & WRITES_STACK_POINTER != 0)
    }

    /// The frames at `address`, innermost first. Inlined calls are known since Go 1.18.
    pub fn frames(&self, mut address: u64) -> Vec<GoFrame<'a>> {
        let mut frames = Vec::new();
        while frames.len() < MAX_INLINED_FRAMES
            && let Some((name, call)) = self.inlined_call(address)
            && let Some(name) = self.table.text_at(self.table.parts.names, name)
        {
            frames.push(self.frame(name, address));
            address = self.range.start.wrapping_add(call.into());
        }
        frames.push(self.frame(self.name(), address));
        frames
    }

    fn frame(&self, name: &'a [u8], address: u64) -> GoFrame<'a> {
        let line = self.field(LINES).and_then(|lines| self.value(lines, address));
        GoFrame { name, file: self.file(address), line }
    }

    fn file(&self, address: u64) -> Option<&'a [u8]> {
        let table = self.table;
        let unit = if table.layout == Layout::Go2 { 0 } else { self.field(UNIT)? };
        let file = unit.checked_add(self.value(self.field(FILES)?, address)?)? as usize;
        let name = table.word(file.checked_mul(4)?.checked_add(table.parts.units)?)?;
        table.text_at(table.parts.files, name)
    }

    /// Whether the record repeats the entry that the index gave.
    pub(super) fn is_indexed(&self) -> bool {
        let entry = self.table.entry_field(self.record);
        entry.and_then(|entry| entry.checked_add(self.table.text)) == Some(self.range.start)
    }

    /// The offset of the name of the call that is inlined at `address`, and that of an instruction
    /// of its caller.
    fn inlined_call(&self, address: u64) -> Option<(u32, u32)> {
        self.call_in(self.table.function_data.as_ref()?, self.value(self.numbers()?, address)?)
    }

    /// Whether `data` is what the offset of its tree counts from; `None` if it has no tree.
    pub(super) fn has_tree_in(&self, data: &[u8]) -> Option<bool> {
        self.tree()?;
        let table = self.table;
        let starts_name = |name: u32| {
            name > 0 && table.text_at(table.parts.names, name - 1).is_some_and(<[u8]>::is_empty)
        };
        Some(self.call_in(data, 0).is_some_and(|(name, call)| {
            starts_name(name) && self.range.contains(&self.range.start.wrapping_add(call.into()))
        }))
    }

    fn call_in(&self, data: &[u8], call: u32) -> Option<(u32, u32)> {
        let (size, name_at) = if self.table.layout == Layout::Go18 { (20, 12) } else { (16, 4) };
        let at = u64::from(self.tree()?) + u64::from(call) * size + name_at;
        let fields = data.get(usize::try_from(at).ok()?..)?;
        let word = |at| Some(number(fields.get(at..)?, 4, self.table.endian)? as u32);
        Option::zip(word(0), word(4))
    }

    fn numbers(&self) -> Option<u32> {
        let is_there = self.field(TABLE_COUNT)? as usize > INLINE_NUMBERS;
        is_there.then(|| self.field(self.flags_field() + 1 + INLINE_NUMBERS))?
    }

    fn tree(&self) -> Option<u32> {
        let [.., data_count] = self.flags().filter(|_| self.table.layout >= Layout::Go18)?;
        let tables = u8::try_from(self.field(TABLE_COUNT)?).ok()?;
        let tree = self.field(self.flags_field() + 1 + usize::from(tables) + INLINE_TREE)?;
        (usize::from(data_count) > INLINE_TREE && tree != u32::MAX).then_some(tree)
    }

    fn flags(&self) -> Option<[u8; 4]> {
        let bytes = self.table.bytes.get(self.field_at(self.flags_field())..)?;
        bytes.first_chunk().copied().filter(|_| self.table.layout >= Layout::Go16)
    }

    /// The last of the fields that every record has.
    fn flags_field(&self) -> usize {
        if self.table.layout == Layout::Go20 { UNIT + 2 } else { UNIT + 1 }
    }

    fn field(&self, field: usize) -> Option<u32> {
        self.table.word(self.field_at(field))
    }

    fn field_at(&self, field: usize) -> usize {
        self.record + self.table.entry_size() + 4 * field
    }

    /// Looks `address` up in a list of changes, each with the length of code for which it holds.
    /// A negative value means none.
    fn value(&self, list: u32, address: u64) -> Option<u32> {
        let table = self.table;
        let start = table.parts.values.checked_add(list as usize).filter(|_| list != 0)?;
        let mut list = EndianSlice::new(table.bytes.get(start..)?, LittleEndian);
        let mut value = -1_i32;
        let mut end = self.range.start;
        loop {
            let change = list.read_uleb128_u32().ok()?;
            if change == 0 && end != self.range.start {
                return None;
            }
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end = end.checked_add(u64::from(list.read_uleb128_u32().ok()?) * table.quantum)?;
            if address < end {
                return value.try_into().ok();
            }
        }
    }
}
