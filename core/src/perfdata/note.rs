//! selfprof's own data among the records. perf skips whatever follows the header of a
//! `FINISHED_ROUND` record, so a note travels there, in as many pieces as it needs.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::event::{Malformed, RawRecord, RecordKind};

const MORE_FOLLOWS: &[u8; 8] = b"SELFPRF+";
const LAST_PIECE: &[u8; 8] = b"SELFPRF.";
const MAX_NOTE_BYTES: usize = 256 << 20;

/// What a note can hold. It is stored as JSON, so later versions may only add optional fields.
pub trait NoteBody: Serialize + DeserializeOwned {
    /// One word that tells this body from all others.
    const KIND: &'static str;
}

/// A note of any kind: the kind, a space, and the body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note(Vec<u8>);

/// Something that the recorder noticed, and that every view repeats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecorderWarning {
    /// The cause and the remedy.
    pub text: String,
}

impl NoteBody for RecorderWarning {
    const KIND: &'static str = "warning";
}

impl Note {
    /// A note that holds `body`.
    pub fn new<T: NoteBody>(body: &T) -> Self {
        let mut text = format!("{} ", T::KIND).into_bytes();
        serde_json::to_writer(&mut text, body).expect("note bodies are plain data");
        Self(text)
    }

    /// Its body, if that is a `T`.
    pub fn get<T: NoteBody>(&self) -> Option<T> {
        serde_json::from_slice(self.0.strip_prefix(T::KIND.as_bytes())?.strip_prefix(b" ")?).ok()
    }

    /// Its kind and body as stored.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn write_to(&self, out: &mut Vec<u8>) {
        let mut pieces = self.0.chunks(RawRecord::MAX_BODY - LAST_PIECE.len()).peekable();
        while let Some(piece) = pieces.next() {
            let mark = if pieces.peek().is_some() { MORE_FOLLOWS } else { LAST_PIECE };
            let mut body = [mark, piece].concat();
            body.resize(body.len().next_multiple_of(8), b' ');
            RawRecord { kind: RecordKind::FINISHED_ROUND, misc: 0, body: &body }.write_to(out);
        }
    }
}

/// Joins the pieces of notes.
#[derive(Default)]
pub(super) struct NoteAssembler(Vec<u8>);

impl NoteAssembler {
    /// Takes the body of a `FINISHED_ROUND` record, and returns the note that it completes.
    pub fn push(&mut self, body: &[u8]) -> Result<Option<Note>, Malformed> {
        let Some((mark @ (MORE_FOLLOWS | LAST_PIECE), piece)) = body.split_first_chunk() else {
            return Ok(None);
        };
        if self.0.len() + piece.len() > MAX_NOTE_BYTES {
            return Err(Malformed("it continues a note past the limit of 256 MB"));
        }
        self.0.extend(piece);
        Ok((mark == LAST_PIECE).then(|| Note(std::mem::take(&mut self.0).trim_ascii_end().into())))
    }
}
