//! The two formats in which runtimes describe their code. Both files grow while they are read.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::event::{ByteOrder, Cursor, Malformed};

const MAX_NAME_BYTES: usize = 4096;
const DUMP_MAGIC: u32 = 0x4A69_5444;
/// The dump's times are counts of the CPU, which samples cannot be compared with.
const CPU_TIMESTAMPS: u64 = 1;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;

/// A function that a runtime made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(u64, u64, u64, String)", into = "(u64, u64, u64, String)")]
pub struct JitSymbol {
    /// When it was loaded, on the monotonic clock; 0 if that is not known.
    pub time: u64,
    /// Its first address.
    pub start: u64,
    /// Its length in bytes.
    pub size: u64,
    /// Its name.
    pub name: String,
}

impl From<(u64, u64, u64, String)> for JitSymbol {
    fn from((time, start, size, name): (u64, u64, u64, String)) -> Self {
        Self { time, start, size, name }
    }
}

impl From<JitSymbol> for (u64, u64, u64, String) {
    fn from(JitSymbol { time, start, size, name }: JitSymbol) -> Self {
        (time, start, size, name)
    }
}

/// The lines `START SIZE NAME` of a perf map. A last line without its newline may be half written,
/// and is left out like any malformed one.
pub fn parse_perf_map(text: &[u8]) -> Vec<JitSymbol> {
    fn number(text: &[u8]) -> Option<(u64, &[u8])> {
        let (digits, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
        let digits = str::from_utf8(digits.strip_prefix(b"0x").unwrap_or(digits)).ok()?;
        Some((u64::from_str_radix(digits, 16).ok()?, rest.trim_ascii_start()))
    }
    let symbols = text.split_inclusive(|byte| *byte == b'\n').filter_map(|line| {
        let (start, rest) = number(line.strip_suffix(b"\n")?.trim_ascii())?;
        let (size, name) = number(rest)?;
        Some(JitSymbol { time: 0, start, size, name: name_of(name) })
    });
    symbols.collect()
}

/// The functions in a jitdump, up to its last whole record.
pub fn parse_jitdump(bytes: &[u8]) -> Result<Vec<JitSymbol>, Malformed> {
    let mut symbols = Vec::new();
    DumpParser::default().parse(bytes, &mut symbols).map(|_| symbols)
}

#[derive(Default)]
pub(super) struct DumpParser {
    /// The byte order, and whether the times can be used.
    header: Option<(ByteOrder, bool)>,
    /// A moved function is named by the index that it was loaded with.
    names: HashMap<u64, String>,
}

impl DumpParser {
    /// Parses the whole records at the start of `bytes`, and returns their length.
    pub fn parse(&mut self, bytes: &[u8], out: &mut Vec<JitSymbol>) -> Result<usize, Malformed> {
        let mut rest = bytes;
        while let Some(length) = self.parse_one(rest, out)? {
            rest = &rest[length..];
        }
        Ok(bytes.len() - rest.len())
    }

    fn parse_one(
        &mut self,
        bytes: &[u8],
        out: &mut Vec<JitSymbol>,
    ) -> Result<Option<usize>, Malformed> {
        let Some((order, timed)) = self.header else { return self.parse_header(bytes) };
        let mut fields = Cursor::new(bytes, order);
        let (Ok(kind), Ok(length), Ok(time)) = (fields.u32(), fields.u32(), fields.u64()) else {
            return Ok(None);
        };
        let body_length =
            length.checked_sub(16).ok_or(Malformed("a record's size is too small"))?;
        let Ok(body) = fields.take(body_length.into()) else { return Ok(None) };
        let (mut body, time) = (Cursor::new(body, order), if timed { time } else { 0 });
        match kind {
            CODE_LOAD => {
                // The process, the thread, and the address once more.
                body.take(16)?;
                let (start, size, index) = (body.u64()?, body.u64()?, body.u64()?);
                let name = name_of(body.c_string());
                self.names.insert(index, name.clone());
                out.push(JitSymbol { time, start, size, name });
            }
            CODE_MOVE => {
                // Likewise, and the old address.
                body.take(24)?;
                let (start, size, index) = (body.u64()?, body.u64()?, body.u64()?);
                let name = self.names.get(&index).cloned();
                out.extend(name.map(|name| JitSymbol { time, start, size, name }));
            }
            _ => {}
        }
        Ok(Some(length as usize))
    }

    fn parse_header(&mut self, bytes: &[u8]) -> Result<Option<usize>, Malformed> {
        let Some(header) = bytes.get(..40) else { return Ok(None) };
        let order = [ByteOrder::Little, ByteOrder::Big]
            .into_iter()
            .find(|order| Cursor::new(header, *order).u32() == Ok(DUMP_MAGIC))
            .ok_or(Malformed("it does not start as a jitdump does"))?;
        let length = (Cursor::new(&header[8..], order).u32()? as usize).max(header.len());
        let flags = Cursor::new(&header[32..], order).u64()?;
        self.header = (length <= bytes.len()).then_some((order, flags & CPU_TIMESTAMPS == 0));
        Ok(self.header.map(|_| length))
    }
}

fn name_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NAME_BYTES)]).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_keeps_spaces_and_drops_what_is_malformed_or_unfinished() {
        let text = b"10 8 JS:*run a.js:1\n0x20  0x4\tb\r\nnonsense\n30 4\n40 4 half writ";
        let expected = [(0, 0x10, 8, "JS:*run a.js:1".into()), (0, 0x20, 4, "b".into())];
        assert_eq!(parse_perf_map(text), expected.map(JitSymbol::from));
    }

    #[test]
    fn a_dump_gives_the_same_wherever_it_is_cut() {
        let words =
            |words: &[u64]| words.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
        let dump = [
            words(&[1 << 32 | u64::from(DUMP_MAGIC), 40, 0, 0, 0]),
            words(&[64 << 32, 5, 0, 0x100, 0x100, 16, 9, u64::from(b'f')]),
            words(&[24 << 32 | 4, 6, 0]),
            words(&[64 << 32 | 1, 7, 0, 0x200, 0x100, 0x200, 16, 9]),
        ]
        .concat();
        let expected =
            [(5, 0x100, 16, "f".into()), (7, 0x200, 16, "f".into())].map(JitSymbol::from);
        for cut in 0..=dump.len() {
            let (mut parser, mut symbols) = (DumpParser::default(), Vec::new());
            let used = parser.parse(&dump[..cut], &mut symbols).unwrap();
            parser.parse(&dump[used..], &mut symbols).unwrap();
            assert_eq!(symbols, expected);
        }
    }
}
