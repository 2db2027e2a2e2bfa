//! Loops whose one slow instruction is known, for measuring skid.

use std::io;
use std::ops::Range;

use memmap2::MmapMut;

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod host;

/// How many no-ops of four bytes follow the slow instruction.
const FOLLOWERS: u64 = 32;
/// More than the caches of one core hold.
const CHASE_BYTES: usize = 64 << 20;
const CACHE_LINE: usize = 64;
/// Less than a huge page, so that each page faults.
const FAULT_BYTES: usize = 1 << 20;
const PAGE: usize = 4096;
const ROUNDS: u64 = 20_000;

/// The slow instruction of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    /// A division.
    Division,
    /// An atomic addition.
    LockedAdd,
    /// A load that misses the caches.
    CacheMiss,
    /// A jump that is taken at random, over one no-op.
    BranchMiss,
    /// A store to a fresh page.
    PageFault,
}

/// Where a loop lies in this process.
#[derive(Clone, Debug)]
pub struct Landmarks {
    whole: Range<u64>,
    culprit: u64,
    first_follower: u64,
}

impl Landmarks {
    /// The distance that stands for itself and all greater ones.
    pub const FAR: u64 = FOLLOWERS + 1;

    /// How many instructions after the culprit `address` lies; `None` outside the loop.
    pub fn distance(&self, address: u64) -> Option<u64> {
        let after = address.checked_sub(self.first_follower).map(|bytes| 1 + bytes / 4);
        let distance = after.map_or(Self::FAR, |distance| distance.min(Self::FAR));
        self.whole.contains(&address).then_some(if address == self.culprit { 0 } else { distance })
    }
}

/// A loop with the memory that it works on.
pub struct SlowLoop {
    culprit: Culprit,
    memory: MmapMut,
    state: u64,
}

impl SlowLoop {
    /// Prepares its memory.
    pub fn new(culprit: Culprit) -> io::Result<Self> {
        let chases = culprit == Culprit::CacheMiss;
        let mut memory = MmapMut::map_anon(if chases { CHASE_BYTES } else { PAGE })?;
        let lines = memory.len() / CACHE_LINE;
        for (index, line) in memory.chunks_exact_mut(CACHE_LINE).enumerate() {
            // A linear congruence of full period: one cycle through all lines, without a stride.
            let next = (index * 1_664_525 + 1_013_904_223) % lines;
            line[..8].copy_from_slice(&(next * CACHE_LINE).to_ne_bytes());
        }
        Ok(Self { culprit, memory, state: u64::from(!chases) })
    }

    /// Runs for a few milliseconds at most.
    pub fn run(&mut self) -> io::Result<Landmarks> {
        if self.culprit == Culprit::PageFault {
            self.memory = MmapMut::map_anon(FAULT_BYTES)?;
        }
        let memory = self.memory.as_mut_ptr();
        let pages = (FAULT_BYTES / PAGE) as u64;
        // SAFETY: `new` has laid out `memory` for this culprit, and `state` is what the last run left.
        unsafe { host::run(self.culprit, memory, pages, &mut self.state) }
    }
}
