//! Writes perf.data so that it is readable at every moment.
//!
//! A file's header is refreshed after the records that it covers are written, and its feature bits
//! are set last. Records must be given in time order: notes look like the ends of rounds to perf.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use super::header::{FILE_HEADER_SIZE, MAGIC, PIPE_HEADER_SIZE, SECTION_SIZE};
use super::metadata::{End, Start};
use super::{ListedBuildId, Metadata, Note, features};
use crate::event::{Attr, RawRecord, RecordKind};

/// Bytes are held back until there are this many, or until a commit.
const WRITE_BYTES: usize = 1 << 20;
/// The most that is compressed at once; perf reserves room to expand that much.
const COMPRESS_BYTES: usize = 256 << 10;

/// Writes a recording to a file or a pipe.
pub struct Writer {
    file: File,
    /// Where the records start; a pipe has no such place.
    data_start: Option<u64>,
    event_count: u64,
    features: Vec<(u64, Vec<u8>)>,
    compressor: Option<zstd::stream::write::Encoder<'static, Vec<u8>>>,
    /// Bytes that the compressor has taken since it was last emptied.
    compressing: usize,
    buffer: Vec<u8>,
    written: u64,
}

impl Writer {
    /// Starts a recording in an empty file, compressed at a zstd level if one is given.
    pub fn to_file(file: File, metadata: Metadata, compression: Option<i32>) -> io::Result<Self> {
        let mut writer = Self::new(file, &metadata, compression)?;
        let mut ids_at = FILE_HEADER_SIZE + writer.event_count * ATTR_ENTRY_SIZE;
        writer.buffer.resize(FILE_HEADER_SIZE as usize, 0);
        for event in &metadata.events {
            let ids_size = 8 * event.ids.len() as u64;
            writer.buffer.extend(event.attr.to_bytes());
            writer.buffer.extend(bytemuck::cast_slice(&[ids_at, ids_size]));
            ids_at += ids_size;
        }
        for event in &metadata.events {
            writer.buffer.extend(bytemuck::cast_slice(&event.ids));
        }
        writer.data_start = Some(ids_at);
        // perf must know of compression before it meets any, even in a file without features.
        let announced =
            compression.map(|level| features::encode_compression(level, COMPRESS_BYTES));
        announced
            .iter()
            .for_each(|(feature, section)| put_feature(*feature, section, &mut writer.buffer));
        writer.start()
    }

    /// Starts a recording in the layout that needs no seeking.
    pub fn to_pipe(pipe: File, metadata: Metadata, compression: Option<i32>) -> io::Result<Self> {
        let mut writer = Self::new(pipe, &metadata, compression)?;
        let out = &mut writer.buffer;
        out.extend(bytemuck::cast_slice(&[MAGIC, PIPE_HEADER_SIZE]));
        for event in &metadata.events {
            let body = [&event.attr.to_bytes(), bytemuck::cast_slice(&event.ids)].concat();
            if body.len() > RawRecord::MAX_BODY {
                return Err(io::Error::other(
                    "a pipe cannot describe an event on so many threads and CPUs; write to a file",
                ));
            }
            put_record(RecordKind::HEADER_ATTR, &body, out);
        }
        for (feature, section) in &writer.features {
            if *feature == features::TRACING_DATA {
                let length = section.len().next_multiple_of(8);
                let body = [length as u32, 0];
                put_record(RecordKind::HEADER_TRACING_DATA, bytemuck::cast_slice(&body), out);
                out.extend(section.iter().chain(&[0; 8]).take(length));
            } else {
                put_feature(*feature, section, out);
            }
        }
        writer.start()
    }

    fn new(file: File, metadata: &Metadata, compression: Option<i32>) -> io::Result<Self> {
        let mut features = features::encode(metadata);
        features
            .extend(compression.map(|level| features::encode_compression(level, COMPRESS_BYTES)));
        let compressor =
            compression.map(|level| zstd::Encoder::new(Vec::new(), level)).transpose()?;
        Ok(Self {
            file,
            data_start: None,
            event_count: metadata.events.len() as u64,
            features,
            compressor,
            compressing: 0,
            buffer: Vec::new(),
            written: 0,
        })
    }

    fn start(mut self) -> io::Result<Self> {
        let features =
            self.features.iter().map(|(id, section)| (*id, hex::encode(section))).collect();
        self.write_note(&Note::new(&Start { format: Start::FORMAT, features }))?;
        self.commit()?;
        Ok(self)
    }

    /// Adds whole records.
    pub fn write_records(&mut self, records: &[u8]) -> io::Result<()> {
        let mut rest = records;
        while let Some(compressor) = &mut self.compressor
            && !rest.is_empty()
        {
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(COMPRESS_BYTES / 2 - self.compressing));
            compressor.write_all(piece)?;
            self.compressing += piece.len();
            if self.compressing == COMPRESS_BYTES / 2 {
                self.empty_compressor()?;
            }
        }
        self.buffer.extend(rest);
        if self.buffer.len() >= WRITE_BYTES { self.flush() } else { Ok(()) }
    }

    /// Adds a note.
    pub fn write_note(&mut self, note: &Note) -> io::Result<()> {
        self.empty_compressor()?;
        note.write_to(&mut self.buffer);
        Ok(())
    }

    /// Ends a round, and makes everything so far readable even if this process is killed.
    pub fn commit(&mut self) -> io::Result<()> {
        self.empty_compressor()?;
        put_record(RecordKind::FINISHED_ROUND, &[], &mut self.buffer);
        self.flush()
    }

    /// How many bytes have been written.
    pub(crate) fn size(&self) -> u64 {
        self.written
    }

    /// Completes the recording, and returns its size.
    pub fn finish(mut self, build_ids: Vec<ListedBuildId>) -> io::Result<u64> {
        self.write_note(&Note::new(&End {}))?;
        self.commit()?;
        if self.data_start.is_none() {
            return Ok(self.written);
        }
        if !build_ids.is_empty() {
            self.features.push((features::BUILD_ID, features::encode_build_ids(&build_ids)));
            self.features.sort();
        }
        let mut bits = [0; 4];
        let mut end = self.written + self.features.len() as u64 * SECTION_SIZE;
        for (feature, section) in &self.features {
            bits[*feature as usize / 64] |= 1 << (feature % 64);
            self.buffer.extend(bytemuck::cast_slice(&[end, section.len() as u64]));
            end += section.len() as u64;
        }
        self.buffer.extend(self.features.iter().flat_map(|(_, section)| section));
        self.file.write_all(&self.buffer)?;
        self.write_header(bits)?;
        Ok(end)
    }

    fn empty_compressor(&mut self) -> io::Result<()> {
        if let Some(compressor) = self.compressor.as_mut().filter(|_| self.compressing > 0) {
            compressor.flush()?;
            for piece in compressor.get_ref().chunks(RawRecord::MAX_BODY) {
                put_record(RecordKind::COMPRESSED, piece, &mut self.buffer);
            }
            compressor.get_mut().clear();
            self.compressing = 0;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.buffer)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        self.write_header([0; 4])
    }

    fn write_header(&self, feature_bits: [u64; 4]) -> io::Result<()> {
        let Some(data_start) = self.data_start else { return Ok(()) };
        let header = [
            &[MAGIC, FILE_HEADER_SIZE, ATTR_ENTRY_SIZE][..],
            &[FILE_HEADER_SIZE, self.event_count * ATTR_ENTRY_SIZE],
            &[data_start, self.written - data_start],
            &[0, 0],
            &feature_bits,
        ];
        self.file.write_all_at(bytemuck::cast_slice(&header.concat()), 0)
    }
}

const ATTR_ENTRY_SIZE: u64 = Attr::SIZE as u64 + SECTION_SIZE;

fn put_record(kind: RecordKind, body: &[u8], out: &mut Vec<u8>) {
    RawRecord { kind, misc: 0, body }.write_to(out);
}

/// A section too long for a record is left out; the first note has it.
fn put_feature(feature: u64, section: &[u8], out: &mut Vec<u8>) {
    let mut body = [&feature.to_ne_bytes(), section].concat();
    body.resize(body.len().next_multiple_of(8), 0);
    if body.len() <= RawRecord::MAX_BODY {
        put_record(RecordKind::HEADER_FEATURE, &body, out);
    }
}
