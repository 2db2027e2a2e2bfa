//! Giving finished jobs to the destination, in the order in which they were made.

use std::io;
use std::sync::mpsc::Receiver;

use tracing::info_span;

use super::queue::Block;
use super::waiting;
use crate::capture::destination::Destination;
use crate::perfdata::Note;

pub(super) enum Writing {
    /// Sampling began at this time.
    Began(u64),
    /// A job, which may still be under way, and perhaps a commit after it.
    Records {
        records: Receiver<Block>,
        commit: Option<u64>,
    },
    Notes(Vec<Note>),
    /// The module of this identity is in no later record.
    Unmapped(String),
    /// All from before this time has come, and is to be readable after a crash.
    Commit(u64),
}

/// Runs until there is no more to write, or to the first error.
pub(super) fn run(
    mut destination: Box<dyn Destination>,
    writings: Receiver<Writing>,
) -> io::Result<Box<dyn Destination>> {
    while let Ok(writing) = waiting(|| writings.recv()) {
        let block = match &writing {
            Writing::Records { records, .. } => {
                Some(waiting(|| records.recv()).map_err(io::Error::other)?)
            }
            _ => None,
        };
        let bytes = block.as_ref().map_or(&[][..], |block| &block.bytes);
        let _span = info_span!("record.write", bytes = bytes.len()).entered();
        match writing {
            Writing::Began(time) => destination.begin(time),
            Writing::Records { commit, .. } => {
                destination.write_records(bytes)?;
                commit.into_iter().try_for_each(|until| destination.commit(until))?;
            }
            Writing::Notes(notes) => {
                notes.iter().try_for_each(|note| destination.write_note(note))?
            }
            Writing::Unmapped(module) => destination.forget_module(&module),
            Writing::Commit(until) => destination.commit(until)?,
        }
    }
    Ok(destination)
}
