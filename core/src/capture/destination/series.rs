//! The numbered files that a recorder leaves beside its output while it goes on.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use super::Part;
use super::file::folder_of;
use crate::capture::Error;

/// When the next of `OUTPUT.1`, `OUTPUT.2`, … is due, and who is told of it.
#[derive(Clone, Copy)]
pub struct Series {
    /// The time of a request for the next, or 0. A signal handler may set it.
    pub requested: &'static AtomicU64,
    /// It is also due after so long.
    pub every: Option<Duration>,
    /// Or at this size.
    pub bytes: Option<u64>,
    /// The recorder removes the oldest that it made beyond so many.
    pub max_files: Option<usize>,
    /// Is called for each file. A failure does not end the recording.
    pub tell: fn(Result<Saved, Error>),
}

/// A part of a recording that has been saved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Saved {
    /// Its file.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// The time that it covers.
    pub length: Duration,
    /// Those of all events.
    pub samples: u64,
    /// Why it covers less than was asked.
    pub warning: Option<String>,
}

impl Saved {
    pub(super) fn new(path: PathBuf, bytes: u64, Part { span, samples, warning }: Part) -> Self {
        let length = Duration::from_nanos(span.end.saturating_sub(span.start));
        Self { path, bytes, length, samples: samples.iter().sum(), warning }
    }
}

impl Series {
    /// Whether a file is due once the records have reached `time`, if the last was at `since` and
    /// there are `bytes` for the next. This takes the request.
    pub(super) fn is_due(&self, since: u64, time: u64, bytes: u64) -> bool {
        let served = |asked| (1..=time).contains(&asked).then_some(0);
        self.requested.fetch_update(SeqCst, SeqCst, served).is_ok()
            || self
                .every
                .is_some_and(|every| time.saturating_sub(since) as u128 >= every.as_nanos())
            || self.bytes.is_some_and(|limit| bytes >= limit)
    }

    /// Tells of a new file, and removes the oldest of those `made` if they are too many.
    pub(super) fn add(&self, saved: Result<Saved, Error>, made: &mut VecDeque<PathBuf>) {
        if let (Ok(saved), Some(most)) = (&saved, self.max_files) {
            made.push_back(saved.path.clone());
            // One that somebody has fetched meanwhile is no concern.
            made.drain(..made.len().saturating_sub(most))
                .for_each(|old| _ = std::fs::remove_file(old));
        }
        (self.tell)(saved);
    }
}

/// `output` with a number above all that are there, so that none of an earlier run is lost.
pub(super) fn next_in_series(output: &Path) -> PathBuf {
    let files = folder_of(output).read_dir().into_iter().flatten().flatten();
    let numbers = files.filter_map(|file| {
        let name = PathBuf::from(file.file_name());
        let is_ours = name.file_stem() == output.file_name();
        // perf's own files end in a date and a time, which this does not take for a number.
        name.extension().filter(|_| is_ours)?.to_str()?.parse::<u32>().ok()
    });
    output.with_added_extension((u64::from(numbers.max().unwrap_or(0)) + 1).to_string())
}

pub(super) fn no_names_beside(output: &str) -> Error {
    Error::Impossible(format!(
        "{output} is a stream, so no numbered files can be made beside it; name a file with -o"
    ))
}
