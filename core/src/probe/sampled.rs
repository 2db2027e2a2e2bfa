//! Probes made of hardware breakpoints, whose values come from a sample's registers and stack.

use super::description::Encoding;
use super::reading::Snapshot;
use super::term::Term;
use super::{Description, Probe};
use crate::arch::probing::{INSTRUCTION_POINTER, STACK_POINTER};
use crate::arch::{PERF_IP, PERF_NUMBERS};
use crate::event::Sample;
use crate::event::little_endian;

struct Sampled<'a> {
    sample: &'a Sample<'a>,
    /// What loading added to the binary's addresses.
    bias: u64,
}

impl Probe {
    /// How to read its hits if its sites are breakpoints.
    pub(crate) fn described_as_breakpoints(&self) -> Description {
        Description {
            event: self.name.clone(),
            text: self.text.clone(),
            values: self.values.clone(),
            sites: self
                .sites
                .iter()
                .map(|site| (site.contents.clone(), Default::default()))
                .collect(),
            encoding: Encoding::Shown,
        }
    }

    /// The raw data that stands for `sample`, a hit of the breakpoint at one of its sites.
    pub(crate) fn raw_data(&self, site: usize, sample: &Sample) -> Vec<u8> {
        let contents = &self.sites[site].contents;
        let sampled = Sampled { sample, bias: sample.ip.wrapping_sub(self.sites[site].address.0) };
        let frame = contents.call.as_ref().and_then(|call| sampled.number(&call.frame));
        let mut raw =
            [&(site as u32).to_le_bytes()[..], &frame.unwrap_or(0).to_le_bytes()].concat();
        for reading in &contents.readings {
            raw.extend(reading.show(&sampled).bytes().chain([0]));
        }
        // With the four bytes that give its size, it fills whole words.
        raw.resize((raw.len() + 4).next_multiple_of(8) - 4, 0);
        raw
    }
}

impl Sampled<'_> {
    fn stack_from(&self, address: &Term) -> Option<&[u8]> {
        let top = self.input(&Term::Register(STACK_POINTER))?;
        self.sample.stack.get(usize::try_from(self.number(address)?.checked_sub(top)?).ok()?..)
    }
}

impl Snapshot for Sampled<'_> {
    const LACKING: &'static str = "<needs-root>";

    fn input(&self, term: &Term) -> Option<u64> {
        match term {
            Term::Register(INSTRUCTION_POINTER) => self.sample.user_registers?.get(PERF_IP),
            Term::Register(number) => {
                self.sample.user_registers?.get(*PERF_NUMBERS.get(usize::from(*number))?)
            }
            Term::Address(address) => Some(address.wrapping_add(self.bias)),
            Term::Load(size, address) => self.bytes(address, usize::from(*size)).map(little_endian),
            _ => None,
        }
    }

    fn c_string(&self, address: &Term) -> Option<&[u8]> {
        const MAX_BYTES: usize = 4096;
        let rest = self.stack_from(address)?;
        Some(&rest[..rest.iter().take(MAX_BYTES).position(|byte| *byte == 0)?])
    }

    fn bytes(&self, address: &Term, length: usize) -> Option<&[u8]> {
        self.stack_from(address)?.get(..length)
    }
}
