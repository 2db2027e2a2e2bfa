//! One binary, with whatever debug information belongs to it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use super::debug_file::DebugSearch;
use super::dwarf::DwarfFiles;
use super::search::Search;
use super::{Digest, Elf, GoTable, Missing, ModuleKey, ModuleKind, Root, SearchOptions};
use crate::address::{ElfAddress, FileOffset};
use crate::arch::probing::FunctionCode;
use crate::event::BuildId;

/// An ELF file that was mapped. Everything beyond its headers is read on first use.
pub struct Binary {
    pub(crate) elf: Elf,
    pub(crate) key: ModuleKey,
    /// When it was written, if that is known.
    pub(crate) built: Option<SystemTime>,
    /// Where it was found, which may differ from where it ran.
    pub(super) found_at: Option<PathBuf>,
    /// The root of the process that runs it.
    pub(super) root: Option<Arc<Root>>,
    pub(super) digest: Option<Digest>,
    pub(super) search: Arc<Search>,
    pub(super) local_debug: OnceLock<DebugSearch>,
    pub(super) remote_debug: OnceLock<DebugSearch>,
    pub(super) dwarf: OnceLock<Option<DwarfFiles>>,
    go: OnceLock<Option<GoTable>>,
}

impl Binary {
    pub(super) fn new(elf: Elf, key: &ModuleKey, search: &Arc<Search>) -> Self {
        Self {
            elf,
            key: key.clone(),
            built: None,
            found_at: None,
            root: None,
            digest: None,
            search: search.clone(),
            local_debug: OnceLock::new(),
            remote_debug: OnceLock::new(),
            dwarf: OnceLock::new(),
            go: OnceLock::new(),
        }
    }

    /// A binary that exists only in memory. No other file is searched for it.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, Missing> {
        let elf = Elf::parse(bytes.into()).map_err(Missing::new)?;
        let search = Arc::new(Search::new(SearchOptions::nowhere()));
        let binary = Self::new(elf, &ModuleKey::new(ModuleKind::Unknown, "[memory]"), &search);
        binary.local_debug.get_or_init(DebugSearch::default);
        Ok(binary)
    }

    /// The whole file.
    pub(crate) fn data(&self) -> &[u8] {
        &self.elf.bytes
    }

    /// The table of its Go functions, if it has any.
    pub(crate) fn go(&self) -> Option<&GoTable> {
        self.go.get_or_init(|| GoTable::find(&self.elf)).as_ref()
    }

    /// Its path as the process saw it.
    pub fn path(&self) -> &Path {
        self.key.file_path()
    }

    /// The build id that it carries.
    pub fn build_id(&self) -> Option<BuildId> {
        self.elf.build_id
    }

    /// The architecture of its code, as ELF's `e_machine`.
    pub(crate) fn machine(&self) -> u16 {
        self.elf.machine.0
    }

    /// Whether its addresses have 64 bits.
    pub(crate) fn is_64(&self) -> bool {
        self.elf.is_64
    }

    /// The address that a byte of the file is loaded at.
    #[inline]
    pub(crate) fn address_of(&self, FileOffset(offset): FileOffset) -> Option<ElfAddress> {
        let holders = self.elf.segments.iter();
        let holders = holders.filter(|segment| {
            offset >= segment.offset && offset - segment.offset < segment.file_size
        });
        let segment = holders.min_by_key(|segment| !segment.executable)?;
        Some(ElfAddress(segment.address.wrapping_add(offset - segment.offset)))
    }

    /// The byte of the file that is loaded at an address.
    pub(crate) fn offset_of(&self, address: ElfAddress) -> Option<FileOffset> {
        self.elf.file_range(address.0).map(|(start, _)| FileOffset(start))
    }

    /// The instructions of the x86-64 function that is made of `parts`.
    pub(crate) fn decode(&self, parts: &[std::ops::Range<u64>]) -> Option<FunctionCode> {
        FunctionCode::decode(&|address| self.bytes_at(ElfAddress(address)), parts)
    }

    /// The bytes from an address to the end of its segment.
    pub(crate) fn bytes_at(&self, address: ElfAddress) -> Option<&[u8]> {
        let (start, length) = self.elf.file_range(address.0)?;
        let rest = self.data().get(usize::try_from(start).ok()?..)?;
        Some(&rest[..length.min(rest.len() as u64) as usize])
    }

    /// A section's address and its contents, decompressed. Those named `.debug_*` may come from a
    /// separate debug file on this machine.
    pub(crate) fn section(&self, name: &str) -> Option<(ElfAddress, &[u8])> {
        let elf = match self.elf.section(name) {
            None if name.starts_with(".debug_") && !self.elf.has_dwarf() => {
                &self.local_debug_file()?.elf
            }
            _ => &self.elf,
        };
        let section = elf.section(name)?;
        Some((ElfAddress(section.address), elf.contents(section)?))
    }
}

impl std::fmt::Debug for Binary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Binary").field(&self.key).finish()
    }
}
