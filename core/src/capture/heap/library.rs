//! Puts the library where the dynamic loader can open it, and no other user can replace it.
//!
//! The file stays: a process that outlives the recording keeps its path in `LD_PRELOAD`, so that
//! path must never become free for another user to take.

use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

use crate::binary::SearchOptions;
use crate::capture::Error;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libselfprof-heap.so"));
const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// In the cache, or else among the temporary files. Under sudo, the cache is another user's.
pub(super) fn install(search: &SearchOptions) -> Result<PathBuf, Error> {
    let cache = search.cache.as_ref().filter(|_| search.invoking_user.is_none());
    let temporary = std::env::temp_dir().join(format!("selfprof-preload-{}", geteuid()));
    let mut refusals = Vec::new();
    for folder in cache.map(|cache| cache.join("preload")).into_iter().chain([temporary]) {
        match install_in(&folder) {
            Ok(path) => return Ok(path),
            Err(cause) => refusals.push(format!("{}: {cause}", folder.display())),
        }
    }
    Err(Error::Impossible(format!(
        "--heap has no safe place for its library ({}); name a folder of your own in TMPDIR",
        refusals.join("; ")
    )))
}

fn install_in(folder: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let is_link = folder.is_symlink();
    let folder = folder.canonicalize()?;
    let refuse = |cause: String| Err(io::Error::other(cause));
    for (depth, above) in folder.ancestors().enumerate() {
        let metadata = fs::symlink_metadata(above)?;
        // In a sticky folder, others cannot touch our entry. But they could have been first.
        let is_shared_safely = depth > 0 && metadata.mode() & STICKY != 0;
        let is_closed = is_shared_safely || metadata.mode() & WRITABLE_BY_OTHERS == 0;
        if is_link || !is_closed || !is_ours_or_roots(&metadata) {
            return refuse(format!("another user could change {}", above.display()));
        }
    }
    if folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return refuse("LD_PRELOAD cannot name a path with a space, a colon or a dollar".into());
    }
    if statvfs(&folder)?.flags().contains(FsFlags::ST_NOEXEC) {
        return refuse("it is mounted with noexec".into());
    }
    let path = folder.join(format!("libselfprof-heap-{:.16}.so", blake3::hash(LIBRARY).to_hex()));
    let is_whole = fs::symlink_metadata(&path).is_ok_and(|metadata| {
        metadata.is_file()
            && metadata.mode() & WRITABLE_BY_OTHERS == 0
            && is_ours_or_roots(&metadata)
            && fs::read(&path).is_ok_and(|contents| contents == LIBRARY)
    });
    if !is_whole {
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(LIBRARY)?;
        draft.persist(&path)?;
    }
    Ok(path)
}

fn is_ours_or_roots(metadata: &Metadata) -> bool {
    [0, geteuid().as_raw()].contains(&metadata.uid())
}
