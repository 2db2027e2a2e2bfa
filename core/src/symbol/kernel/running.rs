//! The kernel that runs now.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;

use super::KeptSymbols;
use super::kallsyms::{HIDDEN, Line, split_lines};
use crate::binary::{Bytes, Search, build_id_in_notes};
use crate::event::BuildId;
use crate::perfdata::Note;

/// More than any kernel's code; finding its true end would mean reading all of kallsyms.
const KERNEL_LENGTH: u64 = 512 << 20;
/// Only symbols of per-CPU data come before the start of the code.
const LINES_BEFORE_TEXT: usize = 4096;

/// The kernel or one of its modules, as a recording maps it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelMapping {
    /// `[kernel.kallsyms]` and the name of the first symbol, or a module's name in brackets.
    pub path: PathBuf,
    /// Its first address; 0 if this user may not know it.
    pub start: u64,
    /// Its length; 0 if this user may not know where it is.
    pub length: u64,
    /// For the kernel, the address of the symbol in `path`.
    pub file_offset: u64,
    /// Its build id.
    pub build_id: Option<BuildId>,
}

/// The running kernel, then its modules.
pub fn running_kernel() -> Vec<KernelMapping> {
    let modules = loaded_modules().into_iter().map(|(name, start, length)| KernelMapping {
        build_id: build_id(Some(&name)),
        path: format!("[{name}]").into(),
        start,
        length,
        file_offset: 0,
    });
    let mut mappings: Vec<_> = modules.collect();
    mappings.sort_by_key(|module| module.start);
    // A module's size includes its data, which lies elsewhere since Linux 6.4.
    for index in 1..mappings.len() {
        let room = mappings[index].start - mappings[index - 1].start;
        mappings[index - 1].length = mappings[index - 1].length.min(room);
    }
    let (anchor, start) = text_start().unwrap_or(("_text", 0));
    let limit = mappings
        .iter()
        .map(|mapping| mapping.start)
        .find(|other| *other > start)
        .unwrap_or(u64::MAX);
    let length = if start == 0 { 0 } else { KERNEL_LENGTH.min(limit - start) };
    let (path, build_id) = (format!("[kernel.kallsyms]{anchor}").into(), build_id(None));
    mappings.insert(0, KernelMapping { path, start, length, file_offset: start, build_id });
    mappings
}

fn text_start() -> Option<(&'static str, u64)> {
    let lines = BufReader::with_capacity(1024, File::open("/proc/kallsyms").ok()?).split(b'\n');
    let mut found = None;
    for line in lines.map_while(Result::ok).take(LINES_BEFORE_TEXT) {
        match Line::parse(&line) {
            Some(Line { name: b"_text", address, .. }) => return Some(("_text", address)),
            Some(Line { name: b"_stext", address, .. }) => found = Some(("_stext", address)),
            Some(line) if found.is_some_and(|(_, start)| line.address > start) => break,
            _ => {}
        }
    }
    found
}

/// The name, start and size of each module whose address this user may know.
fn loaded_modules() -> Vec<(String, u64, u64)> {
    let text = fs::read_to_string("/proc/modules").unwrap_or_default();
    let modules = text.lines().filter_map(|line| {
        let [name, size, _, _, _, start, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let start = u64::from_str_radix(start.strip_prefix("0x")?, 16)
            .ok()
            .filter(|address| *address != 0)?;
        Some((name.to_owned(), start, size.parse().ok()?))
    });
    modules.collect()
}

/// The build id of a loaded module, or of the kernel itself.
pub(super) fn build_id(module: Option<&str>) -> Option<BuildId> {
    let path = match module {
        Some(name) => format!("/sys/module/{name}/notes/.note.gnu.build-id"),
        None => "/sys/kernel/notes".into(),
    };
    build_id_in_notes(&fs::read(path).ok()?)
}

/// The cache's subject for the symbols, which stay the same until a module or the boot changes.
fn cache_subject() -> io::Result<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let modules: Vec<_> = (loaded_modules().into_iter())
        .map(|(name, start, _)| (build_id(Some(&name)), name, start))
        .collect();
    Ok(format!("kallsyms {boot} {:?} {:?} {modules:?}", build_id(None), text_start()))
}

fn read_symbols() -> io::Result<Vec<u8>> {
    if text_start().is_some_and(|(_, address)| address == 0) {
        return Err(io::Error::other(HIDDEN));
    }
    let text = fs::read("/proc/kallsyms")?;
    let shown = split_lines(&text).filter_map(Line::parse).any(|line| line.address != 0);
    shown.then_some(text).ok_or_else(|| io::Error::other(HIDDEN))
}

/// The text of `/proc/kallsyms`, from the cache if it is there, since the kernel is slow to make it.
pub(super) fn symbols(search: &Search) -> io::Result<Bytes> {
    match search.cache().ok().and_then(|cache| cache.find(&cache_subject().ok()?)) {
        Some((_, file)) => Bytes::map(&file),
        None => read_symbols().map(Bytes::from),
    }
}

/// Puts the symbols into the cache unless they are there, and returns the note that leads to them.
pub(in crate::symbol) fn keep_symbols(search: &Search) -> io::Result<Note> {
    let cache = search.cache()?;
    let subject = cache_subject()?;
    let digest = match cache.find(&subject) {
        Some((digest, _)) => digest,
        None => {
            let _phase = tracing::info_span!("record.fill_cache").entered();
            let digest = cache.keep_bytes(&read_symbols()?)?;
            cache.remember(&subject, digest);
            digest
        }
    };
    Ok(Note::new(&KeptSymbols { digest }))
}
