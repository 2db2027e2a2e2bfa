//! A sample's call chain, and the frames that it stands for.

use std::ops::ControlFlow;

use crate::address::{CodeAddress, FileOffset, RuntimeAddress};
use crate::event::{CpuMode, Sample, Words, context};
use crate::unwind::Cut;

/// A sampled address, and the call chain that goes with it.
#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub mode: CpuMode,
    pub ip: u64,
    pub entries: Words<'a>,
    pub cut: Option<Cut>,
}

impl<'a> Chain<'a> {
    #[inline]
    pub fn new(sample: &Sample, entries: Words<'a>, cut: Option<Cut>) -> Self {
        Self { mode: sample.mode, ip: sample.ip, entries, cut }
    }

    /// Why it is cut, which a recorder tells in the last entry.
    #[inline]
    pub fn marked_cut(&self) -> Option<Cut> {
        let last = self.entries.get(self.entries.len().wrapping_sub(1));
        let mark = last.filter(|last| marks_cut(*last));
        mark.map(|mark| Cut::from_offset(FileOffset(mark - Cut::MAPPING_START))).or(self.cut)
    }

    /// All that decides the callers, given the mappings: two numbers, and the entries' bytes. Most
    /// chains differ from an earlier one only in the sampled address, so that is left out if it can be.
    #[inline]
    pub fn identity(&self) -> ([u64; 2], &'a [u8]) {
        let Self { mode, ip, entries, cut } = *self;
        let starts_with_ip = entries.get(0).is_some_and(|marker| mode_after(marker) == Some(mode))
            && entries.get(1).is_some_and(|first| mode_after(first).is_none() && !marks_cut(first));
        let header = cut.map_or(0, |cut| cut as u64 + 1) << 16
            | (mode as u64) << 8
            | (entries.order() as u64) << 1
            | u64::from(starts_with_ip);
        match starts_with_ip {
            true => ([header, 0], &entries.as_bytes()[2 * size_of::<u64>()..]),
            false => ([header, ip], entries.as_bytes()),
        }
    }

    /// Visits the frames below the sampled address, innermost first.
    #[inline(always)]
    pub fn visit_callers<T>(
        &self,
        mut visit: impl FnMut(CpuMode, CodeAddress) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let mut mode = self.mode;
        let mut entries = self.entries.iter();
        let mut is_first = true;
        // The first frame after a marker was interrupted; the others are calls.
        'contexts: while let Some(entry) = entries.next() {
            match mode_after(entry) {
                // What follows that marker is a cookie, whose frames never came.
                Some(CpuMode::Unknown) => break,
                Some(next) => {
                    mode = next;
                    continue;
                }
                None => {}
            }
            // A chain repeats the sampled address, or with precise events one that skidded from it.
            let repeats_ip =
                std::mem::take(&mut is_first) && (entry == self.ip || mode == self.mode);
            if marks_cut(entry) {
                visit(mode, CodeAddress::Return(RuntimeAddress(entry)))?;
            } else if !repeats_ip && entry != 0 {
                visit(mode, CodeAddress::Sampled(RuntimeAddress(entry)))?;
            }
            for entry in entries.by_ref() {
                if entry.wrapping_sub(1) < context::FIRST_MARKER - 1 {
                    visit(mode, CodeAddress::Return(RuntimeAddress(entry)))?;
                    continue;
                }
                match mode_after(entry) {
                    Some(CpuMode::Unknown) => break 'contexts,
                    Some(next) => {
                        mode = next;
                        continue 'contexts;
                    }
                    None => {}
                }
            }
        }
        ControlFlow::Continue(())
    }
}

/// Whose frames follow an entry; `None` if it is an address.
#[inline]
fn mode_after(entry: u64) -> Option<CpuMode> {
    match entry {
        context::KERNEL => Some(CpuMode::Kernel),
        context::USER => Some(CpuMode::User),
        context::USER_DEFERRED => Some(CpuMode::Unknown),
        context::FIRST_MARKER.. => Some(CpuMode::Hypervisor),
        _ => None,
    }
}

#[inline]
fn marks_cut(entry: u64) -> bool {
    entry.wrapping_sub(Cut::MAPPING_START) < Cut::MAPPING_LENGTH
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn chains_of_one_identity_have_the_same_callers(pair in [chain(), chain()]) {
            let [first, second] = pair.map(|(mode, ip, entries)| {
                let sample = Sample { mode, ip, ..Sample::default() };
                let (chain, mut callers) = (Chain::new(&sample, Words::of(&entries), None), vec![]);
                let _ = chain.visit_callers(|mode, address| {
                    callers.push((mode, address));
                    ControlFlow::<()>::Continue(())
                });
                let (header, bytes) = chain.identity();
                ((header, bytes.to_vec()), callers)
            });
            prop_assert!(first.0 != second.0 || first.1 == second.1);
        }
    }

    fn chain() -> impl Strategy<Value = (CpuMode, u64, Vec<u64>)> {
        use prop::sample::select;
        let entry = select(&[1, 2, context::USER, context::KERNEL, Cut::MAPPING_START][..]);
        let mode = select(&[CpuMode::User, CpuMode::Kernel][..]);
        (mode, 1..3_u64, prop::collection::vec(entry, 0..4))
    }
}
