//! The walk from a sample's innermost frame to its outermost.

use std::ops::Range;

use super::frame::Frame;
use super::go::Switch;
use super::image::Call;
use super::rule::{Row, Rule};
use super::rules::Rules;
use super::{Cut, splice};
use crate::address::{CodeAddress, RuntimeAddress};
use crate::arch::Architecture;
use crate::event::{Origin, Sample};
use crate::process::AddressSpace;

/// Twice what the largest copy holds of aligned frames, and less than a record has room for. Only
/// tables that lead in a circle get here.
const MAX_FRAMES: usize = 8000;

/// How far above a function that never returns the address of the outermost frame is looked for.
const MAX_START_FRAME_WORDS: u64 = 24;

pub(super) fn returned_to(address: u64) -> CodeAddress {
    CodeAddress::Return(RuntimeAddress(address))
}

pub(super) fn sampled(address: u64) -> CodeAddress {
    CodeAddress::Sampled(RuntimeAddress(address))
}

pub(super) struct Walk<'a, A> {
    pub rules: &'a mut Rules<A>,
    pub space: &'a AddressSpace,
    pub chain: &'a mut Vec<u64>,
    pub trail: &'a mut Vec<u64>,
    pub frame: Frame<'a, A>,
    /// Where `frame` is, which is also the last entry of `chain`.
    pub at: CodeAddress,
    pub origin: &'a Origin,
    /// The index in `chain` of the first caller.
    pub first: usize,
    /// The stack pointer after a step that only took the end of a frame record for it.
    pub unsure_sp: u64,
    /// Gets what [`Unwinder::waiting_goroutine`](super::Unwinder::waiting_goroutine) tells.
    pub goroutine: &'a mut Option<Range<u64>>,
}

impl<A: Architecture> Walk<'_, A> {
    /// Appends the callers, and returns why they end early, if they do.
    pub fn finish(mut self, sample: &Sample) -> Option<Cut> {
        let first_record = self.frame.get(A::FRAME_POINTER);
        let mut cut = self.run().err()?;
        if first_record.is_err() && self.recover_frame_pointer().is_some() {
            cut = self.run().err()?;
        }
        let is_whole = matches!(cut, Cut::CopyEnded | Cut::CopyStopped | Cut::OtherStack)
            && first_record.is_ok_and(|first| self.splice(sample, first));
        (!is_whole).then_some(cut)
    }

    fn run(&mut self) -> Result<(), Cut> {
        let first = self.first;
        while self.chain.len() < MAX_FRAMES {
            // What tables lead to is appended at once, and judged here by its own rule.
            let is_first = self.chain.len() == first;
            let caller = match self.rules.at(self.space, self.at) {
                Rule::Compact(rule) => returned_to(self.frame.step_compact(rule)?),
                Rule::General(row) => {
                    let interrupted = is_first || matches!(self.at, CodeAddress::Sampled(_));
                    let caller = self.frame.step_general(row, interrupted)?;
                    if row.signal {
                        self.point_at_first_byte(is_first);
                        sampled(caller)
                    } else {
                        returned_to(caller)
                    }
                }
                Rule::Inferred { row, if_aligned } => {
                    let (row, if_aligned) = (row.clone(), *if_aligned);
                    match self.step_by_inference(&row, if_aligned)? {
                        Some(caller) => returned_to(caller),
                        None => returned_to(self.step_without_rule(Cut::NoTables)?),
                    }
                }
                &Rule::Unknown(cause) => returned_to(self.step_without_rule(cause)?),
                Rule::Generated => returned_to(self.step_in_generated_code()?),
                Rule::Switch(Switch::Growth) => return self.end_at_growth(),
                &Rule::Switch(switch) => returned_to(self.step_over_switch(switch)?),
                Rule::Outermost => return Ok(()),
                Rule::StackBottom => {
                    self.point_at_first_byte(is_first);
                    return Ok(());
                }
                &Rule::Invalid(cause) => {
                    self.chain.truncate(first.max(self.chain.len() - 1));
                    return Err(cause);
                }
            };
            self.at = caller;
            self.trail.push(self.frame.sp);
            match caller {
                // Some runtimes end their stacks so.
                CodeAddress::Return(RuntimeAddress(0)) => return Ok(()),
                CodeAddress::Return(address) => self.chain.push(address.0),
                CodeAddress::Sampled(address) => self.chain.push(address.0.wrapping_add(1)),
            }
        }
        Err(Cut::BadTables)
    }

    /// The last entry is the start of its function, so readers must not take the byte before it.
    pub fn point_at_first_byte(&mut self, is_first: bool) {
        if let (false, CodeAddress::Return(_), Some(last)) =
            (is_first, self.at, self.chain.last_mut())
        {
            *last = last.wrapping_add(1);
        }
    }

    /// Takes the step only if what it leads to bears it out.
    fn step_by_inference(&mut self, row: &Row, if_aligned: bool) -> Result<Option<u64>, Cut> {
        let mut caller = self.frame.clone();
        match caller.step_general(row, true) {
            Ok(_) if if_aligned && !caller.sp.is_multiple_of(A::STACK_ALIGNMENT) => Ok(None),
            Ok(address) if self.is_return_address(address) => {
                self.frame = caller;
                Ok(Some(address))
            }
            Err(cut @ (Cut::CopyEnded | Cut::CopyStopped)) => Err(cut),
            _ => Ok(None),
        }
    }

    #[inline(never)]
    pub fn step_without_rule(&mut self, cause: Cut) -> Result<u64, Cut> {
        self.find_outermost().map_or_else(|| self.follow_record(cause), Ok)
    }

    fn follow_record(&mut self, cause: Cut) -> Result<u64, Cut> {
        let address = self.frame.step_by_record(cause)?;
        // If the record is that of a function with tables, this code left the register alone, and
        // the frames between the two would be lost unnoticed.
        if !self.is_return_address(address)
            || self.rules.call_before(self.space, address) == Call::OfDescribedFunction
        {
            return Err(cause);
        }
        let rule = self.rules.at(self.space, returned_to(address));
        if A::LINK_REGISTER.is_some() && !matches!(rule, Rule::Outermost) {
            // The record need not have ended its frame, so the stack pointer is lost, unless the
            // caller has a record too.
            let has_record = rule.has_frame_record::<A>();
            let distance = rule.record_distance::<A>();
            if !has_record || distance.is_some_and(|up| self.frame.anchor_at_record(up).is_none()) {
                return Err(cause);
            }
        }
        Ok(address)
    }

    pub fn is_return_address(&mut self, address: u64) -> bool {
        !matches!(
            self.rules.at(self.space, returned_to(address)),
            Rule::Invalid(_) | Rule::StackBottom
        )
    }

    /// musl calls `main` and threads from functions that have no tables and never return. The
    /// next return address above them is their caller's if it is the outermost one, for that alone
    /// cannot be left over from an earlier call.
    fn find_outermost(&mut self) -> Option<u64> {
        let CodeAddress::Return(RuntimeAddress(at)) = self.at else { return None };
        if self.rules.call_before(self.space, at) != Call::OfMainOrThread {
            return None;
        }
        let (stack, sp) = (self.frame.stack, self.frame.sp);
        let words = (0..MAX_START_FRAME_WORDS)
            .map(|word| stack.read_return_address(sp.wrapping_add(A::WORD * word)));
        let address = words.map_while(Result::ok).find(|word| self.is_return_address(*word))?;
        matches!(self.rules.at(self.space, returned_to(address)), Rule::Outermost)
            .then_some(address)
    }

    /// What the kernel found from the record on that this frame's frame pointer points to.
    fn callers_by_kernel<'s>(
        &mut self,
        sample: &Sample<'s>,
        first_record: u64,
    ) -> Option<impl Iterator<Item = u64> + use<'s, A>> {
        let passed = match self.rules.at(self.space, self.at) {
            // Go may keep a record just below the copy, and the chain then cannot be retraced.
            Rule::Switch(_)
                if (1..=2 * A::WORD)
                    .contains(&self.frame.stack.start.wrapping_sub(first_record)) =>
            {
                let (CodeAddress::Sampled(at) | CodeAddress::Return(at)) = self.at;
                splice::user_addresses(sample.chain).position(|address| address == at.0)?
            }
            _ => {
                let record = self.frame.get(A::FRAME_POINTER).ok()?;
                splice::records_before(sample.chain, self.frame.stack, first_record, record)?
            }
        };
        Some(splice::user_addresses(sample.chain).skip(1 + passed))
    }

    /// Goes on with the kernel's chain, which began at `first_record`. Says if the stack is whole.
    fn splice(&mut self, sample: &Sample, first_record: u64) -> bool {
        if let Some(mut callers) =
            self.callers_by_kernel(sample, first_record).map(Iterator::peekable)
            && (self.rules.at(self.space, self.at).has_frame_record::<A>()
                || callers.peek().is_some_and(|resumed| self.add_skipped_caller(*resumed)))
        {
            return splice::append(callers, self.rules, self.space, self.chain);
        }
        // The copy may also end among the C library's start-up frames.
        matches!(self.at, CodeAddress::Return(at)
            if self.rules.call_before(self.space, at.0) == Call::OfMainOrThread)
    }
}
