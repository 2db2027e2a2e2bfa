//! What the kernel fetches at a hit, and where it puts it.
//!
//! All sites of one event must have the same fields. So the fields are anonymous slots, as many
//! of each kind as the neediest site has use for, and the first says which site was hit.
//!
//! The kernel does not say when the read of a number faults, but it does for a string. So each
//! read through a pointer has a witness: the string that begins at its last byte.

use serde::{Deserialize, Serialize};

use super::reading::{Reading, Snapshot, TEXT_BYTES};
use super::site::Contents;
use super::term::Term;
use super::{Probe, Site};
use crate::arch::probing::{FRAME_POINTER, INSTRUCTION_POINTER, REGISTERS, STACK_POINTER};
use crate::event::little_endian;

/// The kernel's limit on the text of one argument.
const MAX_ARGUMENT_BYTES: usize = 63;
const SITE_FIELD_BYTES: usize = 4;

/// Strings come first: on some kernels a number that faults misplaces the strings after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Slot {
    String,
    Bytes,
    Number(u8),
}

impl Slot {
    fn for_input(input: &Term) -> Self {
        Self::Number(if let Term::Load(size, _) = input { *size } else { 8 })
    }

    fn type_name(self) -> String {
        match self {
            Self::String => "string".into(),
            Self::Bytes => format!("x64[{}]", TEXT_BYTES / 8),
            Self::Number(size) => format!("x{}", 8 * size),
        }
    }

    fn size(self) -> usize {
        match self {
            Self::String => 4,
            Self::Bytes => TEXT_BYTES,
            Self::Number(size) => size.into(),
        }
    }
}

/// A kind of slot, and what fills it: the number itself, or the address of the text.
type Fetch = (Slot, Term);

/// The fetches of one site, each with its offset from the field that names the site.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fetches(Vec<(Fetch, usize)>);

/// A probe in the kernel's terms.
pub(super) struct Layout {
    /// For each site: its arguments as tracefs takes them, what it says, and from which fields.
    pub sites: Vec<(String, Contents, Fetches)>,
    pub strings: usize,
}

impl Layout {
    pub fn of(probe: &Probe) -> Self {
        let planned: Vec<_> = probe.sites.iter().map(|site| Planner::plan(probe, site)).collect();
        let mut slots = Vec::new();
        for kind in [Slot::String, Slot::Bytes].into_iter().chain([8, 4, 2, 1].map(Slot::Number)) {
            let count = |wanted: &[(Fetch, String)]| {
                wanted.iter().filter(|fetch| fetch.0.0 == kind).count()
            };
            slots.extend(vec![
                kind;
                planned.iter().map(|(_, wanted)| count(wanted)).max().unwrap_or(0)
            ]);
        }
        let fill = |(number, (contents, mut wanted)): (usize, (Contents, Vec<(Fetch, String)>))| {
            let mut text = format!("site=\\{number}:u32");
            let mut fetches = Vec::new();
            let mut offset = SITE_FIELD_BYTES;
            for (index, slot) in slots.iter().enumerate() {
                let used =
                    wanted.iter().position(|fetch| fetch.0.0 == *slot).map(|at| wanted.remove(at));
                let idle = if matches!(slot, Slot::Number(_)) { "\\0" } else { "+0(\\0)" };
                let source = used.as_ref().map_or(idle, |(_, source)| source);
                text += &format!(" v{index}={source}:{}", slot.type_name());
                fetches.extend(used.map(|(fetch, _)| (fetch, offset)));
                offset += slot.size();
            }
            (text, contents, Fetches(fetches))
        };
        let strings = slots.iter().filter(|slot| **slot == Slot::String).count();
        Self { sites: planned.into_iter().enumerate().map(fill).collect(), strings }
    }
}

struct Planner<'a> {
    probe: &'a Probe,
    site: &'a Site,
    wanted: Vec<(Fetch, String)>,
}

impl Planner<'_> {
    fn plan(probe: &Probe, site: &Site) -> (Contents, Vec<(Fetch, String)>) {
        let mut planner = Planner { probe, site, wanted: Vec::new() };
        let mut contents = site.contents.clone();
        for reading in &mut contents.readings {
            let before = planner.wanted.len();
            if planner.reading(reading).is_none() {
                planner.wanted.truncate(before);
                *reading = Reading::Absent("kernel-cannot-fetch".into());
            }
        }
        contents.call = contents.call.filter(|call| planner.number(&call.frame).is_some());
        (contents, planner.wanted)
    }

    fn reading(&mut self, reading: &mut Reading) -> Option<()> {
        match reading {
            Reading::Absent(_) => Some(()),
            Reading::Number { term, .. } => {
                *term = self.without_bare_addresses(term)?;
                self.number(term)
            }
            Reading::CString { address, .. } => {
                // The address itself only tells a null pointer from a wild one.
                let _ = self.number(address);
                self.add((Slot::String, address.clone()), self.memory(address)?)
            }
            Reading::Text { address, length } => {
                self.number(length)?;
                let _ = self.number(address);
                self.add((Slot::Bytes, address.clone()), self.memory(address)?)
            }
            Reading::Element { length, value, .. } => self.number(length).and(self.reading(value)),
        }
    }

    /// The kernel reads at a global's address, but does not tell it; its distance is known though.
    fn without_bare_addresses(&self, term: &Term) -> Option<Term> {
        match term {
            Term::Address(_) if self.probe.diverts_return || self.probe.file.is_none() => None,
            Term::Address(address) => Some(
                Term::Register(INSTRUCTION_POINTER)
                    .plus(address.wrapping_sub(self.site.address.0) as i64),
            ),
            _ => Some(term.clone()),
        }
    }

    fn number(&mut self, term: &Term) -> Option<()> {
        for input in term.inputs() {
            self.add((Slot::for_input(input), input.clone()), self.value(input)?)?;
            if let Some(witness) = witness(input) {
                let source = self.memory(&witness)?;
                self.add((Slot::String, witness), source)?;
            }
        }
        Some(())
    }

    fn add(&mut self, fetch: Fetch, source: String) -> Option<()> {
        let fits = source.len() + 1 + fetch.0.type_name().len() <= MAX_ARGUMENT_BYTES;
        if fits && !self.wanted.iter().any(|(known, _)| *known == fetch) {
            self.wanted.push((fetch, source));
        }
        fits.then_some(())
    }

    fn value(&self, term: &Term) -> Option<String> {
        match term {
            Term::Register(number) => Some(format!("%{}", REGISTERS.get(usize::from(*number))?)),
            Term::Constant(value) => Some(format!("\\{value:#x}")),
            Term::Load(_, address) => self.memory(address),
            _ => None,
        }
    }

    fn memory(&self, address: &Term) -> Option<String> {
        match (address.split_offset(), &self.site.anchor) {
            ((Term::Address(address), _), Some((symbol, start))) => {
                Some(format!("@{symbol}{:+}", address.wrapping_sub(*start) as i64))
            }
            // The kernel takes the whole file to lie in memory as the probed page does.
            ((Term::Address(address), _), None) => {
                let distance = address.wrapping_sub(self.site.address.0);
                // Many kernels add an offset in the file twice, so it serves only where it must.
                if self.probe.diverts_return {
                    return Some(format!("@+{}", self.site.offset.0.wrapping_add(distance) as i64));
                }
                let here = self.value(&Term::Register(INSTRUCTION_POINTER))?;
                Some(format!("{:+}({here})", distance as i64))
            }
            ((Term::Load(..8, _), _), _) => None,
            ((base, offset), _) => Some(format!("{offset:+}({})", self.value(base)?)),
        }
    }
}

/// The address of the string that shows whether a load worked, unless it cannot fail.
fn witness(input: &Term) -> Option<Term> {
    let Term::Load(_, address) = input else { return None };
    match address.split_offset() {
        (Term::Register(STACK_POINTER), -128..0x1000)
        | (Term::Register(FRAME_POINTER), -0x1000..0) => None,
        (Term::Address(_), _) => None,
        _ => last_byte(input),
    }
}

fn last_byte(input: &Term) -> Option<Term> {
    let Term::Load(size, address) = input else { return None };
    Some(address.clone().plus(i64::from(*size) - 1))
}

/// The raw data of one hit.
pub(super) struct Fetched<'a> {
    pub raw: &'a [u8],
    /// The offset of the field that names the site.
    pub start: usize,
    pub strings: usize,
    /// Whether a read that faults gives zero, as it does in a program and not in the kernel.
    pub faults_give_zero: bool,
    pub fetches: &'a Fetches,
}

impl Fetched<'_> {
    fn offset(&self, slot: Slot, term: &Term) -> Option<usize> {
        self.fetches
            .0
            .iter()
            .find(|((kind, known), _)| *kind == slot && known == term)
            .map(|fetch| fetch.1)
    }

    fn field(&self, offset: usize, size: usize) -> Option<&[u8]> {
        self.raw.get(self.start.checked_add(offset)?..)?.get(..size)
    }
}

impl Snapshot for Fetched<'_> {
    const LACKING: &'static str = "<fault>";

    fn input(&self, term: &Term) -> Option<u64> {
        let slot = Slot::for_input(term);
        let value = little_endian(self.field(self.offset(slot, term)?, slot.size())?);
        // A witness also fails when no NUL follows for a whole page.
        let is_direct = matches!(term, Term::Load(_, address) if matches!(address.split_offset().0, Term::Register(_)));
        let is_certain = self.faults_give_zero && is_direct && value != 0;
        // Which loads need none depends on the architecture that recorded.
        let witness = last_byte(term).filter(|at| self.offset(Slot::String, at).is_some());
        (is_certain || witness.is_none_or(|at| self.c_string(&at).is_some())).then_some(value)
    }

    fn c_string(&self, address: &Term) -> Option<&[u8]> {
        let extent = |offset| {
            let word = little_endian(self.field(offset, 4)?) as usize;
            Some((word & 0xffff, word >> 16))
        };
        let offset = self.offset(Slot::String, address)?;
        let (start, length) = extent(offset)?;
        // A fault on the way to a string may leave it the room of those that follow.
        let is_last = offset / 4 >= self.strings;
        if !is_last && extent(offset.checked_add(4)?)?.0 == start {
            return None;
        }
        self.raw.get(start..start + length)?.strip_suffix(b"\0")
    }

    /// What cannot be read arrives as zeros.
    fn bytes(&self, address: &Term, length: usize) -> Option<&[u8]> {
        let bytes = self.field(self.offset(Slot::Bytes, address)?, length)?;
        let is_known = matches!(address, Term::Address(_)) || self.number(address).is_some();
        (is_known && bytes.iter().any(|byte| *byte != 0)).then_some(bytes)
    }
}
