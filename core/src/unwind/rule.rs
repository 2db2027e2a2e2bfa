//! How to get from a frame to its caller.

use std::sync::Arc;

use super::Cut;
use super::go::Switch;
use crate::arch::{Architecture, Exit, Return, ReturnAddress};

/// The most registers that a function has to preserve, on any architecture.
pub(super) const MAX_PRESERVED: usize = 11;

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
    /// The code was generated at run time, and may be other code at another time.
    Generated,
    /// The callers may be on another of Go's stacks.
    Switch(Switch),
    /// Nothing, for this reason: only the frame pointer is left.
    Unknown(Cut),
    /// There is no caller.
    Outermost,
    /// No caller either: this function was made the return address of a new stack's first frame.
    StackBottom,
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
    /// Where each preserved register lies, from the CFA; zero if it is unchanged.
    pub saved: [i16; MAX_PRESERVED],
    /// Whether the frame pointer points to the saved one, which the return address follows.
    has_frame_record: bool,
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
    /// `sets_frame_pointer` reads the instructions, for tables that do not tell.
    pub fn from_table<A: Architecture>(
        mut row: Row,
        sets_frame_pointer: impl Fn() -> bool,
    ) -> Self {
        if row.recovery(A::RETURN_ADDRESS) == Some(&Recovery::Lost) {
            return Self::Outermost;
        }
        // The tables of glibc's resolver leave out the two words that its stub has pushed.
        let above_frame = Recovery::SavedAt(Formula::FromCfa(8));
        if A::LINK_REGISTER.is_some() && row.recovery(A::RETURN_ADDRESS) == Some(&above_frame) {
            row.registers.push((A::STACK_POINTER, Recovery::Is(Formula::FromCfa(16))));
        }
        row.compact::<A>(sets_frame_pointer)
            .map_or_else(|| Self::General(Arc::new(row)), Self::Compact)
    }

    pub fn from_exit<A: Architecture>(exit: Exit) -> Self {
        let row = |exit| Arc::new(Row::of_return::<A>(exit));
        match exit {
            Exit::EndOfThread => Self::Outermost,
            Exit::Return(exit) => Self::Inferred { row: row(exit), if_aligned: false },
            Exit::Jump(exit) => Self::Inferred { row: row(exit), if_aligned: true },
            Exit::Signal(saved) => {
                let at = |offset: u16| Formula::FromRegister(A::STACK_POINTER, offset.into());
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
    pub fn has_frame_record<A: Architecture>(&self) -> bool {
        // A function that realigns its stack says where the record is with `DW_OP_breg`.
        let realigned = |row: &Row| {
            matches!(row.recovery(A::FRAME_POINTER), Some(Recovery::SavedAt(Formula::Expression(at)))
                if **at == [gimli::DW_OP_breg0.0 + A::FRAME_POINTER as u8, 0])
        };
        match self {
            Self::Compact(rule) => rule.has_frame_record,
            Self::General(row) | Self::Inferred { row, .. } => {
                realigned(row) || self.compact::<A>().is_some_and(|rule| rule.has_frame_record)
            }
            Self::Unknown(_) | Self::Generated => true,
            Self::Switch(switch) => *switch == Switch::ByRecord,
            Self::Outermost | Self::StackBottom | Self::Invalid(_) => false,
        }
    }

    /// How far above the stack pointer the frame record lies, if the rule counts from the former.
    pub fn record_distance<A: Architecture>(&self) -> Option<i64> {
        let rule = self.compact::<A>().filter(|rule| rule.base == A::STACK_POINTER)?;
        Some(i64::from(rule.offset) + i64::from(rule.saved[0]))
    }

    /// With a link register, code without tables is taken to point at the record that it saves.
    fn compact<A: Architecture>(&self) -> Option<Compact> {
        match self {
            Self::Compact(rule) => Some(*rule),
            Self::General(row) => row.compact::<A>(|| false),
            Self::Inferred { row, .. } => row.compact::<A>(|| A::LINK_REGISTER.is_some()),
            _ => None,
        }
    }
}

impl Row {
    pub fn recovery(&self, register: u16) -> Option<&Recovery> {
        self.registers.iter().find(|(number, _)| *number == register).map(|(_, how)| how)
    }

    /// Whether the function has moved the stack pointer, or counts from another register.
    pub fn has_frame<A: Architecture>(&self) -> bool {
        self.cfa != Formula::FromRegister(A::STACK_POINTER, 0)
    }

    fn compact<A: Architecture>(&self, sets_frame_pointer: impl Fn() -> bool) -> Option<Compact> {
        let Formula::FromRegister(base, offset) = self.cfa else { return None };
        let (mut return_address, mut saved) = (None, [0; MAX_PRESERVED]);
        for (register, recovery) in &self.registers {
            let Recovery::SavedAt(Formula::FromCfa(at @ ..0)) = *recovery else { return None };
            let at = i16::try_from(at).ok()?;
            match A::PRESERVED.iter().position(|preserved| preserved == register) {
                Some(index) => saved[index] = at,
                None if *register == A::RETURN_ADDRESS => return_address = Some(at),
                None => return None,
            }
        }
        let (offset, return_address) = (offset.try_into().ok()?, return_address?);
        let record = i32::from(saved[0]);
        let has_frame_record = i32::from(return_address) == record + A::WORD as i32
            && if base == A::FRAME_POINTER { offset == -record } else { sets_frame_pointer() };
        (!self.signal).then_some(Compact { base, offset, return_address, saved, has_frame_record })
    }

    pub fn of_return<A: Architecture>(exit: Return) -> Self {
        let saved = |at| Recovery::SavedAt(Formula::FromCfa(at));
        let address = match exit.address {
            ReturnAddress::In(register) => Recovery::Is(Formula::FromRegister(register, 0)),
            ReturnAddress::SavedAt(at) => saved(at),
        };
        let restored = exit.restored.into_iter();
        let registers = restored
            .map(|(register, at)| (register, at.map_or(Recovery::Lost, saved)))
            .chain([(A::RETURN_ADDRESS, address)]);
        let cfa = Formula::FromRegister(exit.base, exit.offset);
        Self { cfa, registers: registers.collect(), signal: false }
    }
}
