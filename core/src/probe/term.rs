//! Formulas that give a number from the registers and the memory of a stopped thread.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Term {
    Constant(u64),
    /// By its DWARF number.
    Register(u16),
    /// Where this ELF address was loaded.
    Address(u64),
    /// So many bytes of memory.
    Load(u8, Box<Term>),
    Apply(Operator, Box<Term>, Box<Term>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideUnsigned,
    Remainder,
    /// From as many bits as the right operand says.
    ExtendSign,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Equal,
    Less,
}

impl Operator {
    fn apply(self, left: u64, right: u64) -> Option<u64> {
        let shift = right.min(64) as u32;
        Some(match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => (left as i64).checked_div(right as i64)? as u64,
            Self::DivideUnsigned => left.checked_div(right)?,
            Self::ExtendSign => {
                (left.unbounded_shl(64 - shift) as i64).unbounded_shr(64 - shift) as u64
            }
            Self::Remainder => left.checked_rem(right)?,
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::ShiftLeft => left.unbounded_shl(shift),
            Self::ShiftRight => left.unbounded_shr(shift),
            Self::ShiftRightSigned => (left as i64).unbounded_shr(shift) as u64,
            Self::Equal => (left == right).into(),
            Self::Less => ((left as i64) < right as i64).into(),
        })
    }
}

impl Term {
    pub fn load(self, size: u8) -> Self {
        Self::Load(size, self.into())
    }

    pub fn apply(self, operator: Operator, right: Self) -> Self {
        match (operator, self, right) {
            (Operator::Add, left, Self::Constant(offset))
            | (Operator::Add, Self::Constant(offset), left) => left.plus(offset as i64),
            (Operator::Subtract, left, Self::Constant(offset)) => {
                left.plus(offset.wrapping_neg() as i64)
            }
            (_, left, right) => Self::Apply(operator, left.into(), right.into()),
        }
    }

    pub fn with(self, operator: Operator, constant: u64) -> Self {
        self.apply(operator, Self::Constant(constant))
    }

    /// Offsets merge, since the kernel takes one for each load.
    pub fn plus(self, offset: i64) -> Self {
        match self.split_offset() {
            (Self::Constant(value), _) => Self::Constant(value.wrapping_add_signed(offset)),
            (Self::Address(address), _) => Self::Address(address.wrapping_add_signed(offset)),
            (base, earlier) => match earlier.wrapping_add(offset) {
                0 => base.clone(),
                sum => Self::Apply(
                    Operator::Add,
                    base.clone().into(),
                    Self::Constant(sum as u64).into(),
                ),
            },
        }
    }

    pub fn split_offset(&self) -> (&Self, i64) {
        match self {
            Self::Apply(Operator::Add, base, offset) => match **offset {
                Self::Constant(offset) => (base, offset as i64),
                _ => (self, 0),
            },
            _ => (self, 0),
        }
    }

    /// How many terms it is made of.
    pub fn size(&self) -> usize {
        match self {
            Self::Load(_, address) => 1 + address.size(),
            Self::Apply(_, left, right) => 1 + left.size() + right.size(),
            _ => 1,
        }
    }

    /// The outermost parts that arithmetic cannot give.
    pub fn inputs(&self) -> Vec<&Self> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Apply(_, left, right) => [left.inputs(), right.inputs()].concat(),
            _ => vec![self],
        }
    }

    pub fn evaluate(&self, input: &impl Fn(&Self) -> Option<u64>) -> Option<u64> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Apply(operator, left, right) => {
                operator.apply(left.evaluate(input)?, right.evaluate(input)?)
            }
            _ => input(self),
        }
    }
}

/// The mask of the lowest `bits`.
pub(super) fn low_bits(bits: u64) -> u64 {
    !u64::MAX.unbounded_shl(bits.min(64) as u32)
}
