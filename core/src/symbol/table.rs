//! Functions by address. A name is read and demangled only when its function is asked for.

use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;

use super::{Symbol, demangle, shared_code};
use crate::address::ElfAddress;

/// The symbols by which a recording says where the kernel was loaded.
pub(super) const LANDMARKS: [&str; 2] = ["_text", "_stext"];

const MAX_SYMBOL_BYTES: usize = 64 << 10;
/// How many enclosing symbols a lookup climbs through.
const MAX_NESTING: usize = 16;

/// The position of a NUL-terminated text in a table.
pub(super) type Text = u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Binding {
    Global,
    Weak,
    Local,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub start: u64,
    /// If not `sized`, the furthest that it may reach; the next symbol ends it too.
    pub end: u64,
    pub name: Text,
    /// Its source file, or its module of the kernel.
    pub unit: Option<Text>,
    pub sized: bool,
    /// Whether it is declared a function, unlike a label or the resolver of an indirect function.
    pub function: bool,
    pub binding: Binding,
}

#[derive(Default)]
pub(super) struct TableBuilder {
    text: Vec<u8>,
    pub entries: Vec<Entry>,
    pub landmarks: Vec<(&'static str, u64)>,
    /// Whether the binary defines versions of its symbols.
    pub has_versions: bool,
}

pub(super) struct SymbolTable {
    text: Vec<u8>,
    entries: Vec<Entry>,
    /// For each entry, the nearest earlier one that is still open at its start.
    enclosing: Vec<Option<u32>>,
    symbols: Vec<OnceLock<Arc<Symbol>>>,
    /// By address: the names of the other functions that were folded into one, and the symbol that
    /// stands for them all.
    folded: HashMap<u64, (Vec<Text>, OnceLock<Arc<Symbol>>)>,
    landmarks: Vec<(&'static str, u64)>,
}

impl TableBuilder {
    /// Stores a text, or a whole table of them. `None` once 4 GB are stored.
    pub fn add_text(&mut self, text: &[u8]) -> Option<Text> {
        let start = self.text.len();
        Text::try_from(start + text.len()).ok()?;
        self.text.extend(text);
        self.text.push(0);
        Some(start as Text)
    }

    pub fn text(&self, at: Text) -> &[u8] {
        text_at(&self.text, at)
    }

    /// Lowest for the alias that a programmer would have written: `malloc`, not `__libc_malloc`.
    pub fn preference(&self, entry: &Entry) -> impl Ord + use<'_> {
        let name = self.text(entry.name);
        let is_marker = name.ends_with(b"_text_start")
            || name.ends_with(b"_text_end")
            || LANDMARKS.iter().any(|landmark| landmark.as_bytes() == name);
        let is_old_version = name.contains(&b'@') && !name.windows(2).any(|pair| pair == b"@@");
        let name = without_version(name);
        let underscores = name.iter().take_while(|byte| **byte == b'_').count();
        let kind = (!entry.sized, !entry.function, is_marker, is_old_version);
        (kind, underscores, entry.binding, name.len(), name)
    }

    pub fn build(mut self) -> SymbolTable {
        let mut all = std::mem::take(&mut self.entries);
        all.sort_unstable_by_key(|entry| entry.start);
        let mut entries: Vec<Entry> = Vec::with_capacity(all.len());
        let mut enclosing = Vec::with_capacity(all.len());
        let mut open: Vec<u32> = Vec::new();
        let mut folded = HashMap::new();
        for aliases in all.chunk_by(|a, b| a.start == b.start) {
            let mut entry = aliases[0];
            if aliases.len() > 1 {
                let rank =
                    |entry: &&Entry| (self.preference(entry), u64::MAX - entry.end, entry.unit);
                entry = *aliases.iter().min_by_key(rank).unwrap_or(&entry);
                let others = aliases.iter().filter(|other| self.is_folded_into(other, &entry));
                let others: Vec<_> = others.map(|other| other.name).collect();
                if !others.is_empty() {
                    folded.insert(entry.start, (others, OnceLock::new()));
                }
            }
            if let Some(previous) = entries.last_mut().filter(|previous| !previous.sized) {
                previous.end = previous.end.min(entry.start);
            }
            while open.pop_if(|index| entries[*index as usize].end <= entry.start).is_some() {}
            // A label inside a function does not split it.
            if entry.end <= entry.start || (!entry.sized && !open.is_empty()) {
                continue;
            }
            enclosing.push(open.last().copied());
            open.push(entries.len() as u32);
            entries.push(entry);
        }
        drop(all);
        let symbols = entries.iter().map(|_| OnceLock::new()).collect();
        let Self { text, landmarks, .. } = self;
        SymbolTable { text, entries, enclosing, symbols, folded, landmarks }
    }

    fn is_folded_into(&self, other: &Entry, chosen: &Entry) -> bool {
        (other.function && other.sized && other.end == chosen.end && other.name != chosen.name)
            && shared_code::may_be_folded(self.text(other.name), other.binding, self.has_versions)
    }
}

impl SymbolTable {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn text(&self, at: Text) -> &[u8] {
        text_at(&self.text, at)
    }

    pub fn landmark(&self, name: &str) -> Option<u64> {
        self.landmarks.iter().find(|(landmark, _)| *landmark == name).map(|(_, address)| *address)
    }

    /// The index of the innermost entry that holds `address`.
    pub fn find(&self, address: u64) -> Option<usize> {
        let nearest = self.entries.partition_point(|entry| entry.start <= address).checked_sub(1);
        std::iter::successors(nearest, |index| self.enclosing[*index].map(|outer| outer as usize))
            .take(MAX_NESTING)
            .find(|index| address < self.entries[*index].end)
    }

    /// The same as [`symbol`](Self::symbol), but its name also tells which functions share its code.
    pub fn sampled_symbol(&self, index: usize) -> &Arc<Symbol> {
        let own = self.symbol(index);
        let Some((others, symbol)) = self.folded.get(&own.start.0) else { return own };
        symbol.get_or_init(|| {
            let others = others.iter().map(|name| without_version(self.text(*name)));
            match shared_code::name_of_all(&own.name, others) {
                Some(name) => Arc::new(Symbol { name: name.into(), ..Symbol::clone(own) }),
                None => own.clone(),
            }
        })
    }

    pub fn symbol(&self, index: usize) -> &Arc<Symbol> {
        self.symbols[index].get_or_init(|| {
            let entry = &self.entries[index];
            let linkage_name: Arc<str> =
                String::from_utf8_lossy(without_version(self.text(entry.name))).into();
            let unit = entry.unit.map(|unit| String::from_utf8_lossy(self.text(unit)));
            Arc::new(Symbol {
                name: demangle(&linkage_name).into(),
                linkage_name,
                start: ElfAddress(entry.start),
                size: entry.end - entry.start,
                unit: unit.filter(|unit| !unit.is_empty()).map(Arc::from),
            })
        })
    }
}

fn text_at(text: &[u8], at: Text) -> &[u8] {
    let rest = text.get(at as usize..).unwrap_or_default();
    let rest = &rest[..rest.len().min(MAX_SYMBOL_BYTES)];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

/// `memcpy` for `memcpy@@GLIBC_2.14`.
fn without_version(name: &[u8]) -> &[u8] {
    match memchr::memchr(b'@', name) {
        Some(at) if at > 0 && !name.ends_with(b"@plt") && !name.contains(&b'/') => &name[..at],
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A size of 0 makes a label that may reach to 1000.
    fn table(symbols: &[(u64, u64, Binding, &str)]) -> SymbolTable {
        let mut builder = TableBuilder::default();
        for &(start, size, binding, name) in symbols {
            let name = builder.add_text(name.as_bytes()).unwrap();
            let (sized, end) = if size > 0 { (true, start + size) } else { (false, 1000) };
            let entry = Entry { start, end, name, unit: None, sized, function: sized, binding };
            builder.entries.push(entry);
        }
        builder.build()
    }

    fn name(table: &SymbolTable, address: u64) -> Option<&str> {
        table.find(address).map(|index| &*table.symbol(index).name)
    }

    #[test]
    fn a_symbol_names_only_its_own_bytes() {
        let table = table(&[
            (100, 50, Binding::Global, "outer"),
            (110, 10, Binding::Local, "inner"),
            (130, 0, Binding::Local, "loop_label"),
            (200, 0, Binding::Global, "assembly"),
            (300, 10, Binding::Global, "last"),
        ]);
        let names = [99, 100, 115, 120, 135, 150, 299, 309, 310].map(|at| name(&table, at));
        let outer = Some("outer");
        let expected =
            [None, outer, Some("inner"), outer, outer, None, Some("assembly"), Some("last"), None];
        assert_eq!(names, expected);
    }

    #[test]
    fn the_public_alias_wins_in_any_order() {
        let mut aliases = [
            (16, 8, Binding::Global, "__libc_free"),
            (16, 8, Binding::Local, "__GI___libc_free"),
            (16, 8, Binding::Global, "cf@GLIBC_2.2.5"),
            (16, 8, Binding::Weak, "free@@GLIBC_2.2.5"),
            (16, 0, Binding::Global, "a"),
        ];
        for _ in 0..aliases.len() {
            aliases.rotate_left(1);
            assert_eq!(name(&table(&aliases), 20), Some("free"));
        }
    }
}
