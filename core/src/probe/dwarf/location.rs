//! From a variable's DWARF location to its place at one address.

use gimli::{Expression, Operation as Op, RawLocListEntry as Raw, Reader};

use super::entry::{Entry, EntryId, Value};
use super::{DebugInfo, InstanceId, Kind, OPTIMISED_OUT, Place, TOO_COMPLEX, Type};
use crate::arch::probing::REGISTERS;
use crate::binary::DwarfReader;
use crate::probe::reading::Shape;
use crate::probe::term::{Operator, Term, low_bits};

const MAX_OPERATIONS: usize = 256;
/// A recording's notes may nest only so deep.
const MAX_TERM_SIZE: usize = 24;

/// A point in a program's run at which variables are wanted.
#[derive(Clone, Debug)]
pub(in crate::probe) struct Moment {
    pub address: u64,
    /// Which of the statements that share the address is meant, if that is known.
    pub view: Option<u64>,
    /// The function whose variables are in sight.
    pub scope: Option<InstanceId>,
    /// The canonical frame address.
    pub frame: Option<Term>,
}

impl DebugInfo {
    pub(super) fn place_of(&self, variable: &Entry, moment: &Moment) -> Place {
        if variable.own(gimli::DW_AT_location).is_some() {
            return self.locate(variable, gimli::DW_AT_location, moment);
        }
        let constant = variable.holder(gimli::DW_AT_const_value);
        match constant.and_then(|entry| entry.own(gimli::DW_AT_const_value)) {
            Some(Value::Block(bytes)) => Place::constant(&bytes),
            Some(Value::Sdata(value)) => Place::Value(Term::Constant(value as u64)),
            Some(value) => value.udata_value().map_or(Place::Absent(OPTIMISED_OUT), |number| {
                Place::Value(Term::Constant(number))
            }),
            // A static variable of an inlined function has its place in the function's origin.
            None => match variable.holder(gimli::DW_AT_location) {
                Some(origin) => self.locate(&origin, gimli::DW_AT_location, moment),
                None => Place::Absent(OPTIMISED_OUT),
            },
        }
    }

    fn locate(&self, entry: &Entry, name: gimli::DwAt, moment: &Moment) -> Place {
        let in_variable = name == gimli::DW_AT_location;
        let expression = entry.own(name).and_then(|value| {
            value.exprloc_value().or_else(|| {
                let by_view = in_variable.then(|| self.at_view(entry, &value, moment));
                by_view.flatten().or_else(|| at_address(entry, value, moment.address))
            })
        });
        let Some(expression) = expression else { return Place::Absent(OPTIMISED_OUT) };
        let evaluation = Evaluation { debug: self, entry, moment, in_variable, stack: Vec::new() };
        evaluation.run(expression).unwrap_or_else(Place::Absent)
    }

    /// Several statements may share an address, and a variable may differ between them. gcc says
    /// so by a pair of view numbers for each range of a location list.
    fn at_view(
        &self,
        entry: &Entry,
        list: &Value,
        moment: &Moment,
    ) -> Option<Expression<DwarfReader>> {
        let unit = entry.unit();
        let now = (moment.address, moment.view?);
        let start = entry.own(gimli::DW_AT_GNU_locviews)?.offset_value()?;
        let section = if unit.header.version() < 5 { ".debug_loc" } else { ".debug_loclists" };
        let section =
            self.binary.section(section).filter(|_| !self.units.all[entry.unit].is_split())?;
        let mut views = gimli::EndianSlice::new(section.1.get(start..)?, gimli::LittleEndian);
        let mut ranges =
            unit.raw_locations(unit.attr_locations_offset(list.clone()).ok()??).ok()?;
        let mut base = unit.low_pc;
        loop {
            let (begin, end, data) = match ranges.next().ok()?? {
                Raw::BaseAddress { addr } => {
                    base = addr;
                    continue;
                }
                Raw::AddressOrOffsetPair { begin, end, data }
                | Raw::OffsetPair { begin, end, data } => {
                    (base.wrapping_add(begin), base.wrapping_add(end), data)
                }
                Raw::StartEnd { begin, end, data } => (begin, end, data),
                Raw::StartLength { begin, length, data } => {
                    (begin, begin.wrapping_add(length), data)
                }
                _ => return None,
            };
            let (first, last) = (views.read_uleb128().ok()?, views.read_uleb128().ok()?);
            if ((begin, first)..(end, last)).contains(&now) {
                return Some(data);
            }
        }
    }
}

fn at_address(entry: &Entry, list: Value, address: u64) -> Option<Expression<DwarfReader>> {
    let mut ranges = entry.unit().attr_locations(list).ok()??.map_while(Result::ok);
    ranges
        .find(|listed| (listed.range.begin..listed.range.end).contains(&address))
        .map(|listed| listed.data)
}

/// Runs a DWARF expression on formulas in place of numbers.
struct Evaluation<'a> {
    debug: &'a DebugInfo,
    entry: &'a Entry<'a>,
    moment: &'a Moment,
    /// Otherwise it is a frame base, which cannot depend on itself.
    in_variable: bool,
    /// Each is extended to 64 bits as its type says.
    stack: Vec<(Term, Option<Integer>)>,
}

/// The type of a number in an expression. Without one, it is a whole word of either sign.
#[derive(Clone, Copy)]
struct Integer {
    bits: u64,
    signed: bool,
}

impl Integer {
    fn fit(self, term: Term) -> Term {
        match self {
            Self { bits: 64, .. } => term,
            Self { bits, signed: true } => term.with(Operator::ExtendSign, bits),
            Self { bits, signed: false } => term.with(Operator::And, low_bits(bits)),
        }
    }
}

type Outcome<T> = Result<T, &'static str>;

impl Evaluation<'_> {
    fn run(mut self, expression: Expression<DwarfReader>) -> Outcome<Place> {
        let mut operations = expression.operations(self.entry.unit().encoding());
        let mut pieces = Vec::new();
        let mut place = None;
        for _ in 0..MAX_OPERATIONS {
            match operations.next().map_err(|_| TOO_COMPLEX)? {
                None if pieces.is_empty() => return Ok(self.finish(place)),
                None => return Ok(Place::Pieces(pieces)),
                Some(Op::Piece { size_in_bits, bit_offset: None | Some(0) })
                    if size_in_bits > 0 && size_in_bits % 8 == 0 =>
                {
                    pieces.push((size_in_bits / 8, self.finish(place.take())));
                }
                Some(Op::Piece { .. }) => return Err(TOO_COMPLEX),
                Some(_) if matches!(place, Some(Place::Absent(_))) => {}
                Some(operation) => {
                    place =
                        self.step(operation).unwrap_or_else(|reason| Some(Place::Absent(reason)))
                }
            }
        }
        Err(TOO_COMPLEX)
    }

    fn finish(&mut self, place: Option<Place>) -> Place {
        let address = std::mem::take(&mut self.stack).pop().map(|(term, _)| term);
        place.or(address.map(Place::Memory)).unwrap_or(Place::Absent(OPTIMISED_OUT))
    }

    fn pop(&mut self) -> Outcome<Term> {
        Ok(self.stack.pop().ok_or(TOO_COMPLEX)?.0)
    }

    fn integer(&self, offset: gimli::UnitOffset) -> Outcome<Option<Integer>> {
        if offset.0 == 0 {
            return Ok(None);
        }
        let of_type =
            Type::new(self.entry.units.entry(EntryId(self.entry.unit, offset)).ok_or(TOO_COMPLEX)?);
        match (of_type.kind(), of_type.size()) {
            (Kind::Number(shape @ (Shape::Signed | Shape::Unsigned)), Some(size @ 1..=8)) => {
                Ok(Some(Integer { bits: 8 * size, signed: shape == Shape::Signed }))
            }
            _ => Err(TOO_COMPLEX),
        }
    }

    fn binary(&mut self, operator: Operator) -> Outcome<Term> {
        let right = self.pop()?;
        Ok(self.pop()?.apply(operator, right))
    }

    fn swapped(&mut self) -> Outcome<&mut Self> {
        let below = self.stack.len().checked_sub(2).ok_or(TOO_COMPLEX)?;
        self.stack.swap(below, below + 1);
        Ok(self)
    }

    /// Returns the place if the operation settles it.
    fn step(&mut self, operation: Op<DwarfReader>) -> Outcome<Option<Place>> {
        use Operator::*;
        let operand = self.stack.last().and_then(|(_, of_type)| *of_type);
        let depth = self.stack.len();
        let mut of_type = operand;
        let (signed, unsigned) = (
            operand.is_some_and(|integer| integer.signed),
            operand.is_some_and(|integer| !integer.signed),
        );
        let term = match operation {
            Op::Convert { base_type } => {
                of_type = self.integer(base_type)?;
                self.pop()?
            }
            Op::Div if unsigned => self.binary(DivideUnsigned)?,
            Op::Mod | Op::Shr if signed => return Err(TOO_COMPLEX),
            Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Eq | Op::Ne if operand.is_some() => {
                return Err(TOO_COMPLEX);
            }
            Op::Shra if unsigned => return Err(TOO_COMPLEX),
            Op::Register { register } => return Ok(Some(Place::register(register.0))),
            Op::StackValue => return Ok(Some(Place::Value(self.pop()?))),
            Op::ImplicitValue { data } => return Ok(Some(Place::constant(&data))),
            Op::Nop => return Ok(None),
            Op::Drop => return self.pop().map(|_| None),
            Op::Swap => return self.swapped().map(|_| None),
            Op::Pick { index } => {
                let picked = self.stack.iter().nth_back(index.into()).ok_or(TOO_COMPLEX)?.clone();
                self.stack.push(picked);
                return Ok(None);
            }
            Op::UnsignedConstant { value } => Term::Constant(value),
            Op::SignedConstant { value } => Term::Constant(value as u64),
            Op::Address { address: 0 } => return Err(OPTIMISED_OUT),
            Op::Address { address } => Term::Address(address),
            Op::AddressIndex { index } => {
                Term::Address(self.entry.unit().address(index).map_err(|_| TOO_COMPLEX)?)
            }
            Op::RegisterOffset { register, offset, base_type } => {
                let whole = Place::register(register.0).read(8)?;
                Some(whole.plus(offset)).filter(|_| base_type.0 == 0).ok_or(TOO_COMPLEX)?
            }
            Op::FrameOffset { offset } => self.frame_base()?.plus(offset),
            Op::CallFrameCFA => self.moment.frame.clone().ok_or("frame-unknown")?,
            Op::Deref { size: size @ (1 | 2 | 4 | 8), space: false, base_type }
                if base_type.0 == 0 && operand.is_none() =>
            {
                self.pop()?.load(size)
            }
            Op::PlusConstant { value } => self.pop()?.plus(value as i64),
            Op::Neg => self.pop()?.with(Multiply, u64::MAX),
            Op::Not => self.pop()?.with(Xor, u64::MAX),
            Op::Plus => self.binary(Add)?,
            Op::Minus => self.binary(Subtract)?,
            Op::Mul => self.binary(Multiply)?,
            Op::Div => self.binary(Divide)?,
            Op::Mod => self.binary(Remainder)?,
            Op::And => self.binary(And)?,
            Op::Or => self.binary(Or)?,
            Op::Xor => self.binary(Xor)?,
            Op::Shl => self.binary(ShiftLeft)?,
            Op::Shr => self.binary(ShiftRight)?,
            Op::Shra => self.binary(ShiftRightSigned)?,
            Op::Eq => self.binary(Equal)?,
            Op::Ne => self.binary(Equal)?.with(Xor, 1),
            Op::Lt => self.binary(Less)?,
            Op::Ge => self.binary(Less)?.with(Xor, 1),
            Op::Gt => self.swapped()?.binary(Less)?,
            Op::Le => self.swapped()?.binary(Less)?.with(Xor, 1),
            Op::EntryValue { expression } => self.entry_value(expression).ok_or(OPTIMISED_OUT)?,
            Op::ImplicitPointer { .. } | Op::ParameterRef { .. } | Op::Uninitialized => {
                return Err(OPTIMISED_OUT);
            }
            Op::TLS => return Err("thread-local"),
            _ => return Err(TOO_COMPLEX),
        };
        // A result has the type of its operands; what took none is a plain word.
        let of_type = of_type.filter(|_| self.stack.len() < depth);
        let term = match of_type {
            Some(integer) => integer.fit(term),
            None => term,
        };
        if term.size() > MAX_TERM_SIZE {
            return Err(TOO_COMPLEX);
        }
        self.stack.push((term, of_type));
        Ok(None)
    }

    fn frame_base(&self) -> Outcome<Term> {
        let host =
            self.moment.scope.filter(|_| self.in_variable).map(|scope| self.debug.host(scope));
        let function = host.and_then(|host| self.debug.entry_of(host)).ok_or(TOO_COMPLEX)?;
        match self.debug.locate(&function, gimli::DW_AT_frame_base, self.moment) {
            Place::Value(base) => Ok(base),
            other => other.address(),
        }
    }

    /// What a register held when the function was entered is known only there.
    fn entry_value(&self, mut expression: DwarfReader) -> Option<Term> {
        let at_entry = self.debug.host_starts_at(self.moment.scope?, self.moment.address);
        match Op::parse(&mut expression, self.entry.unit().encoding()).ok()? {
            Op::Register { register } if at_entry && usize::from(register.0) < REGISTERS.len() => {
                Some(Term::Register(register.0))
            }
            _ => None,
        }
    }
}
