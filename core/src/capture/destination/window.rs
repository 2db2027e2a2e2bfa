//! A stretch of a history, which is written as a whole, ordinary recording.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::file::{NewFile, Template};
use super::layout::{Layout, Timed};
use super::past::Past;
use super::series::next_in_series;
use super::{Part, Saved};
use crate::capture::{Error, Output, RecordedSpan};
use crate::event::{Origin, Sample, encode_sample};
use crate::perfdata::{ListedBuildId, Note, ReadError, Reader, RecorderWarning, Writer};

/// Records that came together, and the least and the greatest of their times.
#[derive(Clone, Default)]
pub(super) struct Round {
    pub records: Vec<u8>,
    pub first: u64,
    pub last: u64,
}

impl Round {
    pub fn push(&mut self, timed: &Timed) {
        if self.records.is_empty() {
            (self.first, self.last) = (timed.time, timed.time);
        }
        (self.first, self.last) = (self.first.min(timed.time), self.last.max(timed.time));
        timed.raw.write_to(&mut self.records);
    }
}

/// A stretch of time, with all that is needed to name its samples. It shares its history's memory,
/// and keeps what the history drops meanwhile.
#[derive(Clone)]
pub struct Window {
    pub(super) events: Arc<(Template, Layout)>,
    /// What precedes the rounds, which may reach past the span on both sides.
    pub(super) past: Past,
    pub(super) rounds: Vec<Arc<Round>>,
    pub(super) notes: Vec<Arc<Note>>,
    pub(super) span: RecordedSpan,
    /// The limit on memory, if that is why it begins late.
    pub(super) exceeded_limit: Option<usize>,
    /// Whether it ends with its recording, and so has what is told only at the end.
    pub(super) is_last: bool,
}

impl Window {
    /// When it begins and ends.
    pub fn span(&self) -> RecordedSpan {
        self.span
    }

    /// How long it is.
    pub fn length(&self) -> Duration {
        Duration::from_nanos(self.span.end - self.span.start)
    }

    /// A reader of it as a recording.
    pub fn reader(&self) -> Result<Reader, ReadError> {
        let file = memfd_create("window", MFdFlags::MFD_CLOEXEC).map_err(io::Error::from)?;
        let file = File::from(file);
        let writer = Writer::to_file(file.try_clone()?, self.events.0.metadata.clone(), None)?;
        self.write(writer, Vec::new())?;
        Reader::from_file(file)
    }

    /// Saves it as `path` if there is no such file, and else as the next of `path.1`, `path.2`, ….
    pub fn save_beside(&self, path: &Path) -> Result<Saved, Error> {
        match path.symlink_metadata() {
            Ok(_) => self.save(&next_in_series(path)),
            Err(_) => self.save(path),
        }
    }

    /// The file takes its name only once it is whole.
    pub(super) fn save(&self, path: &Path) -> Result<Saved, Error> {
        let (mut file, writer) = NewFile::create(&Output::Path(path.into()), &self.events.0)?;
        let written = self.write(writer, Vec::new());
        let (bytes, part) = written.map_err(Error::failed_to(format!("write {}", file.name)))?;
        file.install()?;
        Ok(Saved::new(path.into(), bytes, part))
    }

    /// Returns the size, and what it held.
    pub(super) fn write(
        &self,
        mut writer: Writer,
        build_ids: Vec<ListedBuildId>,
    ) -> io::Result<(u64, Part)> {
        let layout = &self.events.1;
        let start = self.span.start;
        let warning = self.exceeded_limit.map(|limit| {
            format!(
                "only the last {:.1} s fitted in the {} kB that may be kept; raise --keep-size, or \
                 lower -F",
                self.length().as_secs_f64(),
                limit >> 10
            )
        });
        let warned = warning.clone().map(|text| Note::new(&RecorderWarning { text }));
        for note in self.notes.iter().map(|note| &**note).chain(&warned) {
            writer.write_note(note)?;
        }
        let mut past = self.past.clone();
        for round in self.rounds.iter().filter(|round| round.first < start) {
            let earlier = layout.records(&round.records).filter(|timed| timed.time < start);
            earlier.for_each(|timed| past.follow(layout, &timed));
        }
        writer.write_records(&past.records(layout, start))?;

        let mut samples = vec![0; layout.attrs.len()];
        let mut out = Vec::new();
        let mut unmarked = 0;
        for round in self.rounds.iter().filter(|round| round.last >= start) {
            out.clear();
            for timed in layout.records(&round.records) {
                if self.copy_part_within(&timed, &mut out) && timed.is_sample() {
                    samples[timed.event] += 1;
                }
            }
            writer.write_records(&out)?;
            // Ends of rounds let a reader sort a little at a time.
            unmarked += out.len();
            if unmarked > 1 << 20 {
                writer.commit()?;
                unmarked = 0;
            }
        }
        writer.write_note(&Note::new(&self.span))?;
        Ok((writer.finish(build_ids)?, Part { span: self.span, samples, warning }))
    }

    /// Returns whether any of the record is within the span.
    fn copy_part_within(&self, timed: &Timed, out: &mut Vec<u8>) -> bool {
        let layout = &self.events.1;
        let start = self.span.start;
        let end = if self.is_last { u64::MAX } else { self.span.end };
        if timed.time < start {
            return false;
        }
        if timed.is_sample()
            && layout.has_stretches[timed.event]
            && let Ok(sample) = layout.decoder.sample(timed.raw, timed.event)
        {
            let time = timed.time.min(end);
            let period = time.saturating_sub(timed.time.saturating_sub(sample.period).max(start));
            let clipped = Sample { origin: Origin { time, ..sample.origin }, period, ..sample };
            return period > 0 && encode_sample(&layout.attrs[timed.event], &clipped, out).is_ok();
        }
        (timed.time < end).then(|| timed.raw.write_to(out)).is_some()
    }
}
