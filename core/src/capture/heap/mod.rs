//! Allocations as a source of the pipeline.
//!
//! The library in `preload/` picks allocations inside the workload, and writes their registers and
//! stacks to shared [`memory`]. One thread reads its [`rings`], [`translate`]s their messages to
//! records, and [`monitor`]s the processes, to tell what the library cannot see.

mod library;
mod memory;
mod monitor;
mod protocol;
mod reader;
mod rings;
mod source;
mod translate;
mod unseen;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use self::memory::Memory;
use self::protocol::Field;
pub(super) use self::source::HeapSource;
use super::{Error, Options, Target};
use crate::binary::SearchOptions;
use crate::sys::Launch;

/// What a recorder is told about the heap.
pub(super) enum HeapRequest {
    /// The mean bytes between picks.
    Every(u64),
    Prepared(PreparedHeap),
}

impl HeapRequest {
    pub fn prepare(self, options: &Options) -> Result<PreparedHeap, Error> {
        match self {
            Self::Prepared(heap) => Ok(heap),
            Self::Every(bytes) if options.target == Target::Command => {
                PreparedHeap::new(bytes, &options.search)
            }
            Self::Every(_) => Err(Error::Impossible(
                "--heap cannot see the allocator of what already runs, since its library must be \
                 loaded at the start; launch the command with it, or use `-e page-faults` here, \
                 which shows the stacks that touch new memory"
                    .into(),
            )),
        }
    }
}

/// The library and the memory that it writes to, for a caller who launches the process itself.
#[doc(hidden)]
pub struct PreparedHeap {
    memory: Arc<Memory>,
    library: PathBuf,
    interval: u64,
    token: u64,
}

impl PreparedHeap {
    /// For a pick in every `interval` bytes. The library is kept in the cache that `search` names.
    pub fn new(interval: u64, search: &SearchOptions) -> Result<Self, Error> {
        let library = library::install(search)?;
        let memory = Memory::new().map_err(Error::failed_to("make shared memory for --heap"))?;
        let interval = interval.max(1);
        let token = fastrand::u64(..);
        memory.set(Field::Token, token);
        memory.set(Field::Interval, interval);
        let status = |path| fs::metadata(path).map_err(Error::failed_to(format!("read {path}")));
        memory.set(Field::ProcDevice, status("/proc")?.dev());
        memory.set(Field::PidNamespace, status("/proc/self/ns/pid")?.ino());
        Ok(Self { memory: Arc::new(memory), library, interval, token })
    }

    /// The variables to add to those of `launch`. The library goes before any allocator that is
    /// preloaded already.
    pub fn environment(&self, launch: &Launch) -> [(OsString, OsString); 2] {
        const PRELOAD: &str = "LD_PRELOAD";
        let given = launch.environment.iter().rfind(|(name, _)| name == PRELOAD);
        let others = given.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(PRELOAD));
        let mut libraries = self.library.clone().into_os_string();
        libraries.extend(others.into_iter().flat_map(|others| [":".into(), others]));
        let settings = format!("{}:{}", self.memory.id(), self.token);
        [(PRELOAD.into(), libraries), (protocol::SETTINGS_VARIABLE.into(), settings.into())]
    }
}

/// For fuzzing: reads shared memory whose first rings have these heads and contents, and returns the
/// records that the pipeline would get.
#[doc(hidden)]
pub fn read_heap_memory(contents: &[(u64, &[u8])]) -> Vec<u8> {
    let Ok(memory) = Memory::new().map(Arc::new) else { return Vec::new() };
    for (ring, (head, bytes)) in contents.iter().enumerate().take(protocol::RINGS) {
        memory.fill_ring(ring, *head, bytes);
    }
    let mut encoded = translate::Encoded::default();
    let mut translator = translate::Translator::new(4096, translate::Describes::Everything);
    let mut rings = rings::Rings::new(memory, 0);
    rings.begin_round(1 << 62);
    while let Some(message) = rings.next_message() {
        translator.take(&message, &mut encoded);
    }
    encoded.0
}
