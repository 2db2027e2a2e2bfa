//! What `/proc` shows of a live process's memory.

use std::ops::Range;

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
