//! Reading the memory of a running process, which takes the right to trace it, but does not stop it.

use std::io::IoSliceMut;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

/// Copies `pieces` one after the other, up to the first that cannot be read.
pub(crate) fn read_memory<'a>(tid: i32, pieces: &[RemoteIoVec], into: &'a mut [u8]) -> &'a [u8] {
    let length = process_vm_readv(Pid::from_raw(tid), &mut [IoSliceMut::new(into)], pieces);
    &into[..length.unwrap_or(0)]
}
