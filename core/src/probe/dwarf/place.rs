//! Where a variable's bytes are.

use crate::arch::probing::REGISTERS;
use crate::event::little_endian;
use crate::probe::term::{Operator, Term, low_bits};

pub(in crate::probe) const OPTIMISED_OUT: &str = "optimised-out";
pub(in crate::probe) const OUT_OF_SCOPE: &str = "out-of-scope";
pub(in crate::probe) const TOO_COMPLEX: &str = "location-too-complex";
pub(in crate::probe) const IN_FLOAT_REGISTER: &str = "in-float-register";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::probe) enum Place {
    /// In memory, at this address.
    Memory(Term),
    /// Nowhere but in this number.
    Value(Term),
    /// Spread over places, each with its size.
    Pieces(Vec<(u64, Place)>),
    /// Out of reach, for this reason.
    Absent(&'static str),
}

impl Place {
    pub fn register(number: u16) -> Self {
        match usize::from(number) < REGISTERS.len() {
            true => Self::Value(Term::Register(number)),
            false => Self::Absent(IN_FLOAT_REGISTER),
        }
    }

    pub(super) fn constant(bytes: &[u8]) -> Self {
        let piece =
            |bytes: &[u8]| (bytes.len() as u64, Self::Value(Term::Constant(little_endian(bytes))));
        Self::Pieces(bytes.chunks(8).map(piece).collect())
    }

    /// The place of what begins `offset` bytes further.
    pub fn at(&self, offset: i64) -> Self {
        match self {
            Self::Memory(address) => Self::Memory(address.clone().plus(offset)),
            _ if offset == 0 => self.clone(),
            Self::Absent(_) => self.clone(),
            Self::Value(term) if (1..8).contains(&offset) => {
                Self::Value(term.clone().with(Operator::ShiftRight, 8 * offset as u64))
            }
            Self::Value(_) => Self::Absent(OPTIMISED_OUT),
            Self::Pieces(pieces) => {
                let mut skip = offset as u64;
                let rest = pieces.iter().filter_map(|(size, place)| {
                    let skipped = skip.min(*size);
                    skip -= skipped;
                    (skipped < *size).then(|| (size - skipped, place.at(skipped as i64)))
                });
                Self::Pieces(rest.collect())
            }
        }
    }

    /// Its first `size` bytes, of 1 to 8. The bits above those may be anything.
    pub fn read(&self, size: u8) -> Result<Term, &'static str> {
        let join = |low: Term, bytes: u64, high: Term| {
            let high = high.with(Operator::ShiftLeft, 8 * bytes);
            low.with(Operator::And, low_bits(8 * bytes)).apply(Operator::Or, high)
        };
        let first = match self {
            Self::Absent(reason) => return Err(reason),
            Self::Value(term) => return Ok(term.clone()),
            Self::Memory(address) if size.is_power_of_two() => {
                return Ok(address.clone().load(size));
            }
            Self::Memory(_) => (1 << size.checked_ilog2().ok_or(OPTIMISED_OUT)?, self),
            Self::Pieces(pieces) => {
                pieces.first().map(|first| (first.0, &first.1)).ok_or(OPTIMISED_OUT)?
            }
        };
        match first {
            (bytes, place) if bytes >= size.into() => place.read(size),
            (bytes, place) => {
                let high = self.at(bytes as i64).read(size - bytes as u8)?;
                Ok(join(place.read(bytes as u8)?, bytes, high))
            }
        }
    }

    pub fn address(&self) -> Result<Term, &'static str> {
        match self {
            Self::Memory(address) => Ok(address.clone()),
            Self::Absent(reason) => Err(reason),
            _ => Err("not-in-memory"),
        }
    }

    /// Where it is, in a few words.
    pub fn describe(&self) -> String {
        match self {
            Self::Memory(Term::Address(_)) => "static memory".into(),
            Self::Memory(address) => match address.split_offset() {
                (Term::Register(base), offset) => {
                    format!("{offset:+}(%{})", REGISTERS.get(usize::from(*base)).unwrap_or(&"?"))
                }
                _ => "memory".into(),
            },
            Self::Value(Term::Register(number)) => {
                format!("%{}", REGISTERS.get(usize::from(*number)).unwrap_or(&"?"))
            }
            Self::Value(Term::Constant(_)) => "constant".into(),
            Self::Value(_) => "computed".into(),
            Self::Pieces(pieces) => {
                pieces.iter().map(|(_, piece)| piece.describe()).collect::<Vec<_>>().join(" + ")
            }
            Self::Absent(reason) => format!("<{reason}>"),
        }
    }
}
