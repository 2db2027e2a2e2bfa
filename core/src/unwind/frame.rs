//! The registers of one frame, and the steps that turn them into those of its caller.

use super::rule::{Compact, Formula, Recovery, Row};
use super::{Cut, expression};
use crate::arch::{
    CODE_ADDRESS_BITS, FRAME_POINTER, PERF_NUMBERS, PRESERVED, RETURN_ADDRESS, STACK_POINTER,
    prefetch,
};
use crate::event::Registers;

const REGISTERS: usize = PERF_NUMBERS.len();

const PRESERVED_MASK: u64 = {
    let (mut mask, mut index) = (0, 0);
    while index < PRESERVED.len() {
        mask |= 1 << PRESERVED[index];
        index += 1;
    }
    mask
};

/// An address this far past the copy is taken to be on some other stack.
const LARGEST_FRAME: u64 = 64 << 20;

/// The copied part of a stack.
#[derive(Clone, Copy)]
pub(super) struct Stack<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
}

impl Stack<'_> {
    #[inline]
    pub fn read(&self, address: u64) -> Result<u64, Cut> {
        let offset = address.wrapping_sub(self.start);
        match self.bytes.get(offset as usize..).and_then(<[u8]>::first_chunk) {
            Some(word) => Ok(u64::from_ne_bytes(*word)),
            None if self.bytes.is_empty() => Err(Cut::CopyStopped),
            None if offset >= LARGEST_FRAME => Err(Cut::OtherStack),
            None if self.ends_with_page() => Err(Cut::CopyStopped),
            None => Err(Cut::CopyEnded),
        }
    }

    #[inline]
    pub fn prefetch(&self, address: u64) {
        prefetch::<1>(self.bytes, address.wrapping_sub(self.start) as usize);
    }

    fn ends_with_page(&self) -> bool {
        self.start.wrapping_add(self.bytes.len() as u64).is_multiple_of(4096)
    }
}

/// A step that fails leaves the frame as it was; one that succeeds gives the caller's address.
#[derive(Clone)]
pub(super) struct Frame<'a> {
    pub stack: Stack<'a>,
    pub sp: u64,
    /// Where each of [`PRESERVED`] was saved, or zero if `values` has it. Few are ever needed, so
    /// they are read only then.
    slots: [u64; PRESERVED.len()],
    values: [u64; REGISTERS],
    /// Which of `values` hold.
    known: u64,
}

impl<'a> Frame<'a> {
    pub fn new(registers: &Registers, bytes: &'a [u8]) -> Option<Self> {
        let (mut values, mut known) = ([0; REGISTERS], 0);
        for (register, number) in PERF_NUMBERS.into_iter().enumerate() {
            if let Some(value) = registers.get(number) {
                values[register] = value;
                known |= 1 << register;
            }
        }
        let sp = registers.get(PERF_NUMBERS[usize::from(STACK_POINTER)])?;
        let stack = Stack { start: sp, bytes };
        Some(Self { stack, sp, slots: [0; PRESERVED.len()], values, known })
    }

    #[inline]
    pub fn get(&self, register: u16) -> Result<u64, Cut> {
        if register == STACK_POINTER {
            return Ok(self.sp);
        }
        // Tables go on naming a register's slot after it was popped, when it is below the copy.
        match PRESERVED.iter().position(|preserved| *preserved == register) {
            Some(index) if self.slots[index] >= self.stack.start.max(1) => {
                self.stack.read(self.slots[index])
            }
            _ => match self.values.get(usize::from(register)) {
                Some(value) if self.known >> register & 1 != 0 => Ok(*value),
                _ => Err(Cut::BadTables),
            },
        }
    }

    #[inline]
    pub fn step_compact(&mut self, rule: &Compact) -> Result<u64, Cut> {
        let cfa = self.get(rule.base)?.wrapping_add_signed(rule.offset.into());
        if cfa <= self.sp {
            return Err(Cut::BadTables);
        }
        let caller = self.stack.read(cfa.wrapping_add_signed(rule.return_address.into()))?;
        for (slot, at) in self.slots.iter_mut().zip(rule.saved) {
            *slot = if at == 0 { *slot } else { cfa.wrapping_add_signed(at.into()) };
        }
        self.sp = cfa;
        self.known &= PRESERVED_MASK;
        Ok(caller & CODE_ADDRESS_BITS)
    }

    /// `interrupted` says that the frame was not making a call, so that it may have no size.
    pub fn step_general(&mut self, row: &Row, interrupted: bool) -> Result<u64, Cut> {
        let cfa = self.compute(&row.cfa, None)?;
        let recover = |recovery: &Recovery| match recovery {
            Recovery::Lost => Err(Cut::BadTables),
            Recovery::Is(formula) => self.compute(formula, Some(cfa)),
            Recovery::SavedAt(formula) => self.stack.read(self.compute(formula, Some(cfa))?),
        };
        let sp = row.recovery(STACK_POINTER).map_or(Ok(cfa), recover)?;
        if !(sp > self.sp || row.signal || (interrupted && sp == self.sp)) {
            return Err(Cut::BadTables);
        }
        let address =
            row.recovery(RETURN_ADDRESS).map_or_else(|| self.get(RETURN_ADDRESS), recover)?;
        let mut caller = Self { sp, known: self.known & PRESERVED_MASK, ..*self };
        for (register, recovery) in &row.registers {
            let popped = |at| self.compute(at, Some(cfa)).is_ok_and(|at| at < self.stack.start);
            if !matches!(recovery, Recovery::SavedAt(at) if interrupted && popped(at)) {
                caller.set(*register, recover(recovery).ok());
            }
        }
        *self = caller;
        Ok(address & CODE_ADDRESS_BITS)
    }

    /// Follows the frame pointer; `failure` is the cause if it cannot be one.
    pub fn step_by_record(&mut self, failure: Cut) -> Result<u64, Cut> {
        let record = self.get(FRAME_POINTER).map_err(|_| failure)?;
        if record % 8 != 0 || record.checked_sub(self.sp).is_none_or(|size| size > LARGEST_FRAME) {
            return Err(failure);
        }
        let (next, address) = (self.stack.read(record)?, self.stack.read(record.wrapping_add(8))?);
        (self.sp, self.known, self.slots) = (record.saturating_add(16), 0, [0; PRESERVED.len()]);
        self.set(FRAME_POINTER, Some(next));
        Ok(address & CODE_ADDRESS_BITS)
    }

    fn set(&mut self, register: u16, value: Option<u64>) {
        let Some(place) = self.values.get_mut(usize::from(register)) else { return };
        *place = value.unwrap_or(0);
        self.known = self.known & !(1 << register) | u64::from(value.is_some()) << register;
        if let Some(index) = PRESERVED.iter().position(|preserved| *preserved == register) {
            self.slots[index] = 0;
        }
    }

    fn compute(&self, formula: &Formula, cfa: Option<u64>) -> Result<u64, Cut> {
        match *formula {
            Formula::FromCfa(offset) => Ok(cfa.ok_or(Cut::BadTables)?.wrapping_add_signed(offset)),
            Formula::FromRegister(base, offset) => Ok(self.get(base)?.wrapping_add_signed(offset)),
            Formula::Expression(ref bytes) => expression::evaluate(bytes, cfa, self),
        }
    }
}
