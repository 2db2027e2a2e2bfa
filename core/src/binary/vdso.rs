//! The vDSO, which has no file and is read from memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use procfs::process::{MMapPath, Process};

use super::Elf;

/// The name of the vDSO that processes of this program's own kind share.
pub(super) const NATIVE_NAME: &str = "[vdso]";
const MAX_BYTES: u64 = 1 << 20;

pub(super) fn own() -> io::Result<Elf> {
    let maps = Process::myself().and_then(|this| this.maps()).map_err(io::Error::other)?;
    let map = maps.into_iter().find(|map| map.pathname == MMapPath::Vdso);
    let (start, end) = map.ok_or_else(|| io::Error::other("this kernel has no vDSO"))?.address;
    // SAFETY: the kernel keeps these pages mapped, readable and unchanged.
    let bytes = unsafe { std::slice::from_raw_parts(start as *const u8, (end - start) as usize) };
    Elf::parse(bytes.to_vec().into())
}

pub(super) fn of_process(pid: i32, start: u64, end: u64) -> io::Result<Elf> {
    let mut bytes = vec![0; end.saturating_sub(start).min(MAX_BYTES) as usize];
    File::open(format!("/proc/{pid}/mem"))?.read_exact_at(&mut bytes, start)?;
    Elf::parse(bytes.into())
}
