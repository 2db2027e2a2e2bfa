//! The text of `/proc/kallsyms`: an address, a type, a name, and a module in brackets.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::binary::{Bytes, open_regular, too_large};
use crate::symbol::Symbol;
use crate::symbol::table::{Binding, Entry, LANDMARKS, SymbolTable, TableBuilder};

const MAX_BYTES: u64 = 512 << 20;
/// Symbols that mark the end of code and are none themselves.
const ENDS: [&[u8]; 2] = [b"_etext", b"_einittext"];

pub(super) struct Kallsyms {
    text: Bytes,
    table: SymbolTable,
}

pub(super) struct Line<'a> {
    pub address: u64,
    kind: u8,
    pub name: &'a [u8],
    module: Option<&'a [u8]>,
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (digits, rest) = line.split_at(memchr::memchr(b' ', line)?);
        let [b' ', kind, b' ', rest @ ..] = rest else { return None };
        let (name, module) =
            rest.split_at(memchr::memchr2(b'\t', b' ', rest).unwrap_or(rest.len()));
        let module = module.trim_ascii().strip_prefix(b"[").and_then(|it| it.strip_suffix(b"]"));
        let address = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
        Some(Self { address, kind: *kind, name: name.trim_ascii_end(), module })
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

    /// A symbol has no size, so it reaches to the next one of the same module. The last of a module
    /// gets the rest of its page.
    pub fn parse(text: Bytes) -> io::Result<Arc<Self>> {
        let _span = tracing::info_span!("report.kallsyms", bytes = text.len()).entered();
        let mut lines: Vec<Line> = split_lines(&text).filter_map(Line::parse).collect();
        lines.retain(|line| line.address != 0 && !line.name.starts_with(b"$"));
        lines.sort_unstable_by_key(|line| line.address);
        let mut table = TableBuilder::default();
        table.entries.reserve(lines.len());
        let mut modules = HashMap::new();
        let mut groups = lines.chunk_by(|a, b| a.address == b.address).peekable();
        while let Some(aliases) = groups.next() {
            for line in aliases {
                let start = line.address;
                let landmark = LANDMARKS.into_iter().find(|it| it.as_bytes() == line.name);
                table.landmarks.extend(landmark.map(|name| (name, start)));
                let Some(binding) = line.binding() else { continue };
                let Some(name) = table.add_text(line.name) else { continue };
                let unit = line.module.and_then(|module| {
                    *modules.entry(module).or_insert_with(|| table.add_text(module))
                });
                let page_end = (start | 0xfff).saturating_add(1);
                let end = match groups.peek().map(|next| &next[0]) {
                    Some(next) if next.module == line.module && next.address - start < 1 << 20 => {
                        next.address
                    }
                    _ => page_end,
                };
                let entry = Entry { start, end, name, unit, sized: false, function: true, binding };
                table.entries.push(entry);
            }
        }
        if table.entries.is_empty() {
            return Err(io::Error::other(HIDDEN));
        }
        drop(modules);
        drop(lines);
        Ok(Arc::new(Self { table: table.build(), text }))
    }

    /// The function at `address`, if it belongs to `module`, or else to the kernel itself.
    pub fn find(
        &self,
        address: u64,
        module: Option<&str>,
        any_module: bool,
    ) -> Option<Arc<Symbol>> {
        let index = self.table.find(address)?;
        let owner = self.table.entries()[index].unit.map(|unit| self.table.text(unit));
        (any_module || owner == module.map(str::as_bytes)).then(|| self.table.symbol(index).clone())
    }

    pub fn landmark(&self, name: &str) -> Option<u64> {
        self.table.landmark(name)
    }

    pub fn first_address(&self, module: &str) -> Option<u64> {
        let is_in =
            |it: &&Entry| it.unit.is_some_and(|it| self.table.text(it) == module.as_bytes());
        self.table.entries().iter().find(is_in).map(|entry| entry.start)
    }

    pub fn lines_of(&self, module: Option<&str>) -> Vec<u8> {
        let module = module.map(str::as_bytes);
        let lines = split_lines(&self.text);
        let lines = lines.filter(|line| Line::parse(line).is_some_and(|it| it.module == module));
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
        let name = |address, module| symbols.find(address, module, false).map(|it| it.name.clone());
        assert_eq!(name(0xffffffff81000010, None).as_deref(), Some("startup"));
        assert_eq!(name(0xffffffff810001ff, None).as_deref(), Some("helper"));
        assert_eq!(name(0xffffffffc0001010, Some("disk")).as_deref(), Some("probe"));
        assert_eq!(name(0xffffffff81000210, None), None);
        assert_eq!(name(0xffffffffc0005000, Some("disk")), None);
        assert_eq!(name(0xffffffffc0009010, Some("disk")), None);
        assert_eq!(name(0xffffffffc000a010, Some("bpf")), None);
        assert_eq!(symbols.landmark("_text"), Some(0xffffffff81000000));
    }

    #[test]
    fn hidden_addresses_name_nothing() {
        let text = b"0000000000000000 T _text\n0000000000000000 t helper\n";
        assert_eq!(Kallsyms::parse(text.to_vec().into()).err().unwrap().to_string(), HIDDEN);
    }
}
