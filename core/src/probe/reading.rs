//! How one value is read at one address, and how it is shown.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use super::term::{Term, low_bits};

/// How much is kept of a string that has a length in place of a final NUL.
pub(super) const TEXT_BYTES: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Reading {
    /// It cannot be read here, for this reason.
    Absent(String),
    Number {
        term: Term,
        bits: u8,
        shape: Shape,
    },
    /// Text up to a NUL, or up to the end of its array.
    CString {
        address: Term,
        limit: Option<u64>,
    },
    Text {
        address: Term,
        length: Term,
    },
    /// An element of a slice, which exists only if the slice is long enough.
    Element {
        index: u64,
        length: Term,
        value: Box<Reading>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Shape {
    Signed,
    Unsigned,
    Hex,
    Float,
    Bool,
    Character,
    Enum { signed: bool, names: Vec<(u64, String)> },
}

/// What a hit holds of its thread.
pub(super) trait Snapshot {
    /// What stands for a value that it lacks.
    const LACKING: &'static str;
    /// One of a term's [inputs](Term::inputs).
    fn input(&self, term: &Term) -> Option<u64>;
    /// The bytes before the next NUL.
    fn c_string(&self, address: &Term) -> Option<&[u8]>;
    /// At most [`TEXT_BYTES`].
    fn bytes(&self, address: &Term, length: usize) -> Option<&[u8]>;

    fn number(&self, term: &Term) -> Option<u64> {
        term.evaluate(&|input| self.input(input))
    }
}

impl Reading {
    pub fn show<S: Snapshot>(&self, snapshot: &S) -> String {
        self.read(snapshot).unwrap_or_else(|| S::LACKING.into())
    }

    fn read(&self, snapshot: &impl Snapshot) -> Option<String> {
        Some(match self {
            Self::Absent(reason) => format!("<{reason}>"),
            Self::Number { term, bits, shape } => shape.show(snapshot.number(term)?, *bits),
            Self::CString { address, .. } if snapshot.number(address) == Some(0) => "NULL".into(),
            Self::CString { address, limit } => {
                let text = snapshot.c_string(address)?;
                quoted(&text[..limit.unwrap_or(u64::MAX).min(text.len() as u64) as usize])
            }
            Self::Text { address, length } => match snapshot.number(length)? {
                0 => quoted(b""),
                length if length <= TEXT_BYTES as u64 => {
                    quoted(snapshot.bytes(address, length as usize)?)
                }
                length => {
                    format!("{}…({length}B)", quoted(snapshot.bytes(address, TEXT_BYTES)?))
                }
            },
            Self::Element { index, length, value } => match *index < snapshot.number(length)? {
                true => value.read(snapshot)?,
                false => "<out-of-range>".into(),
            },
        })
    }
}

impl Shape {
    fn show(&self, value: u64, bits: u8) -> String {
        let mask = low_bits(bits.into());
        let value = value & mask;
        let unused = mask.leading_zeros();
        let signed = (value.unbounded_shl(unused) as i64).unbounded_shr(unused);
        match self {
            Self::Signed => signed.to_string(),
            Self::Unsigned => value.to_string(),
            Self::Hex => format!("{value:#x}"),
            Self::Float if bits == 32 => format!("{:?}", f32::from_bits(value as u32)),
            Self::Float => format!("{:?}", f64::from_bits(value)),
            Self::Bool if value > 1 => value.to_string(),
            Self::Bool => (value == 1).to_string(),
            Self::Character => char::from_u32(value as u32)
                .map_or(value.to_string(), |character| format!("{character:?}")),
            Self::Enum { signed: is_signed, names } => {
                match names.iter().find(|(known, _)| known & mask == value) {
                    Some((_, name)) => name.clone(),
                    None if *is_signed => signed.to_string(),
                    None => value.to_string(),
                }
            }
        }
    }
}

fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        let valid = format!("{:?}", chunk.valid());
        text += &valid[1..valid.len() - 1];
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text + "\""
}
