//! Why a recording cannot be read.

use std::io;

use crate::event::{Malformed, RecordKind};

/// Why a recording cannot be read. The texts are meant to follow the input's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// Nothing is at the path.
    #[error("no such file; make one with `selfprof record -- COMMAND`, or name another with -i")]
    NotFound,
    /// This user may not read it.
    #[error(
        "permission denied; recordings are private, so read it as its owner or have it chown'ed"
    )]
    Denied,
    /// A directory that holds no recording.
    #[error("this is a directory, and not one made by `perf record --threads`; name a file in it")]
    Directory,
    /// It holds no bytes.
    #[error("it is empty; the recorder wrote nothing, so record again and read its messages")]
    Empty,
    /// It holds text.
    #[error(
        "this is text, not a recording; give the perf.data file itself, not what `perf script` or \
         `perf report` printed"
    )]
    Text,
    /// It holds something else.
    #[error("this is not a recording: it does not start with `PERFILE2`; check the file's name")]
    Foreign,
    /// It ends before its events are described.
    #[error(
        "it ends at byte {0}, inside its header, so nothing can be read; copy or record it again"
    )]
    CutHeader(u64),
    /// A part other than a record is damaged.
    #[error("its {part} at offset {offset:#x} is damaged: {cause}; copy or record it again")]
    Section {
        /// Which part.
        part: &'static str,
        /// Where it starts.
        offset: u64,
        /// What is wrong.
        cause: Malformed,
    },
    /// A record is damaged.
    #[error(
        "the {kind} record at offset {offset:#x} is damaged: {cause}; copy or record the file again, \
         or keep what precedes the damage with `head -c {offset}`"
    )]
    Record {
        /// Its type.
        kind: RecordKind,
        /// Where it starts; for a compressed one, where the record that ends it starts.
        offset: u64,
        /// What is wrong.
        cause: Malformed,
    },
    /// It is past a stated limit.
    #[error("it is past a limit: {0}; record fewer events or for a shorter time")]
    Limit(&'static str),
    /// The system failed to deliver its bytes.
    #[error("reading it failed: {0}")]
    Io(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound,
            io::ErrorKind::PermissionDenied => Self::Denied,
            _ => Self::Io(error),
        }
    }
}
