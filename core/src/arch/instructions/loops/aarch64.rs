//! The loops, on 64-bit Arm.

use std::io;

use super::{Culprit, FOLLOWERS, Landmarks, ROUNDS};

/// Runs `before`, the culprit and the no-ops `rounds` times, with `state` in x0 and `memory` in
/// x1. The instructions may change x0 to x2.
macro_rules! run_loop {
    ($before:literal, $culprit:literal, $rounds:expr, $state:expr, $memory:expr) => {{
        let (start, culprit, first_follower, end);
        std::arch::asm!(
            "2:", $before,
            "3:", $culprit,
            "4:", ".rept {followers}", "nop", ".endr",
            "subs x4, x4, #1", "b.ne 2b",
            "5:", "adr x8, 2b", "adr x9, 3b", "adr x10, 4b", "adr x11, 5b",
            followers = const FOLLOWERS,
            inout("x4") $rounds => _, inout("x0") $state, inout("x1") $memory => _,
            out("x2") _, in("x3") 6_364_136_223_846_793_005_u64,
            out("x8") start, out("x9") culprit, out("x10") first_follower, out("x11") end,
            options(nostack),
        );
        Landmarks { whole: start..end, culprit, first_follower }
    }};
}

/// # Safety
/// `memory` has `pages` pages for a page fault, and else at least one. For a cache miss, `state` is
/// the offset of one of its words, each of which that is reached holds the offset of another.
pub(super) unsafe fn run(
    culprit: Culprit,
    memory: *mut u8,
    pages: u64,
    state: &mut u64,
) -> io::Result<Landmarks> {
    if culprit == Culprit::LockedAdd && !std::arch::is_aarch64_feature_detected!("lse") {
        return Err(io::Error::other("this CPU has no single instruction for an atomic addition"));
    }
    // SAFETY: each loop declares the registers that it changes, and stays inside `memory`: the chase
    // follows its offsets, and the stores reach one byte of each page.
    Ok(unsafe {
        match culprit {
            Culprit::Division => run_loop!(
                "orr x0, x0, #1 << 62\n mov x2, #7",
                "udiv x0, x0, x2",
                ROUNDS,
                *state,
                memory
            ),
            // `ldaddal x3, x2, [x1]`, which the assembler takes only for a newer CPU.
            Culprit::LockedAdd => run_loop!("", ".inst 0xf8e30022", ROUNDS, *state, memory),
            Culprit::CacheMiss => run_loop!("", "ldr x0, [x1, x0]", ROUNDS, *state, memory),
            Culprit::BranchMiss => {
                run_loop!("madd x0, x0, x3, x3", "tbnz x0, #40, 4f + 4", ROUNDS, *state, memory)
            }
            Culprit::PageFault => {
                run_loop!("mov x2, x1\n add x1, x1, #4096", "strb w0, [x2]", pages, *state, memory)
            }
        }
    })
}
