//! A sample's call chain, and the frames that it stands for.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use crate::address::{CodeAddress, FileOffset, RuntimeAddress};
use crate::event::{CpuMode, Sample, Words, context};
use crate::unwind::Cut;

/// Random, so that no recording can be made to have two chains of one fingerprint.
static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// A sampled address, and the call chain that goes with it.
#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub mode: CpuMode,
    pub ip: u64,
    pub entries: Words<'a>,
    pub cut: Option<Cut>,
    /// A hash of all that decides the callers, which spares storing and comparing them.
    pub fingerprint: u64,
}

impl<'a> Chain<'a> {
    #[inline]
    pub fn new(sample: &Sample, entries: Words<'a>, cut: Option<Cut>) -> Self {
        let Sample { mode, ip, .. } = *sample;
        let starts_with_ip = entries.get(0).is_some_and(|marker| mode_after(marker) == Some(mode))
            && entries.get(1).is_some_and(|first| mode_after(first).is_none() && !marks_cut(first));
        let mut hasher = SEED.build_hasher();
        if starts_with_ip {
            hasher.write(&entries.as_bytes()[2 * size_of::<u64>()..]);
        } else {
            hasher.write(entries.as_bytes());
            hasher.write_u64(ip);
        }
        let cut_number = cut.map_or(u64::MAX, |cut| cut as u64);
        hasher.write_u64(cut_number << 8 | (mode as u64) << 1 | u64::from(starts_with_ip));
        Self { mode, ip, entries, cut, fingerprint: hasher.finish() }
    }

    /// Keeps only why it is cut, which a recorder tells in the last entry.
    #[inline]
    pub fn without_callers(sample: &Sample, entries: Words<'a>, cut: Option<Cut>) -> Self {
        let mark = entries.get(entries.len().wrapping_sub(1)).filter(|last| marks_cut(*last));
        let marked = mark.map(|mark| Cut::from_offset(FileOffset(mark - Cut::MAPPING_START)));
        Self::new(sample, Words::default(), marked.or(cut))
    }

    /// Appends the frames below the sampled address, innermost first.
    pub fn push_callers(&self, frames: &mut Vec<(CpuMode, CodeAddress)>) {
        let (mut mode, mut starts_context, mut is_first) = (self.mode, true, true);
        // What follows that marker is a cookie, whose frames never came.
        for entry in self.entries.iter().take_while(|entry| *entry != context::USER_DEFERRED) {
            if let Some(next) = mode_after(entry) {
                (mode, starts_context) = (next, true);
                continue;
            }
            // A chain repeats the sampled address, or with precise events one that skidded from it.
            let repeats_ip = is_first && (entry == self.ip || mode == self.mode);
            let address = RuntimeAddress(entry);
            if marks_cut(entry) {
                frames.push((mode, CodeAddress::Return(address)));
            } else if !repeats_ip && entry != 0 {
                let kind = if starts_context { CodeAddress::Sampled } else { CodeAddress::Return };
                frames.push((mode, kind(address)));
            }
            (starts_context, is_first) = (false, false);
        }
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
        fn chains_of_one_fingerprint_have_the_same_callers(pair in [chain(), chain()]) {
            let [first, second] = pair.map(|(mode, ip, entries)| {
                let sample = Sample { mode, ip, ..Sample::default() };
                let (chain, mut callers) = (Chain::new(&sample, Words::of(&entries), None), vec![]);
                chain.push_callers(&mut callers);
                (chain.fingerprint, callers)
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
