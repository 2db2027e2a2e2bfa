//! The cache of binaries: `contents/` holds files under the hash of their bytes, and `index/` holds
//! small facts about them. Every entry is written whole and renamed into place, so that any number
//! of processes can share it without a lock.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fmt, str::FromStr};

use super::files::Stamp;
use super::folder::{DRAFT_PREFIX, Folder};

const MAX_INDEX_ENTRIES: usize = 20_000;
const ABANDONED_AFTER_SECONDS: i64 = 3600;

/// The BLAKE3 hash of a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Digest(blake3::Hash);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes))
    }

    pub fn of_file(mut file: &File) -> io::Result<Self> {
        file.rewind()?;
        let contents = file.take(file.metadata()?.len());
        Ok(Self(blake3::Hasher::new().update_reader(contents)?.finalize()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Digest {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = blake3::HexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

pub(crate) struct Cache {
    contents: Folder,
    index: Folder,
    limit: u64,
    grown: AtomicBool,
}

impl Cache {
    pub fn open(path: &Path, invoking_user: Option<(u32, u32)>, limit: u64) -> io::Result<Self> {
        let top = Folder::at(path, invoking_user)?;
        let contents = top.private("contents")?;
        let index = top.private("index")?;
        Ok(Self { contents, index, limit, grown: AtomicBool::new(false) })
    }

    /// What the index says about `subject`.
    pub fn recall(&self, subject: &str) -> Option<String> {
        io::read_to_string(self.index.open(&index_name(subject)).ok()?.take(256)).ok()
    }

    /// Tells the index. It only saves work, so a failure does not matter.
    pub fn remember(&self, subject: &str, fact: impl ToString) {
        self.grown.store(true, Relaxed);
        let _ = self.index.write(|file| {
            file.write_all(fact.to_string().as_bytes())?;
            Ok(index_name(subject))
        });
    }

    /// The file whose digest the index holds for `subject`.
    pub fn find(&self, subject: &str) -> Option<(Digest, File)> {
        let digest = self.recall(subject)?.parse().ok()?;
        Some((digest, self.get(digest)?))
    }

    /// The file with this digest. One that changed since it was last hashed is hashed again, and
    /// removed if it is damaged.
    pub fn get(&self, digest: Digest) -> Option<File> {
        let name = digest.to_string();
        let file = self.contents.open(&name).ok()?;
        let stamp = Stamp::of(&file).ok()?.text();
        let unchanged = self.recall(&name).as_ref() == Some(&stamp);
        if !unchanged && Digest::of_file(&file).ok()? != digest {
            self.contents.remove(&name);
            return None;
        }
        // The time of the index entry is the time of the last use.
        if !unchanged || self.last_use(&name).is_none_or(|time| now() - time > 600) {
            self.remember(&name, stamp);
        }
        Some(file)
    }

    /// The digest of any file, which is read only if this state of it was never hashed.
    pub fn digest_of(&self, file: &File) -> io::Result<Digest> {
        let stamp = Stamp::of(file)?;
        if let Some(known) = self.recall(&stamp.text()).and_then(|text| text.parse().ok()) {
            return Ok(known);
        }
        let _phase = tracing::info_span!("record.fill_cache", bytes = stamp.size).entered();
        let settled = stamp.is_settled();
        let digest = Digest::of_file(file)?;
        check_unwritten(file, &stamp)?;
        if settled {
            self.remember(&stamp.text(), digest);
        }
        Ok(digest)
    }

    /// Keeps a copy of `file`, whose digest is known, unless there is one.
    pub fn keep(&self, mut file: &File, digest: Digest) -> io::Result<()> {
        let stamp = Stamp::of(file)?;
        self.put(digest, stamp.size, |copy| {
            file.rewind()?;
            io::copy(&mut file.take(stamp.size), copy)?;
            check_unwritten(file, &stamp)
        })
    }

    pub fn keep_bytes(&self, bytes: &[u8]) -> io::Result<Digest> {
        let digest = Digest::of(bytes);
        self.put(digest, bytes.len() as u64, |copy| copy.write_all(bytes)).map(|()| digest)
    }

    fn put(
        &self,
        digest: Digest,
        size: u64,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.get(digest).is_some() {
            return Ok(());
        }
        if size > self.limit {
            return Err(io::Error::other(format!(
                "it is larger than the whole cache ({} MB; raise SELFPROF_CACHE_MB)",
                self.limit >> 20
            )));
        }
        let _phase = tracing::info_span!("record.fill_cache", bytes = size).entered();
        self.make_room(size)?;
        let (_, copy) = self.contents.write(|copy| fill(copy).map(|()| digest))?;
        self.remember(&digest.to_string(), Stamp::of(&copy)?.text());
        Ok(())
    }

    fn last_use(&self, name: &str) -> Option<i64> {
        self.index.status(&index_name(name)).map(|status| status.st_mtime)
    }

    /// Removes the files that were used longest ago until `wanted` more bytes fit.
    fn make_room(&self, wanted: u64) -> io::Result<()> {
        let mut files = finished_entries(&self.contents)?;
        let mut total =
            files.iter().fold(wanted, |sum, file| sum.saturating_add(file.1.st_size as u64));
        if total > self.limit {
            files.sort_by_cached_key(|(name, stat)| {
                (self.last_use(name).unwrap_or(stat.st_mtime), stat.st_mtime, stat.st_mtime_nsec)
            });
        }
        for (name, status) in files {
            if total <= self.limit {
                break;
            }
            self.contents.remove(&name);
            total -= status.st_size as u64;
        }
        Ok(())
    }
}

impl Drop for Cache {
    /// Bounds the index. Listing it takes time, and a few entries too many do no harm.
    fn drop(&mut self) {
        if *self.grown.get_mut()
            && fastrand::u8(..16) == 0
            && let Ok(mut entries) = finished_entries(&self.index)
        {
            entries.sort_by_key(|(_, status)| std::cmp::Reverse(status.st_mtime));
            entries.iter().skip(MAX_INDEX_ENTRIES).for_each(|(name, _)| self.index.remove(name));
        }
    }
}

fn check_unwritten(file: &File, since: &Stamp) -> io::Result<()> {
    match Stamp::of(file)?.same_contents(since) {
        true => Ok(()),
        false => Err(io::Error::other("it was being written")),
    }
}

/// The finished entries of a folder. Drafts that a killed process left are removed on the way.
fn finished_entries(folder: &Folder) -> io::Result<Vec<(String, nix::sys::stat::FileStat)>> {
    let mut entries = folder.entries()?;
    entries.retain(|(name, status)| {
        if name.starts_with(DRAFT_PREFIX) && status.st_mtime < now() - ABANDONED_AFTER_SECONDS {
            folder.remove(name);
        }
        name.parse::<Digest>().is_ok()
    });
    Ok(entries)
}

fn index_name(subject: &str) -> String {
    Digest::of(subject.as_bytes()).to_string()
}

fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64
}
