//! A recording in parts, each of which is a whole recording. No record is in two, or in none.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use super::file::{NewFile, Template, WholeFile};
use super::layout::Layout;
use super::notes::{Notes, accounts_within, is_total};
use super::past::Past;
use super::series::next_in_series;
use super::{Destination, Part, Saved, Series, Written};
use crate::capture::{Error, Output, RecordedSpan, ThreadAccount};
use crate::perfdata::{ListedBuildId, Note, Writer};

pub(super) struct Parts {
    series: Series,
    pending_request: u64,
    made: VecDeque<PathBuf>,
    template: Template,
    layout: Layout,
    /// The part that is being written has this name.
    output: PathBuf,
    file: Box<WholeFile>,
    /// The size of what it repeats from earlier parts.
    repeated: u64,
    /// Its span is empty until sampling has begun.
    part: Part,
    past: Past,
    notes: Notes,
}

impl Parts {
    pub fn new(series: Series, template: Template, output: PathBuf, writer: Writer) -> Self {
        let layout = Layout::new(&template.metadata.events);
        Self {
            series,
            pending_request: 0,
            made: VecDeque::new(),
            template,
            part: Part { samples: vec![0; layout.attrs.len()], ..Part::default() },
            layout,
            output,
            repeated: writer.size(),
            file: Box::new(WholeFile::new(writer)),
            past: Past::default(),
            notes: Notes::default(),
        }
    }

    fn switch(&mut self) -> io::Result<()> {
        let start = self.part.span.end;
        let span = RecordedSpan { start, end: start };
        let created = NewFile::create(&Output::Path(self.output.clone()), &self.template);
        let (mut next, mut writer) = created.map_err(io::Error::other)?;
        self.notes.within(span).iter().try_for_each(|note| writer.write_note(note))?;
        writer.write_records(&self.past.records(&self.layout, start))?;
        writer.commit()?;
        self.repeated = writer.size();

        let samples = vec![0; self.layout.attrs.len()];
        let part = std::mem::replace(&mut self.part, Part { span, samples, warning: None });
        let mut full = std::mem::replace(&mut self.file, Box::new(WholeFile::new(writer)));
        full.write_note(&Note::new(&part.span))?;
        let bytes = full.finish(Vec::new())?.bytes;
        let path = next_in_series(&self.output);
        let action = format!("move {} to {}", self.output.display(), path.display());
        let moved = std::fs::rename(&self.output, &path).map_err(Error::failed_to(action));
        next.install().map_err(io::Error::other)?;
        self.series.add(moved.map(|()| Saved::new(path, bytes, part)), &mut self.made);
        Ok(())
    }
}

impl Destination for Parts {
    fn begin(&mut self, time: u64) {
        self.part.span = RecordedSpan { start: time, end: time };
    }

    fn write_records(&mut self, records: &[u8]) -> io::Result<()> {
        for timed in self.layout.records(records) {
            self.part.samples[timed.event] += u64::from(timed.is_sample());
            self.past.follow(&self.layout, &timed);
        }
        self.file.write_records(records)
    }

    fn write_note(&mut self, note: &Note) -> io::Result<()> {
        if let Some(RecordedSpan { end, .. }) = note.get() {
            self.part.span.end = self.part.span.end.max(end);
        }
        self.notes.add(note, self.part.span.end);
        if note.get::<Vec<ThreadAccount>>().is_some() {
            let own = accounts_within(note, RecordedSpan { end: u64::MAX, ..self.part.span });
            return own.iter().try_for_each(|own| self.file.write_note(own));
        }
        if is_total(note) { Ok(()) } else { self.file.write_note(note) }
    }

    fn forget_module(&mut self, module: &str) {
        self.notes.end_module(module, self.part.span.end);
    }

    fn commit(&mut self, until: u64) -> io::Result<()> {
        self.file.commit(until)?;
        let span = &mut self.part.span;
        if span.start == 0 || until <= span.end {
            return Ok(());
        }
        span.end = until;
        self.past.reach(until);
        self.notes.forget(&self.past, until);
        let bytes = self.file.writer.size() - self.repeated;
        let is_due = self.series.is_due(&mut self.pending_request, span.start, until, bytes);
        if is_due { self.switch() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>, build_ids: Vec<ListedBuildId>) -> io::Result<Written> {
        self.file.write_note(&Note::new(&self.part.span))?;
        Ok(Written { part: Some(self.part), ..self.file.finish(build_ids)? })
    }
}
