//! The header of a seekable file, and the sections that it points to.

use std::ops::Range;

use super::source::{Block, Storage};
use super::{Metadata, ReadError, features};
use crate::event::{Attr, ByteOrder, Cursor, Event, Malformed};

pub const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
pub const PIPE_HEADER_SIZE: u64 = 16;
pub const FILE_HEADER_SIZE: u64 = 104;
/// The header of the first versions ends before the feature bits.
const SHORT_HEADER_SIZE: u64 = 72;
pub const SECTION_SIZE: u64 = 16;

pub const MAX_EVENTS: usize = 1 << 16;
pub const MAX_IDS: usize = 1 << 23;
pub const TOO_MANY_EVENTS: ReadError =
    ReadError::Limit("more than 65,536 events, or 8 million instances of them");
pub const MAX_SECTION: u64 = 256 << 20;
pub const SECTION_TOO_LARGE: ReadError = ReadError::Limit("a metadata section of over 256 MB");

pub struct FileHeader {
    pub metadata: Metadata,
    /// Empty if the recorder never finished the file.
    pub data: Range<u64>,
    pub features: Vec<u64>,
    /// Whether the file ends before its last feature section does.
    pub cut_features: bool,
}

pub fn parse(storage: &Storage, order: ByteOrder) -> Result<FileHeader, ReadError> {
    let whole =
        |range: Range<u64>| read(storage, range)?.ok_or(ReadError::CutHeader(storage.len()));
    let block = storage.read(8, FILE_HEADER_SIZE - 8)?;
    let cursor = &mut Cursor::new(&block, order);
    let cut = |_| ReadError::CutHeader(storage.len());
    let (size, entry_size) = (cursor.u64().map_err(cut)?, cursor.u64().map_err(cut)?);
    let [attrs, data, old_names] = [(); 3].map(|()| section(cursor).map_err(cut));
    let (attrs, data, old_names) = (attrs?, data?, old_names?);
    if size < SHORT_HEADER_SIZE
        || entry_size < Attr::FIRST_SIZE as u64 + SECTION_SIZE
        || data.start < size
    {
        return Err(damaged("header", 0)(Malformed("its sizes and offsets are impossible")));
    }
    let features = match size < FILE_HEADER_SIZE || data.is_empty() {
        true => Vec::new(),
        false => feature_numbers(cursor).map_err(cut)?,
    };

    let mut metadata = Metadata::default();
    let mut id_count = 0;
    for entry in whole(attrs.clone())?.chunks_exact(entry_size as usize) {
        let (attr, ids) = entry.split_at(entry.len() - SECTION_SIZE as usize);
        let bad_event = damaged("list of events", attrs.start);
        let attr = Attr::parse(attr, order).map_err(bad_event)?;
        let ids = whole(section(&mut Cursor::new(ids, order)).map_err(bad_event)?)?;
        id_count += ids.len() / 8;
        if metadata.events.len() == MAX_EVENTS || id_count > MAX_IDS {
            return Err(TOO_MANY_EVENTS);
        }
        let ids = crate::event::Words::new(&ids, order).iter().collect();
        metadata.events.push(Event { name: String::new(), attr, ids });
    }
    for entry in whole(old_names.clone())?.chunks_exact(72).take(metadata.events.len()) {
        name_by_config(Cursor::new(entry, order), &mut metadata)
            .map_err(damaged("list of event names", old_names.start))?;
    }
    let cut_features = !parse_features(storage, order, data.end, &features, &mut metadata)?;
    Ok(FileHeader { metadata, data, features, cut_features })
}

/// Old recorders name an event by its `config` alone.
pub fn name_by_config(mut entry: Cursor, metadata: &mut Metadata) -> Result<(), Malformed> {
    let config = entry.u64()?;
    let mut tracepoints = metadata
        .events
        .iter_mut()
        .filter(|event| event.attr.kind == crate::event::EventType::TRACEPOINT);
    if let Some(event) = tracepoints.find(|event| event.attr.config == config) {
        event.name = String::from_utf8_lossy(entry.c_string()).into();
    }
    Ok(())
}

/// Returns whether all sections were there.
fn parse_features(
    storage: &Storage,
    order: ByteOrder,
    table_at: u64,
    numbers: &[u64],
    metadata: &mut Metadata,
) -> Result<bool, ReadError> {
    let table = storage.read(table_at, numbers.len() as u64 * SECTION_SIZE)?;
    let table = &mut Cursor::new(&table, order);
    let mut whole = true;
    for &feature in numbers {
        let Ok(range) = section(table) else { return Ok(false) };
        whole &= range.end <= storage.len();
        if features::is_needed(feature)
            && let Some(block) = read(storage, range.clone())?
        {
            features::parse(feature, Cursor::new(&block, order), metadata)
                .map_err(damaged("feature section", range.start))?;
        }
    }
    Ok(whole)
}

/// The bits are an array of the producer's `unsigned long`. Only a 32-bit big-endian producer
/// needs care; it shows by the host name's bit, which is always set, being in the wrong half.
fn feature_numbers(cursor: &mut Cursor) -> Result<Vec<u64>, Malformed> {
    let mut words: Vec<u64> = cursor.words(4)?.iter().collect();
    let host_name = words[0] & 1 << 3 != 0;
    let misplaced = words[0] & 1 << 35 != 0;
    if cursor.order == ByteOrder::Big && !host_name && misplaced {
        words.iter_mut().for_each(|word| *word = word.rotate_left(32));
    }
    Ok((0..256).filter(|bit| words[*bit as usize / 64] >> (bit % 64) & 1 != 0).collect())
}

fn section(cursor: &mut Cursor) -> Result<Range<u64>, Malformed> {
    let offset = cursor.u64()?;
    Ok(offset..offset.saturating_add(cursor.u64()?))
}

/// `None` if the file ends before the section does.
fn read(storage: &Storage, range: Range<u64>) -> Result<Option<Block>, ReadError> {
    if range.end > storage.len() && !range.is_empty() {
        return Ok(None);
    }
    if range.end - range.start > MAX_SECTION {
        return Err(SECTION_TOO_LARGE);
    }
    Ok(Some(storage.read(range.start, range.end - range.start)?))
}

fn damaged(part: &'static str, offset: u64) -> impl Fn(Malformed) -> ReadError + Copy {
    move |cause| ReadError::Section { part, offset, cause }
}
