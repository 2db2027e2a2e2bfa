//! Finding the separate debug file of a binary.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Endian;

use super::{Binary, Elf, Part, open_regular, under};

pub(crate) struct DebugFile {
    pub elf: Elf,
    /// Its place, unless the cache or a server gave it.
    pub path: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct DebugSearch {
    best: Option<DebugFile>,
    /// Files that were there but belong to another build, with the reason.
    refused: Vec<String>,
}

impl DebugSearch {
    fn is_complete(&self) -> bool {
        self.best.as_ref().is_some_and(|best| best.elf.has_dwarf() && best.elf.has_symbols())
    }

    /// The fuller file wins, and the earlier one among equals.
    fn offer(&mut self, elf: Elf, path: Option<PathBuf>) {
        let fullness = |elf: &Elf| (elf.has_dwarf(), elf.has_symbols());
        if fullness(&elf) > self.best.as_ref().map_or((false, false), |best| fullness(&best.elf)) {
            self.best = Some(DebugFile { elf, path });
        }
    }
}

impl Binary {
    /// The fullest debug file, from a server if this machine has none with DWARF.
    pub(crate) fn debug_file(&self) -> Option<&DebugFile> {
        let local = self.local_debug_file();
        if local.is_some_and(|file| file.elf.has_dwarf()) {
            return local;
        }
        let remote = self.remote_debug.get_or_init(|| {
            let mut found = DebugSearch::default();
            let check = |file: &File| self.check_debug_file(file, None);
            if let Some(id) = &self.elf.full_build_id
                && let Some(elf) = self.search.fetch(id, "debuginfo", check, &mut found.refused)
            {
                found.offer(elf, None);
            }
            found
        });
        remote.best.as_ref().or(local)
    }

    pub(super) fn local_debug_file(&self) -> Option<&DebugFile> {
        self.local_debug.get_or_init(|| self.search_locally()).best.as_ref()
    }

    /// The debug files that the searches so far have turned down, and why.
    pub(crate) fn refused_debug_files(&self) -> impl Iterator<Item = &String> {
        let searches = [self.local_debug.get(), self.remote_debug.get()];
        searches.into_iter().flatten().flat_map(|search| &search.refused)
    }

    /// The cache's subject for the debug file of these very bytes.
    pub(super) fn debug_subject(&self) -> Option<String> {
        self.digest.map(|digest| format!("debug file of {digest}"))
    }

    /// Opens a path that the binary states, in the root of its process if that is known.
    pub(super) fn open_related(&self, path: &Path) -> io::Result<File> {
        match &self.root {
            Some(root) => root.open(path),
            None => open_regular(path),
        }
    }

    fn search_locally(&self) -> DebugSearch {
        let mut found = DebugSearch::default();
        if let Some(subject) = self.debug_subject()
            && let Some((_, file)) = self.search.cache().ok().and_then(|cache| cache.find(&subject))
            && let Ok(elf) = Elf::map(&file)
        {
            found.offer(elf, None);
        }
        for (path, checksum) in self.debug_places() {
            if found.is_complete() {
                break;
            }
            let Ok(file) = self.open_related(&path) else { continue };
            match self.check_debug_file(&file, checksum) {
                Ok(elf) => found.offer(elf, Some(path)),
                Err(why) => found.refused.push(format!("{}: {why}", path.display())),
            }
        }
        found
    }

    /// Each place to try, with the checksum that a file there must have.
    fn debug_places(&self) -> Vec<(PathBuf, Option<u32>)> {
        let mut places = Vec::new();
        places.extend(self.search.unpacked(&self.key, Part::Debug).map(|path| (path, None)));
        let id = self.elf.full_build_id.as_deref();
        places
            .extend(self.search.by_build_id(id.unwrap_or("")).into_iter().map(|path| (path, None)));

        let global = &self.search.options.debug_folders;
        if let Some((name, checksum)) = self.debug_link() {
            let home = self.path().parent().unwrap_or(Path::new("/"));
            let mut folders = vec![home.to_owned(), home.join(".debug")];
            folders.extend(global.iter().map(|folder| under(folder, home)));
            let paths =
                folders.into_iter().flat_map(|folder| self.search.rooted(folder.join(name)));
            places.extend(paths.map(|path| (path, Some(checksum))));
        }
        if id.is_some() {
            let mirrored = global.iter().map(|folder| under(folder, self.path()));
            let mirrored = mirrored.flat_map(|path| [path.with_added_extension("debug"), path]);
            places.extend(
                mirrored.flat_map(|path| self.search.rooted(path)).map(|path| (path, None)),
            );
            // An unstripped copy of the binary.
            let symfs = self.search.options.symfs.as_ref();
            places.extend(symfs.map(|folder| (under(folder, self.path()), None)));
        }
        places.retain(|(path, _)| Some(path) != self.found_at.as_ref());
        places
    }

    fn debug_link(&self) -> Option<(&OsStr, u32)> {
        let link = self.elf.contents_of(".gnu_debuglink")?;
        let name = CStr::from_bytes_until_nul(link).ok()?.to_bytes();
        let checksum = link.get((name.len() + 1).next_multiple_of(4)..)?.first_chunk()?;
        let name = Path::new(OsStr::from_bytes(name)).file_name()?;
        Some((name, self.elf.endian.read_u32(*checksum)))
    }

    fn check_debug_file(&self, file: &File, checksum: Option<u32>) -> io::Result<Elf> {
        let elf = Elf::map(file)?;
        let same_layout = Option::zip(elf.text_range(), self.elf.text_range())
            .is_none_or(|(theirs, ours)| theirs == ours);
        if elf.build_id != self.elf.build_id {
            Err(io::Error::other("it belongs to another build (its build id differs)"))
        } else if !same_layout {
            Err(io::Error::other("it belongs to another build (its code lies elsewhere)"))
        } else if checksum.is_some_and(|expected| crc32fast::hash(&elf.bytes) != expected) {
            Err(io::Error::other("it belongs to another build (its checksum differs)"))
        } else {
            Ok(elf)
        }
    }
}
