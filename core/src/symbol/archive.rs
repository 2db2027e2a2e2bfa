//! A recording packed with all that names it: a zstd-compressed tar file that holds `perf.data` and
//! the folder `perf.data.binaries`, where a search looks first. Unpacking leaves the cache alone,
//! so that a stranger's files never name any other recording.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hashbrown::HashSet;
use tar::{EntryType, Header};

use super::Symbolizer;
use crate::binary::{Bytes, ModuleKey, ModuleKind, Part, open_regular};

const RECORDING: &str = "perf.data";
const BINARIES: &str = "perf.data.binaries";
const MAX_ENTRIES: usize = 200_000;
const MAX_UNPACKED_BYTES: u64 = 256 << 30;

/// What went into an archive.
#[derive(Debug, Default)]
pub struct Packed {
    /// The modules whose names it holds.
    pub modules: usize,
    /// The names of the other modules, each with the reason and the remedy.
    pub missing: Vec<(String, String)>,
}

/// Writes an archive of the recording at `recording` and of the files that name `modules`.
pub fn pack_archive<'a>(
    recording: &Path,
    modules: impl IntoIterator<Item = &'a ModuleKey>,
    symbolizer: &Symbolizer,
    out: impl Write,
) -> io::Result<Packed> {
    let _span = tracing::info_span!("report.archive").entered();
    let mut encoder = zstd::Encoder::new(out, 3)?;
    encoder.include_checksum(true)?;
    let mut tar = tar::Builder::new(encoder);
    for (name, path) in recording_files(recording)? {
        let file = open_regular(&path)?;
        let metadata = file.metadata()?;
        let mut header = header(metadata.len(), metadata.modified().ok());
        tar.append_data(&mut header, name, file.take(metadata.len()))?;
    }
    let (mut packed, mut written) = (Packed::default(), HashSet::new());
    for module in modules {
        let (parts, built) = symbolizer.parts(module);
        match symbolizer.problem(module) {
            Some(why) if parts.is_empty() => packed.missing.push((module.short_name(), why)),
            _ => packed.modules += usize::from(!parts.is_empty()),
        }
        for (part, bytes) in parts {
            let name = Path::new(BINARIES).join(part.file_name(module));
            if written.insert(name.clone()) {
                tar.append_data(&mut header(bytes.len() as u64, built), name, &*bytes)?;
            }
        }
    }
    tar.into_inner()?.finish()?.flush()?;
    Ok(packed)
}

/// `perf record --threads` makes a folder of files.
fn recording_files(recording: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    if !recording.is_dir() {
        return Ok(vec![(RECORDING.into(), recording.into())]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(recording)? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name().as_encoded_bytes().starts_with(b"data")
        {
            files.push((Path::new(RECORDING).join(entry.file_name()), entry.path()));
        }
    }
    files.sort();
    Ok(files)
}

fn header(size: u64, modified: Option<SystemTime>) -> Header {
    let mut header = Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    // Rounded up, so that a source written in the same second does not seem newer.
    let since_1970 = modified.unwrap_or_else(SystemTime::now).duration_since(UNIX_EPOCH);
    header.set_mtime(since_1970.map_or(0, |time| time.as_secs() + 1));
    header
}

impl Symbolizer {
    /// The files that name a module, and when it was built.
    fn parts(&self, module: &ModuleKey) -> (Vec<(Part, Bytes)>, Option<SystemTime>) {
        let search = &self.binaries().search;
        let listing = match module.kind {
            ModuleKind::Anonymous { pid } => self.jit.listing(pid, search),
            ModuleKind::Kernel { .. } | ModuleKind::KernelModule { .. } => {
                self.kernel_listing(module)
            }
            _ => None,
        };
        let mut parts = Vec::from_iter(listing.map(|text| (Part::Symbols, text.into())));
        // The kernel's file is huge, so it goes along only if it was asked for or is all there is.
        let wanted = parts.is_empty() || search.options.vmlinux.is_some();
        let binary = wanted.then(|| self.binaries().open(module).ok()).flatten();
        if let Some(binary) = &binary {
            parts.push((Part::Code, binary.elf.bytes.clone()));
            parts.extend(binary.debug_parts());
        }
        (parts, binary.and_then(|binary| binary.built))
    }
}

/// Unpacks an archive as the new folder `folder`, and returns the recording's path. The folder
/// appears only if the whole archive is sound.
pub fn unpack_archive(archive: impl Read, folder: &Path) -> io::Result<PathBuf> {
    let is_empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    if folder.symlink_metadata().is_ok_and(|metadata| !(metadata.is_dir() && is_empty)) {
        let why = format!("{} already exists; name a new folder", folder.display());
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, why));
    }
    let target = std::path::absolute(folder)?;
    let mut draft = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(target.parent().unwrap_or(&target))?;
    let mut tar = tar::Archive::new(zstd::Decoder::new(archive)?);
    let mut total = 0u64;
    // Raw entries: long names and other extensions would be read without a limit.
    for (count, entry) in tar.entries()?.raw(true).enumerate() {
        let mut entry = entry?;
        total = total.saturating_add(entry.size());
        if count >= MAX_ENTRIES || total > MAX_UNPACKED_BYTES {
            return Err(io::Error::other("it holds more than 200,000 files or 256 GB"));
        }
        let Some(name) = checked_name(&entry.path()?, entry.header().entry_type())? else {
            continue;
        };
        let path = draft.path().join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path))?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        io::copy(&mut entry, &mut file)?;
        let time = entry.header().mtime().ok().map(Duration::from_secs);
        file.set_modified(
            time.and_then(|since_epoch| UNIX_EPOCH.checked_add(since_epoch)).unwrap_or(UNIX_EPOCH),
        )?;
    }
    // The checksum is at the very end.
    io::copy(&mut tar.into_inner().take(1 << 20), &mut io::sink())?;
    if !draft.path().join(RECORDING).exists() {
        return Err(io::Error::other("it holds no recording"));
    }
    fs::rename(draft.path(), &target)?;
    draft.disable_cleanup(true);
    Ok(folder.join(RECORDING))
}

/// Where to write an entry; `None` for one of the archive's own folders.
fn checked_name(name: &Path, kind: EntryType) -> io::Result<Option<PathBuf>> {
    let parts: Vec<_> = name.components().filter(|part| *part != Component::CurDir).collect();
    let is_ours = |top: &Component| top.as_os_str() == RECORDING || top.as_os_str() == BINARIES;
    let why = match (kind, &parts[..]) {
        (EntryType::Directory, []) => return Ok(None),
        (EntryType::Directory, [top]) if is_ours(top) => return Ok(None),
        (EntryType::Regular, [top] | [top, Component::Normal(_)]) if is_ours(top) => {
            return Ok(Some(parts.iter().collect()));
        }
        (EntryType::Regular | EntryType::Directory, _) => "lies outside the archive's own folders",
        _ => "is a link or another special file",
    };
    Err(io::Error::other(format!(
        "its entry {name:?} {why}, so `selfprof archive` did not make it"
    )))
}
