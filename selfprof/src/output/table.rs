//! Tables as text that fits the terminal, as Markdown, and as CSV.

use std::io::{self, Write};

use selfprof_core::symbol::ShortNames;

use super::text::{columns, room_for_name};
use super::{Output, fit, fit_end, in_markdown, printable, terminal_width};

const GAP: usize = 2;
const NARROWEST_NAME: usize = 8;
/// The columns of these names hold functions, whose names have their own way of getting shorter.
const FUNCTION_COLUMNS: [&str; 2] = ["symbol", "function"];
/// A remark that has less room than this says nothing.
const NARROWEST_REMARK: usize = 12;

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
    /// By row: what follows its last cell.
    remarks: Vec<String>,
}

impl Table {
    pub fn new<T: Into<String>>(columns: impl IntoIterator<Item = (T, Align)>) -> Self {
        let (header, aligns) =
            columns.into_iter().map(|(name, align)| (name.into(), align)).unzip();
        Self { aligns, rows: vec![header], lines: Vec::new(), remarks: Vec::new() }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    /// Adds a line below the last row, across all columns. CSV leaves it out.
    pub fn push_line(&mut self, line: String) {
        self.lines.push((self.rows.len() - 1, line));
    }

    /// Adds words right after the last cell of the last row. CSV leaves them out.
    pub fn push_remark(&mut self, remark: &str) {
        self.remarks.resize(self.rows.len() - 1, String::new());
        self.remarks.push(format!("{:GAP$}{}", "", printable(remark)));
    }

    fn is_of_functions(&self, column: usize) -> bool {
        FUNCTION_COLUMNS.contains(&&*self.rows[0][column])
    }

    fn remark(&self, row: usize) -> &str {
        self.remarks.get(row).map_or("", String::as_str)
    }

    /// The rows, with the names of functions within `widths`.
    fn with_short_names(&self, widths: &[usize], room: usize) -> Vec<Vec<String>> {
        let mut rows = self.rows.clone();
        for column in (0..widths.len()).filter(|column| self.is_of_functions(*column)) {
            let rest = room.saturating_sub(widths[..column].iter().map(|width| width + GAP).sum());
            let room_in = |row: usize, name: &str| match column + 1 == widths.len() {
                true => room_for_name(name, rest, self.remark(row)),
                false => usize::MAX,
            };
            let cells = self.rows.iter().map(|row| row.get(column).map(|cell| printable(cell)));
            let cells: Vec<_> = cells.map(Option::unwrap_or_default).collect();
            let names = cells.iter().enumerate().skip(1);
            let short = ShortNames::new(
                names.map(|(row, name)| (&**name, room_in(row, name).min(widths[column]))),
            );
            for (row, name) in rows.iter_mut().zip(&cells).skip(1) {
                row.get_mut(column).into_iter().for_each(|cell| *cell = short.get(name).into());
            }
        }
        rows
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let room = terminal_width();
        let widths = self.widths(room);
        let mut lines = self.lines.iter().peekable();
        let mut line = String::new();
        let shortened = room.map(|room| self.with_short_names(&widths, room));
        let room = room.unwrap_or(usize::MAX);
        for (index, row) in shortened.as_ref().unwrap_or(&self.rows).iter().enumerate() {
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
            let (line, remark) = (line.trim_end(), self.remark(index));
            let left = if remark.is_empty() { 0 } else { room.saturating_sub(columns(line)) };
            let has_room = left >= columns(remark).min(NARROWEST_REMARK);
            writeln!(out, "{line}{}", fit_end(if has_room { remark } else { "" }, left))?;
            while let Some((_, line)) = lines.next_if(|(follows, _)| *follows == index) {
                writeln!(out, "{}", fit_end(&printable(line), room))?;
            }
        }
        Ok(())
    }

    pub fn write_markdown(&self, out: &mut impl Write) -> io::Result<()> {
        let rule = |align: &Align| if *align == Align::Left { ":--" } else { "--:" }.into();
        let rule: Vec<String> = self.aligns.iter().map(rule).collect();
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            // A table is split into cells before anything else is parsed, even a code span.
            let cell =
                |text: &String| in_markdown(text).replace("\\|", "\\\\|").replace('|', "\\|");
            writeln!(out, "| {} |", row.iter().map(cell).collect::<Vec<_>>().join(" | "))?;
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

    /// The widest names give way first; a function's may take twice as much as another.
    fn widths(&self, room: Option<usize>) -> Vec<usize> {
        let natural = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| columns(&printable(cell))).max().unwrap_or(0)
        };
        let natural: Vec<usize> = (0..self.aligns.len()).map(natural).collect();
        let Some(room) = room else { return natural };
        let has_functions = (0..natural.len()).any(|column| self.is_of_functions(column));
        let capped = |cap: usize| -> Vec<usize> {
            let limit = |column: usize| match self.aligns[column] {
                Align::Right => usize::MAX,
                Align::Left if has_functions && !self.is_of_functions(column) => {
                    (cap / 2).max(NARROWEST_NAME)
                }
                Align::Left => cap,
            };
            natural.iter().enumerate().map(|(column, width)| limit(column).min(*width)).collect()
        };
        let gaps = GAP * natural.len().saturating_sub(1);
        let fits = |cap: &usize| capped(*cap).iter().sum::<usize>() + gaps <= room;
        capped((NARROWEST_NAME..=room.saturating_mul(2)).rev().find(fits).unwrap_or(NARROWEST_NAME))
    }
}
