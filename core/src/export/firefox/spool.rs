//! Columns of JSON that grow side by side, and are written one after another. They wait in a
//! temporary file, so that memory does not follow their length.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

const MAX_HELD_BYTES: usize = 8 << 20;

#[derive(Clone, Copy)]
pub(super) struct ColumnId(usize);

/// Each value has a comma before it.
#[derive(Default)]
struct Column {
    spilt: Vec<Range<u64>>,
    held: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Spool {
    columns: Vec<Column>,
    held_bytes: usize,
    file: Option<File>,
    file_length: u64,
}

impl Spool {
    pub fn add_column(&mut self) -> ColumnId {
        self.columns.push(Column::default());
        ColumnId(self.columns.len() - 1)
    }

    #[inline]
    pub fn push(&mut self, column: ColumnId, json: &str) {
        let held = &mut self.columns[column.0].held;
        held.push(b',');
        held.extend_from_slice(json.as_bytes());
        self.held_bytes += 1 + json.len();
    }

    #[inline]
    pub fn push_number(&mut self, column: ColumnId, number: u64) {
        self.push(column, itoa::Buffer::new().format(number));
    }

    pub fn is_full(&self) -> bool {
        self.held_bytes > MAX_HELD_BYTES
    }

    /// Moves what it holds to the file.
    pub fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        for column in self.columns.iter_mut().filter(|column| !column.held.is_empty()) {
            let start = self.file_length;
            let held = std::mem::take(&mut column.held);
            file.write_all(&held)?;
            self.file_length += held.len() as u64;
            column.spilt.push(start..self.file_length);
        }
        self.held_bytes = 0;
        Ok(())
    }

    /// Writes a column as an array.
    pub fn write(&self, column: ColumnId, out: &mut impl Write) -> io::Result<()> {
        let Column { spilt, held } = &self.columns[column.0];
        let mut first_comma = 1;
        out.write_all(b"[")?;
        for (range, mut file) in spilt.iter().zip(self.file.iter().cycle()) {
            let start =
                file.seek(SeekFrom::Start(range.start + std::mem::take(&mut first_comma)))?;
            io::copy(&mut file.take(range.end - start), out)?;
        }
        out.write_all(held.get(first_comma as usize..).unwrap_or_default())?;
        out.write_all(b"]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_come_back_whole_and_apart() {
        let mut spool = Spool::default();
        let columns = [(); 3].map(|()| spool.add_column());
        for number in 0..10 {
            spool.push_number(columns[number as usize % 2], number);
            if number % 3 == 0 {
                spool.spill().unwrap();
            }
        }
        let mut text = Vec::new();
        columns.into_iter().for_each(|column| spool.write(column, &mut text).unwrap());
        assert_eq!(text, b"[0,2,4,6,8][1,3,5,7,9][]");
    }
}
