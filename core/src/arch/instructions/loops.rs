//! Loops whose one slow instruction is known, for measuring skid.

use std::io;
use std::ops::Range;

use memmap2::MmapMut;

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

/// Runs `before`, the culprit and the no-ops `rounds` times, with `state` in rax and `memory` in
/// rsi. The instructions may change rax, rdx and rsi.
macro_rules! run_loop {
    ($before:literal, $culprit:literal, $rounds:expr, $state:expr, $memory:expr) => {{
        let (start, culprit, first_follower, end);
        std::arch::asm!(
            "2:", $before,
            "3:", $culprit,
            "4:", ".rept {followers}", ".byte 0x0f, 0x1f, 0x40, 0x00", ".endr",
            "dec rcx", "jnz 2b",
            "5:", "lea r8, [rip + 2b]", "lea r9, [rip + 3b]",
            "lea r10, [rip + 4b]", "lea r11, [rip + 5b]",
            followers = const FOLLOWERS,
            inout("rcx") $rounds => _, inout("rax") $state, inout("rsi") $memory => _,
            inout("rdi") 7_u64 => _, out("rdx") _,
            out("r8") start, out("r9") culprit, out("r10") first_follower, out("r11") end,
            options(nostack),
        );
        Landmarks { whole: start..end, culprit, first_follower }
    }};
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
        let (memory, pages) = (self.memory.as_mut_ptr(), (FAULT_BYTES / PAGE) as u64);
        // SAFETY: each loop declares the registers that it changes, and stays inside `memory`: the
        // chase follows the offsets that `new` wrote, from 0 on, and the stores reach one byte of
        // each page. The division cannot overflow, since rdx is less than the divisor.
        Ok(unsafe {
            match self.culprit {
                Culprit::Division => {
                    run_loop!("bts rax, 62; mov edx, 2", "div rdi", ROUNDS, self.state, memory)
                }
                Culprit::LockedAdd => {
                    run_loop!("", "lock add [rsi], rdi", ROUNDS, self.state, memory)
                }
                Culprit::CacheMiss => {
                    run_loop!("", "mov rax, [rsi + rax]", ROUNDS, self.state, memory)
                }
                Culprit::BranchMiss => run_loop!(
                    "imul rax, rax, 1664525; add rax, 1013904223; bt rax, 40",
                    "jc 4f + 4",
                    ROUNDS,
                    self.state,
                    memory
                ),
                Culprit::PageFault => {
                    run_loop!("add rsi, 4096", "mov [rsi - 4096], al", pages, self.state, memory)
                }
            }
        })
    }
}
