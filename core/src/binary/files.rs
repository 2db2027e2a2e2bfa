//! Opening paths that others chose: only regular files, and only inside their own root.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, open, openat2};
use nix::sys::stat::Mode;

const MAX_FILE_BYTES: u64 = 16 << 30;

/// Names a file without opening it: opening a FIFO blocks, and opening a device may act on it.
const HANDLE: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);

/// Opens `path` for reading if it leads to a regular file.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    open_handle(open(path, HANDLE, Mode::empty())?)
}

/// The contents of an open file of at most `limit` bytes.
pub(crate) fn read_bounded(file: &File, limit: u64) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    if size > limit {
        return Err(too_large(limit));
    }
    // Files of /proc claim to be regular and empty, and some of them never end.
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes).map(|_| bytes)
}

pub(crate) fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it is larger than {} MB", limit >> 20))
}

pub(super) fn open_handle(handle: OwnedFd) -> io::Result<File> {
    let handle = File::from(handle);
    let metadata = handle.metadata()?;
    if metadata.is_symlink() {
        Err(io::Error::other("it is a symbolic link"))
    } else if !metadata.is_file() {
        Err(io::Error::other("it is not a regular file"))
    } else if metadata.len() > MAX_FILE_BYTES {
        Err(too_large(MAX_FILE_BYTES))
    } else {
        File::open(format!("/proc/self/fd/{}", handle.as_raw_fd()))
    }
}

/// `path` as it would lie if `folder` were the root.
pub(crate) fn under(folder: &Path, path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => drop(inside.pop()),
            _ => {}
        }
    }
    folder.join(inside)
}

/// The root folder of a process, which neither `..` nor a link can leave.
#[derive(Debug)]
pub(crate) struct Root(File);

impl Root {
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self(open(path, HANDLE | OFlag::O_DIRECTORY, Mode::empty())?.into()))
    }

    pub fn of_process(pid: i32) -> io::Result<Self> {
        Self::at(Path::new(&format!("/proc/{pid}/root")))
    }

    pub fn open(&self, path: &Path) -> io::Result<File> {
        self.open_with(path, HANDLE)
    }

    /// Like `open`, but the last part of the path may not be a link.
    pub fn open_unlinked(&self, path: &Path) -> io::Result<File> {
        self.open_with(path, HANDLE | OFlag::O_NOFOLLOW)
    }

    fn open_with(&self, path: &Path, flags: OFlag) -> io::Result<File> {
        let resolve = ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS;
        open_handle(openat2(&self.0, path, OpenHow::new().flags(flags).resolve(resolve))?)
    }
}

/// What tells one state of one file from every other without reading it. No program can set the
/// change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stamp {
    device: u64,
    inode: u64,
    pub size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    /// Whether this is the same file and nothing was written to it; it may have been renamed.
    pub fn same_contents(&self, other: &Self) -> bool {
        Self { changed: other.changed, ..*self } == *other
    }

    /// File times advance in ticks, so a file changed just now could change again unnoticed.
    pub fn is_settled(&self) -> bool {
        let nanoseconds = i128::from(self.changed.0) * 1_000_000_000 + i128::from(self.changed.1);
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        now.as_nanos() as i128 - nanoseconds > 20_000_000
    }

    pub fn text(&self) -> String {
        let Self { device, inode, size, modified: (m, m_ns), changed: (c, c_ns) } = self;
        format!("{device:x}-{inode:x}-{size:x}-{m:x}.{m_ns:x}-{c:x}.{c_ns:x}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_regular_files_open() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo");
        nix::unistd::mkfifo(&fifo, Mode::S_IRWXU).unwrap();
        for path in [&*fifo, Path::new("/dev/zero"), folder.path()] {
            assert_eq!(open_regular(path).unwrap_err().to_string(), "it is not a regular file");
        }
    }

    #[test]
    fn links_and_dots_stay_inside_a_root() {
        let outside = tempfile::tempdir().unwrap();
        let inside = outside.path().join("root");
        std::fs::create_dir(&inside).unwrap();
        std::fs::write(outside.path().join("file"), "outside").unwrap();
        std::fs::write(inside.join("file"), "inside").unwrap();
        std::os::unix::fs::symlink("../file", inside.join("link")).unwrap();
        let root = Root::at(&inside).unwrap();
        for path in ["/link", "/../file"] {
            assert_eq!(io::read_to_string(root.open(Path::new(path)).unwrap()).unwrap(), "inside");
        }
        assert!(root.open_unlinked(Path::new("/link")).is_err());
        assert_eq!(under(&inside, Path::new("/a/../../file")), inside.join("file"));
    }
}
