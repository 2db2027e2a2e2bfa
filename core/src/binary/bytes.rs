//! Shared, read-only bytes: a mapped file, a buffer, or a part of either.

use std::fs::File;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::{fmt, io};

use super::shrink::GuardedMap;

/// Bytes that are cheap to clone and never move.
#[derive(Clone)]
pub(crate) struct Bytes(Arc<Storage>);

enum Storage {
    Mapped(GuardedMap),
    Owned(Vec<u8>),
    Part(Bytes, Range<usize>),
}

impl Bytes {
    pub fn map(file: &File) -> io::Result<Self> {
        Ok(Self(Arc::new(Storage::Mapped(GuardedMap::new(file)?))))
    }

    pub fn part(&self, offset: u64, size: u64) -> Option<Self> {
        let start = usize::try_from(offset).ok()?;
        let end = start.checked_add(usize::try_from(size).ok()?)?;
        (end <= self.len()).then(|| Self(Arc::new(Storage::Part(self.clone(), start..end))))
    }

    /// Whether the file shrank while it was mapped, so that some of it has read as zeros.
    pub fn has_shrunk(&self) -> bool {
        match &*self.0 {
            Storage::Mapped(map) => map.has_shrunk(),
            Storage::Owned(_) => false,
            Storage::Part(whole, _) => whole.has_shrunk(),
        }
    }

    /// A clone with a reference count of its own, so that threads do not contend for one.
    pub fn detached(&self) -> Self {
        Self(Arc::new(Storage::Part(self.clone(), 0..self.len())))
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Storage::Owned(bytes)))
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &*self.0 {
            Storage::Mapped(map) => map.bytes(),
            Storage::Owned(bytes) => bytes,
            Storage::Part(whole, range) => &whole[range.clone()],
        }
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

// SAFETY: the trait asks for a stable address, and the bytes lie behind an `Arc`, so moving a `Bytes`
// moves none. Their values are not stable: another process may write to a mapped file.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares that `Arc`.
unsafe impl gimli::CloneStableDeref for Bytes {}
