//! The markers that a program carries for tracers, as `sys/sdt.h` writes them.

use super::dwarf::{IN_FLOAT_REGISTER, Place, TOO_COMPLEX};
use super::reading::Shape;
use super::term::{Operator, Term};
use super::values::Object;
use crate::arch::probing;
use crate::binary::Binary;
use crate::event::little_endian;

const MARKER_NOTE: u64 = 3;

pub(super) struct Marker {
    pub provider: String,
    pub name: String,
    pub address: u64,
    pub semaphore: Option<u64>,
    /// Each is a size and an operand of the assembler, such as `-4@8(%rbp)` or `-4@[sp,8]`.
    pub arguments: Vec<String>,
}

pub(super) fn markers(binary: &Binary) -> Vec<Marker> {
    let mut notes = binary.section(".note.stapsdt").map_or(&[][..], |(_, notes)| notes);
    let base = binary.section(".stapsdt.base").map(|(address, _)| address.0);
    let next = || {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let [name, body, kind] = [0, 4, 8].map(|at| little_endian(&header[at..at + 4]));
        let (name, rest) = rest.split_at_checked(name.next_multiple_of(4) as usize)?;
        let (body, rest) = rest.split_at_checked(body.next_multiple_of(4) as usize)?;
        notes = rest;
        Some(marker(body, base).filter(|_| name == b"stapsdt\0" && kind == MARKER_NOTE))
    };
    std::iter::from_fn(next).flatten().collect()
}

fn marker(body: &[u8], base: Option<u64>) -> Option<Marker> {
    let (numbers, texts) = body.split_first_chunk::<24>()?;
    let [address, linked_base, semaphore] = [0, 8, 16].map(|at| little_endian(&numbers[at..]));
    // A prelinker moves the sections, and leaves the notes as they were.
    let moved = base.map_or(0, |base| base.wrapping_sub(linked_base));
    let mut texts = texts.split(|byte| *byte == 0).map(String::from_utf8_lossy);
    Some(Marker {
        provider: texts.next()?.into(),
        name: texts.next()?.into(),
        address: address.wrapping_add(moved),
        semaphore: (semaphore != 0).then(|| semaphore.wrapping_add(moved)),
        arguments: texts.next()?.replace(", ", ",").split_whitespace().map(Into::into).collect(),
    })
}

/// One of a marker's arguments. `symbol` gives the address of a variable.
pub(super) fn argument<'a>(text: &str, symbol: impl Fn(&str) -> Option<u64>) -> Object<'a> {
    let (size, operand) = text.split_once('@').unwrap_or(("8", text));
    let shape = match size {
        _ if size.ends_with('f') => Shape::Float,
        _ if size.starts_with('-') => Shape::Signed,
        _ => Shape::Unsigned,
    };
    let size =
        size.trim_matches(['-', 'f']).parse().ok().filter(|size| matches!(size, 1 | 2 | 4 | 8));
    let is_vector = operand.starts_with("%xmm") || operand.starts_with('v');
    let unknown = if is_vector { IN_FLOAT_REGISTER } else { TOO_COMPLEX };
    let place = size.and_then(|_| place(operand, symbol)).unwrap_or(Place::Absent(unknown));
    Object::bare(place, shape, size.unwrap_or(8))
}

fn place(operand: &str, symbol: impl Fn(&str) -> Option<u64>) -> Option<Place> {
    let register = |name: &str| match probing::register_named(name.trim_start_matches('%'))? {
        (number, 0) => Some(Term::Register(number)),
        (number, shift) => Some(Term::Register(number).with(Operator::ShiftRight, shift)),
    };
    let sum = |text: &str| {
        let mut parts = text.split('+').filter(|part| !part.is_empty());
        parts.try_fold(Term::Constant(0), |sum, part| match part.parse::<i128>() {
            Ok(number) => Some(sum.plus(number as i64)),
            Err(_) => Some(sum.apply(Operator::Add, Term::Address(symbol(part)?))),
        })
    };
    // Arm's assembler has constants without a sign before them, and addresses in brackets.
    if let Some(constant) = operand.strip_prefix('$').or_else(|| {
        (cfg!(target_arch = "aarch64") && operand.parse::<i128>().is_ok()).then_some(operand)
    }) {
        return sum(constant).map(Place::Value);
    }
    if let Some(inside) = operand.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        let (base, offset) = inside.split_once(',').unwrap_or((inside, "0"));
        let offset = offset.trim_start_matches('#').parse().ok()?;
        return Some(Place::Memory(register(base)?.plus(offset)));
    }
    let Some((offset, inside)) = operand.strip_suffix(')').and_then(|rest| rest.split_once('('))
    else {
        return register(operand).map(Place::Value);
    };
    let base = if inside == "%rip" { Term::Constant(0) } else { register(inside)? };
    Some(Place::Memory(sum(offset)?.apply(Operator::Add, base)))
}
