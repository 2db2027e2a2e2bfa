//! Where the commands' output goes, so that it does not bury the result.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use selfprof_core::sys::Stream;

use crate::commands::diff::DiffFormat;
use crate::output::tell;

const LINES_SHOWN: usize = 20;
const BYTES_SHOWN: u64 = 8 << 10;

#[derive(Clone, Copy, clap::Args)]
pub struct OutputFlags {
    /// Discard the commands' output
    #[arg(short, long)]
    quiet: bool,
    /// Show the commands' output at a terminal too, where it is otherwise shown only if one fails
    #[arg(long, conflicts_with = "quiet")]
    show_output: bool,
}

/// The output streams of one run.
pub struct Streams {
    pub stdout: Stream,
    pub stderr: Stream,
    held: Option<File>,
}

impl OutputFlags {
    pub fn streams(self, format: DiffFormat, scratch: &Path) -> io::Result<Streams> {
        let is_watched = io::stdout().is_terminal() || io::stderr().is_terminal();
        let (stdout, stderr, held) = match format {
            _ if self.quiet => (Stream::Null, Stream::Null, None),
            _ if is_watched && !self.show_output => {
                let file = tempfile::tempfile_in(scratch)?;
                let both = Stream::To(Arc::new(file.try_clone()?.into()));
                (both.clone(), both, Some(file))
            }
            DiffFormat::Text => (Stream::Inherit, Stream::Inherit, None),
            _ => (Stream::Stderr, Stream::Inherit, None),
        };
        Ok(Streams { stdout, stderr, held })
    }
}

impl Streams {
    /// Shows the end of what was held back.
    pub fn show_end(&self) -> io::Result<()> {
        let Some(file) = &self.held else { return Ok(()) };
        let length = file.metadata()?.len();
        let mut end = vec![0; length.min(BYTES_SHOWN) as usize];
        let start = length - end.len() as u64;
        file.read_exact_at(&mut end, start)?;
        let lines: Vec<_> = end.split_inclusive(|byte| *byte == b'\n').collect();
        let mut shown = lines[lines.len().saturating_sub(LINES_SHOWN)..].concat();
        if (shown.len() as u64) < length {
            tell("its output ended as follows; --show-output shows all");
        }
        shown.extend(shown.last().filter(|last| **last != b'\n').map(|_| b'\n'));
        io::stderr().write_all(&shown)
    }
}
