//! Where results go.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::Context;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

/// A buffered destination. Call [`Output::finish`], which reports what a drop would hide.
pub struct Output(BufWriter<File>);

impl Output {
    pub fn stdout() -> io::Result<Self> {
        Ok(Self::of(io::stdout().as_fd().try_clone_to_owned()?.into()))
    }

    /// The file at `path`, or standard output for `-`.
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::stdout()?);
        }
        let advice = || format!("cannot write {}; name another file with -o", path.display());
        Ok(Self::of(File::create(path).with_context(advice)?))
    }

    fn of(file: File) -> Self {
        Self(BufWriter::with_capacity(64 << 10, file))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn print_json(document: &impl serde::Serialize) -> io::Result<()> {
    let mut out = Output::stdout()?;
    serde_json::to_writer_pretty(&mut out, document)?;
    writeln!(out)?;
    out.finish()
}
