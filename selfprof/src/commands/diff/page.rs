//! A page of lines and tables, for the terminal or for a pull request.

use std::io::{self, Write};

use super::DiffFormat;
use super::headline::Headline;
use crate::output::{Align, Output, Table, in_markdown, printable};

pub struct Page {
    out: Output,
    is_markdown: bool,
}

impl Page {
    pub fn new(format: DiffFormat) -> io::Result<Self> {
        Ok(Self { out: Output::stdout()?, is_markdown: format == DiffFormat::Markdown })
    }

    pub fn is_markdown(&self) -> bool {
        self.is_markdown
    }

    /// A paragraph, which is a list in Markdown.
    pub fn lines(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
        for line in lines {
            if self.is_markdown {
                let words: Vec<_> = line.as_ref().split(' ').map(in_markdown).collect();
                writeln!(self.out, "- {}", words.join(" "))?;
            } else {
                writeln!(self.out, "{}", printable(line.as_ref()))?;
            }
        }
        Ok(())
    }

    /// The sentences with which a page opens.
    pub fn headline(&mut self, headline: &Headline) -> io::Result<()> {
        for (index, sentence) in
            [&headline.sentence].into_iter().chain(&headline.details).enumerate()
        {
            let words = || sentence.split(' ').map(in_markdown).collect::<Vec<_>>().join(" ");
            match (self.is_markdown, index) {
                (true, 0) => writeln!(self.out, "**{}**", words())?,
                (true, _) => writeln!(self.out, "{}", words())?,
                (false, _) => writeln!(self.out, "{}", printable(sentence))?,
            }
        }
        self.gap()
    }

    pub fn gap(&mut self) -> io::Result<()> {
        writeln!(self.out)
    }

    /// Lines whose spacing matters.
    pub fn verbatim(&mut self, lines: &[String]) -> io::Result<()> {
        let indent = if self.is_markdown { "    " } else { "" };
        lines.iter().try_for_each(|line| writeln!(self.out, "{indent}{}", printable(line)))
    }

    pub fn table(
        &mut self,
        columns: Vec<(String, Align)>,
        rows: Vec<Vec<String>>,
    ) -> io::Result<()> {
        let mut table = Table::new(columns);
        rows.into_iter().for_each(|row| table.push(row));
        match self.is_markdown {
            true => table.write_markdown(&mut self.out),
            false => table.write_text(&mut self.out),
        }
    }

    /// A pull request shows no standard error, so its page ends with the warnings.
    pub fn finish(mut self, warnings: &[String]) -> io::Result<()> {
        if self.is_markdown && !warnings.is_empty() {
            writeln!(self.out, "\nWarnings:\n")?;
            self.lines(warnings)?;
        }
        self.out.finish()
    }
}
