//! A binary's DWARF, gathered from the files that it is spread over.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gimli::{Dwarf, DwarfPackage, DwoId, Reader, RunTimeEndian, SectionId};
use object::Endian;

use super::{Binary, Bytes, Elf, Part};

/// What gimli reads a [`Binary`]'s debug information through.
pub(crate) type DwarfReader = gimli::EndianReader<RunTimeEndian, Bytes>;

/// The sections that lead from an address to its functions and lines.
const LINE_SECTIONS: [SectionId; 10] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

pub(super) struct DwarfFiles {
    supplement: Option<Elf>,
    package: OnceLock<Option<(Elf, DwarfPackage<DwarfReader>)>>,
    whole: OnceLock<Arc<Dwarf<DwarfReader>>>,
}

impl Binary {
    /// Its debug information, wherever that lives.
    pub(crate) fn dwarf(&self) -> Option<Arc<Dwarf<DwarfReader>>> {
        let elf = self.dwarf_holder()?;
        let files = self.dwarf_files()?;
        Some(files.whole.get_or_init(|| Arc::new(files.load(elf, |_| true))).clone())
    }

    /// A fresh copy for one thread that looks up lines. Other sections stay compressed.
    pub(crate) fn dwarf_for_lines(&self) -> Option<Dwarf<DwarfReader>> {
        Some(self.dwarf_files()?.load(self.dwarf_holder()?, |id| LINE_SECTIONS.contains(&id)))
    }

    /// Whether [`dwarf`](Self::dwarf) has anything to give; this reads none of it.
    pub(crate) fn has_dwarf(&self) -> bool {
        self.dwarf_holder().is_some()
    }

    /// The split unit that a skeleton unit of `parent` stands for, from a `.dwp` package or from
    /// the `.dwo` file `name` that was compiled in `folder`.
    pub(crate) fn split_dwarf(
        &self,
        parent: &Dwarf<DwarfReader>,
        id: DwoId,
        folder: Option<&[u8]>,
        name: Option<&[u8]>,
    ) -> Option<Dwarf<DwarfReader>> {
        let packaged = self.package().and_then(|(_, package)| package.find_cu(id, parent).ok()?);
        packaged.or_else(|| Some(self.split_file(parent, id, folder, name?)?.1))
    }

    /// The files besides the binary that its names and lines come from.
    pub(crate) fn debug_parts(&self) -> Vec<(Part, Bytes)> {
        let mut parts = Vec::new();
        if !(self.elf.has_dwarf() && self.elf.has_symbols()) {
            parts.extend(self.debug_file().map(|file| (Part::Debug, file.elf.bytes.clone())));
        }
        let (Some(files), Some(dwarf)) = (self.dwarf_files(), self.dwarf_for_lines()) else {
            return parts;
        };
        parts.extend(files.supplement.as_ref().map(|elf| (Part::Supplement, elf.bytes.clone())));
        parts.extend(self.package().map(|(elf, _)| (Part::Package, elf.bytes.clone())));
        parts.extend(dwarf.units().map_while(Result::ok).filter_map(|header| {
            let unit = dwarf.unit(header).ok()?;
            let id = unit.dwo_id?;
            let name = dwarf.attr_string(&unit, unit.dwo_name().ok()??).ok()?;
            let (elf, _) = self.split_file(&dwarf, id, unit.comp_dir.as_deref(), &name)?;
            Some((Part::Unit(id.0), elf.bytes))
        }));
        parts
    }

    fn dwarf_holder(&self) -> Option<&Elf> {
        match self.elf.has_dwarf() {
            true => Some(&self.elf),
            false => self.debug_file().map(|file| &file.elf).filter(|elf| elf.has_dwarf()),
        }
    }

    fn dwarf_files(&self) -> Option<&DwarfFiles> {
        let gather = || {
            let supplement = self.supplement(self.dwarf_holder()?);
            Some(DwarfFiles { supplement, package: OnceLock::new(), whole: OnceLock::new() })
        };
        self.dwarf.get_or_init(gather).as_ref()
    }

    /// The file that dwz moved shared entries to.
    fn supplement(&self, holder: &Elf) -> Option<Elf> {
        let (name, id) = supplement_link(holder)?;
        let check = |file: &File| {
            let elf = Elf::map(file)?;
            let own = elf.full_build_id.clone().or_else(|| Some(supplement_link(&elf)?.1));
            let matches = own.as_ref() == Some(&id);
            matches.then_some(elf).ok_or_else(|| io::Error::other("it belongs to another build"))
        };
        let debug_path =
            (!self.elf.has_dwarf()).then(|| self.debug_file()?.path.as_ref()).flatten();
        let beside =
            [debug_path.and_then(|path| path.canonicalize().ok()), Some(self.path().into())];
        let stated = beside.into_iter().flatten().map(|path| path.with_file_name("").join(name));
        let mut places = (self.search.unpacked(&self.key, Part::Supplement).into_iter())
            .chain(stated.flat_map(|path| self.search.rooted(path)))
            .chain(self.search.by_build_id(&id));
        places
            .find_map(|path| check(&self.open_related(&path).ok()?).ok())
            .or_else(|| self.search.fetch(&id, "debuginfo", check, &mut Vec::new()))
    }

    fn package(&self) -> Option<&(Elf, DwarfPackage<DwarfReader>)> {
        let find = || {
            let mut places = (self.search.unpacked(&self.key, Part::Package).into_iter())
                .chain(self.search.rooted(self.path().with_added_extension("dwp")));
            places.find_map(|path| {
                let elf = Elf::map(&self.open_related(&path).ok()?).ok()?;
                let section = |id: SectionId| gimli::Result::Ok(reader(&elf, id.dwo_name()));
                let package = DwarfPackage::load(section, reader(&elf, None)).ok()?;
                Some((elf, package))
            })
        };
        self.dwarf_files()?.package.get_or_init(find).as_ref()
    }

    fn split_file(
        &self,
        parent: &Dwarf<DwarfReader>,
        id: DwoId,
        folder: Option<&[u8]>,
        name: &[u8],
    ) -> Option<(Elf, Dwarf<DwarfReader>)> {
        let name = path_of(name);
        let stated: [PathBuf; 2] = [
            path_of(folder.unwrap_or_default()).join(name),
            self.path().with_file_name(name.file_name()?),
        ];
        let mut places = (self.search.unpacked(&self.key, Part::Unit(id.0)).into_iter())
            .chain(stated.into_iter().flat_map(|path| self.search.rooted(path)));
        places.find_map(|path| {
            let elf = Elf::map(&self.open_related(&path).ok()?).ok()?;
            let mut dwarf = load(|id| reader(&elf, id.dwo_name()));
            dwarf.make_dwo(parent);
            // A later build leaves a file of the same name.
            let mut units = dwarf.units().map_while(Result::ok);
            let matches =
                units.any(|header| dwarf.unit(header).is_ok_and(|unit| unit.dwo_id == Some(id)));
            matches.then_some((elf, dwarf))
        })
    }
}

impl DwarfFiles {
    fn load(&self, elf: &Elf, wanted: impl Fn(SectionId) -> bool) -> Dwarf<DwarfReader> {
        let of = |elf| load(|id| reader(elf, wanted(id).then(|| id.name())));
        let mut dwarf = of(elf);
        dwarf.sup = self.supplement.as_ref().map(|elf| Arc::new(of(elf)));
        dwarf
    }
}

fn load(section: impl Fn(SectionId) -> DwarfReader) -> Dwarf<DwarfReader> {
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, std::convert::Infallible>(section(id)));
    dwarf
}

fn reader(elf: &Elf, section: Option<&str>) -> DwarfReader {
    let bytes = section.and_then(|name| elf.contents_of(name)).map(Bytes::detached);
    let big = elf.endian.is_big_endian();
    let endian = if big { RunTimeEndian::Big } else { RunTimeEndian::Little };
    DwarfReader::new(bytes.unwrap_or_default(), endian)
}

/// The path and the id of the supplement, in GNU's form or in that of DWARF 5.
fn supplement_link(elf: &Elf) -> Option<(&Path, String)> {
    let gnu = elf.contents_of(".gnu_debugaltlink").map(|link| &link[..]);
    let link = gnu.or_else(|| elf.contents_of(".debug_sup")?.get(3..))?;
    let name = CStr::from_bytes_until_nul(link).ok()?.to_bytes();
    let mut id = gimli::EndianSlice::new(&link[name.len() + 1..], gimli::LittleEndian);
    if gnu.is_none() {
        let length = id.read_uleb128().ok()?;
        id.truncate(usize::try_from(length).ok()?).ok()?;
    }
    (1..=64).contains(&id.len()).then(|| (path_of(name), hex::encode(id.slice())))
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
