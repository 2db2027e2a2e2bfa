//! The two formats in which runtimes describe their code. Both files grow while they are read.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use crate::binary::{DumpReader, DumpRecord, Placed};
use crate::event::Malformed;

const MAX_NAME_BYTES: usize = 4096;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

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
        let ([b'0', b'x' | b'X', digits @ ..] | digits) = digits;
        let digits = str::from_utf8(digits).ok()?;
        Some((u64::from_str_radix(digits, 16).ok()?, rest.trim_ascii_start()))
    }
    let symbols = text.split_inclusive(|byte| *byte == b'\n').filter_map(|line| {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        let (start, rest) = number(line.strip_suffix(b"\n")?.trim_ascii())?;
        let (size, name) = number(rest)?;
        Some(JitSymbol { time: 0, start, size, name: name_of(name) })
    });
    symbols.collect()
}

/// The lines of a perf map that nothing writes to any more, so that its last line is whole.
pub(super) fn parse_finished_perf_map(text: &[u8]) -> Vec<JitSymbol> {
    let (lines, last) = text.split_at(memchr::memrchr(b'\n', text).map_or(0, |end| end + 1));
    [parse_perf_map(lines), parse_perf_map(&[last, b"\n"].concat())].concat()
}

/// The functions in a jitdump, up to its last whole record.
pub fn parse_jitdump(bytes: &[u8]) -> Result<Vec<JitSymbol>, Malformed> {
    let mut symbols = Vec::new();
    DumpParser::default().parse(bytes, &mut symbols).map(|_| symbols)
}

#[derive(Default)]
pub(super) struct DumpParser {
    reader: DumpReader,
    /// A moved function is named by the index that it was loaded with.
    names: HashMap<u64, String>,
}

impl DumpParser {
    /// Parses the whole records at the start of `bytes`, and returns their length.
    pub fn parse(&mut self, bytes: &[u8], out: &mut Vec<JitSymbol>) -> Result<usize, Malformed> {
        let mut rest = bytes;
        while let Some((record, length)) = self.reader.next(rest)? {
            rest = &rest[length..];
            if let DumpRecord::Load { placed, name, .. } = record {
                self.names.insert(placed.index, name_of(name));
            }
            if let DumpRecord::Load { placed, .. } | DumpRecord::Move(placed) = record {
                let Placed { time, start, size, index } = placed;
                let name = self.names.get(&index).cloned();
                out.extend(name.map(|name| JitSymbol { time, start, size, name }));
            }
        }
        Ok(bytes.len() - rest.len())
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
    fn a_finished_map_is_read_as_any_program_writes_it() {
        let text = "\u{feff}0X10 0XA first\r\n20 4 last";
        let expected = [(0, 0x10, 10, "first".into()), (0, 0x20, 4, "last".into())];
        assert_eq!(parse_finished_perf_map(text.as_bytes()), expected.map(JitSymbol::from));
    }

    #[test]
    fn a_dump_gives_the_same_wherever_it_is_cut() {
        let words =
            |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        let dump = [
            words(&[1 << 32 | 0x4a69_5444, 40, 0, 0, 0]),
            words(&[64 << 32, 5, 0, 0x100, 0x100, 16, 9, u64::from(b'f')]),
            words(&[24 << 32 | 4, 6, 0]),
            words(&[64 << 32 | 1, 7, 0, 0x200, 0x100, 0x200, 16, 9]),
        ]
        .concat();
        let expected =
            [(5, 0x100, 16, "f".into()), (7, 0x200, 16, "f".into())].map(JitSymbol::from);
        for cut in 0..=dump.len() {
            let mut parser = DumpParser::default();
            let mut symbols = Vec::new();
            let used = parser.parse(&dump[..cut], &mut symbols).unwrap();
            parser.parse(&dump[used..], &mut symbols).unwrap();
            assert_eq!(symbols, expected);
        }
    }
}
