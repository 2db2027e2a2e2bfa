//! Records for what existed before the recording began: the kernel, threads and mappings.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use hashbrown::HashMap;

use super::Scope;
use crate::address::RuntimeAddress;
use crate::binary::{Binaries, ModuleKey, ModuleKind};
use crate::event::{
    Attr, AttrFlags, BuildId, Comm, CpuMode, Inode, Mmap, Origin, Record, Task, encode_record,
};
use crate::symbol::running_kernel;
use crate::sys::{TaskStat, process_ids, raw_thread_name, threads_of};

/// Collects records in the layout of the first event. Their time is zero: before all others.
pub(super) struct Existing<'a> {
    attr: Attr,
    binaries: &'a Binaries,
    build_ids: HashMap<Inode, Option<BuildId>>,
    pub records: Vec<u8>,
}

impl<'a> Existing<'a> {
    pub fn new(attr: Attr, binaries: &'a Binaries) -> Self {
        Self { attr, binaries, build_ids: HashMap::new(), records: Vec::new() }
    }

    pub fn add_kernel(&mut self) {
        for mapping in running_kernel() {
            let mmap = Mmap {
                mode: CpuMode::Kernel,
                pid: -1,
                tid: 0,
                start: mapping.start,
                length: mapping.length,
                file_offset: mapping.file_offset,
                build_id: mapping.build_id,
                inode: None,
                executable: true,
                path: mapping.path.as_os_str().as_bytes(),
            };
            self.add(-1, 0, &Record::Mmap(mmap));
        }
    }

    /// Describes the processes of `scope`. Returns those whose mappings this user may not read.
    pub fn add_processes(&mut self, scope: &Scope) -> Vec<i32> {
        let mut pids = scope.processes.clone().unwrap_or_else(process_ids);
        // Parents come before their children, though numbers may have started over.
        pids.sort_by_cached_key(|pid| (TaskStat::read(*pid, |stat| stat.start()), *pid));
        pids.retain(|pid| {
            let tids = threads_of(*pid);
            tids.iter().for_each(|tid| self.add_thread(*pid, *tid));
            !self.add_mappings(*pid, &tids)
        });
        pids
    }

    /// Sampling starts during a command's exec, a moment before the kernel names its thread.
    pub fn add_command(&mut self, pid: i32, program: &OsStr) {
        let name = program.as_bytes().rsplit(|byte| *byte == b'/').next().unwrap_or_default();
        let name = &name[..name.len().min(15)];
        self.add(pid, pid, &Record::Comm(Comm { pid, tid: pid, name, exec: false }));
    }

    fn add_thread(&mut self, pid: i32, tid: i32) {
        let Some(name) = raw_thread_name(tid) else { return };
        let name = kept_name(&name);
        let parent =
            if tid == pid { TaskStat::read(pid, |stat| stat.parent()).unwrap_or(0) } else { pid };
        let task =
            Task { pid, tid, parent_pid: parent, parent_tid: parent, time: 0, preexisting: true };
        self.add(pid, tid, &Record::Fork(task));
        self.add(pid, tid, &Record::Comm(Comm { pid, tid, name, exec: false }));
    }

    /// False if they may not be read.
    fn add_mappings(&mut self, pid: i32, tids: &[i32]) -> bool {
        // A thread that has ended shows no mappings, though it be the first and others run on.
        for &tid in tids {
            let maps = match fs::read(format!("/proc/{pid}/task/{tid}/maps")) {
                Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => return false,
                result => result.unwrap_or_default(),
            };
            for mut mmap in
                maps.split(|byte| *byte == b'\n').filter_map(|line| parse_mapping(pid, line))
            {
                if mmap.executable {
                    mmap.build_id = self.build_id(tid, &mmap);
                } else if !self.attr.flags.contains(AttrFlags::MMAP_DATA) {
                    continue;
                }
                self.add(pid, pid, &Record::Mmap(mmap));
            }
            if !maps.is_empty() {
                break;
            }
        }
        true
    }

    fn build_id(&mut self, tid: i32, mmap: &Mmap) -> Option<BuildId> {
        *self.build_ids.entry(mmap.inode?).or_insert_with(|| {
            let path = OsStr::from_bytes(mmap.path);
            let key = ModuleKey { inode: mmap.inode, ..ModuleKey::new(ModuleKind::File, path) };
            let end = RuntimeAddress(mmap.start + mmap.length);
            self.binaries.pin(&key, tid, RuntimeAddress(mmap.start), end);
            self.binaries.open(&key).ok()?.build_id()
        })
    }

    fn add(&mut self, pid: i32, tid: i32, record: &Record) {
        let origin = Origin { pid, tid, ..Origin::default() };
        // Only a path too long for any record fails, and its code is then left unnamed.
        let _ = encode_record(&self.attr, &origin, record, &mut self.records);
    }
}

/// The name as the kernel keeps it. /proc shows more for kernel threads, and adds a worker's task.
fn kept_name(shown: &[u8]) -> &[u8] {
    let is_worker = shown.starts_with(b"kworker/") && shown.contains(&b':');
    let task = shown.iter().position(|byte| is_worker && b"-+".contains(byte));
    &shown[..task.unwrap_or(shown.len()).min(15)]
}

/// Parses `START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH`, whose path need not be UTF-8.
pub(super) fn parse_mapping(pid: i32, line: &[u8]) -> Option<Mmap<'_>> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = text()?.split_once('-')?;
    let (permissions, offset) = (text()?, text()?);
    let (major, minor) = text()?.split_once(':')?;
    let number = text()?.parse().ok()?;
    let inode =
        Inode { major: hex(major)? as u32, minor: hex(minor)? as u32, number, generation: 0 };
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    Some(Mmap {
        mode: CpuMode::User,
        pid,
        tid: pid,
        start: hex(start)?,
        length: hex(end)?.checked_sub(hex(start)?)?,
        file_offset: hex(offset)?,
        build_id: None,
        inode: (number != 0).then_some(inode),
        executable: permissions.contains('x'),
        path: if path.is_empty() { b"//anon" } else { path },
    })
}

#[cfg(test)]
mod tests {
    use super::{kept_name, parse_mapping};

    #[test]
    fn a_worker_is_not_named_after_its_last_task() {
        assert_eq!(kept_name(b"kworker/u8:2-events_unbound"), b"kworker/u8:2");
        assert_eq!(kept_name(b"pool-1:a"), b"pool-1:a");
    }

    #[test]
    fn mappings_keep_awkward_paths() {
        let line = b"5000-7000 r-xp 00002000 fe:01 77      /a b/\xff (deleted)";
        let mmap = parse_mapping(1, line).unwrap();
        assert_eq!((mmap.start, mmap.length, mmap.file_offset), (0x5000, 0x2000, 0x2000));
        assert_eq!(mmap.inode.map(|inode| (inode.major, inode.number)), Some((0xfe, 77)));
        assert_eq!(mmap.path, b"/a b/\xff (deleted)");
        let anonymous = parse_mapping(1, b"5000-7000 rwxp 00000000 00:00 0 ").unwrap();
        assert_eq!((anonymous.path, anonymous.inode), (&b"//anon"[..], None));
    }
}
