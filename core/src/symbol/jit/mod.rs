//! Names for code that a program made while it ran, from its perf map or its jitdump.

mod files;
mod parse;
mod table;
mod watch;

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;
use parse::parse_finished_perf_map;
pub use parse::{JitSymbol, parse_jitdump, parse_perf_map};
use serde::{Deserialize, Serialize};
use table::JitTable;
pub(super) use watch::Watcher;

use super::symbolizer::{Memo, name_each};
use super::{Query, Resolved};
use crate::binary::{ModuleKey, ModuleKind, Part, Root, Search, open_regular, read_bounded};
use crate::perfdata::{Note, NoteBody};

const MAX_MAP_BYTES: u64 = 512 << 20;

/// More names of one process. The recorder writes one for each process with samples in such code,
/// even without names, so that no later file at the map's path is taken for its own.
#[derive(Serialize, Deserialize)]
struct JitNames {
    pid: i32,
    /// Whether they come from a jitdump rather than a perf map.
    dump: bool,
    symbols: Vec<JitSymbol>,
}

impl NoteBody for JitNames {
    const KIND: &'static str = "jit";
}

#[derive(Default)]
struct Process {
    dump: JitTable,
    map: JitTable,
}

#[derive(Default)]
pub(super) struct Jit {
    noted: HashMap<i32, Process>,
    any_epochs: bool,
    files: files::Places,
    /// The maps of recordings that hold no names, as perf's do.
    on_disk: Memo<i32, Result<Arc<JitTable>, String>>,
}

impl Jit {
    pub fn learn(&mut self, note: &Note) {
        let Some(JitNames { pid, dump, symbols }) = note.get() else { return };
        let process = self.noted.entry(pid).or_default();
        let table = if dump { &mut process.dump } else { &mut process.map };
        table.extend(symbols);
        self.any_epochs |= process.dump.epoch(u64::MAX) != 0;
    }

    #[inline]
    pub fn epoch(&self, pid: i32, time: u64) -> u64 {
        match self.any_epochs {
            true => self.noted.get(&pid).map_or(0, |process| process.dump.epoch(time)),
            false => 0,
        }
    }

    pub fn resolve(&self, pid: i32, queries: &[Query], search: &Search) -> Vec<Resolved> {
        if let Some(Process { dump, map }) = self.noted.get(&pid) {
            return name_each(queries, |query| dump.find(query).or_else(|| map.find(query)));
        }
        let map = self.map_on_disk(pid, search).ok();
        name_each(queries, |query| map.as_ref()?.find(query))
    }

    pub fn problem(&self, pid: i32, search: &Search) -> Option<String> {
        let cause = match self.noted.get(&pid) {
            Some(names) if names.dump.is_empty() && names.map.is_empty() => {
                "no perf map or jitdump describes this code".into()
            }
            Some(_) => return None,
            None => self.map_on_disk(pid, search).err()?,
        };
        Some(format!(
            "{cause}; have the runtime write /tmp/perf-PID.map (node --perf-basic-prof, \
             python -X perf, java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)"
        ))
    }

    /// The perf map that an archive needs, because the recording does not hold its names.
    pub fn listing(&self, pid: i32, search: &Search) -> Option<Vec<u8>> {
        (!self.noted.contains_key(&pid)).then(|| read_map(pid, search).ok()).flatten()
    }

    fn map_on_disk(&self, pid: i32, search: &Search) -> Result<Arc<JitTable>, String> {
        self.on_disk.get(&pid, || {
            let text = read_map(pid, search)
                .map_err(|why| format!("{} was not read: {why}", map_path(pid)))?;
            let mut table = JitTable::default();
            let is_running = !search.options.origin.foreign && watch::is_running(pid);
            table.extend(if is_running { parse_perf_map } else { parse_finished_perf_map }(&text));
            Ok(Arc::new(table))
        })
    }
}

fn map_path(pid: i32) -> String {
    format!("/tmp/perf-{pid}.map")
}

fn read_map(pid: i32, search: &Search) -> io::Result<Vec<u8>> {
    let path = map_path(pid);
    let key = ModuleKey::new(ModuleKind::Anonymous { pid }, &path);
    let unpacked = search.unpacked(&key, Part::Symbols).and_then(|path| open_regular(&path).ok());
    let in_symfs = || Root::at(search.options.symfs.as_ref()?).ok()?.open(Path::new(&path)).ok();
    let file = match unpacked.or_else(in_symfs) {
        Some(file) => file,
        None => {
            let origin = &search.options.origin;
            if origin.foreign {
                return Err(io::Error::other("the recording comes from another machine"));
            }
            let file = Root::at(Path::new("/"))?.open_unlinked(Path::new(&path))?;
            let metadata = file.metadata()?;
            // The recording does not say whose process it was.
            let this_user = nix::unistd::geteuid().as_raw();
            let invoking_user = search.options.invoking_user.map(|(user, _)| user);
            if ![origin.owner, Some(this_user), invoking_user].contains(&Some(metadata.uid())) {
                return Err(io::Error::other("it belongs to another user"));
            }
            if Option::zip(metadata.created().ok(), origin.written)
                .is_some_and(|(created, then)| created > then)
            {
                return Err(io::Error::other("a later process made it"));
            }
            file
        }
    };
    read_bounded(&file, MAX_MAP_BYTES)
}
