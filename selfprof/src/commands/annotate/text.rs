//! An annotation's rows on a terminal.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use selfprof_core::analysis::annotate::{Row, RowKind};
use unicode_width::UnicodeWidthStr;

use crate::output::{Output, fit, printable, terminal_width};

const PROSE_WIDTH: usize = 100;
const HOT: f64 = 0.2;
const WARM: f64 = 0.05;

pub fn print(rows: &[Row]) -> io::Result<()> {
    let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
    let room = terminal_width().unwrap_or(usize::MAX);
    let mut out = Output::stdout()?;
    for row in rows {
        let text = printable(&row.text);
        let style = if has_colour { style_of(row) } else { Style::new() };
        match row.kind {
            RowKind::Note => writeln!(out, "{}", wrap(&text, room.min(PROSE_WIDTH)))?,
            RowKind::Heading => writeln!(out, "{style}{}{style:#}", fit(&text, room))?,
            _ => writeln!(out, "{style}{}{style:#}", cut(&text, room))?,
        }
    }
    out.finish()
}

fn style_of(row: &Row) -> Style {
    match row.kind {
        RowKind::Heading => Style::new().bold(),
        RowKind::Source => AnsiColor::Cyan.on_default(),
        RowKind::Block | RowKind::Fold => Style::new().dimmed(),
        _ if row.heat >= HOT => AnsiColor::Red.on_default().bold(),
        _ if row.heat >= WARM => AnsiColor::Yellow.on_default(),
        _ => Style::new(),
    }
}

/// Drops the end of a row, since its figures stand at the start.
fn cut(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.into();
    }
    let mut used = 1;
    let fits = |letter: &char| {
        used += unicode_width::UnicodeWidthChar::width(*letter).unwrap_or(0);
        used <= room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Breaks prose between words, and indents the lines after the first.
fn wrap(text: &str, room: usize) -> String {
    let (mut wrapped, mut used) = (String::new(), 0);
    for word in text.split(' ') {
        let (gap, start) = match used {
            0 => ("", 0),
            _ if used + 1 + word.width() > room => ("\n  ", 2),
            _ => (" ", used + 1),
        };
        wrapped.extend([gap, word]);
        used = start + word.width();
    }
    wrapped
}
