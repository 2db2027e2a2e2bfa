//! A private folder, reached only through its descriptor so that no link is ever followed.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, renameat};
use nix::sys::stat::{FileStat, Mode, fchmod, fstatat, mkdirat};
use nix::unistd::{Uid, UnlinkatFlags, unlinkat};

use super::files::open_handle;

const FOLDER: OFlag = OFlag::O_RDONLY.union(OFlag::O_DIRECTORY).union(OFlag::O_CLOEXEC);
pub(super) const DRAFT_PREFIX: &str = "draft-";

pub(super) struct Folder {
    handle: File,
    /// The user and group that ran sudo.
    invoking_user: Option<(u32, u32)>,
}

impl Folder {
    /// Opens the folder at `path`, making it and its parents if needed. Links may lead to its
    /// parent, but it may not be one itself.
    pub fn at(path: &Path, invoking_user: Option<(u32, u32)>) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::Error::other("it does not end in a folder's name"));
        };
        let handle = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let parent = match nix::fcntl::open(parent, handle, Mode::empty()) {
            Err(Errno::ENOENT) => Self::at(parent, invoking_user)?,
            opened => Self { handle: opened?.into(), invoking_user },
        };
        parent.child(Path::new(name))
    }

    fn child(&self, name: &Path) -> io::Result<Self> {
        let made = match mkdirat(&self.handle, name, Mode::S_IRWXU) {
            Err(Errno::EEXIST) => false,
            made => made.map(|()| true)?,
        };
        let handle = match openat(&self.handle, name, FOLDER | OFlag::O_NOFOLLOW, Mode::empty()) {
            Err(Errno::ENOTDIR | Errno::ELOOP) => {
                let name = name.display();
                return Err(io::Error::other(format!(
                    "`{name}` is a link or a file, not a folder"
                )));
            }
            opened => File::from(opened?),
        };
        let child = Self { handle, invoking_user: self.invoking_user };
        // The folder just made could have been swapped for another, which would not be empty.
        if made && child.entries()?.is_empty() {
            self.give_away(&child.handle)?;
        }
        Ok(child)
    }

    /// The subfolder `name`, which only its owner can enter.
    pub fn private(&self, name: &str) -> io::Result<Self> {
        let child = self.child(Path::new(name))?;
        let metadata = child.handle.metadata()?;
        let owner = metadata.uid();
        if owner != Uid::effective().as_raw()
            && Some(owner) != self.invoking_user.map(|user| user.0)
        {
            return Err(io::Error::other(format!("`{name}` belongs to another user ({owner})")));
        }
        if metadata.mode() & 0o077 != 0 {
            fchmod(&child.handle, Mode::S_IRWXU)?;
        }
        Ok(child)
    }

    /// Under sudo, hands a new entry to the invoking user, if they could have made it themselves.
    fn give_away(&self, entry: &File) -> io::Result<()> {
        let Some((user, group)) = self.invoking_user else { return Ok(()) };
        let folder = self.handle.metadata()?;
        if folder.uid() == user || folder.mode() & 0o002 != 0 {
            fchown(entry, Some(user), Some(group))?;
        }
        Ok(())
    }

    pub fn open(&self, name: &str) -> io::Result<File> {
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        open_handle(openat(&self.handle, name, flags, Mode::empty())?)
    }

    /// Writes a new file, which appears whole or not at all under the name that `fill` returns.
    pub fn write<N: ToString>(
        &self,
        fill: impl FnOnce(&mut File) -> io::Result<N>,
    ) -> io::Result<(N, File)> {
        let draft = format!("{DRAFT_PREFIX}{}-{:x}", std::process::id(), fastrand::u64(..));
        let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mut file = openat(&self.handle, &*draft, flags, Mode::S_IRUSR | Mode::S_IWUSR)?.into();
        let written = self.give_away(&file).and_then(|()| fill(&mut file)).and_then(|name| {
            renameat(&self.handle, &*draft, &self.handle, &*name.to_string())?;
            Ok((name, file))
        });
        written.inspect_err(|_| self.remove(&draft))
    }

    /// Removes an entry; another process may have been faster.
    pub fn remove(&self, name: &str) {
        let _ = unlinkat(&self.handle, name, UnlinkatFlags::NoRemoveDir);
    }

    pub fn status(&self, name: &str) -> Option<FileStat> {
        fstatat(&self.handle, name, AtFlags::AT_SYMLINK_NOFOLLOW).ok()
    }

    pub fn entries(&self) -> io::Result<Vec<(String, FileStat)>> {
        let mut listing = Dir::openat(&self.handle, ".", FOLDER, Mode::empty())?;
        let entries = listing.iter().flatten().filter_map(|entry| {
            let name =
                entry.file_name().to_str().ok().filter(|name| !matches!(*name, "." | ".."))?;
            Some((name.to_owned(), self.status(name)?))
        });
        Ok(entries.collect())
    }
}
