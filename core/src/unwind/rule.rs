//! How to get from a frame to its caller.

use std::sync::Arc;

use super::Cut;
use crate::arch::{Exit, FRAME_POINTER, PRESERVED, RETURN_ADDRESS, Return, STACK_POINTER};

/// What is known about the frames that are at one address.
#[derive(Clone, Debug)]
pub(super) enum Rule {
    /// Nearly every rule of a table has this form.
    Compact(Compact),
    /// Any other rule of a table.
    General(Arc<Row>),
    /// What the instructions show, where there is no table.
    Inferred {
        row: Arc<Row>,
        /// Whether it only holds if the caller's stack comes out aligned.
        if_aligned: bool,
    },
    /// Nothing, for this reason: only the frame pointer is left.
    Unknown(Cut),
    /// There is no caller.
    Outermost,
    /// No caller either: this function was made the return address of a new stack's first frame.
    Planted,
    /// This cannot be a frame, for this reason.
    Invalid(Cut),
}

/// A rule in which all that is saved lies near the caller's stack pointer (the CFA).
#[derive(Clone, Copy, Debug)]
pub(super) struct Compact {
    /// The CFA is this register plus `offset`.
    pub base: u16,
    pub offset: i32,
    /// Where the return address lies, from the CFA.
    pub return_address: i16,
    /// Where each of [`PRESERVED`] lies, from the CFA; zero if it is unchanged.
    pub saved: [i16; PRESERVED.len()],
}

/// A row of an unwind table.
#[derive(Debug)]
pub(super) struct Row {
    pub cfa: Formula,
    /// Registers that are not listed are unchanged, if a function has to preserve them.
    pub registers: Vec<(u16, Recovery)>,
    /// Whether the caller was interrupted by a signal, and made no call.
    pub signal: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Formula {
    FromCfa(i64),
    FromRegister(u16, i64),
    Expression(Box<[u8]>),
}

/// How to get a register's value in the caller.
#[derive(Debug, PartialEq)]
pub(super) enum Recovery {
    Lost,
    Is(Formula),
    SavedAt(Formula),
}

impl Rule {
    pub fn from_table(row: Row) -> Self {
        if row.recovery(RETURN_ADDRESS) == Some(&Recovery::Lost) {
            return Self::Outermost;
        }
        row.compact().map_or_else(|| Self::General(Arc::new(row)), Self::Compact)
    }

    pub fn from_exit(exit: Exit) -> Self {
        match exit {
            Exit::EndOfThread => Self::Outermost,
            Exit::Return(exit) => Self::Inferred { row: Arc::new(exit.into()), if_aligned: false },
            Exit::Jump(exit) => Self::Inferred { row: Arc::new(exit.into()), if_aligned: true },
            Exit::Signal(saved) => {
                let at = |offset: u8| Formula::FromRegister(STACK_POINTER, offset.into());
                let saved = saved.into_iter();
                let registers = saved.map(|(r, to)| (r, Recovery::SavedAt(at(to)))).collect();
                Self::General(Arc::new(Row { cfa: at(0), registers, signal: true }))
            }
        }
    }

    pub fn is_signal(&self) -> bool {
        matches!(self, Self::General(row) if row.signal)
    }

    /// Whether the frame pointer points to this frame's record, as far as can be told.
    pub fn has_frame_record(&self) -> bool {
        // A function that realigns its stack says where the record is with `DW_OP_breg`.
        let realigned = |row: &Row| {
            matches!(row.recovery(FRAME_POINTER), Some(Recovery::SavedAt(Formula::Expression(at)))
                if **at == [gimli::DW_OP_breg0.0 + FRAME_POINTER as u8, 0])
        };
        match self {
            Self::Compact(rule) => rule.has_frame_record(),
            Self::General(row) | Self::Inferred { row, .. } => {
                realigned(row) || row.compact().is_some_and(|rule| rule.has_frame_record())
            }
            Self::Unknown(_) => true,
            Self::Outermost | Self::Planted | Self::Invalid(_) => false,
        }
    }
}

impl Compact {
    fn has_frame_record(&self) -> bool {
        let record = i32::from(self.saved[0]);
        self.base == FRAME_POINTER
            && self.offset == -record
            && i32::from(self.return_address) == record + 8
    }
}

impl Row {
    pub fn recovery(&self, register: u16) -> Option<&Recovery> {
        self.registers.iter().find(|(number, _)| *number == register).map(|(_, how)| how)
    }

    fn compact(&self) -> Option<Compact> {
        let Formula::FromRegister(base, offset) = self.cfa else { return None };
        let (mut return_address, mut saved) = (None, [0; PRESERVED.len()]);
        for (register, recovery) in &self.registers {
            let Recovery::SavedAt(Formula::FromCfa(at @ ..0)) = *recovery else { return None };
            let at = i16::try_from(at).ok()?;
            match PRESERVED.iter().position(|preserved| preserved == register) {
                Some(index) => saved[index] = at,
                None if *register == RETURN_ADDRESS => return_address = Some(at),
                None => return None,
            }
        }
        let (offset, return_address) = (offset.try_into().ok()?, return_address?);
        (!self.signal).then_some(Compact { base, offset, return_address, saved })
    }
}

impl From<Return> for Row {
    fn from(exit: Return) -> Self {
        let saved = |at| Recovery::SavedAt(Formula::FromCfa(at));
        let held = |register| Recovery::Is(Formula::FromRegister(register, 0));
        let restored = exit.restored.into_iter();
        let registers = restored
            .map(|(register, at)| (register, at.map_or(Recovery::Lost, saved)))
            .chain([(RETURN_ADDRESS, exit.address_in.map_or(saved(-8), held))]);
        let cfa = Formula::FromRegister(exit.base, exit.offset);
        Self { cfa, registers: registers.collect(), signal: false }
    }
}
