//! A tracepoint's `format` text, and the fields of its samples.

use std::fmt;

use super::{ByteOrder, Cursor, Malformed};

/// Whether the raw data of any tracepoint's sample is marked as from a hard or a soft interrupt.
pub(crate) fn is_in_interrupt(raw: &[u8]) -> bool {
    const COMMON_FLAGS: usize = 2;
    raw.get(COMMON_FLAGS).is_some_and(|flags| flags & (0x08 | 0x10) != 0)
}

/// How a tracepoint lays out the raw data of its samples.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TracepointFormat {
    /// The subsystem, such as `sched`.
    pub system: String,
    /// The name, such as `sched_switch`.
    pub name: String,
    /// The `config` of its event.
    pub id: u64,
    /// Its own fields, without the `common_` ones that every tracepoint has.
    pub fields: Vec<FieldFormat>,
    /// The text that it was parsed from.
    pub text: String,
}

/// One field of a tracepoint.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldFormat {
    /// Its name.
    pub name: String,
    /// Its C type, with `[N]` for an array.
    pub type_name: String,
    offset: usize,
    size: usize,
    signed: bool,
}

/// The value of a field in one sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValue<'a> {
    /// A signed integer.
    Signed(i64),
    /// An unsigned integer.
    Unsigned(u64),
    /// A pointer.
    Pointer(u64),
    /// A string, without its NUL.
    Text(&'a [u8]),
    /// An array of anything else.
    Bytes(&'a [u8]),
}

impl TracepointFormat {
    /// Parses the contents of `events/SYSTEM/NAME/format`.
    pub fn parse(system: &str, text: &str) -> Result<Self, Malformed> {
        let values = |key| text.lines().filter_map(move |line| line.trim().strip_prefix(key));
        let (name, id) = values("name:")
            .next()
            .zip(values("ID:").next().and_then(|id| id.trim().parse().ok()))
            .ok_or(Malformed("a tracepoint's format lacks its name or id"))?;
        let mut fields = values("field:")
            .map(FieldFormat::parse)
            .collect::<Option<Vec<_>>>()
            .ok_or(Malformed("a tracepoint's field lacks its name, offset or size"))?;
        fields.retain(|field| !field.name.starts_with("common_"));
        Ok(Self { system: system.into(), name: name.trim().into(), id, fields, text: text.into() })
    }

    /// The field called `name`.
    pub fn field(&self, name: &str) -> Option<&FieldFormat> {
        self.fields.iter().find(|field| field.name == name)
    }
}

impl FieldFormat {
    /// Parses `char comm[16]; offset:8; size:16; signed:0;`.
    fn parse(line: &str) -> Option<Self> {
        let (declaration, rest) = line.split_once(';')?;
        let number = |key| -> Option<u16> {
            rest.split(';').find_map(|part| part.trim().strip_prefix(key))?.parse().ok()
        };
        let declaration = declaration.trim();
        let array_at =
            if declaration.ends_with(']') { declaration.rfind('[')? } else { declaration.len() };
        let (declaration, array) = declaration.split_at(array_at);
        let (element, name) = declaration.split_at(declaration.rfind([' ', '*'])? + 1);
        Some(Self {
            name: name.into(),
            type_name: format!("{}{array}", element.trim_end()),
            offset: number("offset:")?.into(),
            size: number("size:")?.into(),
            signed: number("signed:") == Some(1),
        })
    }

    /// Its value in a sample's raw data; `None` if the data is too short to hold it.
    pub fn value<'a>(&self, raw: &'a [u8], order: ByteOrder) -> Option<FieldValue<'a>> {
        let end = self.offset + self.size;
        let mut bytes = raw.get(self.offset..end)?;
        let relative = self.type_name.starts_with("__rel_loc");
        if relative || self.type_name.starts_with("__data_loc") {
            let place = Cursor::new(bytes, order).u32().ok()? as usize;
            let start = (place & 0xffff) + if relative { end } else { 0 };
            bytes = raw.get(start..start + (place >> 16))?;
        } else if self.size == 0 {
            bytes = &raw[end..];
        } else if !self.type_name.ends_with(']') {
            return Some(self.integer(bytes, order).unwrap_or(FieldValue::Bytes(bytes)));
        }
        let is_text = self.type_name.contains("char") && !self.type_name.contains("unsigned");
        Some(if is_text {
            FieldValue::Text(Cursor::new(bytes, order).c_string())
        } else {
            FieldValue::Bytes(bytes)
        })
    }

    fn integer(&self, bytes: &[u8], order: ByteOrder) -> Option<FieldValue<'static>> {
        let mut cursor = Cursor::new(bytes, order);
        let value = match self.size {
            1 => cursor.u8().map(u64::from),
            2 => cursor.u16().map(u64::from),
            4 => cursor.u32().map(u64::from),
            8 => cursor.u64(),
            _ => return None,
        }
        .ok()?;
        let unused = 64 - 8 * self.size;
        Some(if self.type_name.contains('*') {
            FieldValue::Pointer(value)
        } else if self.signed {
            FieldValue::Signed((value << unused) as i64 >> unused)
        } else {
            FieldValue::Unsigned(value)
        })
    }
}

impl FieldValue<'_> {
    /// The bits of an integer or a pointer.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) | Self::Pointer(value) => Some(value),
            Self::Text(_) | Self::Bytes(_) => None,
        }
    }
}

impl fmt::Display for FieldValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(value) => value.fmt(f),
            Self::Unsigned(value) => value.fmt(f),
            Self::Pointer(value) => write!(f, "{value:#x}"),
            Self::Text(text) => String::from_utf8_lossy(text).fmt(f),
            Self::Bytes(bytes) => write!(f, "[{}]", hex::encode(bytes)),
        }
    }
}
