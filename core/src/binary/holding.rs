//! What the file behind a live mapping holds: an ELF file, perhaps inside it, or something else.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

use hashbrown::HashMap;

use super::files::Stamp;
use super::{Binaries, Binary, Bytes, Elf, ModuleKey};

/// The least that a mapping's offset, and so the start of a mapped ELF file, is a multiple of.
const PAGE: u64 = 4096;
/// The farthest that code lies from its file's header.
const MAX_CODE_OFFSET: u64 = 1 << 30;

/// Finds the ELF files that start anywhere in other files, such as uncompressed archives.
#[derive(Default)]
pub(crate) struct ElfFinder {
    /// By device and inode. A JIT compiler maps one file many times, and each page is read once.
    searched: HashMap<(u64, u64), Searched>,
}

#[derive(Default)]
struct Searched {
    end: u64,
    headers: Vec<u64>,
}

impl ElfFinder {
    /// The ELF file whose code lies in `length` bytes from `offset` in `file`, and where it starts.
    pub fn holder(&mut self, file: &File, offset: u64, length: u64) -> Option<(u64, Elf)> {
        let metadata = file.metadata().ok()?;
        let searched = self.searched.entry((metadata.dev(), metadata.ino())).or_default();
        let end = offset.saturating_add(1).min(metadata.len()).next_multiple_of(PAGE);
        let pages = searched.end.max(end.saturating_sub(MAX_CODE_OFFSET))..end;
        searched
            .headers
            .extend(pages.step_by(PAGE as usize).filter(|page| starts_elf(file, *page)));
        searched.end = searched.end.max(end);
        // An inode's number is used again, so the likeliest places are always tried.
        let starts = searched.headers.iter().rev().copied().filter(|start| *start <= offset);
        let starts = starts.take(16).chain([0, offset]);
        starts.filter(|start| starts_elf(file, *start)).find_map(|start| {
            let bytes = Bytes::map(file).ok()?;
            let rest = bytes.part(start, (bytes.len() as u64).checked_sub(start)?)?;
            let elf =
                Elf::parse(rest).ok().filter(|elf| elf.has_code_in(offset - start, length))?;
            let own = elf.bytes.part(0, elf.length).filter(|_| start > 0);
            Some((start, own.and_then(|own| Elf::parse(own).ok()).unwrap_or(elf)))
        })
    }
}

fn starts_elf(file: &File, offset: u64) -> bool {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, offset).is_ok() && magic == object::elf::ELFMAG
}

impl Binaries {
    /// Takes hold of `elf` as the code of `key`. `whole` is its file, unless it is only a part of one.
    pub(crate) fn pin_found(&self, key: &ModuleKey, elf: Elf, whole: Option<File>) {
        if self.pinned(key).is_none() {
            let file = whole.and_then(|file| Some((Stamp::of(&file).ok()?, file)));
            let binary = Binary::new(elf, key, &self.search);
            self.insert_pin(key, binary, file.map(|(stamp, file)| (file, stamp)));
        }
    }
}
