//! A flight recorder: it keeps the last seconds, and writes them on request and at the end.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::thread::JoinHandle;

use super::file::{NewFile, Template};
use super::history::{History, HistoryWriter};
use super::series::{next_in_series, no_names_beside};
use super::{Destination, Series, Written};
use crate::capture::cost::Meter;
use crate::capture::pipeline::{join, spawn};
use crate::capture::{Error, Output};
use crate::perfdata::{ListedBuildId, Note, Writer};

pub(super) struct LastSeconds {
    history_writer: HistoryWriter,
    series: Series,
    template: Template,
    output: Place,
    meter: Meter,
    /// When sampling began, or the last file ended.
    since: Option<u64>,
    pending_request: u64,
    /// One file is written at a time, on a thread of its own. It returns the files that were made.
    saving: Option<JoinHandle<VecDeque<PathBuf>>>,
}

enum Place {
    /// The file is made at the end, so that a recorder that is killed leaves nothing behind.
    File(PathBuf),
    Stream(String, Box<Writer>),
}

impl LastSeconds {
    /// `file` has shown that the output can be written.
    pub fn new(
        history: History,
        series: Series,
        template: Template,
        file: NewFile,
        writer: Writer,
    ) -> Self {
        let output = match file.path() {
            Some(path) => Place::File(path.into()),
            None => Place::Stream(file.name, writer.into()),
        };
        let history_writer = HistoryWriter::new(history, template.clone());
        Self {
            history_writer,
            series,
            template,
            output,
            meter: Meter::start(),
            since: None,
            pending_request: 0,
            saving: None,
        }
    }

    fn save_if_due(&mut self, time: u64) {
        let (series, Some(since)) = (self.series, self.since) else { return };
        if !series.is_due(&mut self.pending_request, since, time, 0) {
            return;
        }
        self.since = Some(time);
        let output = match &self.output {
            Place::File(path) => path.clone(),
            Place::Stream(name, _) => return (series.tell)(Err(no_names_beside(name))),
        };
        let Some(mut window) = self.history_writer.history.latest() else { return };
        window.notes.push(Note::new(&self.meter.read()).into());
        let mut made = self.saving.take().map(join).unwrap_or_default();
        let save = move || {
            let _span = tracing::info_span!("record.write").entered();
            series.add(window.save(&next_in_series(&output)), &mut made);
            made
        };
        let failed = |cause| (series.tell)(Err(Error::failed_to("start a thread to write")(cause)));
        self.saving = spawn("save", save).map_err(failed).ok();
    }
}

impl Destination for LastSeconds {
    fn begin(&mut self, time: u64) {
        self.since = Some(time);
        self.history_writer.begin(time);
    }

    fn write_records(&mut self, records: &[u8]) -> io::Result<()> {
        self.history_writer.write_records(records)
    }

    fn write_note(&mut self, note: &Note) -> io::Result<()> {
        self.history_writer.write_note(note)
    }

    fn forget_module(&mut self, module: &str) {
        self.history_writer.forget_module(module);
    }

    fn commit(&mut self, until: u64) -> io::Result<()> {
        self.history_writer.commit(until)?;
        if self.saving.as_ref().is_none_or(JoinHandle::is_finished) {
            self.save_if_due(self.history_writer.settled());
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, build_ids: Vec<ListedBuildId>) -> io::Result<Written> {
        self.history_writer.close();
        self.series.every = None;
        self.save_if_due(u64::MAX);
        self.saving.take().map(join);
        let window = self.history_writer.history.latest().ok_or(io::ErrorKind::UnexpectedEof)?;
        let (bytes, part) = match self.output {
            Place::Stream(_, writer) => window.write(*writer, build_ids)?,
            Place::File(path) => {
                let created = NewFile::create(&Output::Path(path), &self.template);
                let (mut file, writer) = created.map_err(io::Error::other)?;
                let written = window.write(writer, build_ids);
                file.install().map_err(io::Error::other)?;
                written?
            }
        };
        Ok(Written { bytes, part: Some(part) })
    }
}
