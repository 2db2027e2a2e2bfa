//! The steps of a walk at which Go has changed stacks.

use super::Cut;
use super::go::{self, Switch};
use super::walk::Walk;
use crate::arch::Architecture;

impl<A: Architecture> Walk<'_, A> {
    /// Succeeds if the callers happen to be in the copy, or are given as the stack's far part.
    /// Otherwise the kernel's chain is left.
    #[inline(never)]
    pub(super) fn step_over_switch(&mut self, switch: Switch) -> Result<u64, Cut> {
        match switch {
            Switch::Callback => {
                self.point_at_first_byte(self.chain.len() == self.first);
                self.frame.step_general(&go::row::<A>(0, false), true)
            }
            Switch::ByRecord | Switch::ByCallersRecord if A::LINK_REGISTER.is_none() => {
                let mut caller = self.frame.clone();
                let record = caller.get(A::FRAME_POINTER).ok();
                let own_size = if switch == Switch::ByRecord { 2 * A::WORD } else { 0 };
                *self.goroutine = record.map(|record| record..record.saturating_add(own_size));
                if let (Some(record), Some(_)) = (record, caller.stack.far)
                    && caller.stack.read(record) == Err(Cut::OtherStack)
                {
                    (caller.sp, caller.stack.start, caller.stack.bytes) = (record, record, &[]);
                    caller.set(A::FRAME_POINTER, Some(record));
                }
                let address =
                    caller.step_by_record(Cut::OtherStack).map_err(|_| Cut::OtherStack)?;
                if switch == Switch::ByCallersRecord && !self.add_skipped_caller(address) {
                    return Err(Cut::OtherStack);
                }
                (self.frame, *self.goroutine) = (caller, None);
                Ok(address)
            }
            _ => Err(Cut::OtherStack),
        }
    }

    /// The same entry grows a stack and preempts a goroutine. Only the scheduler has no callers.
    pub(super) fn end_at_growth(&mut self) -> Result<(), Cut> {
        let mut callees = self.chain[self.first - 1..].iter().rev().take(4);
        let schedules = callees.any(|callee| self.rules.is_in_go_scheduler(self.space, *callee));
        if schedules { Ok(()) } else { Err(Cut::OtherStack) }
    }

    /// For a frame of Go's without a record: appends its caller, whose record returns to `resumed`.
    /// Says whether that caller is known.
    pub(super) fn add_skipped_caller(&mut self, resumed: u64) -> bool {
        let callee = self.chain[self.first - 1..].iter().rev().nth(1).copied();
        let caller = self.rules.skipped_caller(self.space, self.at, resumed, callee);
        self.chain.extend(caller);
        caller.is_some()
    }
}
