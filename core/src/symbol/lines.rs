//! Inlined frames and lines from DWARF.

use std::sync::{Arc, Mutex, OnceLock};

use addr2line::{Context, LookupContinuation, LookupResult};
use hashbrown::HashMap;
use rayon::prelude::*;

use super::units::{dropped_code_end, narrowed_to, whole};
use super::{Resolved, SourceFrame, demangle};
use crate::address::ElfAddress;
use crate::binary::{Binary, DwarfReader, lock};

/// Readers repeat some of each other's parsing.
const MAX_READERS: usize = 4;
/// Fewer addresses than this do not repay the parsing that another reader starts with.
const ADDRESSES_PER_READER: usize = 200;
/// After so many readers of a few units each, the readers of all units take no more memory.
const MAX_NARROW_READERS: usize = 128;
const MAX_INLINED_FRAMES: usize = 256;

/// A `Context` serves one thread and keeps each unit that it parsed. So there are several, and each
/// gets a run of neighbouring addresses, which mostly lie in the same units.
pub(super) struct Lines {
    readers: Vec<Mutex<Option<Option<Reader>>>>,
    narrow: Mutex<NarrowReaders>,
    dropped_code_end: OnceLock<u64>,
}

/// Readers of a few units among thousands, each with the code that it covers. A report needs one;
/// a view that names addresses as they come needs one for each new unit.
#[derive(Default)]
struct NarrowReaders {
    readers: Vec<(Reader, Vec<gimli::Range>)>,
    are_no_help: bool,
}

struct Reader {
    context: Context<DwarfReader>,
    names: HashMap<Vec<u8>, Arc<str>>,
    files: hashbrown::HashSet<Arc<str>>,
}

impl Lines {
    pub fn new() -> Self {
        let count = rayon::current_num_threads().min(MAX_READERS);
        Self {
            readers: (0..count).map(|_| Mutex::default()).collect(),
            narrow: Mutex::default(),
            dropped_code_end: OnceLock::new(),
        }
    }

    /// Gives each of `resolved` its frames.
    pub fn fill(&self, binary: &Binary, resolved: &mut [Resolved]) {
        let is_stub = |resolved: &Resolved| {
            resolved.symbol.as_ref().is_some_and(|symbol| symbol.name.ends_with("@plt"))
        };
        let mut wanted: Vec<&mut Resolved> = resolved
            .iter_mut()
            .filter(|resolved| resolved.address.is_some() && !is_stub(resolved))
            .collect();
        let dropped_end =
            *self.dropped_code_end.get_or_init(|| dropped_code_end(binary).unwrap_or(0));
        // addr2line adds one to an address.
        wanted.retain(|resolved| {
            resolved.address.is_some_and(|address| (dropped_end..u64::MAX).contains(&address.0))
        });
        wanted.sort_unstable_by_key(|resolved| resolved.address);
        lock(&self.narrow).fill(binary, &mut wanted);
        let run = wanted.len().div_ceil(self.readers.len()).max(ADDRESSES_PER_READER);
        let look_up = |(run, reader): (&mut [&mut Resolved], &Mutex<Option<Option<Reader>>>)| {
            if let Some(reader) = lock(reader).get_or_insert_with(|| Reader::new(whole(binary)?)) {
                // What is damaged has had all that can be read of it.
                run.iter_mut().for_each(|resolved| _ = reader.fill(binary, resolved));
            }
        };
        if wanted.len() <= run {
            return wanted.chunks_mut(run).zip(&self.readers).for_each(look_up);
        }
        wanted.par_chunks_mut(run).zip(&self.readers).for_each(|job| {
            let _span = tracing::info_span!("report.lines", records = job.0.len()).entered();
            look_up(job);
        });
    }
}

impl NarrowReaders {
    /// Leaves in `wanted`, which is sorted, what they cannot answer.
    fn fill(&mut self, binary: &Binary, wanted: &mut Vec<&mut Resolved>) {
        for (reader, code) in &mut self.readers {
            wanted.retain_mut(|resolved| {
                let address = resolved.address.unwrap_or_default().0;
                let begun = &code[..code.partition_point(|range| range.begin <= address)];
                let is_covered = begun.last().is_some_and(|range| address < range.end);
                !is_covered || reader.fill(binary, resolved).is_err()
            });
        }
        if wanted.is_empty() || self.are_no_help {
            return;
        }
        let addresses: Vec<u64> = wanted.iter().filter_map(|one| Some(one.address?.0)).collect();
        let narrowed = narrowed_to(binary, &addresses);
        if let Some((mut reader, code)) =
            narrowed.and_then(|(dwarf, code)| Some((Reader::new(dwarf)?, code)))
        {
            wanted.retain_mut(|resolved| reader.fill(binary, resolved).is_err());
            self.readers.push((reader, code));
        }
        self.are_no_help = !wanted.is_empty() || self.readers.len() == MAX_NARROW_READERS;
    }
}

impl Reader {
    fn new(dwarf: gimli::Dwarf<DwarfReader>) -> Option<Self> {
        let context = Context::from_dwarf(dwarf).ok()?;
        Some(Self { context, names: HashMap::new(), files: Default::default() })
    }

    /// Fails if the entries cannot be read; the line table then stands on its own.
    fn fill(&mut self, binary: &Binary, resolved: &mut Resolved) -> gimli::Result<()> {
        let Some(ElfAddress(address)) = resolved.address else { return Ok(()) };
        let mut lookup = self.context.find_frames(address);
        let found = loop {
            match lookup {
                LookupResult::Output(found) => break found,
                LookupResult::Load { load, continuation } => {
                    let (folder, name) = (load.comp_dir.as_deref(), load.path.as_deref());
                    let split = binary.split_dwarf(&load.parent, load.dwo_id, folder, name);
                    lookup = continuation.resume(split.map(Arc::new));
                }
            }
        };
        let mut places = Vec::new();
        let outcome = found.map(|mut found| {
            let found = std::iter::from_fn(|| found.next().ok()?).take(MAX_INLINED_FRAMES);
            places.extend(
                found.map(|frame| (frame.function.map(|function| function.name), frame.location)),
            );
        });
        if outcome.is_err() {
            let location = self.context.find_location(address).ok().flatten();
            places.extend(location.map(|location| (None, Some(location))));
        }
        let physical = places.len().wrapping_sub(1);
        let frames = places.into_iter().enumerate().map(|(depth, (name, location))| {
            let name = match (&resolved.symbol, name) {
                (Some(symbol), _) if depth == physical => symbol.name.clone(),
                (_, Some(name)) => (self.names.entry_ref(name.bytes()))
                    .or_insert_with(|| demangle(&String::from_utf8_lossy(&name)).into())
                    .clone(),
                (_, None) => format!("{address:#x}").into(),
            };
            let (file, line) =
                location.map_or((None, None), |location| (location.file, location.line));
            let file =
                file.map(|file| self.files.get_or_insert_with(file, |path| path.into()).clone());
            SourceFrame { name, file, line: line.filter(|line| *line != 0) }
        });
        resolved.frames = frames.collect();
        outcome
    }
}
