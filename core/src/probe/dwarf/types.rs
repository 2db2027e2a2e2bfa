//! What a variable's type says about its bytes.

use super::entry::{Entry, MAX_LINKS, Value};
use crate::probe::reading::Shape;

#[derive(Clone)]
pub(in crate::probe) struct Type<'a> {
    entry: Entry<'a>,
    /// How many of an array's dimensions have been indexed.
    indexed: usize,
}

pub(in crate::probe) enum Kind<'a> {
    Number(Shape),
    /// A pointer or a reference, to nothing for `void`.
    Pointer(Option<Type<'a>>),
    Array {
        element: Type<'a>,
        length: Option<u64>,
    },
    Record,
    Other,
}

pub(in crate::probe) struct Member<'a> {
    pub name: String,
    pub of_type: Type<'a>,
    /// From the start of its record.
    pub bit_offset: u64,
    /// The width of a bit field.
    pub bits: Option<u64>,
}

impl<'a> Type<'a> {
    pub(super) fn new(entry: Entry<'a>) -> Self {
        Self { entry, indexed: 0 }
    }

    /// The type that `entry` has, points to or renames.
    pub(super) fn of(entry: &Entry<'a>) -> Option<Self> {
        entry.follow(gimli::DW_AT_type).map(Self::new)
    }

    /// Without other names and qualifiers.
    fn bare(&self) -> Option<Self> {
        let renames = |of_type: &Self| {
            [
                gimli::DW_TAG_typedef,
                gimli::DW_TAG_const_type,
                gimli::DW_TAG_volatile_type,
                gimli::DW_TAG_restrict_type,
                gimli::DW_TAG_atomic_type,
            ]
            .contains(&of_type.entry.tag())
        };
        let chain = std::iter::successors(Some(self.clone()), |of_type| Self::of(&of_type.entry));
        chain.take(MAX_LINKS).find(|of_type| !renames(of_type))
    }

    pub fn kind(&self) -> Kind<'a> {
        let Some(Self { entry, indexed }) = self.bare() else { return Kind::Other };
        match entry.tag() {
            gimli::DW_TAG_base_type => Kind::Number(match encoding(&entry) {
                Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char) => Shape::Signed,
                Some(gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char) => Shape::Unsigned,
                Some(gimli::DW_ATE_boolean) => Shape::Bool,
                Some(gimli::DW_ATE_float) if matches!(self.size(), Some(4 | 8)) => Shape::Float,
                Some(gimli::DW_ATE_UTF) => Shape::Character,
                _ => return Kind::Other,
            }),
            gimli::DW_TAG_enumeration_type => Kind::Number(enumeration(&entry)),
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => {
                Kind::Pointer(Self::of(&entry).filter(|of_type| of_type.bare().is_some()))
            }
            gimli::DW_TAG_array_type => {
                let lengths = dimensions(&entry);
                let element = match indexed + 1 < lengths.len() {
                    true => Some(Self { entry, indexed: indexed + 1 }),
                    false => Self::of(&entry),
                };
                let length = lengths.get(indexed).copied().flatten();
                element.map_or(Kind::Other, |element| Kind::Array { element, length })
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                Kind::Record
            }
            _ => Kind::Other,
        }
    }

    pub fn size(&self) -> Option<u64> {
        let mut inner = self.bare()?;
        let mut count = 1_u64;
        for _ in 0..MAX_LINKS {
            if inner.entry.tag() != gimli::DW_TAG_array_type {
                let pointer = inner.entry.own(gimli::DW_AT_type).is_some()
                    || inner.entry.tag() == gimli::DW_TAG_pointer_type;
                return count.checked_mul(
                    inner.entry.number(gimli::DW_AT_byte_size).or(pointer.then_some(8))?,
                );
            }
            for length in dimensions(&inner.entry).into_iter().skip(inner.indexed) {
                count = count.checked_mul(length?)?;
            }
            inner = Self::of(&inner.entry)?.bare()?;
        }
        None
    }

    /// Whether this is C's plain `char`, of which strings are made.
    pub fn is_char(&self) -> bool {
        self.size() == Some(1) && self.own_name() == "char"
    }

    /// Whether a variable of this type stands for what it points to.
    pub fn is_reference(&self) -> bool {
        let tag = self.bare().map(|bare| bare.entry.tag());
        matches!(tag, Some(gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type))
            || self.own_name().starts_with('&')
    }

    /// The name that the type behind any other names gives itself.
    pub fn own_name(&self) -> String {
        self.bare().and_then(|bare| bare.entry.name()).unwrap_or_default()
    }

    /// The first generic argument.
    pub fn argument(&self) -> Option<Self> {
        let children = self.bare()?.entry.children();
        Self::of(
            children.iter().find(|child| child.tag() == gimli::DW_TAG_template_type_parameter)?,
        )
    }

    /// A record's members, with those of its bases and of its unnamed members.
    pub fn members(&self) -> Vec<Member<'a>> {
        const MAX_RECORDS: usize = 256;
        let mut members = Vec::new();
        let mut records = vec![(self.clone(), 0)];
        for _ in 0..MAX_RECORDS {
            let Some((record, base)) = records.pop() else { break };
            let children = record.bare().map(|bare| bare.entry.children()).unwrap_or_default();
            for member in children.iter().filter_map(|child| member(child, base)) {
                match member.name.is_empty() {
                    true => records.push((member.of_type, member.bit_offset)),
                    false => members.push(member),
                }
            }
        }
        members
    }

    /// The type as its language writes it, roughly.
    pub fn name(&self) -> String {
        let (mut before, mut after, mut inner) = (String::new(), String::new(), Some(self.clone()));
        for _ in 0..MAX_LINKS {
            let Some(Self { entry, .. }) = inner else { break };
            match (entry.name(), entry.tag()) {
                (Some(name), _) => return format!("{before}{name}{after}"),
                (_, gimli::DW_TAG_const_type) => before += "const ",
                (_, gimli::DW_TAG_pointer_type) => after.insert(0, '*'),
                (_, gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type) => {
                    after.insert(0, '&')
                }
                (_, gimli::DW_TAG_array_type) => {
                    let length = |length: Option<u64>| {
                        length.map_or("[]".into(), |length| format!("[{length}]"))
                    };
                    after.extend(dimensions(&entry).into_iter().map(length));
                }
                (
                    _,
                    gimli::DW_TAG_volatile_type
                    | gimli::DW_TAG_restrict_type
                    | gimli::DW_TAG_atomic_type,
                ) => {}
                (_, gimli::DW_TAG_subroutine_type) => return format!("function{after}"),
                _ => return format!("{before}{{…}}{after}"),
            }
            inner = Self::of(&entry);
        }
        format!("{before}void{after}")
    }
}

fn encoding(entry: &Entry) -> Option<gimli::DwAte> {
    match entry.own(gimli::DW_AT_encoding)? {
        Value::Encoding(encoding) => Some(encoding),
        _ => None,
    }
}

fn enumeration(entry: &Entry) -> Shape {
    let named = |enumerator: &Entry| match enumerator.own(gimli::DW_AT_const_value)? {
        Value::Sdata(value) => Some((value as u64, enumerator.name()?)),
        value => Some((value.udata_value()?, enumerator.name()?)),
    };
    let base = Type::of(entry).and_then(|of_type| encoding(&of_type.bare()?.entry));
    let signed = matches!(base, Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char));
    Shape::Enum { signed, names: entry.children().iter().filter_map(named).collect() }
}

fn dimensions(array: &Entry) -> Vec<Option<u64>> {
    let length = |subrange: &Entry| {
        subrange
            .number(gimli::DW_AT_count)
            .or(subrange.number(gimli::DW_AT_upper_bound).and_then(|bound| bound.checked_add(1)))
    };
    array
        .children()
        .iter()
        .filter(|child| child.tag() == gimli::DW_TAG_subrange_type)
        .map(length)
        .collect()
}

fn member<'a>(entry: &Entry<'a>, base: u64) -> Option<Member<'a>> {
    let is_member = matches!(entry.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance);
    let of_type =
        Type::of(entry).filter(|_| is_member && entry.own(gimli::DW_AT_declaration).is_none())?;
    // A virtual base has an expression here, and no fixed place.
    let bytes = entry
        .own(gimli::DW_AT_data_member_location)
        .map_or(Some(0), |location| location.udata_value())?;
    let bits = entry.number(gimli::DW_AT_bit_size);
    let within = match entry.number(gimli::DW_AT_bit_offset).zip(bits) {
        // The older form counts from the highest bit.
        Some((above, bits)) => {
            let size = entry.number(gimli::DW_AT_byte_size).or_else(|| of_type.size())?;
            size.checked_mul(8)?.checked_sub(above)?.checked_sub(bits)?
        }
        None => entry.number(gimli::DW_AT_data_bit_offset).unwrap_or(0),
    };
    let bit_offset = bytes.checked_mul(8)?.checked_add(within)?.checked_add(base)?;
    Some(Member { name: entry.name().unwrap_or_default(), of_type, bit_offset, bits })
}
