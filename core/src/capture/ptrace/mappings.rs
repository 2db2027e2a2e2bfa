//! The code that a process has mapped. No stop tells of a new mapping, and reading them all takes
//! too long for each sample, so a sample checks just those that its stack points into.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use nix::sys::uio::RemoteIoVec;
use object::Endianness;
use object::elf::{FileHeader32, FileHeader64, PT_NOTE};
use object::read::elf::{FileHeader, ProgramHeader};

use crate::binary::build_id_in_notes;
use crate::capture::existing::parse_mapping;
use crate::event::{BuildId, Mmap, context};
use crate::sys::trace::Tracee;
use crate::sys::{KeptFile, TaskStatus, now, read_memory};

/// All mappings are read this often anyway, for code in writable memory that only calls others.
const LONGEST_TRUST: u64 = 250_000_000;
/// Chains that are wrong may cost so many readings in that time.
const MOST_FALSE_LEADS: usize = 8;
const HEADER_BYTES: usize = 4096;
/// What one call reads at most.
const MOST_WITNESSES: usize = 1024;

/// What shows that a mapping still holds the same file.
#[derive(Clone, PartialEq, Eq)]
enum FileIdentity {
    /// It is the program itself, or no file.
    NotNeeded,
    /// The file's build id lies at this address.
    BuildId(u64, BuildId),
    /// The path of the mapped file, and the inode and time of the file that has this path.
    File { path: Option<PathBuf>, stamp: Option<(u64, i64, i64)> },
}

struct Mapping {
    /// Its line in /proc/PID/maps.
    line: Vec<u8>,
    start: u64,
    end: u64,
    identity: FileIdentity,
}

#[derive(Default)]
pub(in crate::capture) struct Mappings {
    /// By address. A child begins with its parent's.
    known: Arc<Vec<Mapping>>,
    read_at: u64,
    sizes: Option<KeptFile>,
    /// The pages that are neither data nor stack, which are quick to ask for, and the kilobytes
    /// that are code, which change less often.
    pages_without_data: Option<u64>,
    code_kb: Option<u64>,
    /// The callers that they have lately lacked, and since when.
    lacked: Vec<(u64, u64)>,
}

impl Mappings {
    pub fn inherited(&self) -> Self {
        Self { known: self.known.clone(), ..Self::default() }
    }

    /// Whether they hold for a stopped thread at `ip`, whose callers are among `addresses`.
    pub fn hold_for(
        &mut self,
        tracee: Tracee,
        ip: u64,
        addresses: impl Iterator<Item = u64>,
        now: u64,
    ) -> bool {
        now - self.read_at < LONGEST_TRUST
            && self.index_of(ip).is_some()
            && !self.code_has_changed_size(tracee)
            && self.witnesses_agree(tracee, [ip].into_iter().chain(addresses))
    }

    /// Whether a `chain` of frame pointers leads through unknown code and back to known code. A JIT
    /// makes writable code, which the kernel's sizes count as data.
    pub fn lack_a_caller(&mut self, chain: &[u64]) -> bool {
        let time = now();
        let mut lacked = std::mem::take(&mut self.lacked);
        let is_known = |address: u64| self.index_of(address).is_some();
        lacked.retain(|(caller, since)| !is_known(*caller) && time < since + LONGEST_TRUST);
        let is_new = |address: &u64| {
            *address < context::FIRST_MARKER
                && !is_known(*address)
                && lacked.iter().all(|(caller, _)| caller != address)
        };
        let mut leading_back =
            chain.iter().rev().copied().skip_while(|address| !is_known(*address));
        let caller = leading_back.find(is_new).filter(|_| lacked.len() < MOST_FALSE_LEADS);
        lacked.extend(caller.map(|caller| (caller, time)));
        self.lacked = lacked;
        caller.is_some()
    }

    /// Reads them again, and gives each new one to `report`: also those of data, `with_data`.
    /// False if they may not be read.
    pub fn read(
        &mut self,
        pid: i32,
        tracee: Tracee,
        with_data: bool,
        now: u64,
        mut report: impl FnMut(Mmap),
    ) -> bool {
        let folder = format!("/proc/{}", tracee.0);
        (self.read_at, self.sizes) = (now, KeptFile::open(tracee.0, "statm").ok());
        self.code_has_changed_size(tracee);
        let Ok(maps) = fs::read(format!("{folder}/maps")) else { return false };
        let program = fs::read_link(format!("{folder}/exe")).unwrap_or_default();
        let mut present = Vec::new();
        let mut headers = HashMap::new();
        for line in maps.split(|byte| *byte == b'\n') {
            let Some(mut mmap) = parse_mapping(pid, line) else { continue };
            if mmap.file_offset == 0 {
                headers.insert(mmap.inode, mmap.start);
            }
            let (start, end) = (mmap.start, mmap.start + mmap.length);
            let mut identity = FileIdentity::NotNeeded;
            if mmap.executable && mmap.inode.is_some() {
                let found = headers.get(&mmap.inode).and_then(|at| build_id_at(tracee, *at));
                mmap.build_id = found.map(|(_, id)| id);
                identity = match found {
                    _ if mmap.path == program.as_os_str().as_bytes() => FileIdentity::NotNeeded,
                    Some((address, id)) => FileIdentity::BuildId(address, id),
                    None => FileIdentity::of_file(tracee, start, end),
                };
            } else if !(mmap.executable || with_data && mmap.inode.is_some()) {
                continue;
            }
            let known = self.index_of(start).map(|index| &self.known[index]);
            if !known.is_some_and(|known| known.line == line && known.identity == identity) {
                report(mmap);
            }
            present.push(Mapping { line: line.into(), start, end, identity });
        }
        self.known = Arc::new(present);
        true
    }

    fn index_of(&self, address: u64) -> Option<usize> {
        let index = self.known.partition_point(|mapping| mapping.end <= address);
        (self.known.get(index)?.start <= address).then_some(index)
    }

    fn code_has_changed_size(&mut self, tracee: Tracee) -> bool {
        let pages = self.sizes.as_ref().and_then(|file| {
            file.read(|text| {
                let mut sizes = str::from_utf8(text).ok()?.split(' ').map(str::parse::<u64>);
                sizes.next()?.ok()?.checked_sub(sizes.nth(4)?.ok()?).filter(|pages| *pages > 0)
            })
        });
        if pages.is_some() && std::mem::replace(&mut self.pages_without_data, pages) == pages {
            return false;
        }
        let code_kb = TaskStatus::read(tracee.0)
            .ok()
            .and_then(|status| Some(status.get::<u64>("VmExe")? + status.get::<u64>("VmLib")?));
        std::mem::replace(&mut self.code_kb, code_kb) != code_kb
    }

    fn witnesses_agree(&self, tracee: Tracee, addresses: impl Iterator<Item = u64>) -> bool {
        let has_witness = |mapping: &&Mapping| mapping.identity != FileIdentity::NotNeeded;
        let mut doubtful = self.known.iter().filter(has_witness);
        let Some(lowest) = doubtful.next() else { return true };
        let range = lowest.start..doubtful.next_back().unwrap_or(lowest).end;
        let mut is_used = vec![false; self.known.len()];
        let used = addresses.filter(|address| range.contains(address));
        used.filter_map(|address| self.index_of(address)).for_each(|index| is_used[index] = true);

        let mut places = Vec::new();
        let mut expected = Vec::<u8>::new();
        for (mapping, _) in self.known.iter().zip(is_used).filter(|(_, is_used)| *is_used) {
            match &mapping.identity {
                FileIdentity::NotNeeded => {}
                FileIdentity::BuildId(address, id) => {
                    places.push(RemoteIoVec { base: *address as usize, len: id.as_bytes().len() });
                    expected.extend(id.as_bytes());
                }
                file if *file != FileIdentity::of_file(tracee, mapping.start, mapping.end) => {
                    return false;
                }
                FileIdentity::File { .. } => {}
            }
        }
        places.len() <= MOST_WITNESSES
            && read_memory(tracee.0, &places, &mut vec![0; expected.len()]) == expected
    }
}

impl FileIdentity {
    fn of_file(tracee: Tracee, start: u64, end: u64) -> Self {
        let folder = format!("/proc/{}", tracee.0);
        let path = fs::read_link(format!("{folder}/map_files/{start:x}-{end:x}")).ok();
        let inside = path.as_deref().and_then(|path| path.strip_prefix("/").ok());
        let file =
            inside.and_then(|path| Path::new(&folder).join("root").join(path).metadata().ok());
        Self::File { path, stamp: file.map(|file| (file.ino(), file.mtime(), file.mtime_nsec())) }
    }
}

/// The build id of the ELF file whose first page is at `header`, and its address. It is read from
/// memory, since the file may have been replaced.
fn build_id_at(tracee: Tracee, header: u64) -> Option<(u64, BuildId)> {
    fn find<Header: FileHeader<Endian = Endianness>>(page: &[u8]) -> Option<BuildId> {
        let header = Header::parse(page).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, page).ok()?.iter();
        let mut notes = segments.filter(|segment| segment.p_type(endian) == PT_NOTE);
        notes.find_map(|segment| build_id_in_notes(segment.data(endian, page).ok()?))
    }
    let mut words = [0_u64; HEADER_BYTES / 8];
    let page = tracee.read(header, bytemuck::cast_slice_mut(&mut words));
    let id = find::<FileHeader64<_>>(page).or_else(|| find::<FileHeader32<_>>(page))?;
    Some((header + memchr::memmem::find(page, id.as_bytes())? as u64, id))
}
