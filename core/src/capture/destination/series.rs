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
    /// there are `bytes` for the next. A request moves to `pending` until the records reach it, so
    /// that later ones cannot put it off.
    pub(super) fn is_due(&self, pending: &mut u64, since: u64, time: u64, bytes: u64) -> bool {
        if *pending == 0 {
            *pending = self.requested.swap(0, SeqCst);
        }
        let served = |asked| (1..=time).contains(&asked).then_some(0);
        let is_requested = served(*pending).is_some();
        if is_requested {
            *pending = 0;
            let _ = self.requested.fetch_update(SeqCst, SeqCst, served);
        }
        is_requested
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_requests_do_not_put_off_the_first() {
        static REQUESTED: AtomicU64 = AtomicU64::new(0);
        let series =
            Series { requested: &REQUESTED, every: None, bytes: None, max_files: None, tell: drop };
        let mut pending = 0;
        let due = [(100, 20), (150, 70), (200, 120), (0, 170), (0, 220), (0, 270)].map(
            |(asked, reached)| {
                REQUESTED.fetch_max(asked, SeqCst);
                series.is_due(&mut pending, 0, reached, 0)
            },
        );
        assert_eq!(due, [false, false, true, false, true, false]);
    }
}
