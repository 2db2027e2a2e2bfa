//! The file that a recording is written to.
//!
//! It is always a new file, which takes its name by a rename. So nothing is written through a
//! link, and an earlier recording stays in place until the workload has started.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use tempfile::TempPath;

use super::{Destination, Written};
use crate::capture::{Error, Output};
use crate::perfdata::{ListedBuildId, Metadata, Note, Writer};

/// What each file of a recording begins with.
#[derive(Clone)]
pub(super) struct Template {
    pub metadata: Metadata,
    pub compression: Option<i32>,
}

/// A file that has yet to take its name. It goes away if this is dropped before.
pub(in crate::capture) struct NewFile {
    /// How messages name it.
    pub name: String,
    rename: Option<(TempPath, PathBuf)>,
}

impl NewFile {
    pub(super) fn create(output: &Output, template: &Template) -> Result<(Self, Writer), Error> {
        let name = match output {
            Output::Path(path) => path.display().to_string(),
            Output::Pipe(_) => "the pipe".into(),
        };
        let created = open(output).and_then(|(file, rename)| {
            let start = if rename.is_some() { Writer::to_file } else { Writer::to_pipe };
            Ok((start(file, template.metadata.clone(), template.compression)?, rename))
        });
        let failure = |cause| {
            Error::Impossible(format!("cannot write {name}: {cause}; choose another place with -o"))
        };
        let (writer, rename) = created.map_err(failure)?;
        Ok((Self { name, rename }, writer))
    }

    /// For a destination that has nothing to install.
    pub(super) fn none(name: String) -> Self {
        Self { name, rename: None }
    }

    /// The name that it is to take; a stream has none.
    pub(super) fn path(&self) -> Option<&Path> {
        self.rename.as_ref().map(|(_, path)| path.as_path())
    }

    /// Gives the file its name, and moves an earlier one aside.
    pub fn install(&mut self) -> Result<(), Error> {
        let Some((temporary, path)) = self.rename.take() else { return Ok(()) };
        let mut old = path.clone().into_os_string();
        old.push(".old");
        // An empty file is a placeholder, and must not push out the recording before it.
        if fs::symlink_metadata(&path).is_ok_and(|earlier| earlier.len() > 0) {
            let action = format!("move the earlier {} to {}", self.name, old.display());
            fs::rename(&path, old).map_err(Error::failed_to(action))?;
        }
        let action = format!("create {}", self.name);
        temporary.persist(path).map_err(|failure| Error::failed_to(action)(failure.error))
    }
}

/// Takes all of a recording.
pub(super) struct WholeFile {
    pub writer: Writer,
    has_news: bool,
}

impl WholeFile {
    pub fn new(writer: Writer) -> Self {
        Self { writer, has_news: false }
    }
}

impl Destination for WholeFile {
    fn write_records(&mut self, records: &[u8]) -> io::Result<()> {
        self.has_news = true;
        self.writer.write_records(records)
    }

    fn write_note(&mut self, note: &Note) -> io::Result<()> {
        self.has_news = true;
        self.writer.write_note(note)
    }

    fn commit(&mut self, _until: u64) -> io::Result<()> {
        if std::mem::take(&mut self.has_news) { self.writer.commit() } else { Ok(()) }
    }

    fn finish(self: Box<Self>, build_ids: Vec<ListedBuildId>) -> io::Result<Written> {
        Ok(Written { bytes: self.writer.finish(build_ids)?, part: None })
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn open(output: &Output) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
    let path = match output {
        Output::Pipe(pipe) => return Ok((pipe.try_clone()?, None)),
        Output::Path(path) => path,
    };
    let folder = folder_of(path).canonicalize()?;
    let stream = |flags| Ok((File::options().write(true).custom_flags(flags).open(path)?, None));
    match fs::symlink_metadata(path).map(|metadata| metadata.file_type()) {
        Ok(kind) if kind.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(kind) if kind.is_fifo() || kind.is_char_device() => return stream(libc::O_NOFOLLOW),
        // Such as /dev/stdout and /dev/fd/63, which are the system's own links.
        Ok(kind)
            if kind.is_symlink()
                && (folder == Path::new("/dev") || folder.starts_with("/proc")) =>
        {
            return stream(0);
        }
        Ok(kind) if !kind.is_file() && !kind.is_symlink() => {
            return Err(io::Error::other("it is not a regular file"));
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let create = |path: &Path| {
        File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
    };
    let (file, temporary) =
        tempfile::Builder::new().prefix(".selfprof-").make_in(folder, create)?.into_parts();
    let invoker =
        |name| std::env::var(name).ok()?.parse::<u32>().ok().filter(|_| geteuid().is_root());
    if let Some(uid) = invoker("SUDO_UID") {
        // Some file systems have no owners; the recording is still worth making.
        let _ = fchown(&file, Some(uid), invoker("SUDO_GID"));
    }
    Ok((file, Some((temporary, path.clone()))))
}
