//! Leaves a frame of generated code. Most runtimes keep a frame pointer, but not in every function
//! nor at every instruction, and following it then would skip a caller unnoticed.

use super::Facts;
use crate::address::CodeAddress;
use crate::arch::{Architecture, X86_64};
use crate::unwind::Cut;
use crate::unwind::frame::Frame;
use crate::unwind::rule::{Formula, Recovery, Row, Rule};
use crate::unwind::walk::{Walk, returned_to};

impl<'a, A: Architecture> Walk<'a, A> {
    #[inline(never)]
    pub(in crate::unwind) fn step_in_generated_code(&mut self) -> Result<u64, Cut> {
        // A callee with a convention of its own may have moved the stack pointer.
        let is_exact = self.frame.sp != self.unsure_sp;
        let Facts { row, is_stated, .. } = self.facts(self.at);
        let trampoline = row.is_none().then(|| self.leave_trampoline()).flatten();
        let stepped = match row.as_deref() {
            Some(row) if is_exact || is_stated => self.try_row(row, is_stated)?,
            _ => trampoline.transpose()?,
        };
        let pid = self.origin.pid;
        if let Some((caller, address)) = stepped {
            let saves_it = row.as_ref().is_some_and(|row| row.recovery(A::FRAME_POINTER).is_some());
            let record = caller.sp.wrapping_sub(2 * A::WORD);
            if saves_it
                && A::LINK_REGISTER.is_none()
                && matches!(self.at, CodeAddress::Return(_))
                && self.frame.get(A::FRAME_POINTER) != Ok(record)
            {
                self.rules.generated.without_frame_pointers.insert(pid);
            }
            let counts_from_record = row.is_some_and(|row| counts_from_frame_pointer::<A>(&row));
            self.unsure_sp = if counts_from_record && !is_stated { caller.sp } else { 0 };
            self.frame = caller;
            return Ok(address);
        }
        if row.is_some_and(|row| !counts_from_frame_pointer::<A>(&row))
            && self.rules.generated.without_frame_pointers.contains(&pid)
        {
            return Err(Cut::NoTables);
        }
        let address = self.step_without_rule(Cut::NoTables)?;
        self.unsure_sp = self.frame.sp;
        Ok(address)
    }

    fn facts(&mut self, at: CodeAddress) -> Facts {
        self.rules.generated.facts::<A>(self.origin, self.space, at)
    }

    /// The caller's frame and address, if a call bears them out.
    fn try_row(&mut self, row: &Row, is_stated: bool) -> Result<Option<(Frame<'a, A>, u64)>, Cut> {
        let mut caller = self.frame.clone();
        let address = match caller.step_general(row, true) {
            Err(cut @ (Cut::CopyEnded | Cut::CopyStopped)) => return Err(cut),
            Err(_) => return Ok(None),
            Ok(address) => address,
        };
        let is_borne_out = match self.rules.at(self.space, returned_to(address)) {
            Rule::Invalid(_) | Rule::StackBottom => false,
            // An interpreter pushes its return addresses, but only a whole frame is trusted so far.
            Rule::Generated if row.recovery(A::FRAME_POINTER).is_some() => true,
            Rule::Generated => is_stated || !self.facts(returned_to(address)).follows_no_call,
            _ => true,
        };
        Ok(is_borne_out.then_some((caller, address)))
    }

    /// Python gives each function a copy of one trampoline, whose frame is a single word. That is
    /// known without its code, where the interpreter is on both sides of it.
    fn leave_trampoline(&mut self) -> Option<Result<(Frame<'a, A>, u64), Cut>> {
        let callee = self.chain[self.first - 1..].iter().rev().nth(1).copied();
        if A::ELF_MACHINE != X86_64::ELF_MACHINE
            || callee.is_some_and(|callee| !self.rules.is_in_python(self.space, callee))
        {
            return None;
        }
        let sp = self.frame.sp;
        let saved = |offset| Recovery::SavedAt(Formula::FromCfa(offset));
        let mut registers = vec![(A::RETURN_ADDRESS, saved(-8))];
        if self.frame.get(A::FRAME_POINTER) == Ok(sp) {
            registers.push((A::FRAME_POINTER, saved(-16)));
        }
        let size = if sp.is_multiple_of(16) { 16 } else { 8 };
        let row =
            Row { cfa: Formula::FromRegister(A::STACK_POINTER, size), registers, signal: false };
        match self.try_row(&row, true) {
            Ok(caller) => caller.filter(|(_, to)| self.rules.is_in_python(self.space, *to)).map(Ok),
            Err(cut) => callee.map(|_| Err(cut)),
        }
    }
}

fn counts_from_frame_pointer<A: Architecture>(row: &Row) -> bool {
    matches!(row.cfa, Formula::FromRegister(base, _) if base == A::FRAME_POINTER)
}
