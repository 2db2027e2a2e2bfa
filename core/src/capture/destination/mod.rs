//! Where a recording's records go: to one file, to a series of files, or to a history in memory,
//! from which windows of time are cut.

mod blocks;
mod file;
mod history;
mod last;
mod layout;
mod notes;
mod parts;
mod past;
mod series;
mod window;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::file::NewFile;
use self::file::{Template, WholeFile};
pub use self::history::History;
use self::history::HistoryWriter;
use self::last::LastSeconds;
use self::parts::Parts;
pub use self::series::{Saved, Series};
pub use self::window::Window;
use super::{Error, Options, RecordedSpan};
use crate::binary::Binaries;
use crate::perfdata::{ListedBuildId, Metadata, Note};

/// What a recorder does with its records.
#[derive(Clone, Default)]
pub enum Delivery {
    /// Writes them all to its output.
    #[default]
    Whole,
    /// Keeps the newest in memory. It writes those to the next file of the series whenever that is
    /// due, and to its output at the end.
    Last {
        /// How much time it keeps.
        span: Duration,
        /// How much memory that may take.
        limit: usize,
        /// The files before the last.
        series: Series,
    },
    /// Writes them to its output, which becomes the next file of the series whenever that is due.
    Parts(Series),
    /// Adds them to a history, and has no output. It pins the files that it meets among the
    /// binaries, where a loader finds them though they be deleted or in a container.
    Live(History, Arc<Binaries>),
}

/// The pipeline's end.
pub(super) trait Destination: Send {
    /// Sampling began at `time`, and the output has its name.
    fn begin(&mut self, _time: u64) {}

    /// Takes whole records. They are in time order, but for samples of waits, which come late.
    fn write_records(&mut self, records: &[u8]) -> io::Result<()>;

    fn write_note(&mut self, note: &Note) -> io::Result<()>;

    /// The notes of the module that has this identity are needed for no later record.
    fn forget_module(&mut self, _module: &str) {}

    /// All from before `until` has come, and is to be made readable. This happens several times a
    /// second, even while there are no records.
    fn commit(&mut self, until: u64) -> io::Result<()>;

    fn finish(self: Box<Self>, build_ids: Vec<ListedBuildId>) -> io::Result<Written>;
}

/// What the output holds in the end.
#[derive(Default)]
pub(super) struct Written {
    pub bytes: u64,
    /// If that is not all of the recording.
    pub part: Option<Part>,
}

#[derive(Clone, Default)]
pub(super) struct Part {
    pub span: RecordedSpan,
    /// By event.
    pub samples: Vec<u64>,
    pub warning: Option<String>,
}

impl Delivery {
    /// Whether parts of the recording are read while it goes on, so that a wait cannot be left
    /// untold until it ends.
    pub(super) fn is_live(&self) -> bool {
        !matches!(self, Self::Whole)
    }

    /// Where the recorder pins the binaries that it meets.
    pub(super) fn binaries(&self, options: &Options) -> Arc<Binaries> {
        match self {
            Self::Live(_, binaries) => {
                binaries.unpin_all();
                binaries.clone()
            }
            _ => Arc::new(Binaries::new(options.search.clone())),
        }
    }

    /// Also returns the file that is to be installed once the workload runs.
    pub(super) fn open(
        self,
        options: &Options,
        metadata: Metadata,
    ) -> Result<(NewFile, Box<dyn Destination>), Error> {
        let template = Template { metadata, compression: options.compression };
        let create = || NewFile::create(&options.output, &template);
        Ok(match self {
            Self::Whole => {
                let (file, writer) = create()?;
                (file, Box::new(WholeFile::new(writer)))
            }
            Self::Last { span, limit, series } => {
                let (file, writer) = create()?;
                let history = History::new(span, limit);
                let named = NewFile::none(file.name.clone());
                (named, Box::new(LastSeconds::new(history, series, template, file, writer)))
            }
            Self::Parts(series) => {
                let (file, writer) = create()?;
                let path = file.path().ok_or_else(|| series::no_names_beside(&file.name))?.into();
                (file, Box::new(Parts::new(series, template, path, writer)))
            }
            Self::Live(history, _) => {
                (NewFile::none("memory".into()), Box::new(HistoryWriter::new(history, template)))
            }
        })
    }
}
