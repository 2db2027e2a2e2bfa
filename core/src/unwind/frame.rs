//! The registers of one frame, and the steps that turn them into those of its caller.

use std::marker::PhantomData;

use super::rule::{Compact, Formula, MAX_PRESERVED, Recovery, Row};
use super::{Cut, expression};
use crate::arch::{Architecture, prefetch};
use crate::event::Registers;

const MAX_REGISTERS: usize = 32;

/// What the kernel gives for a register that it does not have, as on x86-64 when a counter
/// overflows during a system call.
const NOT_SAMPLED: u64 = u64::MAX;

/// An address this far past the copy is taken to be on some other stack.
const LARGEST_FRAME: u64 = 64 << 20;

/// Gives the word at an address that lies past the copy.
pub(crate) type FarPart<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// The copied part of a stack.
#[derive(Clone, Copy)]
pub(super) struct Stack<'a, A> {
    pub start: u64,
    pub bytes: &'a [u8],
    pub far: Option<FarPart<'a>>,
    /// The bits of a return address that are no signature.
    address_bits: u64,
    architecture: PhantomData<A>,
}

impl<A: Architecture> Stack<'_, A> {
    #[inline]
    pub fn read(&self, address: u64) -> Result<u64, Cut> {
        let offset = address.wrapping_sub(self.start);
        let word = self.bytes.get(offset as usize..).and_then(|rest| match A::WORD {
            4 => rest.first_chunk().map(|word| u32::from_le_bytes(*word).into()),
            _ => rest.first_chunk().map(|word| u64::from_le_bytes(*word)),
        });
        match word.or_else(|| self.far.filter(|_| offset < LARGEST_FRAME)?(address)) {
            Some(word) => Ok(word),
            None if self.bytes.is_empty() => Err(Cut::CopyStopped),
            None if offset >= LARGEST_FRAME => Err(Cut::OtherStack),
            None if self.ends_with_page() => Err(Cut::CopyStopped),
            None => Err(Cut::CopyEnded),
        }
    }

    #[inline]
    pub fn read_return_address(&self, at: u64) -> Result<u64, Cut> {
        self.read(at).map(|address| self.without_signature(address))
    }

    #[inline]
    fn without_signature(&self, address: u64) -> u64 {
        if A::SIGNS_RETURN_ADDRESSES { address & self.address_bits } else { address }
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
pub(super) struct Frame<'a, A> {
    pub stack: Stack<'a, A>,
    pub sp: u64,
    /// Where each preserved register was saved, or zero if `values` has it. Few are ever needed, so
    /// they are read only then.
    slots: [u64; MAX_PRESERVED],
    values: [u64; MAX_REGISTERS],
    /// Which of `values` hold.
    known: u64,
}

impl<'a, A: Architecture> Frame<'a, A> {
    const PRESERVED_MASK: u64 = {
        let (mut mask, mut index) = (0, 0);
        while index < A::PRESERVED.len() {
            mask |= 1 << A::PRESERVED[index];
            index += 1;
        }
        mask
    };

    pub fn new(registers: &Registers, bytes: &'a [u8], address_bits: u64) -> Option<Self> {
        let (mut values, mut known) = ([0; MAX_REGISTERS], 0_u64);
        for (register, number) in A::PERF_NUMBERS.iter().enumerate() {
            if let Some(value) = registers.get(*number).filter(|value| *value != NOT_SAMPLED) {
                values[register] = value & u64::MAX >> (64 - 8 * A::WORD);
                known |= 1 << register;
            }
        }
        let sp = values[usize::from(A::STACK_POINTER)];
        let stack = Stack { start: sp, bytes, far: None, address_bits, architecture: PhantomData };
        (known >> A::STACK_POINTER & 1 != 0).then_some(Self {
            stack,
            sp,
            slots: [0; MAX_PRESERVED],
            values,
            known,
        })
    }

    #[inline]
    pub fn get(&self, register: u16) -> Result<u64, Cut> {
        if register == A::STACK_POINTER {
            return Ok(self.sp);
        }
        // Tables go on naming a register's slot after it was popped, when it is below the copy.
        match A::PRESERVED.iter().position(|preserved| *preserved == register) {
            Some(index) if self.slots[index] >= self.stack.start.max(1) => {
                self.stack.read(self.slots[index])
            }
            _ => match self.values.get(usize::from(register)) {
                Some(value) if self.known >> register & 1 != 0 => Ok(*value),
                _ => Err(Cut::BadTables),
            },
        }
    }

    /// Whether a preserved register was sampled or has been restored.
    pub fn has(&self, register: u16) -> bool {
        self.get(register) != Err(Cut::BadTables)
    }

    #[inline]
    pub fn step_compact(&mut self, rule: &Compact) -> Result<u64, Cut> {
        let cfa = self.get(rule.base)?.wrapping_add_signed(rule.offset.into());
        if cfa <= self.sp {
            return Err(Cut::BadTables);
        }
        let caller =
            self.stack.read_return_address(cfa.wrapping_add_signed(rule.return_address.into()))?;
        for (slot, at) in self.slots[..A::PRESERVED.len()].iter_mut().zip(rule.saved) {
            *slot = if at == 0 { *slot } else { cfa.wrapping_add_signed(at.into()) };
        }
        self.sp = cfa;
        self.known &= Self::PRESERVED_MASK;
        Ok(caller)
    }

    /// `interrupted` says that the frame was not making a call, so that it may have no size.
    pub fn step_general(&mut self, row: &Row, interrupted: bool) -> Result<u64, Cut> {
        let cfa = self.compute(&row.cfa, None)?;
        let recover = |recovery: &Recovery| match recovery {
            Recovery::Lost => Err(Cut::BadTables),
            Recovery::Is(formula) => self.compute(formula, Some(cfa)),
            Recovery::SavedAt(formula) => self.stack.read(self.compute(formula, Some(cfa))?),
        };
        let sp = row.recovery(A::STACK_POINTER).map_or(Ok(cfa), recover)?;
        if !(sp > self.sp || row.signal || (interrupted && sp == self.sp)) {
            return Err(Cut::BadTables);
        }
        let unchanged = || self.get(A::LINK_REGISTER.unwrap_or(A::RETURN_ADDRESS));
        let address = row.recovery(A::RETURN_ADDRESS).map_or_else(unchanged, recover)?;
        let mut caller = Self { sp, known: self.known & Self::PRESERVED_MASK, ..*self };
        for (register, recovery) in &row.registers {
            let popped = |at| self.compute(at, Some(cfa)).is_ok_and(|at| at < self.stack.start);
            if !matches!(recovery, Recovery::SavedAt(at) if interrupted && popped(at)) {
                caller.set(*register, recover(recovery).ok());
            }
        }
        *self = caller;
        Ok(self.stack.without_signature(address))
    }

    /// Follows the frame pointer; `failure` is the cause if it cannot be one.
    pub fn step_by_record(&mut self, failure: Cut) -> Result<u64, Cut> {
        let record = self.get(A::FRAME_POINTER).map_err(|_| failure)?;
        if record % A::WORD != 0
            || record.checked_sub(self.sp).is_none_or(|size| size > LARGEST_FRAME)
        {
            return Err(failure);
        }
        let next = self.stack.read(record)?;
        let address = self.stack.read_return_address(record.wrapping_add(A::WORD))?;
        self.sp = record.saturating_add(2 * A::WORD);
        (self.known, self.slots) = (0, [0; MAX_PRESERVED]);
        self.set(A::FRAME_POINTER, Some(next));
        Ok(address)
    }

    /// Finds the stack pointer again after a record that need not have ended its frame: this
    /// frame's own record lies `distance` above it.
    pub fn anchor_at_record(&mut self, distance: i64) -> Option<()> {
        let sp = self.get(A::FRAME_POINTER).ok()?.checked_add_signed(-distance)?;
        (sp >= self.sp).then(|| self.sp = sp)
    }

    pub fn set(&mut self, register: u16, value: Option<u64>) {
        let Some(place) = self.values.get_mut(usize::from(register)) else { return };
        *place = value.unwrap_or(0);
        self.known = self.known & !(1 << register) | u64::from(value.is_some()) << register;
        if let Some(index) = A::PRESERVED.iter().position(|preserved| *preserved == register) {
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
