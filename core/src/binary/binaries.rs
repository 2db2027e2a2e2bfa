//! Every binary of one recording, each found once.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use hashbrown::HashMap;

use super::keep::Kept;
use super::pin::Pins;
use super::search::Search;
use super::{Binary, Elf, ModuleKey, ModuleKind, SearchOptions, open_regular};
use crate::perfdata::Note;

/// Why a module's code or names cannot be had, and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}{remedy}")]
pub struct Missing {
    cause: Arc<str>,
    remedy: Arc<str>,
}

impl Missing {
    pub(crate) fn new(why: impl ToString) -> Self {
        Self { cause: why.to_string().into(), remedy: "".into() }
    }

    pub(super) fn with_remedy(self, remedy: &str) -> Self {
        Self { remedy: format!("; {remedy}").into(), ..self }
    }

    pub(crate) fn cause(&self) -> &str {
        &self.cause
    }
}

type Slot = Arc<OnceLock<Result<Arc<Binary>, Missing>>>;

/// Finds the binaries that a recording names, and remembers each answer.
pub struct Binaries {
    pub(crate) search: Arc<Search>,
    /// By path first, since a note outdates all that is known of one.
    opened: Mutex<HashMap<String, HashMap<ModuleKey, Slot>>>,
    /// What the recorder noted, by the identity of the module.
    kept: Mutex<HashMap<String, Kept>>,
    pub(super) pins: Mutex<Pins>,
}

impl Binaries {
    /// Touches no file yet.
    pub fn new(options: SearchOptions) -> Self {
        Self {
            search: Arc::new(Search::new(options)),
            opened: Mutex::default(),
            kept: Mutex::default(),
            pins: Mutex::default(),
        }
    }

    /// Takes in what the recorder noted about a binary, and returns its path if that is news.
    /// Other notes are ignored.
    pub(crate) fn learn(&self, note: &Note) -> Option<String> {
        let kept = note.get::<Kept>()?;
        let path = kept.path.clone();
        if lock(&self.kept).get(&kept.module) == Some(&kept) {
            return None;
        }
        lock(&self.opened).remove(&path);
        let mut known = lock(&self.kept);
        // The recorder's threads may write the hash after the refusal that takes it back.
        if known.get(&kept.module).is_none_or(|earlier| earlier.refusal.is_none()) {
            known.insert(kept.module.clone(), kept);
        }
        Some(path)
    }

    /// The binary of a module, verified to be the code that ran.
    pub fn open(&self, key: &ModuleKey) -> Result<Arc<Binary>, Missing> {
        let path = key.path.to_string_lossy().into_owned();
        let slot =
            lock(&self.opened).entry(path).or_default().entry(key.clone()).or_default().clone();
        let find = || match self.pinned(key) {
            Some(pin) => pin.binary(),
            None => {
                let kept = lock(&self.kept).get(&key.identity()).cloned();
                self.search.locate(key, kept.as_ref()).map(Arc::new)
            }
        };
        slot.get_or_init(find).clone()
    }

    /// The binary at `path` on this machine, whichever build it is.
    pub fn open_path(&self, path: &Path) -> Result<Arc<Binary>, Missing> {
        let open = || {
            let path = path.canonicalize()?;
            let file = open_regular(&path)?;
            let elf = Elf::map(&file)?;
            let key = ModuleKey::new(ModuleKind::File, &path);
            let key = ModuleKey { build_id: elf.build_id, ..key };
            let mut binary = Binary::new(elf, &key, &self.search);
            (binary.built, binary.found_at) = (file.metadata()?.modified().ok(), Some(path));
            std::io::Result::Ok(Arc::new(binary))
        };
        open().map_err(|why| Missing::new(format!("cannot read {}: {why}", path.display())))
    }

    /// Makes the next `open` look again.
    pub(super) fn forget(&self, key: &ModuleKey) {
        let mut opened = lock(&self.opened);
        let path = key.path.to_string_lossy();
        if let Some(slots) = opened.get_mut(&*path) {
            slots.remove(key);
            if slots.is_empty() {
                opened.remove(&*path);
            }
        }
    }

    /// The same for every module of a path, whose notes must be learnt again too.
    pub(crate) fn close(&self, path: &str) {
        lock(&self.opened).remove(path);
        lock(&self.kept).retain(|_, kept| kept.path != path);
    }
}

/// Locks data that every step leaves whole, so a panic elsewhere cannot have spoilt it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
