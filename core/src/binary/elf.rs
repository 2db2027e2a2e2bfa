//! The headers of one ELF file. Segments suffice to run code, so sections are optional.

use std::fs::File;
use std::io;
use std::sync::OnceLock;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{
    CompressionHeader, FileHeader, NoteIterator, ProgramHeader, SectionHeader,
};
use object::{CompressedData, CompressionFormat, Endianness};

use super::Bytes;
use super::dynamic::{self, Implied};
use crate::event::BuildId;

/// The most that one compressed section may claim to hold.
const MAX_INFLATED_BYTES: u64 = 2 << 30;
const MAX_SECTION_NAME: usize = 64;

pub(crate) struct Segment {
    pub address: u64,
    pub offset: u64,
    pub file_size: u64,
    pub executable: bool,
    pub writable: bool,
}

pub(crate) struct Section {
    pub name: String,
    pub kind: elf::SectionType,
    pub address: u64,
    pub size: u64,
    pub link: usize,
    pub executable: bool,
    offset: u64,
    compressed: bool,
    contents: OnceLock<Option<Bytes>>,
}

pub(crate) struct Elf {
    pub bytes: Bytes,
    pub endian: Endianness,
    pub is_64: bool,
    pub machine: elf::Machine,
    pub build_id: Option<BuildId>,
    /// The whole id, which may be longer than a recording has room for, in hexadecimal.
    pub full_build_id: Option<String>,
    pub segments: Vec<Segment>,
    /// Without section headers, those that the segments imply.
    pub sections: Vec<Section>,
    pub has_section_headers: bool,
    /// Where `.eh_frame_hdr` is loaded.
    pub unwind_index: Option<u64>,
    /// How far the file's headers reach, which matters where it lies inside another.
    pub length: u64,
}

impl Elf {
    pub fn map(file: &File) -> io::Result<Self> {
        Self::parse(Bytes::map(file)?)
    }

    pub fn parse(bytes: Bytes) -> io::Result<Self> {
        match bytes.get(..5) {
            Some(b"\x7fELF\x01") => Self::parse_as::<FileHeader32<Endianness>>(bytes),
            Some(b"\x7fELF\x02") => Self::parse_as::<FileHeader64<Endianness>>(bytes),
            _ => return Err(io::Error::other("it is not an ELF file")),
        }
        .map_err(|error| io::Error::other(format!("its ELF headers are damaged ({error})")))
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(bytes: Bytes) -> object::Result<Self> {
        let data = &*bytes;
        let header = H::parse(data)?;
        let endian = header.endian()?;
        let program = header.program_headers(endian, data)?;
        let headers = header.section_headers(endian, data).unwrap_or_default();
        let names = header.shstrndx(endian, data).ok().and_then(|at| headers.get(at as usize));
        let names = names.and_then(|names| names.data(endian, data).ok()).unwrap_or_default();

        let in_segments = program.iter().filter_map(|segment| segment.notes(endian, data).ok()?);
        let in_sections = headers.iter().filter_map(|segment| segment.notes(endian, data).ok()?);
        let id =
            in_segments.chain(in_sections).take(64).find_map(|notes| find_build_id(notes, endian));

        let segments = program.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD);
        let segments = segments.map(|segment| Segment {
            address: segment.p_vaddr(endian).into(),
            offset: segment.p_offset(endian).into(),
            file_size: segment.p_filesz(endian).into(),
            executable: segment.p_flags(endian).contains(elf::PF_X),
            writable: segment.p_flags(endian).contains(elf::PF_W),
        });
        let sections = headers.iter().map(|header| Section {
            name: section_name(names, header.sh_name(endian)),
            kind: header.sh_type(endian),
            address: header.sh_addr(endian).into(),
            size: header.sh_size(endian).into(),
            link: header.sh_link(endian) as usize,
            executable: header.sh_flags(endian).contains(elf::SHF_EXECINSTR),
            offset: header.sh_offset(endian).into(),
            compressed: header.sh_flags(endian).contains(elf::SHF_COMPRESSED),
            contents: OnceLock::new(),
        });
        let address_of = |kind| {
            let segment = program.iter().find(|segment| segment.p_type(endian) == kind)?;
            Some(segment.p_vaddr(endian).into())
        };
        let headers_at: u64 = header.e_shoff(endian).into();
        let ranges = (program.iter().map(|segment| segment.file_range(endian)))
            .chain(headers.iter().filter_map(|section| section.file_range(endian)))
            .chain([(headers_at, size_of_val(headers) as u64)]);
        let mut elf = Self {
            has_section_headers: !headers.is_empty(),
            unwind_index: address_of(elf::PT_GNU_EH_FRAME),
            length: ranges.map(|(start, size)| start.saturating_add(size)).max().unwrap_or(0),
            endian,
            is_64: header.is_type_64(),
            machine: header.e_machine(endian),
            build_id: id.and_then(BuildId::new),
            full_build_id: id.filter(|id| (1..=64).contains(&id.len())).map(hex::encode),
            segments: segments.collect(),
            sections: sections.collect(),
            bytes: bytes.clone(),
        };
        if let Some(address) = address_of(elf::PT_DYNAMIC).filter(|_| headers.is_empty()) {
            let implied = dynamic::sections(&elf, address).into_iter();
            elf.sections = implied.map_while(|section| elf.implied(section)).collect();
        }
        Ok(elf)
    }

    fn implied(&self, Implied { name, kind, address, size }: Implied) -> Option<Section> {
        Some(Section {
            name: name.into(),
            kind,
            address,
            size,
            link: 0,
            executable: false,
            offset: self.file_range(address)?.0,
            compressed: false,
            contents: OnceLock::new(),
        })
    }

    /// The offset of the byte that is loaded at `address`, and how many follow in its segment.
    pub fn file_range(&self, address: u64) -> Option<(u64, u64)> {
        self.segments.iter().find_map(|segment| {
            let within =
                address.checked_sub(segment.address).filter(|at| *at < segment.file_size)?;
            Some((segment.offset.checked_add(within)?, segment.file_size - within))
        })
    }

    /// The bytes from `address` to the end of its segment.
    pub fn loaded_at(&self, address: u64) -> Option<Bytes> {
        let (offset, length) = self.file_range(address)?;
        self.bytes.part(offset, length)
    }

    /// Whether the file holds all of its segments, which a copy of only its code does not.
    fn is_whole(&self) -> bool {
        let is_there =
            |segment: &Segment| self.bytes.part(segment.offset, segment.file_size).is_some();
        self.segments.iter().all(|segment| segment.file_size == 0 || is_there(segment))
    }

    /// Whether it is whole, and has code among the `length` bytes from `offset` on.
    pub fn has_code_in(&self, offset: u64, length: u64) -> bool {
        self.is_whole()
            && self.segments.iter().filter(|segment| segment.executable).any(|segment| {
                segment.offset < offset.saturating_add(length)
                    && offset < segment.offset.saturating_add(segment.file_size)
            })
    }

    /// The addresses of the executable segment that holds `address`.
    pub fn code_around(&self, address: u64) -> Option<std::ops::Range<u64>> {
        let code = self.segments.iter().filter(|segment| segment.executable);
        code.map(|segment| segment.address..segment.address.saturating_add(segment.file_size))
            .find(|range| range.contains(&address))
    }

    /// The section `name`, if its contents are in this file.
    pub fn section(&self, name: &str) -> Option<&Section> {
        let is_named = |section: &Section| match section.name.strip_prefix(".zdebug_") {
            Some(rest) => name.strip_prefix(".debug_") == Some(rest),
            None => section.name == name,
        };
        self.sections.iter().find(|section| {
            is_named(section) && section.kind != elf::SHT_NOBITS && section.size > 0
        })
    }

    pub fn contents_of(&self, name: &str) -> Option<&Bytes> {
        self.contents(self.section(name)?)
    }

    /// A section's contents, decompressed on first use.
    pub fn contents<'a>(&self, section: &'a Section) -> Option<&'a Bytes> {
        let read = || {
            let stored = self.bytes.part(section.offset, section.size)?;
            let packed = match (section.compressed, self.is_64) {
                _ if section.kind == elf::SHT_NOBITS => return None,
                (true, true) => self.packed::<elf::CompressionHeader64<Endianness>>(&stored)?,
                (true, false) => self.packed::<elf::CompressionHeader32<Endianness>>(&stored)?,
                _ if section.name.starts_with(".zdebug_") => {
                    let (size, data) = stored.strip_prefix(b"ZLIB")?.split_first_chunk()?;
                    let uncompressed_size = u64::from_be_bytes(*size);
                    CompressedData { format: CompressionFormat::Zlib, data, uncompressed_size }
                }
                _ => return Some(stored),
            };
            // Deflate cannot shrink data further than this, and real sections come nowhere near.
            let plausible = section.size.saturating_mul(1032).min(MAX_INFLATED_BYTES);
            (packed.uncompressed_size <= plausible).then_some(())?;
            Some(packed.decompress().ok()?.into_owned().into())
        };
        section.contents.get_or_init(read).as_ref()
    }

    fn packed<'a, H>(&self, stored: &'a [u8]) -> Option<CompressedData<'a>>
    where
        H: CompressionHeader<Endian = Endianness>,
    {
        let (header, data) = object::pod::from_bytes::<H>(stored).ok()?;
        let format = match header.ch_type(self.endian) {
            elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
            elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
            _ => return None,
        };
        Some(CompressedData { format, data, uncompressed_size: header.ch_size(self.endian).into() })
    }

    pub fn has_symbols(&self) -> bool {
        self.sections.iter().any(|section| section.kind == elf::SHT_SYMTAB)
    }

    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").is_some()
    }

    /// Whether the file holds its code, which a separate debug file does not.
    pub fn has_code(&self) -> bool {
        !self
            .sections
            .iter()
            .any(|section| section.name == ".text" && section.kind == elf::SHT_NOBITS)
    }

    /// Where `.text` lies, which stripping does not change.
    pub fn text_range(&self) -> Option<(u64, u64)> {
        self.sections
            .iter()
            .find(|section| section.name == ".text")
            .map(|section| (section.address, section.size))
    }
}

fn section_name(names: &[u8], offset: u32) -> String {
    let rest = names.get(offset as usize..).unwrap_or_default();
    let length = rest.iter().take(MAX_SECTION_NAME).take_while(|byte| **byte != 0).count();
    String::from_utf8_lossy(&rest[..length]).into_owned()
}

fn find_build_id<H: FileHeader>(notes: NoteIterator<'_, H>, endian: H::Endian) -> Option<&[u8]> {
    notes
        .map_while(Result::ok)
        .find(|note| {
            note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
        })
        .map(|note| note.desc())
}

/// The build id among bare notes of this machine, as sysfs shows those of the kernel.
pub(crate) fn build_id_in_notes(notes: &[u8]) -> Option<BuildId> {
    let endian = Endianness::default();
    let notes = NoteIterator::<FileHeader64<Endianness>>::new(endian, 4, notes).ok()?;
    BuildId::new(find_build_id(notes, endian)?)
}
