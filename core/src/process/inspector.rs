//! Looks at what a live process's new mapping holds, where its record may mislead: a program in a
//! memfd or inside an archive, JIT code in a file, or a copy of a binary's code in anonymous memory.
//! The recorder follows such a record with corrections, so that every reader sees the true code.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use hashbrown::HashMap;

use super::live::{Listed, listed_mappings};
use super::{AddressSpace, Mapping, copies};
use crate::address::RuntimeAddress;
use crate::binary::{Binaries, ElfFinder, ModuleKey, ModuleKind};
use crate::event::{CpuMode, Mmap, Record};
use crate::sys::copy_memory;

const ANONYMOUS: &str = "//anon";
/// How long a process is left alone after a search for a mapping that no record told of.
const SEARCH_PAUSE_NS: u64 = 100_000_000;
const MAX_DISPLACED: usize = 64;

/// A mapping as it should have been recorded.
pub(crate) struct Correction {
    pub(super) start: u64,
    pub(super) length: u64,
    pub(super) file_offset: u64,
    pub(super) key: ModuleKey,
}

impl Correction {
    fn anonymous(start: u64, length: u64) -> Self {
        let key = ModuleKey::new(ModuleKind::Unknown, ANONYMOUS);
        Self { start, length, file_offset: start, key }
    }

    pub fn record(&self, pid: i32) -> Record<'_> {
        Record::Mmap(Mmap {
            mode: CpuMode::User,
            pid,
            tid: pid,
            start: self.start,
            length: self.length,
            file_offset: self.file_offset,
            build_id: self.key.build_id,
            inode: self.key.inode.filter(|_| self.key.build_id.is_none()),
            executable: true,
            path: self.key.path.as_os_str().as_bytes(),
        })
    }
}

pub(crate) struct Inspector {
    binaries: Arc<Binaries>,
    finder: ElfFinder,
    /// The mappings of binaries that other memory has lately replaced, by process. The copy may be
    /// finished only by the time of a later record.
    displaced: Vec<(i32, Mapping)>,
    last_searches: HashMap<i32, u64>,
    /// The process that was last described as older than the recording, and its mapped files.
    existing: Option<(i32, Vec<Listed>)>,
}

impl Inspector {
    pub fn new(binaries: Arc<Binaries>) -> Self {
        let (finder, displaced, last_searches) = Default::default();
        Self { binaries, finder, displaced, last_searches, existing: None }
    }

    /// For a record that turned the mappings `before` into those `after`, once its file is pinned.
    /// Its `time` is zero if the mapping is older than the recording.
    pub fn correct(
        &mut self,
        mmap: &Mmap,
        time: u64,
        before: &AddressSpace,
        after: &AddressSpace,
    ) -> Vec<Correction> {
        let mapping = after.find(RuntimeAddress(mmap.start)).filter(|_| mmap.executable);
        let Some(key) = mapping.map(|mapping| &mapping.module.key) else { return Vec::new() };
        let is_explained = match key.kind {
            ModuleKind::File if key.is_jitdump() => true,
            ModuleKind::File => (self.binaries.pinned_binary(key))
                .is_some_and(|binary| binary.elf.has_code_in(mmap.file_offset, mmap.length)),
            ModuleKind::Anonymous { .. } => false,
            _ => true,
        };
        if is_explained {
            return Vec::new();
        }
        let mut corrections = Vec::from_iter(self.by_file(mmap, key));
        if corrections.iter().all(|correction| correction.key.kind != ModuleKind::File) {
            corrections.extend(self.copies(mmap, time, before));
        }
        corrections
    }

    /// For a sampled address that no record maps. The kernel reports nothing of `mremap`.
    pub fn find_unreported(&mut self, pid: i32, address: u64, time: u64) -> Option<Correction> {
        if self.last_searches.get(&pid).is_some_and(|last| time < last + SEARCH_PAUSE_NS) {
            return None;
        }
        self.last_searches.retain(|_, last| time < *last + SEARCH_PAUSE_NS);
        self.last_searches.insert(pid, time);
        let listed =
            listed_mappings(pid).into_iter().find(|listed| listed.range.contains(&address))?;
        let length = listed.range.end - listed.range.start;
        (listed.executable && listed.key.is_none())
            .then(|| Correction::anonymous(listed.range.start, length))
    }

    fn by_file(&mut self, mmap: &Mmap, recorded: &ModuleKey) -> Option<Correction> {
        let Mmap { pid, start, length, file_offset, build_id, inode, .. } = *mmap;
        let inode = inode.filter(|inode| inode.number != 0);
        let path = PathBuf::from(OsStr::from_bytes(mmap.path));
        let key = ModuleKey { kind: ModuleKind::File, path, build_id, inode };
        if inode.is_none() && build_id.is_none() {
            return None;
        }
        let is_file = recorded.kind == ModuleKind::File;
        let generated = || is_file.then(|| Correction::anonymous(start, length));
        let Some(file) = self.binaries.open_mapped(&key, pid, start, start.saturating_add(length))
        else {
            return generated().filter(|_| build_id.is_none() && lacks_elf_header(pid, &key));
        };
        let Some((elf_start, elf)) = self.finder.holder(&file, file_offset, length) else {
            return generated();
        };
        // Readers take `/memfd:NAME` for JIT code.
        let path = key.file_path().as_os_str().as_bytes();
        let mut path = OsString::from(OsStr::from_bytes(&path[usize::from(!is_file)..]));
        match elf_start {
            0 if is_file => return None,
            0 => {}
            _ => path.push(format!("!{elf_start:#x}")),
        }
        let inode =
            inode.or_else(|| crate::binary::inode_of(&file)).filter(|_| elf.build_id.is_none());
        let key = ModuleKey { path: path.into(), build_id: elf.build_id, inode, ..key };
        self.binaries.pin_found(&key, elf, (elf_start == 0).then_some(file));
        Some(Correction { start, length, file_offset: file_offset - elf_start, key })
    }

    fn copies(&mut self, mmap: &Mmap, time: u64, before: &AddressSpace) -> Vec<Correction> {
        let range = mmap.start..mmap.start.saturating_add(mmap.length);
        let replaced = before.overlapping(RuntimeAddress(range.start), RuntimeAddress(range.end));
        let replaced = replaced.filter(|mapping| mapping.module.key.kind == ModuleKind::File);
        self.displaced.extend(replaced.map(|mapping| (mmap.pid, mapping.clone())));
        self.displaced.drain(..self.displaced.len().saturating_sub(MAX_DISPLACED));
        if time == 0 {
            self.existing.take_if(|(pid, _)| *pid != mmap.pid);
            let (_, files) = self.existing.get_or_insert_with(|| {
                let files =
                    listed_mappings(mmap.pid).into_iter().filter(|listed| listed.key.is_some());
                (mmap.pid, files.collect())
            });
            return copies::beside_their_data(&self.binaries, mmap.pid, range, files);
        }
        let mut originals: Vec<_> = (self.displaced.iter())
            .filter(|(pid, old)| {
                *pid == mmap.pid && old.start.0 < range.end && range.start < old.end.0
            })
            .map(|(_, old)| (&old.module.key, old.start.0.wrapping_sub(old.offset.0)))
            .collect();
        originals.dedup();
        let copies = originals.into_iter().map(|(key, origin)| {
            copies::matching_pages(&self.binaries, key, origin, mmap.pid, &range)
        });
        copies.flatten().collect()
    }
}

/// Whether the process is alive, and has loaded no ELF header from a file that cannot be opened.
fn lacks_elf_header(pid: i32, key: &ModuleKey) -> bool {
    let number = |key: &ModuleKey| key.inode.map(|inode| inode.number);
    let mut own = listed_mappings(pid);
    own.retain(|listed| listed.key.as_ref().is_some_and(|other| number(other) == number(key)));
    let is_other = |listed: &Listed| {
        copy_memory(pid, listed.range.start, 4).is_some_and(|magic| magic != object::elf::ELFMAG)
    };
    own.retain(|listed| listed.readable);
    !own.is_empty() && own.iter().all(is_other)
}
