//! From a variable and the steps after it to how the result is read.

use super::dwarf::{Kind, Place, TOO_COMPLEX, Type};
use super::error::{Error, refuse};
use super::names;
use super::reading::{Reading, Shape};
use super::spec::{Argument, Cast, Step};
use super::term::{Operator, Term};

/// How many wrappers, such as `Cell` and `NonNull`, are looked through.
const MAX_WRAPPERS: usize = 8;
const MAX_TERM_SIZE: usize = 48;

/// Something in the probed program.
#[derive(Clone)]
pub(super) struct Object<'a> {
    place: Place,
    form: Form<'a>,
    /// The first bit and the width of a bit field.
    bits: Option<(u64, u64)>,
    /// The indices into slices that led to it, each with its slice's length.
    bounds: Vec<(u64, Term)>,
}

#[derive(Clone)]
enum Form<'a> {
    Typed(Type<'a>),
    /// A number of so many bytes that has no type.
    Bare(Shape, u8),
    /// Memory that was reached without a type.
    Memory,
}

impl<'a> Object<'a> {
    pub fn typed(place: Place, of_type: Option<Type<'a>>) -> Self {
        let form = of_type.map_or(Form::Bare(Shape::Hex, 8), Form::Typed);
        Self { place, form, bits: None, bounds: Vec::new() }
    }

    pub fn bare(place: Place, shape: Shape, size: u8) -> Self {
        Self { form: Form::Bare(shape, size), ..Self::typed(place, None) }
    }

    fn to(&self, place: Place, form: Form<'a>) -> Self {
        Self { place, form, bits: None, bounds: self.bounds.clone() }
    }

    fn of_type(&self) -> Option<&Type<'a>> {
        if let Form::Typed(of_type) = &self.form { Some(of_type) } else { None }
    }

    fn kind(&self) -> Kind<'a> {
        self.of_type().map_or(Kind::Other, Type::kind)
    }

    fn type_name(&self) -> String {
        self.of_type()
            .map_or("a number without a type".into(), |of_type| format!("`{}`", of_type.name()))
    }

    /// The memory that it points to.
    fn target(&self) -> Place {
        self.place.read(8).map_or_else(Place::Absent, Place::Memory)
    }

    fn pointee(&self) -> Option<Self> {
        let Kind::Pointer(Some(pointee)) = self.kind() else { return None };
        Some(self.to(self.target(), Form::Typed(pointee)))
    }

    fn members(&self) -> Vec<(String, Self)> {
        let members = self.of_type().map(Type::members).unwrap_or_default().into_iter();
        let members = members.map(|field| {
            let mut member =
                self.to(self.place.at((field.bit_offset / 8) as i64), Form::Typed(field.of_type));
            member.bits = field.bits.map(|width| (field.bit_offset % 8, width));
            (field.name, member)
        });
        members.collect()
    }

    /// Rust numbers the fields of a tuple, and its debug information puts `__` before them.
    fn member(&self, name: &str) -> Option<Self> {
        let is_named = |own: &str| own == name || own.strip_prefix("__") == Some(name);
        self.members().into_iter().find(|(own, _)| is_named(own)).map(|(_, member)| member)
    }

    /// The one member that has any bytes.
    fn wrapped(&self) -> Option<Self> {
        let mut members = self.members();
        members.retain(|(_, field)| field.of_type().and_then(Type::size) != Some(0));
        members.pop().filter(|_| members.is_empty()).map(|(_, member)| member)
    }

    /// This, and what pointers and wrappers lead to from here.
    fn and_inner(&self) -> impl Iterator<Item = Self> + use<'a> {
        let inner = |object: &Self| object.pointee().or_else(|| object.wrapped());
        std::iter::successors(Some(self.clone()), inner).take(MAX_WRAPPERS)
    }

    /// The first element and the length of a Rust slice, `str` or `Vec`.
    fn elements(&self) -> Option<(Self, Place)> {
        if let Some(start) = self.member("data_ptr") {
            return Some((start.pointee()?, self.member("length")?.place));
        }
        let element =
            self.of_type().filter(|of_type| of_type.own_name().starts_with("Vec<"))?.argument()?;
        let buffer = self.member("buf")?;
        let pointer = buffer.member("inner").unwrap_or(buffer).member("ptr")?;
        Some((self.to(pointer.target(), Form::Typed(element)), self.member("len")?.place))
    }

    /// How to read what the steps and the cast of `argument` make of this, its root.
    pub fn follow(self, argument: &Argument) -> Result<Reading, Error> {
        argument.steps.iter().try_fold(self, Self::step)?.reading(argument.cast)
    }

    fn step(self, step: &Step) -> Result<Self, Error> {
        match step {
            Step::Field(name) => self.field(name),
            Step::Index(index) => self.element(*index),
            Step::Pointee => match self.and_inner().find_map(|object| object.pointee()) {
                Some(pointee) => Ok(pointee),
                None => self.element(0),
            },
            Step::Address => {
                let place = self.place.address().map_or_else(Place::Absent, Place::Value);
                Ok(self.to(place, Form::Bare(Shape::Hex, 8)))
            }
            Step::Memory(offset) => Ok(self.to(self.target().at(*offset), Form::Memory)),
        }
    }

    fn field(&self, name: &str) -> Result<Self, Error> {
        if let Some(member) = self.and_inner().find_map(|object| object.member(name)) {
            return Ok(member);
        }
        let Some(record) = self.and_inner().find(|object| !object.members().is_empty()) else {
            refuse!("{} has no field `{name}`, nor any other that can be read", self.type_name());
        };
        let fields: Vec<_> = record.members().into_iter().map(|(name, _)| name).collect();
        let hint = names::nearest(name, &fields);
        refuse!("{} has no field `{name}`, but {}{hint}", record.type_name(), fields.join(", "))
    }

    fn element(&self, index: i64) -> Result<Self, Error> {
        let stands_for_inner = |object: &Self| match object.kind() {
            Kind::Pointer(_) => object.of_type().is_some_and(Type::is_reference),
            kind => matches!(kind, Kind::Record) && object.elements().is_none(),
        };
        let whole =
            self.and_inner().find(|object| !stands_for_inner(object)).unwrap_or(self.clone());
        let mut first = match (whole.kind(), whole.elements()) {
            (Kind::Array { length: Some(length @ 2..), .. }, _) if index as u64 >= length => {
                refuse!("{} has no element {index}", whole.type_name())
            }
            (Kind::Array { element, .. }, _) => whole.to(whole.place.clone(), Form::Typed(element)),
            (Kind::Pointer(Some(element)), _) => whole.to(whole.target(), Form::Typed(element)),
            (_, Some((mut first, length))) => {
                match length.read(8) {
                    Ok(length) => first.bounds.push((index as u64, length)),
                    Err(reason) => first.place = Place::Absent(reason),
                }
                first
            }
            _ => refuse!("{} has no elements; +OFFSET(value) reads any memory", self.type_name()),
        };
        let Some(size) = first.of_type().and_then(Type::size) else {
            refuse!("the size of {} is not known", first.type_name());
        };
        first.place = first.place.at(index.wrapping_mul(size as i64));
        Ok(first)
    }

    /// How to read it: as `cast` says, or else as its type does.
    pub fn reading(&self, cast: Option<Cast>) -> Result<Reading, Error> {
        let mut object = self.clone();
        for _ in 0..MAX_WRAPPERS {
            let reading = match cast {
                Some(Cast::Number(letter, size)) => Some(object.as_number(letter, size)),
                _ => object.as_text(cast.is_some()).or_else(|| object.by_type()),
            };
            if let Some(reading) = reading {
                let within = |value: Reading, (index, length)| Reading::Element {
                    index,
                    length,
                    value: value.into(),
                };
                return Ok(match reading {
                    Ok(reading) => object.bounds.into_iter().rfold(reading, within),
                    Err(reason) => Reading::Absent(reason.into()),
                });
            }
            let Some(inner) = object.pointee().or_else(|| object.wrapped()) else { break };
            object = inner;
        }
        let fields: Vec<_> = self.members().into_iter().map(|(name, _)| name).collect();
        let remedy = match self.kind() {
            Kind::Array { .. } => "name an element, as in a[0]".into(),
            _ if fields.is_empty() => "a cast such as :x64 shows its first bytes".into(),
            _ => format!("name one of its fields: {}", fields.join(", ")),
        };
        refuse!("{} cannot be shown as a whole; {remedy}", self.type_name())
    }

    fn size(&self) -> Option<u8> {
        match &self.form {
            Form::Typed(of_type) => {
                of_type.size().filter(|size| (1..=8).contains(size)).map(|size| size as u8)
            }
            Form::Bare(_, size) => Some(*size),
            Form::Memory => Some(8),
        }
    }

    fn number(&self, shape: Shape, size: u8) -> Result<Reading, &'static str> {
        let (first, bits) = self.bits.unwrap_or((0, 8 * u64::from(size)));
        let bytes =
            first.checked_add(bits).filter(|end| (1..=64).contains(end)).ok_or("too-wide")?;
        let term = self.place.read(bytes.div_ceil(8) as u8)?;
        let term = if first == 0 { term } else { term.with(Operator::ShiftRight, first) };
        if term.size() > MAX_TERM_SIZE {
            return Err(TOO_COMPLEX);
        }
        Ok(Reading::Number { term, bits: bits as u8, shape })
    }

    /// A cast never reads past the end of a smaller value.
    fn as_number(&self, letter: char, size: Option<u8>) -> Result<Reading, &'static str> {
        let shape = match letter {
            's' => Shape::Signed,
            'u' => Shape::Unsigned,
            'f' => Shape::Float,
            _ => Shape::Hex,
        };
        self.number(shape, size.unwrap_or(8).min(self.size().unwrap_or(8)))
    }

    fn by_type(&self) -> Option<Result<Reading, &'static str>> {
        let shape = match (&self.form, self.kind()) {
            (Form::Bare(shape, _), _) => shape.clone(),
            (_, Kind::Number(shape)) => shape,
            (_, Kind::Pointer(_)) if self.stands_for_plain_value() => return None,
            (Form::Memory, _) | (_, Kind::Pointer(_)) => Shape::Hex,
            _ => return None,
        };
        Some(self.number(shape, self.size()?))
    }

    /// A reference to a number or a string is shown as that.
    fn stands_for_plain_value(&self) -> bool {
        let is_plain = |object: Self| {
            matches!(object.kind(), Kind::Number(_)) || object.as_text(false).is_some()
        };
        self.of_type().is_some_and(Type::is_reference) && self.pointee().is_some_and(is_plain)
    }

    fn as_text(&self, forced: bool) -> Option<Result<Reading, &'static str>> {
        let name = self.of_type().map(Type::own_name).unwrap_or_default();
        let is_str = matches!(&*name, "&str" | "&mut str" | "String")
            || name.starts_with("alloc::boxed::Box<str");
        let counted =
            match self.member("_M_dataplus").filter(|_| name.starts_with("basic_string<char")) {
                Some(data) => Option::zip(
                    data.member("_M_p").map(|member| member.target()),
                    self.member("_M_string_length").map(|member| member.place),
                ),
                None if is_str || forced => {
                    let bytes = self.member("vec").unwrap_or(self.clone());
                    bytes.elements().map(|(first, length)| (first.place, length))
                }
                None => None,
            };
        if let Some((start, length)) = counted {
            let text = |address| Ok(Reading::Text { address, length: length.read(8)? });
            return Some(start.address().and_then(text));
        }
        let (start, limit) = match (&self.form, self.kind()) {
            (_, Kind::Array { element, length }) if forced || element.is_char() => {
                (self.place.clone(), length.filter(|length| *length > 1))
            }
            (_, Kind::Pointer(_)) if self.of_type().is_some_and(Type::is_reference) => return None,
            (_, Kind::Pointer(Some(pointee))) if pointee.is_char() => (self.target(), None),
            (Form::Memory, _) if forced => (self.place.clone(), None),
            (Form::Bare(..), _) | (_, Kind::Pointer(_) | Kind::Number(_)) if forced => {
                (self.target(), None)
            }
            _ => return None,
        };
        Some(start.address().map(|address| Reading::CString { address, limit }))
    }
}
