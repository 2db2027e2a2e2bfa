//! The one zstd stream that runs through all compressed records of a file. The records inside it
//! may begin in one compressed record and end in another.

use std::sync::Arc;

use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::source::{Block, COPIED_BLOCK};
use crate::event::Malformed;

/// Stack copies that are nearly all zeros shrink about 500 times.
const MAX_RATIO: u64 = 4096;
const FREE_BYTES: u64 = 1 << 20;

pub struct Inflater {
    decoder: Decoder<'static>,
    input: Vec<u8>,
    consumed: usize,
    /// The decoder may hold output back although it has taken all input.
    may_have_more: bool,
    allowance: u64,
    pub block: Arc<Block>,
    /// The position within `block`.
    pub at: usize,
    /// Where the last compressed record starts.
    pub offset: u64,
}

impl Inflater {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self {
            decoder: Decoder::new()?,
            input: Vec::new(),
            consumed: 0,
            may_have_more: false,
            allowance: FREE_BYTES,
            block: Arc::new(Block::Copied(Vec::new())),
            at: 0,
            offset: 0,
        })
    }

    /// Takes the next compressed bytes, once [`Self::extend`] has used up the earlier ones.
    pub fn feed(&mut self, compressed: &[u8], offset: u64) {
        compressed.clone_into(&mut self.input);
        (self.consumed, self.may_have_more, self.offset) = (0, true, offset);
        self.allowance = self.allowance.saturating_add(MAX_RATIO * compressed.len() as u64);
    }

    #[inline]
    pub fn available(&self) -> &[u8] {
        &self.block[self.at..]
    }

    /// Expands some more; `false` if that needs the next compressed record.
    pub fn extend(&mut self) -> Result<bool, Malformed> {
        if !self.may_have_more {
            return Ok(false);
        }
        let had = self.available().len();
        let mut bytes = Vec::with_capacity(had + COPIED_BLOCK);
        bytes.extend(self.available());
        let mut input = InBuffer::around(&self.input[self.consumed..]);
        self.decoder
            .run(&mut input, &mut OutBuffer::around_pos(&mut bytes, had))
            .map_err(|_| Malformed("its contents are not a valid zstd stream"))?;
        self.consumed += input.pos();
        self.may_have_more = self.consumed < self.input.len() || bytes.len() == bytes.capacity();
        self.allowance = self
            .allowance
            .checked_sub((bytes.len() - had) as u64)
            .ok_or(Malformed("it expands past the limit of 4,096 times its size"))?;
        bytes.shrink_to_fit();
        (self.block, self.at) = (Arc::new(Block::Copied(bytes)), 0);
        Ok(true)
    }
}
