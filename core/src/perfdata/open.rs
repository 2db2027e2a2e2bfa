//! Tells the forms of a recording apart: file, pipe, directory, and gzipped.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::header::{self, MAGIC, PIPE_HEADER_SIZE};
use super::record_stream::{RecordStream, is_text};
use super::source::{Storage, Supply, Window, until_cut};
use super::{Layout, Metadata, ReadError, Reader, features};
use crate::event::{ByteOrder, Cursor};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const MAX_SPOOLED: u64 = 64 << 30;

impl Reader {
    /// Opens a file, a FIFO, a directory made by `perf record --threads`, or `-` for standard input.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        if path == Path::new("-") {
            return Self::from_stream(io::stdin());
        }
        let mut file = File::open(path)?;
        let kind = file.metadata()?.file_type();
        if kind.is_dir() {
            return Self::from_directory(path);
        }
        if !kind.is_file() {
            return Self::from_stream(file);
        }
        let start = first_bytes(&mut file)?;
        if start.starts_with(GZIP_MAGIC) {
            return Self::from_stream(io::Cursor::new(start).chain(file));
        }
        let mut reader = Self::from_storage(Storage::file(file)?)?;
        if reader.layout == Layout::Directory {
            reader.add_parts(path)?;
        }
        Ok(reader)
    }

    /// Reads a regular file that is open already.
    pub(crate) fn from_file(file: File) -> Result<Self, ReadError> {
        Self::from_storage(Storage::file(file)?)
    }

    /// Reads a recording that is in memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ReadError> {
        if bytes.starts_with(GZIP_MAGIC) {
            return Self::from_stream(io::Cursor::new(bytes.to_vec()));
        }
        Self::from_storage(Storage::Memory(bytes.into()))
    }

    /// Reads bytes as they arrive. A recording in file layout keeps its metadata at the end, so it
    /// is first copied to an unnamed temporary file.
    pub fn from_stream(mut stream: impl Read + Send + 'static) -> Result<Self, ReadError> {
        let mut start = first_bytes(&mut stream)?;
        let mut rest: Box<dyn Read + Send> = Box::new(stream);
        if start.starts_with(GZIP_MAGIC) {
            rest = Box::new(MultiGzDecoder::new(io::Cursor::new(start).chain(rest)));
            start = first_bytes(&mut rest)?;
        }
        if let (order, Layout::Pipe) = recognise(&start)? {
            return Ok(Self::of_pipe(Window::new(Supply::Stream(rest), PIPE_HEADER_SIZE), order));
        }
        let mut spool = tempfile::tempfile().map_err(ReadError::Io)?;
        until_cut(io::copy(&mut start.chain(rest).take(MAX_SPOOLED), &mut spool))?;
        match Storage::file(spool)? {
            storage if storage.len() < MAX_SPOOLED => Self::from_storage(storage),
            _ => Err(ReadError::Limit("a gzipped or piped file of over 64 GB")),
        }
    }

    fn of_pipe(window: Window, order: ByteOrder) -> Self {
        Self::new(Layout::Pipe, Metadata::default(), order, RecordStream::new(window, order, false))
    }

    fn from_storage(storage: Storage) -> Result<Self, ReadError> {
        let length = storage.len();
        let (order, layout) = recognise(&storage.read(0, PIPE_HEADER_SIZE)?)?;
        if layout == Layout::Pipe {
            return Ok(Self::of_pipe(Window::stored(storage, PIPE_HEADER_SIZE..length), order));
        }
        let header = header::parse(&storage, order)?;
        let (start, end) = (header.data.start, header.data.end);
        let gap = if start == end {
            Some(format!(
                "the recorder did not finish it: it ends at byte {length}, without build ids or \
                 the names of events"
            ))
        } else if end > length {
            Some(format!(
                "it is cut: it ends at byte {length}, but its records go on to byte {end}"
            ))
        } else {
            header.cut_features.then(|| {
                format!(
                    "it is cut: it ends at byte {length}, after its records but in its metadata"
                )
            })
        };
        let complete = start < end && end <= length;
        let window = Window::stored(storage, start..if complete { end } else { length });
        let is_part = header.features.contains(&features::DIRECTORY);
        let layout = if is_part { Layout::Directory } else { Layout::File };
        let mut reader =
            Self::new(layout, header.metadata, order, RecordStream::new(window, order, complete));
        reader.gap = gap;
        reader.skipped.features =
            header.features.iter().filter(|feature| **feature >= features::FIRST_UNKNOWN).count()
                as u64;
        Ok(reader)
    }

    fn from_directory(path: &Path) -> Result<Self, ReadError> {
        let main = path.join("data");
        if !main.is_file() {
            return Err(ReadError::Directory);
        }
        let mut reader = Self::from_storage(Storage::file(File::open(&main)?)?)?;
        reader.layout = Layout::Directory;
        reader.add_parts(&main)?;
        Ok(reader)
    }

    /// The threads of the recorder wrote `data.0`, `data.1` and so on, beside `data`.
    fn add_parts(&mut self, main: &Path) -> Result<(), ReadError> {
        let parts = (0..).map(|index| main.with_file_name(format!("data.{index}")));
        for part in parts.take_while(|part| part.is_file()) {
            let storage = Storage::file(File::open(part)?)?;
            let window = Window::stored(storage.clone(), 0..storage.len());
            self.streams.push(RecordStream::new(window, self.decoder().order(), false));
        }
        Ok(())
    }
}

fn first_bytes(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    until_cut(stream.take(PIPE_HEADER_SIZE).read_to_end(&mut start))?;
    Ok(start)
}

fn recognise(start: &[u8]) -> Result<(ByteOrder, Layout), ReadError> {
    if start.is_empty() {
        return Err(ReadError::Empty);
    }
    let magics = [(ByteOrder::Little, MAGIC.to_le_bytes()), (ByteOrder::Big, MAGIC.to_be_bytes())];
    let known = magics.iter().find(|(_, magic)| magic.iter().zip(start).all(|(a, b)| a == b));
    let Some(&(order, _)) = known else {
        return Err(if is_text(start) { ReadError::Text } else { ReadError::Foreign });
    };
    match Cursor::new(start, order).words(2).ok().and_then(|words| words.get(1)) {
        Some(PIPE_HEADER_SIZE) => Ok((order, Layout::Pipe)),
        Some(_) => Ok((order, Layout::File)),
        None => Err(ReadError::CutHeader(start.len() as u64)),
    }
}
