//! Writing finished jobs in the order in which they were made.

use std::io;
use std::sync::mpsc::Receiver;

use tracing::info_span;

use super::queue::Block;
use super::waiting;
use crate::perfdata::{Note, Writer};

pub(super) enum Writing {
    /// A job, which may still be under way.
    Records {
        records: Receiver<Block>,
        commit: bool,
    },
    Notes(Vec<Note>),
    /// Makes what came before readable after a crash.
    Commit,
}

/// Runs until there is no more to write, or to the first error.
pub(super) fn run(mut writer: Writer, writings: Receiver<Writing>) -> io::Result<Writer> {
    let mut uncommitted = false;
    while let Ok(writing) = waiting(|| writings.recv()) {
        let block = match &writing {
            Writing::Records { records, .. } => {
                Some(waiting(|| records.recv()).map_err(io::Error::other)?)
            }
            _ => None,
        };
        let bytes = block.as_ref().map_or(&[][..], |block| &block.bytes);
        let _span = info_span!("record.write", bytes = bytes.len()).entered();
        writer.write_records(bytes)?;
        if let Writing::Notes(notes) = &writing {
            notes.iter().try_for_each(|note| writer.write_note(note))?;
        }
        uncommitted |= !matches!(writing, Writing::Commit);
        if uncommitted && matches!(writing, Writing::Commit | Writing::Records { commit: true, .. })
        {
            writer.commit()?;
            uncommitted = false;
        }
    }
    Ok(writer)
}
