//! Completing a stack that goes on past its copy, from the live process.
//!
//! The far part of a stack can only be read a moment before or after the sample, when it may be
//! another. A false caller is worse than a cut stack, so the last look before the sample is used
//! only with one of three proofs that it still holds:
//!
//! - a [`guard`] on the first return address past the copy has seen no new call;
//! - the look shows the [`same_call`]s as the copy;
//! - the looks around the sample lie close and agree, and no nearby ones show a brief change.
//!
//! A goroutine that waits for C code is such a far part too, with only the last proof.
//!
//! The ptrace sampler needs no proof: it looks while the thread still stands at its sample.

mod cut_sample;
mod guard;
mod look;
mod lookout;
mod same_call;
mod watched;
mod watcher;

use std::sync::Arc;

use self::cut_sample::{CutSample, Slot};
use self::look::Look;
pub(super) use self::lookout::{Expected, Lookout};
pub(super) use self::watcher::Watcher;
use crate::arch::{Architecture, Host};
use crate::event::Sample;
use crate::process::AddressSpace;
use crate::unwind::{Cut, Unwinder};

/// No more of one stack is read.
const LONGEST_STACK: u64 = 4 << 20;
/// A goroutine's stack lies in the heap, so nothing shows where it ends.
const LONGEST_GOROUTINE: u64 = 32 << 10;
/// The two looks lie within this, so callers that last a millisecond cannot slip between them.
const LONGEST_GAP: u64 = 900_000;
/// Looks this far from the sample count as evidence, so it is held back for as long.
pub(super) const NEARBY: u64 = 25_000_000;
/// A change is brief if it lasts no more than so many looks.
const BRIEF_CHANGE: usize = 2;
const FEWEST_LOOKS: usize = 40;
/// A thread whose samples lie closer than this has kept running.
const LONGEST_PAUSE: u64 = 2_500_000;
/// A few cut stacks, as at a program's start, are not worth the looks: it takes 10 in a row, or one
/// in 30 for long.
const NEED_OF_CUT: u32 = 32;
const NEED_TO_WATCH: u32 = 10 * NEED_OF_CUT;
const REMEMBERED_THREADS: usize = 256;
/// Of the places of stacks, and of the large frames of programs.
const MOST_REMEMBERED: usize = 4096;

/// What is remembered of a thread.
#[derive(Clone, Copy, Default)]
struct History {
    tid: i32,
    /// The stack pointers of its last three samples.
    depths: [u64; 3],
    /// It grows with each cut stack, and shrinks with each whole one.
    need: u32,
    last_sample: u64,
    running_since: u64,
}

pub(super) struct Completer {
    watcher: Arc<Watcher>,
    histories: Vec<History>,
    chain: Vec<u64>,
}

impl Completer {
    pub fn new(watcher: Arc<Watcher>) -> Self {
        Self { watcher, histories: vec![History::default(); REMEMBERED_THREADS], chain: Vec::new() }
    }

    /// Takes every sample, with the reason why its `chain` is cut. Replaces that chain and returns
    /// true if the stack can be completed.
    pub fn complete(
        &mut self,
        unwinder: &mut Unwinder,
        sample: &Sample,
        space: &AddressSpace,
        cut: Option<Cut>,
        chain: &mut Vec<u64>,
    ) -> bool {
        let Some(registers) = sample.user_registers else { return false };
        let sp = stack_pointer(sample).unwrap_or(0);
        let goroutine = unwinder.waiting_goroutine().filter(|_| cut == Some(Cut::OtherStack));
        let is_cut = goroutine.is_some()
            || (matches!(cut, Some(Cut::CopyEnded | Cut::CopyStopped)) && !sample.stack.is_empty());
        let history = self.remember(sample, sp, is_cut);
        if history.need >= NEED_TO_WATCH && is_cut {
            self.watcher.alert();
        } else if !(is_cut && self.watcher.is_alert(sample.origin.time)) {
            return false;
        }
        let _phase = tracing::info_span!("record.complete").entered();
        let width = if registers.abi == 1 { 4 } else { 8 };
        let mut case = CutSample { unwinder, sample, space, sp, width, goroutine };
        let is_complete = self.judge(&mut case, chain, &history) == Some(true);
        if is_complete {
            std::mem::swap(chain, &mut self.chain);
        }
        is_complete
    }

    fn remember(&mut self, sample: &Sample, sp: u64, is_cut: bool) -> History {
        let (tid, time) = (sample.origin.tid, sample.origin.time);
        let history = &mut self.histories[tid as usize % REMEMBERED_THREADS];
        if history.tid != tid {
            *history = History { tid, ..History::default() };
        }
        history.depths = [sp, history.depths[0], history.depths[1]];
        history.need = match is_cut {
            true => (history.need + NEED_OF_CUT).min(20 * NEED_TO_WATCH),
            false => history.need.saturating_sub(1),
        };
        if std::mem::replace(&mut history.last_sample, time).abs_diff(time) > LONGEST_PAUSE {
            history.running_since = time;
        }
        *history
    }

    /// Whether the chain that it has made in place of `cut_chain` is sure.
    fn judge(
        &mut self,
        case: &mut CutSample,
        cut_chain: &[u64],
        history: &History,
    ) -> Option<bool> {
        let (tid, time, end) =
            (case.sample.origin.tid, case.sample.origin.time, case.end_of_copy());
        let nearby = time.saturating_sub(NEARBY)..time.saturating_add(NEARBY);
        let (start, longest) = match &case.goroutine {
            Some(switch) => (switch.start, LONGEST_GOROUTINE),
            None => (worth_reading(case.sp..end), LONGEST_STACK),
        };
        let (looks, quiet) = self.watcher.watch(tid, start, longest, nearby);
        let before = looks.partition_point(|look| look.ended <= time).checked_sub(1);
        let exact = looks.iter().position(|look| look.of_sample == Some(time));
        // A later look proves nothing, but shows where the large frames are.
        let unwound = case.unwind_with(looks.get(exact.or(before).unwrap_or(0))?, &mut self.chain);
        if case.goroutine.is_none() {
            self.watcher.learn(tid, end, &unwound);
        }
        // A tracer's looks lie too far apart for the proofs below.
        if looks.iter().any(|look| look.of_sample.is_some()) {
            return Some(exact.is_some() && unwound.is_ok());
        }
        let (before, slots) = (before?, unwound.ok()?);
        let copied =
            cut_chain.iter().zip(&self.chain).take_while(|(cut, whole)| cut == whole).count();
        if case.goroutine.is_none() {
            let is_guarded = quiet.zip(slots.first()).is_some_and(|(quiet, &(first, caller))| {
                quiet.slot == first && quiet.since <= looks[before].began && time <= quiet.until
                    // The kernel writes a handler's return address, which no guard sees.
                    && !case.unwinder.ends_signal(case.space, caller)
            });
            if is_guarded
                || same_call::is_shown(case, &self.chain[..copied], &looks, before, &slots)
            {
                return Some(true);
            }
        }

        if self.is_restless(case, &looks, &slots) {
            return Some(false);
        }
        let after = looks.iter().position(|look| look.began >= time)?;
        let around = &looks[before..=after];
        // Otherwise the looks may have seen frames that were left long before.
        let stays_deep =
            (history.depths.iter()).all(|sp| *sp < end && case.sp.abs_diff(*sp) < LONGEST_STACK);
        let has_run = time.saturating_sub(history.running_since) >= NEARBY / 2;
        Some(
            looks[after].ended - looks[before].began <= LONGEST_GAP
                && around.iter().all(|look| case.shows(look, &slots))
                && would_show_flicker(&looks, around, has_run)
                && (case.goroutine.is_some()
                    || stays_deep && case.joins(&self.chain, copied, &slots, around)?),
        )
    }

    /// Whether the callers in `slots` have lately been gone for just a moment.
    fn is_restless(&self, case: &CutSample, looks: &[Arc<Look>], slots: &[Slot]) -> bool {
        // Go reuses the place of the switch between two calls, which changes no caller.
        let callers: Vec<_> = (slots.iter().copied())
            .filter(|(at, _)| !case.goroutine.as_ref().is_some_and(|switch| switch.contains(at)))
            .collect();
        let agreements: Vec<_> = looks.iter().map(|look| case.shows(look, &callers)).collect();
        let place = callers.first().map_or(case.end_of_copy(), |(address, _)| *address);
        let origin = case.sample.origin;
        self.watcher.is_restless(origin.tid, place, origin.time, flickers(&agreements))
    }
}

fn stack_pointer(sample: &Sample) -> Option<u64> {
    sample.user_registers?.get(Host::PERF_NUMBERS[usize::from(Host::STACK_POINTER)])
}

/// Where looks must begin so as to overlap the outer part of a copy.
fn worth_reading(copied: std::ops::Range<u64>) -> u64 {
    copied.start + (copied.end - copied.start) / 4
}

/// Looks at a thread that waits for a CPU show nothing, so enough must have seen it run, unless it
/// left its stack alone `around` the sample.
fn would_show_flicker(looks: &[Arc<Look>], around: &[Arc<Look>], has_run: bool) -> bool {
    let changes = |looks: &[Arc<Look>]| looks.iter().filter(|look| look.has_changed).count();
    looks.len() >= FEWEST_LOOKS
        && (has_run || changes(looks) >= FEWEST_LOOKS / 2 || changes(&around[1..]) == 0)
}

/// Whether the callers were gone and back within a few looks.
fn flickers(agreements: &[bool]) -> bool {
    let runs: Vec<_> = agreements.chunk_by(|one, next| one == next).collect();
    let mut between = runs.iter().take(runs.len().saturating_sub(1)).skip(1);
    between.any(|run| !run[0] && run.len() <= BRIEF_CHANGE)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_brief_absence_is_a_flicker() {
        let flickers = |text: &str| {
            super::flickers(&text.bytes().map(|look| look == b'X').collect::<Vec<_>>())
        };
        assert_eq!(["XX.XX", "X..X", "...X.X"].map(flickers), [true; 3]);
        assert_eq!(["", "XXXX", ".XXX.", "XX...XX"].map(flickers), [false; 4]);
    }
}
