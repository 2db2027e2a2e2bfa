//! Bounds-checked reading of integers in the producer's byte order.

/// The byte order of the machine that made a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    /// Least significant byte first.
    #[cfg_attr(target_endian = "little", default)]
    Little,
    /// Most significant byte first.
    #[cfg_attr(target_endian = "big", default)]
    Big,
}

impl ByteOrder {
    /// This machine's order.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };
}

/// Bytes that do not hold what their format promises; the text says what is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

const TOO_SHORT: Malformed = Malformed("it is too short for the fields that it should hold");

/// A borrowed array of 64-bit words, of any alignment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    order: ByteOrder,
}

impl<'a> Words<'a> {
    /// Views `bytes` as words; an incomplete last word is left out.
    #[inline]
    pub fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { words: bytes.as_chunks().0, order }
    }

    /// Views native words.
    pub fn of(words: &'a [u64]) -> Self {
        Self::new(bytemuck::cast_slice(words), ByteOrder::NATIVE)
    }

    /// The number of words.
    #[inline]
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Whether there are no words.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The word at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<u64> {
        self.words.get(index).map(|word| decode_word(*word, self.order))
    }

    /// The words in order.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + Clone + 'a {
        self.words.iter().map(move |word| decode_word(*word, self.order))
    }

    /// The bytes as they were recorded.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.words.as_flattened()
    }

    /// The order of those bytes.
    #[inline]
    pub fn order(&self) -> ByteOrder {
        self.order
    }
}

#[inline]
fn decode_word(word: [u8; 8], order: ByteOrder) -> u64 {
    match order {
        ByteOrder::Little => u64::from_le_bytes(word),
        ByteOrder::Big => u64::from_be_bytes(word),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub rest: &'a [u8],
    pub order: ByteOrder,
}

macro_rules! read_integers {
    ($($name:ident),*) => {$(
        #[inline]
        pub fn $name(&mut self) -> Result<$name, Malformed> {
            let (bytes, rest) = self.rest.split_first_chunk().ok_or(TOO_SHORT)?;
            self.rest = rest;
            Ok(match self.order {
                ByteOrder::Little => $name::from_le_bytes(*bytes),
                ByteOrder::Big => $name::from_be_bytes(*bytes),
            })
        }
    )*};
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(rest: &'a [u8], order: ByteOrder) -> Self {
        Self { rest, order }
    }

    read_integers!(u8, u16, u32, i32, u64);

    #[inline]
    pub fn take(&mut self, length: u64) -> Result<&'a [u8], Malformed> {
        let length = usize::try_from(length).map_err(|_| TOO_SHORT)?;
        let (taken, rest) = self.rest.split_at_checked(length).ok_or(TOO_SHORT)?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline]
    pub fn words(&mut self, count: u64) -> Result<Words<'a>, Malformed> {
        Ok(Words::new(self.take(count.saturating_mul(8))?, self.order))
    }

    /// The bytes before the next NUL, which is consumed too; without one, all that is left.
    pub fn c_string(&mut self) -> &'a [u8] {
        let end = memchr::memchr(0, self.rest).unwrap_or(self.rest.len());
        let text = &self.rest[..end];
        self.rest = self.rest.get(end + 1..).unwrap_or_default();
        text
    }

    /// The text in a NUL-padded field of `length` bytes.
    pub fn padded_text(&mut self, length: u64) -> Result<String, Malformed> {
        let field = Self::new(self.take(length)?, self.order).c_string();
        Ok(String::from_utf8_lossy(field).into_owned())
    }
}

/// The number that up to eight `bytes` of a process's memory stand for.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rfold(0, |word, byte| word << 8 | u64::from(*byte))
}
