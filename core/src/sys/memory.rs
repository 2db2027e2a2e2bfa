//! Reading the memory of a running process, which takes the right to trace it, but does not stop it.

use std::io::IoSliceMut;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

/// Copies `pieces` one after the other, up to the first that cannot be read.
pub(crate) fn read_memory<'a>(tid: i32, pieces: &[RemoteIoVec], into: &'a mut [u8]) -> &'a [u8] {
    let length = process_vm_readv(Pid::from_raw(tid), &mut [IoSliceMut::new(into)], pieces);
    &into[..length.unwrap_or(0)]
}

/// Up to `length` bytes as they are now, which is later than any record; `None` if there are none.
pub(crate) fn copy_memory(pid: i32, address: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    let piece = RemoteIoVec { base: usize::try_from(address).ok()?, len: length };
    let read = read_memory(pid, &[piece], &mut bytes).len();
    bytes.truncate(read);
    (read > 0).then_some(bytes)
}
