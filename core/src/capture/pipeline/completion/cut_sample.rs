//! A sample whose stack is cut, and what looks at its thread show of the rest.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use super::look::Look;
use crate::event::{Sample, context, little_endian};
use crate::process::AddressSpace;
use crate::unwind::Unwinder;

/// What a smaller frame leaves behind is soon overwritten.
const SMALL_FRAME: u64 = 4096;
/// Higher bits of a return address may hold a signature.
const ADDRESS_BITS: u64 = (1 << 48) - 1;

/// An address on the stack, and the word there.
pub(super) type Slot = (u64, u64);

pub(super) struct CutSample<'a> {
    pub unwinder: &'a mut Unwinder,
    pub sample: &'a Sample<'a>,
    pub space: &'a AddressSpace,
    pub sp: u64,
    /// The bytes of a word.
    pub width: usize,
    /// Where its callers are, if that is on the stack of a goroutine.
    pub goroutine: Option<Range<u64>>,
}

impl CutSample<'_> {
    pub fn end_of_copy(&self) -> u64 {
        self.sp.saturating_add(self.sample.stack.len() as u64)
    }

    /// The word that the copy has at `address`.
    pub fn slot(&self, address: u64) -> Option<Slot> {
        let offset = usize::try_from(address.checked_sub(self.sp)?).ok()?;
        Some((address, little_endian(self.sample.stack.get(offset..)?.get(..self.width)?)))
    }

    /// Unwinds it into `chain`. If that makes it whole, returns the words taken from `look`, and
    /// else the first address that `look` lacked.
    pub fn unwind_with(
        &mut self,
        look: &Look,
        chain: &mut Vec<u64>,
    ) -> Result<Vec<Slot>, Option<u64>> {
        let slots = RefCell::new(Vec::new());
        let lacking = Cell::new(None);
        let far = |address| {
            let word = look.word(address, self.width);
            match word {
                Some(word) => slots.borrow_mut().push((address, word)),
                None => lacking.set(lacking.get().or(Some(address))),
            }
            word
        };
        chain.clear();
        match self.unwinder.unwind_further(self.sample, &far, self.space, chain) {
            None => Ok(slots.into_inner()),
            Some(_) => Err(lacking.get()),
        }
    }

    pub fn shows(&self, look: &Look, slots: &[Slot]) -> bool {
        slots.iter().all(|(address, word)| look.word(*address, self.width) == Some(*word))
    }

    /// Where the copy holds the return addresses among `entries` of a chain, outermost first.
    pub fn return_slots(&self, entries: &[u64]) -> impl Iterator<Item = Slot> {
        let words = self.sample.stack.chunks_exact(self.width).map(little_endian).enumerate();
        let mut slots =
            words.rev().map(|(index, word)| (self.sp + (index * self.width) as u64, word));
        let outermost_first = entries.iter().rev().take_while(|entry| **entry != context::USER);
        outermost_first
            .map_while(move |entry| slots.find(|(_, word)| word & ADDRESS_BITS == *entry))
    }

    /// Whether the first caller in the far part calls the copy's last function. Where its
    /// instruction does not tell, the `looks` must hold the copy's last return addresses too.
    /// `copied` is how many entries of `chain` come from the copy.
    pub fn joins(
        &mut self,
        chain: &[u64],
        copied: usize,
        slots: &[Slot],
        looks: &[Arc<Look>],
    ) -> Option<bool> {
        let (caller, callee) = (*chain.get(copied)?, *chain.get(copied.checked_sub(1)?)?);
        let is_called = self.unwinder.calls(self.sample, self.space, caller, callee);
        if is_called == Some(true) {
            return is_called;
        }
        let (address, _) = slots.iter().find(|(_, word)| word & ADDRESS_BITS == caller)?;
        let last: Vec<_> = self.return_slots(&chain[..copied]).take(2).collect();
        // A call of another function may have gone on by a jump.
        let is_large = address.saturating_sub(last.first()?.0) > SMALL_FRAME;
        let is_plausible = !(is_called == Some(false) && is_large);
        Some(is_plausible && looks.iter().all(|look| self.shows(look, &last)))
    }
}
