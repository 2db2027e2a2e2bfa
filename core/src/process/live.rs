//! What `/proc` shows of a live process's memory.

use std::io::IoSliceMut;
use std::ops::Range;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use procfs::process::{MMPermissions, MMapPath, Process};

use crate::binary::{ModuleKey, ModuleKind};
use crate::event::Inode;

pub(super) struct Listed {
    pub range: Range<u64>,
    pub offset: u64,
    pub readable: bool,
    pub executable: bool,
    /// Its file, if it has one.
    pub key: Option<ModuleKey>,
}

/// Every mapping, by address; none if the process has ended.
pub(super) fn listed_mappings(pid: i32) -> Vec<Listed> {
    let maps = Process::new(pid).and_then(|process| process.maps()).into_iter().flatten();
    let listed = maps.map(|map| {
        let (major, minor) = (map.dev.0 as u32, map.dev.1 as u32);
        let inode = Some(Inode { major, minor, number: map.inode, generation: 0 });
        let key = match map.pathname {
            MMapPath::Path(path) => {
                Some(ModuleKey { inode, ..ModuleKey::new(ModuleKind::File, path) })
            }
            _ => None,
        };
        let readable = map.perms.contains(MMPermissions::READ);
        let executable = map.perms.contains(MMPermissions::EXECUTE);
        Listed {
            range: map.address.0..map.address.1,
            offset: map.offset,
            readable,
            executable,
            key,
        }
    });
    listed.collect()
}

/// Up to `length` bytes of a process's memory as it is now, which is later than any record of it.
pub(crate) fn read_memory(pid: i32, address: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    let remote = [RemoteIoVec { base: usize::try_from(address).ok()?, len: length }];
    let read = process_vm_readv(Pid::from_raw(pid), &mut [IoSliceMut::new(&mut bytes)], &remote);
    bytes.truncate(read.ok()?);
    Some(bytes)
}
