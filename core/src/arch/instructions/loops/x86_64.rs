//! The loops, on x86-64.

use std::io;

use super::{Culprit, FOLLOWERS, Landmarks, ROUNDS};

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

/// # Safety
/// `memory` has `pages` pages for a page fault, and else at least one. For a cache miss, `state` is
/// the offset of one of its words, each of which that is reached holds the offset of another.
pub(super) unsafe fn run(
    culprit: Culprit,
    memory: *mut u8,
    pages: u64,
    state: &mut u64,
) -> io::Result<Landmarks> {
    // SAFETY: each loop declares the registers that it changes, and stays inside `memory`: the
    // chase follows the offsets that `new` wrote, from 0 on, and the stores reach one byte of
    // each page. The division cannot overflow, since rdx is less than the divisor.
    Ok(unsafe {
        match culprit {
            Culprit::Division => {
                run_loop!("bts rax, 62; mov edx, 2", "div rdi", ROUNDS, *state, memory)
            }
            Culprit::LockedAdd => {
                run_loop!("", "lock add [rsi], rdi", ROUNDS, *state, memory)
            }
            Culprit::CacheMiss => {
                run_loop!("", "mov rax, [rsi + rax]", ROUNDS, *state, memory)
            }
            Culprit::BranchMiss => run_loop!(
                "imul rax, rax, 1664525; add rax, 1013904223; bt rax, 40",
                "jc 4f + 4",
                ROUNDS,
                *state,
                memory
            ),
            Culprit::PageFault => {
                run_loop!("add rsi, 4096", "mov [rsi - 4096], al", pages, *state, memory)
            }
        }
    })
}
