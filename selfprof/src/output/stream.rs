//! Where results go.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::pager::Pager;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

enum Destination {
    Stream(File),
    Terminal(Pager),
    /// It takes the path's place once it is whole, so a failure loses no earlier file.
    Replacement(tempfile::NamedTempFile, PathBuf),
}

/// A buffered destination. Call [`Output::finish`], which reports what a drop would hide.
pub struct Output(BufWriter<Destination>);

impl Output {
    /// Standard output; on a terminal, what does not fit the screen goes through a pager.
    pub fn stdout() -> io::Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        Ok(Self::of(match stdout.is_terminal() {
            true => Destination::Terminal(Pager::new(stdout)),
            false => Destination::Stream(stdout),
        }))
    }

    /// Standard error, for a result that must stay out of a workload's output.
    pub fn stderr() -> io::Result<Self> {
        Ok(Self::of(Destination::Stream(io::stderr().as_fd().try_clone_to_owned()?.into())))
    }

    /// The file at `path`, or standard output for `-`.
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::stdout()?);
        }
        let destination = if path.metadata().is_ok_and(|metadata| !metadata.is_file())
            || path.starts_with("/dev")
        {
            File::create(path).map(Destination::Stream)
        } else {
            let mut builder = tempfile::Builder::new();
            builder.prefix(".selfprof-").permissions(Permissions::from_mode(0o666));
            let beside = builder.tempfile_in(path.parent().unwrap_or(path));
            beside
                .inspect(|file| crate::invoker::hand_over(file.as_file()))
                .map(|file| Destination::Replacement(file, path.into()))
                .map_err(|error| error.kind().into())
        };
        let advice = || format!("cannot write {}; name another file", path.display());
        Ok(Self::of(destination.with_context(advice)?))
    }

    fn of(destination: Destination) -> Self {
        Self(BufWriter::with_capacity(64 << 10, destination))
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self.0.get_ref(), Destination::Terminal(_))
    }

    /// The style of rows that matter less; none, unless a terminal shows them in colour.
    pub fn quiet_style(&self) -> anstyle::Style {
        let has_colour =
            anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        let plain = anstyle::Style::new();
        if self.is_terminal() && has_colour { plain.dimmed() } else { plain }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()?;
        match self.0.into_inner()? {
            Destination::Replacement(file, path) => {
                file.persist(path).map(drop).map_err(|error| error.error)
            }
            _ => Ok(()),
        }
    }
}

impl Destination {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Stream(file) => file,
            Self::Terminal(pager) => pager,
            Self::Replacement(file, _) => file.as_file_mut(),
        }
    }

    /// Names the file that the user asked for, in place of the one that is to replace it.
    fn explain(&self, error: io::Error) -> io::Error {
        let Self::Replacement(_, path) = self else { return error };
        let message =
            format!("cannot write {}: {error}; make room, or name another file", path.display());
        io::Error::new(error.kind(), message)
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes).map_err(|error| self.explain(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
