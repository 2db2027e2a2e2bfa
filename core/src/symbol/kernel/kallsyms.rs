//! The text of `/proc/kallsyms`: an address, a type, a name, and a module in brackets.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;

use crate::binary::{Bytes, open_regular, too_large};
use crate::symbol::Symbol;
use crate::symbol::table::{Binding, Entry, LANDMARKS, TableBuilder};

const MAX_BYTES: u64 = 512 << 20;
/// The kernel's names have at most 512 bytes.
const MAX_LINE_BYTES: usize = 4096;
/// Far more than one function has names.
const MAX_ALIASES: usize = 256;
/// Symbols that mark the end of code and are none themselves.
const ENDS: [&[u8]; 2] = [b"_etext", b"_einittext"];

/// A profile has few of the kernel's many functions, so only addresses are parsed up front.
pub(super) struct Kallsyms {
    text: Bytes,
    /// Each line's address and where it starts, by address.
    index: Vec<(u64, usize)>,
    landmarks: [OnceLock<Option<u64>>; LANDMARKS.len()],
    module_starts: OnceLock<HashMap<Vec<u8>, u64>>,
}

pub(super) struct Line<'a> {
    pub address: u64,
    kind: u8,
    pub name: &'a [u8],
    module: Option<&'a [u8]>,
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (address, kind, rest) = split_address(line)?;
        let (name, module) =
            rest.split_at(memchr::memchr2(b'\t', b' ', rest).unwrap_or(rest.len()));
        let module =
            module.trim_ascii().strip_prefix(b"[").and_then(|rest| rest.strip_suffix(b"]"));
        Some(Self { address, kind, name: name.trim_ascii_end(), module })
    }

    fn binding(&self) -> Option<Binding> {
        // Programs and trampolines come and go, and have records of their own.
        let transient = |module: &[u8]| module == b"bpf" || module.starts_with(b"__builtin__");
        match self.kind {
            _ if ENDS.contains(&self.name) || self.module.is_some_and(transient) => None,
            b'T' => Some(Binding::Global),
            b'W' | b'w' => Some(Binding::Weak),
            b't' => Some(Binding::Local),
            _ => None,
        }
    }
}

/// A line's address, its type, and what follows them.
fn split_address(line: &[u8]) -> Option<(u64, u8, &[u8])> {
    let (mut address, mut rest) = (0_u64, line);
    while let [letter, after @ ..] = rest
        && let Some(digit) = char::from(*letter).to_digit(16)
    {
        (address, rest) = (address << 4 | u64::from(digit), after);
    }
    match rest {
        [b' ', kind, b' ', name @ ..] if (1..=16).contains(&(line.len() - rest.len())) => {
            Some((address, *kind, name))
        }
        _ => None,
    }
}

impl Kallsyms {
    pub fn read(path: &Path) -> Result<Arc<Self>, String> {
        let read = || match path == Path::new("/proc/kallsyms") {
            true => Self::parse(std::fs::read(path)?.into()),
            false => Self::of_file(&open_regular(path)?),
        };
        read().map_err(|why| format!("{} cannot be used: {why}", path.display()))
    }

    pub fn of_file(file: &File) -> io::Result<Arc<Self>> {
        if file.metadata()?.len() > MAX_BYTES {
            return Err(too_large(MAX_BYTES));
        }
        Self::parse(Bytes::map(file)?)
    }

    pub fn parse(text: Bytes) -> io::Result<Arc<Self>> {
        let _span = tracing::info_span!("report.kallsyms", bytes = text.len()).entered();
        let (mut index, mut start) = (Vec::new(), 0);
        for line in split_lines(&text) {
            // Arm's `$x` and `$d` only tell code from data.
            if let Some((address @ 1.., _, name)) = split_address(line)
                && !name.starts_with(b"$")
                && line.len() <= MAX_LINE_BYTES
            {
                index.push((address, start));
            }
            start += line.len() + 1;
        }
        index.sort();
        let symbols =
            Self { text, index, landmarks: Default::default(), module_starts: OnceLock::new() };
        let has_functions = symbols.functions().next().is_some();
        let why = match symbols.text.trim_ascii() {
            _ if has_functions => return Ok(Arc::new(symbols)),
            [] => "it is empty; copy /proc/kallsyms with cat, since it claims a size of zero",
            text if split_lines(text).any(|line| matches!(split_address(line), Some((0, ..)))) => {
                HIDDEN
            }
            _ => "it lists no function as /proc/kallsyms does, in lines of ADDRESS TYPE NAME",
        };
        Err(io::Error::other(why))
    }

    fn lines<'a>(&'a self, index: &'a [(u64, usize)]) -> impl Iterator<Item = Line<'a>> {
        index.iter().filter_map(|(_, start)| Line::parse(split_lines(&self.text[*start..]).next()?))
    }

    fn functions(&self) -> impl Iterator<Item = Line<'_>> {
        self.lines(&self.index).filter(|line| line.binding().is_some())
    }

    /// The function at `address`, if it belongs to `module`, or else to the kernel itself.
    ///
    /// A symbol has no size, so it reaches to the next one of the same module. The last of a module
    /// gets the rest of its page.
    pub fn find(
        &self,
        address: u64,
        module: Option<&str>,
        any_module: bool,
    ) -> Option<Arc<Symbol>> {
        let (below, above) =
            self.index.split_at(self.index.partition_point(|entry| entry.0 <= address));
        let (start, _) = *below.last()?;
        let aliases = &below[below.partition_point(|entry| entry.0 < start)..];
        let next = self.lines(above).next().filter(|next| next.address - start < 1 << 20);
        let mut table = TableBuilder::default();
        for line in self.lines(aliases).take(MAX_ALIASES) {
            let Some(binding) = line.binding() else { continue };
            let end = match &next {
                Some(next) if next.module == line.module => next.address,
                _ => (start | 0xfff).saturating_add(1),
            };
            let name = table.add_text(line.name)?;
            let unit = line.module.and_then(|module| table.add_text(module));
            let entry = Entry { start, end, name, unit, sized: false, function: true, binding };
            table.entries.push(entry);
        }
        let table = table.build();
        let symbol = table.symbol(table.find(address)?);
        (any_module || symbol.unit.as_deref() == module).then(|| symbol.clone())
    }

    pub fn landmark(&self, name: &str) -> Option<u64> {
        let known = &self.landmarks[LANDMARKS.iter().position(|landmark| *landmark == name)?];
        let find = || self.lines(&self.index).find(|line| line.name == name.as_bytes());
        *known.get_or_init(|| Some(find()?.address))
    }

    pub fn first_address(&self, module: &str) -> Option<u64> {
        let starts = self.module_starts.get_or_init(|| {
            let mut starts = HashMap::new();
            for Line { module, address, .. } in self.functions() {
                if let Some(module) = module {
                    starts.entry_ref(module).or_insert(address);
                }
            }
            starts
        });
        starts.get(module.as_bytes()).copied()
    }

    pub fn lines_of(&self, module: Option<&str>) -> Vec<u8> {
        let module = module.map(str::as_bytes);
        let lines = split_lines(&self.text);
        let lines =
            lines.filter(|line| Line::parse(line).is_some_and(|parsed| parsed.module == module));
        lines.collect::<Vec<_>>().join(&b'\n')
    }
}

pub(super) const HIDDEN: &str = "it shows no addresses, as for a user whom kernel.kptr_restrict or perf_event_paranoid excludes";

pub(super) fn split_lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text).unwrap_or(text.len());
        let line = (!text.is_empty()).then(|| &text[..end]);
        text = text.get(end + 1..).unwrap_or_default();
        line
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_symbol_reaches_past_its_code() {
        let text = "ffffffff81000000 T _text\nffffffff81000000 T startup\n\
                    ffffffff81000100 t helper\nffffffff81000200 T _etext\nffffffff81000300 D data\n\
                    ffffffffc0001000 t probe\t[disk]\nffffffffc0009000 t send\t[net]\n\
                    ffffffffc000a000 t bpf_prog_1\t[bpf]\n";
        let symbols = Kallsyms::parse(text.as_bytes().to_vec().into()).unwrap();
        let name = |address, module| {
            symbols.find(address, module, false).map(|symbol| symbol.name.clone())
        };
        assert_eq!(name(0xffffffff81000010, None).as_deref(), Some("startup"));
        assert_eq!(name(0xffffffff810001ff, None).as_deref(), Some("helper"));
        assert_eq!(name(0xffffffffc0001010, Some("disk")).as_deref(), Some("probe"));
        assert_eq!(name(0xffffffff81000210, None), None);
        assert_eq!(name(0xffffffffc0005000, Some("disk")), None);
        assert_eq!(name(0xffffffffc0009010, Some("disk")), None);
        assert_eq!(name(0xffffffffc000a010, Some("bpf")), None);
        assert_eq!(symbols.landmark("_text"), Some(0xffffffff81000000));
        assert_eq!(symbols.landmark("helper"), None);
        assert_eq!(symbols.first_address("net"), Some(0xffffffffc0009000));
    }

    #[test]
    fn hidden_addresses_name_nothing() {
        let text = b"0000000000000000 T _text\n0000000000000000 t helper\n";
        assert_eq!(Kallsyms::parse(text.to_vec().into()).err().unwrap().to_string(), HIDDEN);
        for (text, cause) in [("", "it is empty"), ("no symbols\n", "it lists no function")] {
            let error = Kallsyms::parse(text.as_bytes().to_vec().into()).err().unwrap();
            assert!(error.to_string().starts_with(cause), "{error}");
        }
    }
}
