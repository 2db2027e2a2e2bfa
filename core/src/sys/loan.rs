//! Bytes that are read where the kernel wrote them, until their ring needs the room.
//!
//! Neither side ever waits for the other. The ring copies the bytes before it lets the kernel
//! overwrite them, and a reader looks for that copy after each read.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};
use std::sync::{Arc, OnceLock};

use memmap2::MmapRaw;

use crate::arch::prefetch;

/// Whole words of a [`Ring`](super::Ring).
#[derive(Debug)]
pub(crate) struct Loan {
    map: Arc<MmapRaw>,
    /// In words from the start of `map`.
    start: usize,
    words: usize,
    recalled: OnceLock<Vec<u64>>,
    is_settled: AtomicBool,
}

impl Loan {
    /// `None` unless `bytes` are whole words of `map`.
    pub(super) fn of(map: &Arc<MmapRaw>, bytes: &[u8]) -> Option<Self> {
        let offset = bytes.as_ptr().addr().checked_sub(map.as_ptr().addr())?;
        let is_inside = offset.checked_add(bytes.len())? <= map.len();
        (is_inside && (offset | bytes.len()).is_multiple_of(8)).then(|| Self {
            map: map.clone(),
            start: offset / 8,
            words: bytes.len() / 8,
            recalled: OnceLock::new(),
            is_settled: AtomicBool::new(false),
        })
    }

    pub fn bytes(&self) -> usize {
        self.words * 8
    }

    /// The word that begins `offset` bytes in, if one does.
    #[inline]
    pub fn word(&self, offset: u64) -> Option<u64> {
        let index = usize::try_from(offset / 8).ok().filter(|_| offset.is_multiple_of(8))?;
        let word = self.in_ring().get(index)?.load(Ordering::Relaxed);
        Some(self.copy_if_recalled().map_or(word, |copy| copy[index]))
    }

    /// Replaces `words` with all of them.
    pub fn copy_to(&self, words: &mut Vec<u64>) {
        words.clear();
        words.extend(self.in_ring().iter().map(|word| word.load(Ordering::Relaxed)));
        if let Some(copy) = self.copy_if_recalled() {
            words.copy_from_slice(copy);
        }
    }

    #[inline]
    pub fn prefetch(&self, offset: u64) {
        prefetch::<1>(self.in_ring(), offset as usize);
    }

    /// Says that it will not be read again.
    pub fn settle(&self) {
        self.is_settled.store(true, Ordering::Release);
    }

    pub(super) fn is_settled(&self) -> bool {
        self.is_settled.load(Ordering::Acquire)
    }

    /// Must come before the kernel may overwrite a loan that is not settled.
    pub(super) fn recall(&self) {
        let mut copy = Vec::new();
        self.copy_to(&mut copy);
        self.recalled.get_or_init(|| copy);
    }

    /// If what was just read had been overwritten, this finds the copy that was made before.
    #[inline]
    fn copy_if_recalled(&self) -> Option<&Vec<u64>> {
        fence(Ordering::Acquire);
        self.recalled.get()
    }

    #[inline]
    fn in_ring(&self) -> &[AtomicU64] {
        // SAFETY: `of` has checked that these aligned words lie in the mapping, which lives as long
        // as `self`. Atomic words may change while they are borrowed.
        unsafe {
            let first = self.map.as_ptr().cast::<AtomicU64>().add(self.start);
            std::slice::from_raw_parts(first, self.words)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recalled_loan_keeps_its_words_when_the_ring_moves_on() {
        let map = Arc::new(MmapRaw::from(memmap2::MmapMut::map_anon(4096).unwrap()));
        // SAFETY: the mapping has that many bytes, and none is borrowed meanwhile.
        let fill = |byte| unsafe { map.as_mut_ptr().write_bytes(byte, 4096) };
        fill(1);
        // SAFETY: the same, and the slice is gone before the next `fill`.
        let loan = Loan::of(&map, unsafe { std::slice::from_raw_parts(map.as_ptr().add(64), 32) });
        let loan = loan.unwrap();
        let ones = u64::from_ne_bytes([1; 8]);
        assert_eq!([0, 24, 4, 32].map(|at| loan.word(at)), [Some(ones), Some(ones), None, None]);
        loan.recall();
        fill(2);
        let mut words = Vec::new();
        loan.copy_to(&mut words);
        assert_eq!((loan.word(8), words), (Some(ones), vec![ones; 4]));
        assert!(Loan::of(&map, &[0; 8]).is_none());
    }
}
