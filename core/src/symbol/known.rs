//! What one load has read of binaries and of the kernel, kept for the next.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::kernel::Listings;
use super::symbolizer::NamesByPath;
use crate::binary::{Binaries, lock};

/// A binary is closed once no load has needed it for so long, nor any of so many in a row.
const TIME_KEPT: Duration = Duration::from_secs(30);
const LOADS_KEPT: u64 = 3;

/// The names that loads of one machine's recordings share. Clones share them too.
#[derive(Clone)]
pub struct KnownNames {
    pub(super) binaries: Arc<Binaries>,
    pub(super) by_path: Arc<NamesByPath>,
    pub(super) kernel: Arc<Listings>,
    /// `None` if it serves one load.
    uses: Option<Arc<Mutex<Uses>>>,
}

#[derive(Default)]
struct Uses {
    loads: u64,
    /// The last load that needed each path, and when that was.
    last: HashMap<String, (u64, Instant)>,
}

impl KnownNames {
    /// None yet, for one load.
    pub fn new(binaries: Arc<Binaries>) -> Self {
        Self { binaries, by_path: Arc::default(), kernel: Arc::default(), uses: None }
    }

    /// None yet, for one load after another.
    pub fn for_many_loads(binaries: Arc<Binaries>) -> Self {
        Self { uses: Some(Arc::default()), ..Self::new(binaries) }
    }

    /// Where its binaries come from.
    pub fn binaries(&self) -> &Arc<Binaries> {
        &self.binaries
    }

    pub(super) fn serves_many_loads(&self) -> bool {
        self.uses.is_some()
    }

    pub(super) fn begin_load(&self) {
        let Some(mut uses) = self.uses.as_deref().map(lock) else { return };
        uses.loads += 1;
        let oldest = uses.loads.saturating_sub(LOADS_KEPT);
        let is_old =
            |_: &_, (load, time): &mut (u64, Instant)| *load < oldest && time.elapsed() > TIME_KEPT;
        for (path, _) in uses.last.extract_if(is_old) {
            self.by_path.forget(&path);
            self.binaries.close(&path);
        }
    }

    pub(super) fn note_use(&self, path: &str) {
        if let Some(mut uses) = self.uses.as_deref().map(lock) {
            let load = uses.loads;
            uses.last.entry_ref(path).insert((load, Instant::now()));
        }
    }
}
