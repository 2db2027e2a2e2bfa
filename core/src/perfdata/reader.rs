//! A recording's records in the order in which they are stored.

use super::header::{self, MAX_EVENTS, MAX_IDS, MAX_SECTION, SECTION_TOO_LARGE, TOO_MANY_EVENTS};
use super::metadata::{End, Start};
use super::note::NoteAssembler;
use super::record_stream::{Ending, RecordStream};
use super::{Metadata, Note, ReadError, StoredRecord, features};
use crate::event::{Attr, ByteOrder, Cursor, Decoder, Event, Malformed, RecordKind, Words};

const EVENT_UPDATE_NAME: u64 = 2;
/// How many records of one part of a directory are read before the next part is chosen.
const RECORDS_PER_TURN: u32 = 256;

/// How a recording is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A header, records, and metadata at the end.
    File,
    /// Records alone, which carry the metadata too.
    Pipe,
    /// A file, and one more run of records for each thread of the recorder.
    Directory,
}

/// What was passed over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Skipped {
    /// Records of unknown types.
    pub records: u64,
    /// Unknown features.
    pub features: u64,
    /// Hardware traces, such as Intel PT's.
    pub trace_payloads: u64,
    /// Where text begins that follows the last record.
    pub text_from: Option<u64>,
}

/// Reads a recording once, from start to end.
pub struct Reader {
    pub(super) layout: Layout,
    pub(super) streams: Vec<RecordStream>,
    pub(super) skipped: Skipped,
    pub(super) gap: Option<String>,
    metadata: Metadata,
    revision: u64,
    decoder: Decoder,
    id_count: usize,
    current: usize,
    turn_left: u32,
    assembler: NoteAssembler,
    notes: Vec<Note>,
    notes_were_read_ahead: bool,
    awaits_end_note: bool,
    /// Whether the first record of the kernel's has come, which makes the names of events final.
    started: bool,
    held: Option<StoredRecord>,
}

impl Reader {
    pub(super) fn new(
        layout: Layout,
        metadata: Metadata,
        order: ByteOrder,
        stream: RecordStream,
    ) -> Self {
        Self {
            layout,
            streams: vec![stream],
            skipped: Skipped::default(),
            gap: None,
            decoder: Decoder::new(&metadata.events, order),
            metadata,
            revision: 0,
            id_count: 0,
            current: 0,
            turn_left: 0,
            assembler: NoteAssembler::default(),
            notes: Vec::new(),
            notes_were_read_ahead: false,
            awaits_end_note: false,
            started: false,
            held: None,
        }
    }

    /// How the recording is laid out.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The metadata so far. A pipe or an unfinished file gives it among its first records.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// A number that grows whenever [`Self::metadata`] changes.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The decoder for the events so far.
    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    /// What was passed over so far.
    pub fn skipped(&self) -> Skipped {
        self.skipped
    }

    /// After the last record: where and why the recording ends early, if it does.
    pub fn gap(&self) -> Option<&str> {
        self.gap.as_deref()
    }

    /// The notes that came since the last call.
    pub fn take_notes(&mut self) -> Vec<Note> {
        std::mem::take(&mut self.notes)
    }

    /// Reads on until the metadata is complete, which in a pipe or an unfinished file is at the
    /// kernel's first record. [`Self::next_record`] then starts with that record.
    pub fn read_metadata(&mut self) -> Result<(), ReadError> {
        while !self.started {
            self.held = self.next_record()?.filter(|record| record.kind.is_from_kernel());
        }
        Ok(())
    }

    /// A second reader from the start, if the input can be read twice.
    pub fn fork(&self) -> Option<Self> {
        let mut streams = self.streams.iter().map(RecordStream::fork);
        let metadata = match self.layout {
            Layout::Pipe => Metadata::default(),
            _ => self.metadata.clone(),
        };
        let mut fork = Self::new(self.layout, metadata, self.decoder.order(), streams.next()??);
        fork.streams.extend(streams.flatten());
        Some(fork)
    }

    /// Fetches all notes, if the input can be read twice: some describe samples that precede them.
    pub fn read_notes_ahead(&mut self) {
        let Some(mut ahead) = self.fork() else { return };
        // Notes are never compressed. Any damage is met again, in its place, by this reader.
        while let Ok(Some(record)) = ahead.streams[0].next() {
            let opens_with_notes = ahead.awaits_end_note || !ahead.notes.is_empty();
            let usable = match record.kind {
                RecordKind::FINISHED_ROUND | RecordKind::HEADER_TRACING_DATA => {
                    ahead.absorb(&record).is_ok()
                }
                RecordKind::HEADER_ATTR | RecordKind::HEADER_FEATURE => true,
                _ => opens_with_notes,
            };
            if !usable {
                break;
            }
        }
        if !ahead.notes.is_empty() {
            (self.notes, self.notes_were_read_ahead) = (ahead.notes, true);
        }
    }

    /// The next record of any type. A compressed record is followed by those that end in it.
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<StoredRecord>, ReadError> {
        if self.held.is_some() {
            return Ok(self.held.take());
        }
        loop {
            if self.turn_left == 0 && !self.choose_lane() {
                self.finish();
                return Ok(None);
            }
            self.turn_left -= 1;
            let stream = &mut self.streams[self.current];
            let Some(mut record) = stream.next()? else {
                self.turn_left = 0;
                continue;
            };
            if record.kind.is_from_kernel() {
                let raw = record.raw();
                let event = self.decoder.event_of(raw).map_err(|cause| record.damaged(cause))?;
                let time = self.decoder.time_of(raw, event).filter(|time| *time != u64::MAX);
                (record.event, record.time) = (event as u32, time.unwrap_or(0));
                stream.latest_time = record.time;
                if !self.started {
                    self.name_unnamed_events();
                }
            } else {
                self.absorb(&record)?;
            }
            return Ok(Some(record));
        }
    }

    /// The stream that is furthest behind goes next, which leaves little to sort.
    fn choose_lane(&mut self) -> bool {
        let open = self.streams.iter().enumerate().filter(|(_, stream)| stream.ending.is_none());
        let Some((index, _)) = open.min_by_key(|(_, stream)| stream.latest_time) else {
            return false;
        };
        (self.current, self.turn_left) = (index, RECORDS_PER_TURN);
        true
    }

    fn name_unnamed_events(&mut self) {
        for index in 0..self.metadata.events.len() {
            if self.metadata.events[index].name.is_empty() {
                self.metadata.events[index].name =
                    self.metadata.default_name(&self.metadata.events[index].attr);
            }
        }
        self.started = true;
        self.revision += 1;
    }

    fn finish(&mut self) {
        self.name_unnamed_events();
        for stream in &self.streams {
            match stream.ending {
                Some(Ending::Text(offset)) => self.skipped.text_from = Some(offset),
                Some(Ending::Cut(offset)) if self.gap.is_none() => {
                    let end = stream.window.offset() + stream.window.available().len() as u64;
                    self.gap = Some(format!(
                        "it is cut: it ends at byte {end}, inside the record at offset {offset:#x}"
                    ));
                }
                _ => {}
            }
        }
        if self.awaits_end_note && self.gap.is_none() {
            let end = self.streams[0].window.offset();
            self.gap = Some(format!("the recorder did not finish it: it ends at byte {end}"));
        }
    }

    /// Acts on a record that a recorder wrote, rather than the kernel.
    fn absorb(&mut self, record: &StoredRecord) -> Result<(), ReadError> {
        let damaged = |cause| record.damaged(cause);
        let mut body = Cursor::new(record.raw().body, self.decoder.order());
        let stream = &mut self.streams[self.current];
        match record.kind {
            RecordKind::COMPRESSED | RecordKind::COMPRESSED2 => stream.expand(record)?,
            RecordKind::FINISHED_ROUND => {
                if let Some(note) = self.assembler.push(body.rest).map_err(damaged)? {
                    self.absorb_note(note).map_err(damaged)?;
                }
            }
            RecordKind::AUXTRACE => {
                self.skipped.trace_payloads += 1;
                if !stream.window.skip(body.u64().map_err(damaged)?)? {
                    stream.cut_at(record)?;
                }
            }
            RecordKind::HEADER_TRACING_DATA => {
                let length = body.u32().map_err(damaged)? as usize;
                if length as u64 > MAX_SECTION {
                    return Err(SECTION_TOO_LARGE);
                }
                if !stream.window.require(length)? {
                    return stream.cut_at(record);
                }
                let section = Cursor::new(&stream.window.available()[..length], body.order);
                features::parse(features::TRACING_DATA, section, &mut self.metadata)
                    .map_err(damaged)?;
                stream.window.at += length;
                self.revision += 1;
            }
            RecordKind::HEADER_ATTR => {
                let event = parse_event(body).map_err(damaged)?;
                self.id_count += event.ids.len();
                if self.metadata.events.len() == MAX_EVENTS || self.id_count > MAX_IDS {
                    return Err(TOO_MANY_EVENTS);
                }
                self.decoder.add_event(&event);
                self.metadata.events.push(event);
                self.started = false;
            }
            kind if kind.name().is_none() => self.skipped.records += 1,
            _ => self.absorb_metadata(record, body).map_err(damaged)?,
        }
        Ok(())
    }

    fn absorb_metadata(
        &mut self,
        record: &StoredRecord,
        mut body: Cursor,
    ) -> Result<(), Malformed> {
        let metadata = &mut self.metadata;
        match record.kind {
            RecordKind::HEADER_FEATURE => {
                let feature = body.u64()?;
                // An empty section under the first unused number ends a pipe's features.
                let unknown = feature >= features::FIRST_UNKNOWN && !body.rest.is_empty();
                self.skipped.features += u64::from(unknown);
                features::parse(feature, body, metadata)?;
            }
            RecordKind::HEADER_BUILD_ID => {
                metadata.build_ids.extend(features::parse_build_id(record.raw().misc, body)?);
            }
            RecordKind::HEADER_EVENT_TYPE => header::name_by_config(body, metadata)?,
            RecordKind::EVENT_UPDATE if body.u64()? == EVENT_UPDATE_NAME => {
                if let Some(event) = self.decoder.event_with_id(body.u64()?) {
                    metadata.events[event].name = String::from_utf8_lossy(body.c_string()).into();
                }
            }
            _ => return Ok(()),
        }
        self.revision += 1;
        Ok(())
    }

    fn absorb_note(&mut self, note: Note) -> Result<(), Malformed> {
        if let Some(start) = note.get::<Start>() {
            self.awaits_end_note = true;
            for (feature, section) in start.features {
                let section = hex::decode(section).map_err(|_| Malformed("its note is garbled"))?;
                features::parse(
                    feature,
                    Cursor::new(&section, self.decoder.order()),
                    &mut self.metadata,
                )?;
            }
            self.revision += 1;
        } else if note.get::<End>().is_some() {
            self.awaits_end_note = false;
        } else if !self.notes_were_read_ahead {
            self.notes.push(note);
        }
        Ok(())
    }
}

fn parse_event(mut body: Cursor) -> Result<Event, Malformed> {
    let mut start = body;
    let size = match start.take(4).and_then(|_kind| start.u32())? {
        0 => Attr::FIRST_SIZE as u64,
        size => size.into(),
    };
    let attr = Attr::parse(body.take(size)?, body.order)?;
    Ok(Event { name: String::new(), attr, ids: Words::new(body.rest, body.order).iter().collect() })
}
