//! Copying a pinned binary into the cache, and the note that leads a report to it.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::pin::{OVERWRITTEN, Pin};
use super::{Binaries, Binary, Digest, Elf, ModuleKey, ModuleKind, lock};
use crate::address::RuntimeAddress;
use crate::perfdata::{Note, NoteBody};

/// Which bytes a module stood for while it was recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Kept {
    /// See [`ModuleKey::identity`].
    pub module: String,
    pub path: String,
    pub digest: Option<Digest>,
    /// When the file was written, in nanoseconds since 1970.
    pub modified: Option<u64>,
    /// Why no file may name this module.
    pub refusal: Option<String>,
    /// The module itself, in hexadecimal. Arm's vDSO travels so: no copy of a machine's files has
    /// it, and without it no stack gets through a clock or a signal handler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contents: Option<String>,
}

impl NoteBody for Kept {
    const KIND: &'static str = "binary";
}

impl Kept {
    fn of(key: &ModuleKey) -> Self {
        Self { module: key.identity(), path: key.path.to_string_lossy().into(), ..Self::default() }
    }

    pub fn carried(&self) -> Option<Elf> {
        Elf::parse(hex::decode(self.contents.as_ref()?).ok()?.into()).ok()
    }

    pub fn built(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_nanos(self.modified?))
    }
}

/// The cache's subject for the file that had this path and build id, which serves recordings that
/// lack a note.
pub(super) fn build_subject(key: &ModuleKey) -> Option<String> {
    Some(format!("build {} {:?}", hex::encode(key.build_id?.padded()), key.file_path()))
}

impl Binaries {
    /// Copies a module's binary and its debug file into the cache. `noted` gets the note as soon
    /// as it is known, which is before the copy is made.
    pub(crate) fn keep(&self, key: &ModuleKey, noted: impl FnOnce(Note)) -> io::Result<()> {
        if self.pinned(key).is_none() {
            self.pin(key, 0, RuntimeAddress(0), RuntimeAddress(0));
        }
        // What could not be pinned is gone or is no binary, and the report will say so.
        let Some(pin) = self.pinned(key) else { return Ok(()) };
        let digest = self.digest_of_pin(&pin).inspect_err(|_| {
            // Otherwise a report would take the inode as proof.
            if key.build_id.is_none() && pin.was_overwritten() {
                pin.refuse(OVERWRITTEN);
            }
        })?;
        let since_1970 = pin.binary.built.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let modified = since_1970.and_then(|time| time.as_nanos().try_into().ok());
        let travels = key.kind == ModuleKind::Vdso && cfg!(target_arch = "aarch64");
        let contents = travels.then(|| hex::encode(pin.binary.data()));
        noted(Note::new(&Kept { digest: Some(digest), modified, contents, ..Kept::of(key) }));

        let cache = self.search.cache()?;
        match &pin.file {
            Some(_) if pin.was_overwritten() => return Err(overwritten()),
            Some((file, _)) => cache.keep(file, digest)?,
            None => drop(cache.keep_bytes(pin.binary.data())?),
        }
        if let Some(subject) = build_subject(key) {
            match cache.recall(&subject) {
                None => cache.remember(&subject, digest),
                Some(known) if known == digest.to_string() => {}
                Some(_) => cache.remember(&subject, "several"),
            }
        }
        self.keep_debug_file(cache, &pin.binary, digest)
    }

    fn keep_debug_file(&self, cache: &Cache, pinned: &Binary, digest: Digest) -> io::Result<()> {
        let mut binary =
            Binary::new(Elf::parse(pinned.elf.bytes.clone())?, &pinned.key, &self.search);
        (binary.root, binary.digest) = (pinned.root.clone(), Some(digest));
        if !binary.elf.has_dwarf()
            && let Some(debug) = binary.local_debug_file().filter(|debug| debug.path.is_some())
            && let Some(subject) = binary.debug_subject()
        {
            cache.remember(&subject, cache.keep_bytes(&debug.elf.bytes)?);
        }
        Ok(())
    }

    /// A note that takes back the one from `keep`, if the module has turned out to be ambiguous.
    pub(crate) fn refusal(&self, key: &ModuleKey) -> Option<Note> {
        let refusal = self.pinned(key)?.refusal.get()?.to_string();
        Some(Note::new(&Kept { refusal: Some(refusal), ..Kept::of(key) }))
    }

    /// Whether a module's file shrank while its unwind tables were in use.
    pub(crate) fn has_shrunk(&self, key: &ModuleKey) -> bool {
        self.pinned(key).is_some_and(|pin| pin.binary.elf.bytes.has_shrunk())
    }

    pub(super) fn digest_of_pin(&self, pin: &Pin) -> io::Result<Digest> {
        // The lock also keeps two threads from moving the file's position at once.
        let mut known = lock(&pin.digest);
        let digest = match (*known, &pin.file) {
            (Some(digest), _) => digest,
            (None, None) => Digest::of(pin.binary.data()),
            (None, Some((file, _))) => {
                let digest = self.search.digest_of(file)?;
                (!pin.was_overwritten()).then_some(digest).ok_or_else(overwritten)?
            }
        };
        Ok(*known.insert(digest))
    }
}

fn overwritten() -> io::Error {
    io::Error::other("it was overwritten first")
}
