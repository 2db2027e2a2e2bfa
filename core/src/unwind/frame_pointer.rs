//! Finds the frame pointer of a thread that was looked at while it was blocked, which shows only
//! its instruction and stack pointers.

use super::rule::Rule;
use super::walk::{Walk, returned_to};
use crate::arch::Architecture;

/// How far above the stack pointer a frame record is searched for.
const MAX_SEARCHED_WORDS: u64 = 8192;

impl<A: Architecture> Walk<'_, A> {
    /// Gives the frame its frame pointer, if its rule needs that and nothing has restored it.
    #[cold]
    pub fn recover_frame_pointer(&mut self) -> Option<()> {
        let rule = self.rules.at(self.space, self.at);
        let needs_it = matches!(rule, Rule::Compact(rule) if rule.base == A::FRAME_POINTER);
        if !needs_it || !rule.has_frame_record::<A>() || self.frame.has(A::FRAME_POINTER) {
            return None;
        }
        let (sp, stack) = (self.frame.sp, self.frame.stack);
        let caller_at = |record: u64| stack.read_return_address(record.wrapping_add(A::WORD)).ok();
        let by_instructions = self.rules.frame_size(self.space, self.at);
        let record = by_instructions.map(|size| sp.wrapping_add(size)).filter(|record| {
            caller_at(*record).is_some_and(|caller| self.is_return_address(caller))
        });
        let record = record.or_else(|| {
            // Old return addresses lie about in a frame, so only a call of this very function counts,
            // and only with a saved frame pointer that leads up, if its caller has one.
            let inside = self.at.within_instruction().0.wrapping_add(1);
            let places = (0..MAX_SEARCHED_WORDS).map(|word| sp.wrapping_add(A::WORD * word));
            let mut records = places.map_while(|record| Some((record, caller_at(record)?)));
            let found = records.find(|&(record, caller)| {
                self.rules.calls(self.space, caller, inside) == Some(true)
                    && (!self.rules.at(self.space, returned_to(caller)).has_frame_record::<A>()
                        || stack.read(record).is_ok_and(|saved| saved > record))
            });
            found.map(|(record, _)| record)
        })?;
        self.frame.set(A::FRAME_POINTER, Some(record));
        Some(())
    }
}
