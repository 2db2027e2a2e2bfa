//! Getting hold of the very file that a live process mapped, before it is deleted or replaced.

use std::fs::File;
use std::iter::once_with;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use nix::sys::resource::{Resource, getrlimit};

use super::files::Stamp;
use super::locate::is_inode;
use super::{Binaries, Binary, Digest, Elf, Missing, ModuleKey, ModuleKind, Root};
use super::{lock, open_regular, vdso};
use crate::address::RuntimeAddress;
use crate::sys::now;

const MAX_PINS: u64 = 16_384;
const MAX_DESCRIPTORS: usize = 1024;
const MAX_ROOTS: usize = 64;
/// The error in comparing a file's time with a record's.
const SLACK: Duration = Duration::from_millis(5);
pub(super) const OVERWRITTEN: &str = "it was overwritten while recording, and has no build id";

#[derive(Default)]
pub(super) struct Pins {
    by_key: HashMap<ModuleKey, Arc<Pin>>,
    /// The roots of the processes seen, by mount namespace and inode.
    roots: HashMap<(u64, u64, u64), Arc<Root>>,
}

pub(super) struct Pin {
    pub binary: Arc<Binary>,
    /// Its file and the state that it was in; the vDSO has none.
    pub file: Option<(File, Stamp)>,
    pub digest: Mutex<Option<Digest>>,
    /// The other files with this key that were compared with it.
    compared: Mutex<HashSet<Stamp>>,
    /// Why the key cannot be told from another body of code.
    pub refusal: OnceLock<Missing>,
}

impl Pin {
    pub fn binary(&self) -> Result<Arc<Binary>, Missing> {
        match self.refusal.get() {
            Some(refusal) => Err(refusal.clone()),
            None => Ok(self.binary.clone()),
        }
    }

    pub fn refuse(&self, cause: &str) {
        self.refusal
            .get_or_init(|| Missing::new(cause).with_remedy("link with -Wl,--build-id=sha1"));
    }

    pub fn was_overwritten(&self) -> bool {
        let unchanged =
            |(file, then): &(File, Stamp)| Stamp::of(file).is_ok_and(|now| now.same_contents(then));
        !self.file.as_ref().is_none_or(unchanged)
    }
}

impl Binaries {
    /// Takes hold of the file that process `pid` has just mapped at `start..end`, so that
    /// [`open`](Self::open) finds it after it is deleted or rebuilt, or its container is gone.
    pub(crate) fn pin(
        &self,
        key: &ModuleKey,
        pid: i32,
        start: RuntimeAddress,
        end: RuntimeAddress,
    ) {
        let earlier = self.pinned(key);
        match key.kind {
            ModuleKind::File => self.pin_file(key, earlier, pid, start.0, end.0),
            ModuleKind::Vdso if earlier.is_none() => {
                let native = key.path == *vdso::NATIVE_NAME;
                let elf = if native { vdso::own() } else { vdso::of_process(pid, start.0, end.0) };
                if let Ok(elf) = elf {
                    self.insert_pin(key, Binary::new(elf, key, &self.search), None);
                }
            }
            _ => {}
        }
    }

    /// Call after [`pin`](Self::pin) with the time of the mapping on the monotonic clock. A file
    /// that is overwritten keeps its inode, so without a build id only its time betrays it.
    pub(crate) fn check_pin(&self, key: &ModuleKey, mapped_at: u64) {
        if key.build_id.is_none()
            && mapped_at != 0
            && let Some(pin) = self.pinned(key)
            && let Some(Ok(age)) = pin.binary.built.map(|written| written.elapsed())
            && Duration::from_nanos(now()).saturating_sub(age)
                > Duration::from_nanos(mapped_at) + SLACK
        {
            pin.refuse(OVERWRITTEN);
            self.forget(key);
        }
    }

    /// Lets go of a file that no process maps any more.
    pub(crate) fn unpin(&self, key: &ModuleKey) {
        lock(&self.pins).by_key.remove(key);
        self.forget(key);
    }

    /// Lets go of the files that an earlier recorder held.
    pub(crate) fn unpin_all(&self) {
        let pins = std::mem::take(&mut *lock(&self.pins));
        pins.by_key.keys().for_each(|key| self.forget(key));
    }

    pub(super) fn pinned(&self, key: &ModuleKey) -> Option<Arc<Pin>> {
        lock(&self.pins).by_key.get(key).cloned()
    }

    /// Whether these are the binaries of processes that are being recorded now.
    pub(crate) fn are_live(&self) -> bool {
        !lock(&self.pins).by_key.is_empty()
    }

    /// The jitdump that process `pid` mapped, if it is still there.
    pub(crate) fn open_jitdump(&self, key: &ModuleKey, pid: i32) -> Option<File> {
        let file = match self.are_live().then(|| self.root_of(pid)).flatten() {
            Some(root) => root.open(key.file_path()),
            None if self.search.options.origin.foreign => return None,
            None => open_regular(key.file_path()),
        };
        file.ok().filter(|file| key.inode.is_some_and(|inode| is_inode(file, inode)))
    }

    /// The binary that was pinned for a module.
    pub(crate) fn pinned_binary(&self, key: &ModuleKey) -> Option<Arc<Binary>> {
        Some(self.pinned(key)?.binary.clone())
    }

    /// The file that process `pid` has mapped at `start..end`, whatever it holds.
    pub(crate) fn open_mapped(
        &self,
        key: &ModuleKey,
        pid: i32,
        start: u64,
        end: u64,
    ) -> Option<File> {
        match key.inode {
            Some(inode) => candidates(key, self.root_of(pid).as_deref(), pid, start, end)
                .find(|file| is_inode(file, inode)),
            None => self.pinned(key)?.file.as_ref()?.0.try_clone().ok(),
        }
    }

    fn pin_file(&self, key: &ModuleKey, earlier: Option<Arc<Pin>>, pid: i32, start: u64, end: u64) {
        let root = self.root_of(pid);
        let known_roots = once_with(|| match (&root, &earlier) {
            (None, None) => lock(&self.pins).roots.values().cloned().collect(),
            _ => Vec::new(),
        });
        let elsewhere = known_roots.flatten().filter_map(|root| root.open(key.file_path()).ok());

        for file in candidates(key, root.as_deref(), pid, start, end).chain(elsewhere) {
            let Ok(stamp) = Stamp::of(&file) else { continue };
            if let Some(pin) = &earlier
                && (pin.file.as_ref().is_some_and(|(_, pinned)| pinned.same_contents(&stamp))
                    || lock(&pin.compared).contains(&stamp))
            {
                return;
            }
            let Some(elf) = Elf::map(&file).ok().filter(|elf| is_meant(key, &file, elf)) else {
                continue;
            };
            if let Some(pin) = &earlier {
                // An overwritten file that nothing was kept of is simply replaced by its twin.
                let lost = pin.was_overwritten() && lock(&pin.digest).is_none();
                if !(lost && key.build_id.is_some()) {
                    return self.compare(key, pin, &file, stamp);
                }
            }
            let mut binary = Binary::new(elf, key, &self.search);
            binary.built = file.metadata().and_then(|metadata| metadata.modified()).ok();
            binary.root = root.clone();
            return self.insert_pin(key, binary, Some((file, stamp)));
        }
    }

    /// A second file has the key of a pinned one. Samples do not say which of them they hit.
    fn compare(&self, key: &ModuleKey, pin: &Pin, file: &File, stamp: Stamp) {
        lock(&pin.compared).insert(stamp);
        let same = Option::zip(self.digest_of_pin(pin).ok(), self.search.digest_of(file).ok())
            .is_some_and(|(first, second)| first == second);
        if !same {
            let path = key.file_path().display();
            pin.refuse(&format!("different files ran as {path}, and no build id tells them apart"));
            self.forget(key);
        }
    }

    pub(super) fn insert_pin(&self, key: &ModuleKey, binary: Binary, file: Option<(File, Stamp)>) {
        // Each pin holds a descriptor, and most of those are left to the events.
        let room = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft / 4);
        let mut pins = lock(&self.pins);
        if (pins.by_key.len() as u64) < room.min(MAX_PINS) {
            let (digest, compared, refusal) = Default::default();
            let pin = Pin { binary: Arc::new(binary), file, digest, compared, refusal };
            pins.by_key.insert(key.clone(), Arc::new(pin));
            drop(pins);
            self.forget(key);
        }
    }

    /// The root of a live process.
    pub(crate) fn root_of(&self, pid: i32) -> Option<Arc<Root>> {
        let namespace = std::fs::metadata(format!("/proc/{pid}/ns/mnt")).ok()?;
        let folder = std::fs::metadata(format!("/proc/{pid}/root")).ok()?;
        let id = (namespace.ino(), folder.dev(), folder.ino());
        let mut pins = lock(&self.pins);
        // A namespace's number is used again once it is gone, so only ours stays what it is.
        let is_ours =
            std::fs::metadata("/proc/self/ns/mnt").is_ok_and(|metadata| metadata.ino() == id.0);
        if let Some(root) = pins.roots.get(&id).filter(|_| is_ours) {
            return Some(root.clone());
        }
        let root = Arc::new(Root::of_process(pid).ok()?);
        if pins.roots.len() < MAX_ROOTS || pins.roots.contains_key(&id) {
            pins.roots.insert(id, root.clone());
        }
        Some(root)
    }
}

/// The files that may be the one which process `pid` has mapped at `start..end`, the surest first.
fn candidates(
    key: &ModuleKey,
    root: Option<&Root>,
    pid: i32,
    start: u64,
    end: u64,
) -> impl Iterator<Item = File> {
    let path = key.file_path();
    let of_process = move |name: &str| PathBuf::from(format!("/proc/{pid}/{name}"));
    // The program is no stand-in for a library, which could carry the same build id.
    let by_link = move |link: PathBuf| {
        let target = ModuleKey::new(ModuleKind::File, link.read_link().ok()?);
        (target.file_path() == path).then(|| open_regular(&link).ok())?
    };
    // Only root may open `map_files`. A process that has ended left no trace of its root.
    let mapped =
        once_with(move || open_regular(&of_process(&format!("map_files/{start:x}-{end:x}"))).ok());
    let program = once_with(move || by_link(of_process("exe")));
    let at_path =
        once_with(move || root.map_or_else(|| open_regular(path), |root| root.open(path)).ok());
    // A file without a name, such as a memfd, may still be open.
    let descriptors =
        once_with(move || (path != key.path).then(|| of_process("fd").read_dir().ok())?);
    let descriptors = descriptors.flatten().flatten().flatten().take(MAX_DESCRIPTORS);
    let open = descriptors.map(move |entry| by_link(entry.path()));
    mapped.chain(program).chain(at_path).chain(open).flatten()
}

fn is_meant(key: &ModuleKey, file: &File, elf: &Elf) -> bool {
    match (key.build_id, key.inode) {
        (Some(id), _) => elf.build_id == Some(id),
        (None, Some(inode)) => is_inode(file, inode),
        (None, None) => false,
    }
}
