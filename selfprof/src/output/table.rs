//! Tables as text that fits the terminal, and as CSV.

use std::io::{self, Write};

use super::text::columns;
use super::{Output, fit, printable, terminal_width};

const GAP: usize = 2;
const NARROWEST_NAME: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    /// For names, which are shortened if the terminal is too narrow.
    Left,
    /// For figures, which never are.
    Right,
}

pub struct Table {
    aligns: Vec<Align>,
    /// The first is the header.
    rows: Vec<Vec<String>>,
    /// Free text, each line with the index of the row that it follows.
    lines: Vec<(usize, String)>,
}

impl Table {
    pub fn new<T: Into<String>>(columns: impl IntoIterator<Item = (T, Align)>) -> Self {
        let (header, aligns) =
            columns.into_iter().map(|(name, align)| (name.into(), align)).unzip();
        Self { aligns, rows: vec![header], lines: Vec::new() }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    /// Adds a line below the last row, across all columns. CSV leaves it out.
    pub fn push_line(&mut self, line: String) {
        self.lines.push((self.rows.len() - 1, line));
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let room = terminal_width();
        let (widths, mut lines) = (self.widths(room), self.lines.iter().peekable());
        let mut line = String::new();
        for (index, row) in self.rows.iter().enumerate() {
            line.clear();
            // Spaces are written only before more text: one long name makes the last column wide.
            let mut spaces = 0;
            for ((cell, width), align) in row.iter().zip(&widths).zip(&self.aligns) {
                let cell = printable(cell);
                let cell = fit(&cell, *width);
                let padding = width.saturating_sub(columns(&cell));
                let (before, after) =
                    if *align == Align::Left { (0, padding) } else { (padding, 0) };
                line.extend(std::iter::repeat_n(' ', spaces + before));
                line.push_str(&cell);
                spaces = after + GAP;
            }
            writeln!(out, "{}", line.trim_end())?;
            while let Some((_, line)) = lines.next_if(|(follows, _)| *follows == index) {
                writeln!(out, "{}", fit(&printable(line), room.unwrap_or(usize::MAX)))?;
            }
        }
        Ok(())
    }

    /// A name that a spreadsheet would run as a formula gets a leading apostrophe.
    pub fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        for row in &self.rows {
            csv.write_record(row.iter().zip(&self.aligns).map(|(cell, align)| {
                let formula =
                    *align == Align::Left && cell.trim_start().starts_with(['=', '+', '-', '@']);
                format!("{}{}", if formula { "'" } else { "" }, printable(cell))
            }))?;
        }
        out.write_all(&csv.into_inner().map_err(io::Error::other)?)
    }

    /// Writes it as CSV to standard output.
    pub fn print_csv(&self) -> io::Result<()> {
        let mut out = Output::stdout()?;
        self.write_csv(&mut out)?;
        out.finish()
    }

    /// The widest names give way first.
    fn widths(&self, room: Option<usize>) -> Vec<usize> {
        let natural = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| columns(&printable(cell))).max().unwrap_or(0)
        };
        let natural: Vec<usize> = (0..self.aligns.len()).map(natural).collect();
        let Some(room) = room else { return natural };
        let capped = |cap: usize| -> Vec<usize> {
            (natural.iter().zip(&self.aligns))
                .map(|(width, align)| if *align == Align::Left { cap.min(*width) } else { *width })
                .collect()
        };
        let gaps = GAP * natural.len().saturating_sub(1);
        let fits = |cap: &usize| capped(*cap).iter().sum::<usize>() + gaps <= room;
        capped((NARROWEST_NAME..=room).rev().find(fits).unwrap_or(NARROWEST_NAME))
    }
}
