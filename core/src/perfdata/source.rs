//! Where a recording's bytes come from, a block at a time, so that memory does not follow its size.

use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

/// A mapping ends at a multiple of this, so that a huge page of the page cache is mapped in one step.
const MAPPED_BLOCK: u64 = 4 << 20;
pub const COPIED_BLOCK: usize = 256 << 10;

/// Bytes that live as long as any record in them.
#[derive(Debug)]
// Keeps it out of the cache line of its `Arc`'s count, which one thread changes while others read.
#[repr(align(128))]
pub enum Block {
    Mapped(Mmap),
    Copied(Vec<u8>),
}

impl Deref for Block {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Copied(bytes) => bytes,
        }
    }
}

/// Bytes that can be read anywhere, and more than once.
#[derive(Clone)]
pub enum Storage {
    File { file: Arc<File>, length: u64 },
    Memory(Arc<[u8]>),
}

impl Storage {
    pub fn file(file: File) -> io::Result<Self> {
        Ok(Self::File { length: file.metadata()?.len(), file: Arc::new(file) })
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::File { length, .. } => *length,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// As much of `length` bytes at `offset` as there is.
    pub fn read(&self, offset: u64, length: u64) -> io::Result<Block> {
        let length = length.min(self.len().saturating_sub(offset)) as usize;
        Ok(match self {
            _ if length == 0 => Block::Copied(Vec::new()),
            Self::Memory(bytes) => Block::Copied(bytes[offset as usize..][..length].into()),
            Self::File { file, .. } => {
                let mut options = MmapOptions::new();
                options.offset(offset).len(length);
                // SAFETY: the mapping is read-only and every access checks its bounds, so another
                // writer can only change what is parsed, or raise SIGBUS by shrinking the file.
                Block::Mapped(unsafe { options.map(&**file) }?)
            }
        })
    }
}

pub enum Supply {
    Stored { storage: Storage, range: Range<u64> },
    Stream(Box<dyn Read + Send>),
}

/// A position in a supply of bytes.
pub struct Window {
    supply: Supply,
    pub block: Arc<Block>,
    /// The position within `block`.
    pub at: usize,
    block_offset: u64,
}

impl Window {
    pub fn stored(storage: Storage, range: Range<u64>) -> Self {
        Self::new(Supply::Stored { storage, range: range.clone() }, range.start)
    }

    pub fn new(supply: Supply, offset: u64) -> Self {
        Self { supply, block: Arc::new(Block::Copied(Vec::new())), at: 0, block_offset: offset }
    }

    /// A second window from the start, if the bytes can be read twice.
    pub fn fork(&self) -> Option<Self> {
        let Supply::Stored { storage, range } = &self.supply else { return None };
        Some(Self::stored(storage.clone(), range.clone()))
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.block_offset + self.at as u64
    }

    #[inline]
    pub fn available(&self) -> &[u8] {
        &self.block[self.at..]
    }

    /// Makes more bytes available; `false` if there are no more.
    pub fn extend(&mut self) -> io::Result<bool> {
        let offset = self.offset();
        let had = self.available().len();
        let block = match &mut self.supply {
            Supply::Stored { storage, range } => {
                let least = offset.saturating_add(2 * had as u64 + 1);
                let end = least.checked_next_multiple_of(MAPPED_BLOCK).unwrap_or(least);
                storage.read(offset, end.min(range.end).saturating_sub(offset))?
            }
            Supply::Stream(stream) => {
                let mut bytes = Vec::with_capacity(2 * had + COPIED_BLOCK);
                bytes.extend(&self.block[self.at..]);
                until_cut(stream.take((had + COPIED_BLOCK) as u64).read_to_end(&mut bytes))?;
                Block::Copied(bytes)
            }
        };
        (self.block, self.at, self.block_offset) = (Arc::new(block), 0, offset);
        Ok(self.available().len() > had)
    }

    /// Makes `length` bytes available; `false` if there are fewer.
    pub fn require(&mut self, length: usize) -> io::Result<bool> {
        while self.available().len() < length {
            if !self.extend()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Passes `length` bytes; `false` if there are fewer.
    pub fn skip(&mut self, mut length: u64) -> io::Result<bool> {
        if let Supply::Stored { range, .. } = &self.supply
            && length > self.available().len() as u64
        {
            let target = self.offset().saturating_add(length);
            (self.block_offset, self.at) = (target.min(range.end), 0);
            self.block = Arc::new(Block::Copied(Vec::new()));
            return Ok(target <= range.end);
        }
        loop {
            let step = length.min(self.available().len() as u64);
            self.at += step as usize;
            length -= step;
            if length == 0 || !self.extend()? {
                return Ok(length == 0);
            }
        }
    }
}

/// A cut gzip stream is a cut recording: what came before the cut is kept.
pub fn until_cut<T>(result: io::Result<T>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok(()),
    }
}
