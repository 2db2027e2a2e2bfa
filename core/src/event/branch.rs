//! The last branches that a CPU took before a sample.

use super::{ByteOrder, Cursor, Malformed, Words};

const HAS_HARDWARE_INDEX: u64 = 1 << 17;
const HAS_COUNTERS: u64 = 1 << 19;

/// One taken branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Branch {
    /// The branch instruction.
    pub from: u64,
    /// Its target.
    pub to: u64,
    /// Whether the CPU guessed wrong; `None` if it does not say.
    pub mispredicted: Option<bool>,
    /// Cycles since the previous taken branch; 0 if the CPU does not say.
    pub cycles: u16,
}

/// A sample's branches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchStack<'a> {
    /// Three words a branch: from, to and flags.
    pub entries: Words<'a>,
    hardware_index: u64,
    counters: Words<'a>,
}

impl<'a> BranchStack<'a> {
    /// Branches from three words each: from, to and flags.
    pub fn new(entries: Words<'a>) -> Self {
        Self { entries, ..Self::default() }
    }

    pub(super) fn parse(cursor: &mut Cursor<'a>, options: u64) -> Result<Self, Malformed> {
        let count = cursor.u64()?;
        let hardware_index = if options & HAS_HARDWARE_INDEX != 0 { cursor.u64()? } else { 0 };
        let entries = cursor.words(count.saturating_mul(3))?;
        let counters =
            if options & HAS_COUNTERS != 0 { cursor.words(count)? } else { Words::default() };
        Ok(Self { entries, hardware_index, counters })
    }

    pub(super) fn write_to(&self, options: u64, out: &mut Vec<u8>) {
        out.extend((self.len() as u64).to_ne_bytes());
        if options & HAS_HARDWARE_INDEX != 0 {
            out.extend(self.hardware_index.to_ne_bytes());
        }
        out.extend(self.entries.as_bytes());
        out.extend(self.counters.as_bytes());
    }

    /// The number of branches.
    pub fn len(&self) -> usize {
        self.entries.len() / 3
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The branches, newest first.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Branch> + 'a {
        let words = self.entries;
        (0..self.len()).filter_map(move |index| {
            let flags = words.get(3 * index + 2)?;
            // Big-endian compilers fill a bit field from its top.
            let (guess, cycles) = match words.order() {
                ByteOrder::Little => (flags & 3, flags >> 4),
                ByteOrder::Big => (flags.reverse_bits() & 3, flags >> 44),
            };
            Some(Branch {
                from: words.get(3 * index)?,
                to: words.get(3 * index + 1)?,
                mispredicted: (guess != 0).then_some(guess & 1 != 0),
                cycles: cycles as u16,
            })
        })
    }
}
