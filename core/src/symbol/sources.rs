//! Source text, and whether it is still what the compiler read.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use md5::{Digest, Md5};

use super::symbolizer::Memo;
use crate::binary::{Binaries, Binary, ModuleKey, Root, open_regular, read_bounded, under};

const MAX_SOURCE_BYTES: u64 = 32 << 20;

/// Whether `file` comes with a compiler or a library, and is not the user's own.
pub fn is_library_source(file: &str) -> bool {
    const RUST: [&str; 4] = ["/rustc/", "/rust/deps/", "/.cargo/", "/.rustup/"];
    const SYSTEM: [&str; 3] = ["/usr/include/", "/usr/lib/", "/usr/local/include/"];
    RUST.iter().chain(&SYSTEM).any(|part| file.contains(part))
}

/// A place to look for sources that have moved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFolder {
    /// The folder that the build knew; without it, any end of a path may match.
    pub old: Option<PathBuf>,
    /// Where it is now.
    pub new: PathBuf,
}

/// Source text, or why there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source<T> {
    /// Nothing suggests that it changed since the build.
    Found(T),
    /// Its checksum differs from the compiler's or, without one, it is newer than the binary.
    Changed(T),
    /// It cannot be read, for this reason.
    Missing(Arc<str>),
}

impl<T> Source<T> {
    /// The text, changed or not.
    pub fn text(&self) -> Option<&T> {
        match self {
            Self::Found(text) | Self::Changed(text) => Some(text),
            Self::Missing(_) => None,
        }
    }
}

/// The text of one file.
#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// Where it was read.
    pub path: PathBuf,
    /// Its lines, without their ends.
    pub lines: Vec<Arc<str>>,
}

impl SourceFile {
    /// The line with this number, counted from 1.
    pub fn line(&self, number: u32) -> Option<&Arc<str>> {
        self.lines.get((number as usize).checked_sub(1)?)
    }
}

type Checksums = HashMap<PathBuf, [u8; 16]>;

/// Reads the source files that debug information names, each once.
pub struct SourceFiles {
    binaries: Arc<Binaries>,
    folders: Vec<SourceFolder>,
    confined_to: Option<Vec<PathBuf>>,
    files: Memo<(ModuleKey, String), Source<Arc<SourceFile>>>,
    checksums: Memo<ModuleKey, Arc<Checksums>>,
}

impl SourceFiles {
    /// Looks in `folders` as well as at the stated paths.
    pub fn new(binaries: Arc<Binaries>, folders: Vec<SourceFolder>) -> Self {
        let (files, checksums) = Default::default();
        Self { binaries, folders, confined_to: None, files, checksums }
    }

    /// For text that leaves the machine: reads only files that really lie in `folder` or in one of
    /// the source folders, whatever links and paths claim.
    pub fn confined_to(self, folder: &Path) -> Self {
        let allowed = self.folders.iter().map(|folder| &*folder.new).chain([folder]);
        let allowed = allowed.filter_map(|folder| folder.canonicalize().ok()).collect();
        Self { confined_to: Some(allowed), ..Self::new(self.binaries, self.folders) }
    }

    /// Lets confined sources come from these folders too.
    #[doc(hidden)]
    #[must_use]
    pub fn allowing(mut self, folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let real = folders.into_iter().filter_map(|folder| folder.canonicalize().ok());
        self.confined_to.get_or_insert_default().extend(real);
        self
    }

    /// One line of a file that the debug information of `module` names.
    pub fn line(&self, module: &ModuleKey, file: &str, line: u32) -> Source<Arc<str>> {
        let whole = self.file(module, file);
        match (&whole, whole.text().and_then(|text| text.line(line)).cloned()) {
            (Source::Missing(why), _) => Source::Missing(why.clone()),
            (_, None) => Source::Missing(format!("{file} no longer has a line {line}").into()),
            (Source::Found(_), Some(text)) => Source::Found(text),
            (Source::Changed(_), Some(text)) => Source::Changed(text),
        }
    }

    /// The whole of a file that the debug information of `module` names.
    pub fn file(&self, module: &ModuleKey, file: &str) -> Source<Arc<SourceFile>> {
        self.files.get(&(module.clone(), file.into()), || {
            let mut changed = None;
            let mut why = "it was not found".to_owned();
            for path in self.places(file) {
                match self.read(module, file, path) {
                    Ok((text, true)) => return Source::Found(text),
                    Ok((text, false)) => changed = changed.or(Some(text)),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(error) => why = error.to_string(),
                }
            }
            let missing = || format!("{file}: {why}; name its folder with --source-dir").into();
            changed.map_or_else(|| Source::Missing(missing()), Source::Changed)
        })
    }

    fn places(&self, file: &str) -> Vec<PathBuf> {
        let stated = Path::new(file);
        let moved = |folder: &SourceFolder| {
            Some(under(&folder.new, stated.strip_prefix(folder.old.as_ref()?).ok()?))
        };
        let remapped: Vec<_> = self.folders.iter().filter_map(moved).collect();
        if !remapped.is_empty() {
            return remapped;
        }
        let mut places: Vec<_> = self.binaries.search.rooted(stated.into()).collect();
        let parts: Vec<_> =
            stated.components().filter(|component| *component != Component::RootDir).collect();
        // A library's `src/lib.rs` is not the user's.
        for skipped in 0..if is_library_source(file) { 1 } else { parts.len().min(64) } {
            let end: PathBuf = parts[skipped..].iter().collect();
            let folders = self.folders.iter().filter(|folder| folder.old.is_none());
            places.extend(folders.map(|folder| under(&folder.new, &end)));
        }
        places
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        let Some(allowed) = &self.confined_to else { return open_regular(path) };
        let real = path.canonicalize()?;
        let inside =
            allowed.iter().find_map(|folder| Some((folder, real.strip_prefix(folder).ok()?)));
        let (folder, rest) =
            inside.ok_or_else(|| io::Error::other("it lies outside the chosen folders"))?;
        Root::at(folder)?.open(rest)
    }

    /// The text, and whether it is unchanged.
    fn read(
        &self,
        module: &ModuleKey,
        stated: &str,
        path: PathBuf,
    ) -> io::Result<(Arc<SourceFile>, bool)> {
        let file = self.open(&path)?;
        let metadata = file.metadata()?;
        let bytes = read_bounded(&file, MAX_SOURCE_BYTES)?;

        let binary = self.binaries.open(module).ok();
        let read = || Arc::new(binary.as_deref().map(checksums).unwrap_or_default());
        let unchanged = match self.checksums.get(module, read).get(Path::new(stated)) {
            Some(checksum) => Md5::digest(&bytes)[..] == checksum[..],
            None => Option::zip(metadata.modified().ok(), binary.and_then(|binary| binary.built))
                .is_none_or(|(modified, built)| modified <= built),
        };
        let lines = String::from_utf8_lossy(&bytes).lines().map(Arc::from).collect();
        Ok((Arc::new(SourceFile { path, lines }), unchanged))
    }
}

/// The MD5 sums that DWARF 5 line tables may hold.
fn checksums(binary: &Binary) -> Checksums {
    let _span = tracing::info_span!("report.sources").entered();
    let mut checksums = Checksums::new();
    let Some(dwarf) = binary.dwarf_for_lines() else { return checksums };
    let mut headers = dwarf.units();
    let headers =
        std::iter::from_fn(|| headers.next().ok()?).filter(|header| header.version() >= 5);
    for unit in headers.filter_map(|header| dwarf.unit(header).ok()) {
        let table = unit.line_program.as_ref().map(|program| program.header());
        let Some(table) = table.filter(|table| table.file_has_md5()) else { continue };
        for file in table.file_names().iter().filter(|file| *file.md5() != [0; 16]) {
            let folder = file.directory(table).filter(|_| file.directory_index() != 0);
            let parts = folder.into_iter().chain([file.path_name()]);
            let parts = parts.filter_map(|part| dwarf.attr_string(&unit, part).ok());
            let parts = unit.comp_dir.clone().into_iter().chain(parts);
            let path = parts.map(|part| std::ffi::OsStr::from_bytes(&part).to_owned()).collect();
            checksums.insert(path, *file.md5());
        }
    }
    checksums
}
