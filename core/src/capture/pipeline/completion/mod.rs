//! Completing a stack that goes on past its copy, from the live process.
//!
//! The far part of a stack can only be read a moment before or after the sample, when it may be
//! another. A false caller is worse than a cut stack, so all of this must hold:
//!
//! - two looks close around the sample give the same callers;
//! - enough nearby looks show no brief change of them, nor has any lately, since a briefer one might have been missed;
//! - the thread's last samples were as deep, so that the looks saw live frames and not old ones;
//! - the far part joins the last frame of the copy.
//!
//! A goroutine that waits for C code is such a far part too. It does not touch the copy, so only the
//! first two apply.

mod look;
mod watcher;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use self::look::{Look, little_endian};
use self::watcher::LONGEST_STACK;
pub(super) use self::watcher::Watcher;
use crate::arch::{Architecture, Host};
use crate::event::Sample;
use crate::process::AddressSpace;
use crate::unwind::{Cut, Unwinder};

/// The two looks lie within this, so callers that last a millisecond cannot slip between them.
const LONGEST_GAP: u64 = 900_000;
/// Looks this far from the sample are searched for changes that last no more than so many looks.
const NEARBY: u64 = 25_000_000;
const BRIEF_CHANGE: usize = 2;
const FEWEST_LOOKS: usize = 40;
/// What a smaller frame leaves behind is soon overwritten.
const SMALL_FRAME: u64 = 4096;
/// A few cut stacks, as at a program's start, are not worth the looks: it takes 20 in a row, or one
/// in 30 for long.
const NEED_OF_CUT: u32 = 32;
const NEED_TO_WATCH: u32 = 20 * NEED_OF_CUT;
/// A goroutine's stack lies in the heap, so nothing shows where it ends.
const LONGEST_GOROUTINE: u64 = 32 << 10;
const REMEMBERED_THREADS: usize = 256;
/// Higher bits of a return address may hold a signature.
const ADDRESS_BITS: u64 = (1 << 48) - 1;

/// An address on the stack, and the word there.
type Slot = (u64, u64);

/// What is remembered of a thread.
#[derive(Clone, Copy, Default)]
struct History {
    tid: i32,
    /// The stack pointers of its last three samples.
    depths: [u64; 3],
    /// It grows with each cut stack, and shrinks with each whole one.
    need: u32,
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
        let sp = registers.get(Host::PERF_NUMBERS[usize::from(Host::STACK_POINTER)]).unwrap_or(0);
        let goroutine = unwinder.waiting_goroutine().filter(|_| cut == Some(Cut::OtherStack));
        let is_cut = goroutine.is_some()
            || (matches!(cut, Some(Cut::CopyEnded | Cut::CopyStopped)) && !sample.stack.is_empty());
        let History { depths, need, .. } = self.remember(sample.origin.tid, sp, is_cut);
        if !is_cut || need < NEED_TO_WATCH {
            return false;
        }
        let _phase = tracing::info_span!("record.complete").entered();
        let width = if registers.abi == 1 { 4 } else { 8 };
        let mut case = Case { unwinder, sample, space, sp, width, goroutine };
        let is_complete = self.judge(&mut case, depths) == Some(true);
        if is_complete {
            std::mem::swap(chain, &mut self.chain);
        }
        is_complete
    }

    fn remember(&mut self, tid: i32, sp: u64, is_cut: bool) -> History {
        let history = &mut self.histories[tid as usize % REMEMBERED_THREADS];
        if history.tid != tid {
            *history = History { tid, ..History::default() };
        }
        history.depths = [sp, history.depths[0], history.depths[1]];
        history.need = match is_cut {
            true => (history.need + NEED_OF_CUT).min(10 * NEED_TO_WATCH),
            false => history.need.saturating_sub(1),
        };
        *history
    }

    fn judge(&mut self, case: &mut Case, depths: [u64; 3]) -> Option<bool> {
        let (tid, time, end) =
            (case.sample.origin.tid, case.sample.origin.time, case.end_of_copy());
        let nearby = time.saturating_sub(NEARBY)..time.saturating_add(NEARBY);
        let (start, longest) = case
            .goroutine
            .as_ref()
            .map_or((case.sp, LONGEST_STACK), |switch| (switch.start, LONGEST_GOROUTINE));
        let looks = self.watcher.watch(tid, start, longest, nearby);
        let before = &looks[looks.partition_point(|look| look.ended <= time).checked_sub(1)?];
        let slots = case.unwind_with(before, &mut self.chain);
        let addresses = slots.as_ref().map(|slots| slots.iter().map(|(address, _)| *address));
        self.watcher.learn(tid, end, addresses.filter(|_| case.goroutine.is_none()));
        let slots = slots?;

        let agrees = |look: &Arc<Look>| case.shows(look, &slots);
        // The runtime reuses the place of the switch between two calls, which changes no caller.
        let of_callers: Vec<_> = (slots.iter().copied())
            .filter(|(at, _)| !case.goroutine.as_ref().is_some_and(|switch| switch.contains(at)))
            .collect();
        let keeps_callers = |look: &Arc<Look>| case.shows(look, &of_callers);
        let flickers = flickers(&looks.iter().map(keeps_callers).collect::<Vec<_>>());
        let place = of_callers.first().map_or(end, |(address, _)| *address);
        if self.watcher.is_restless(tid, place, time, flickers) {
            return Some(false);
        }
        let after = looks.iter().position(|look| look.began >= time)?;
        let around = &looks[looks.partition_point(|look| look.began < before.began)..=after];
        let stays_deep = depths.iter().all(|sp| *sp < end && case.sp.abs_diff(*sp) < 1 << 22);
        Some(
            looks[after].ended - before.began <= LONGEST_GAP
                && around.iter().all(agrees)
                && would_show_flicker(&looks, around)
                && (case.goroutine.is_some()
                    || stays_deep && case.joins(&self.chain, &slots, around)?),
        )
    }
}

/// Looks at a thread that waits for a CPU show nothing, so enough must have seen it run, unless it
/// left its stack alone `around` the sample.
fn would_show_flicker(looks: &[Arc<Look>], around: &[Arc<Look>]) -> bool {
    let changes = |looks: &[Arc<Look>]| looks.iter().filter(|look| look.has_changed).count();
    looks.len() >= FEWEST_LOOKS
        && (changes(looks) >= FEWEST_LOOKS / 2 || changes(&around[1..]) == 0)
}

/// Whether the callers were gone and back within a few looks.
fn flickers(agreements: &[bool]) -> bool {
    let runs: Vec<_> = agreements.chunk_by(|one, next| one == next).collect();
    let mut between = runs.iter().take(runs.len().saturating_sub(1)).skip(1);
    between.any(|run| !run[0] && run.len() <= BRIEF_CHANGE)
}

/// A sample whose stack is cut.
struct Case<'a> {
    unwinder: &'a mut Unwinder,
    sample: &'a Sample<'a>,
    space: &'a AddressSpace,
    sp: u64,
    /// The bytes of a word.
    width: usize,
    /// Where its callers are, if that is on the stack of a goroutine.
    goroutine: Option<Range<u64>>,
}

impl Case<'_> {
    fn end_of_copy(&self) -> u64 {
        self.sp.saturating_add(self.sample.stack.len() as u64)
    }

    /// Unwinds it into `chain`. If that makes it whole, returns the words taken from `look`.
    fn unwind_with(&mut self, look: &Look, chain: &mut Vec<u64>) -> Option<Vec<Slot>> {
        let slots = RefCell::new(Vec::new());
        let far = |address| {
            look.word(address, self.width).inspect(|word| slots.borrow_mut().push((address, *word)))
        };
        chain.clear();
        let cut = self.unwinder.unwind_further(self.sample, &far, self.space, chain);
        cut.is_none().then(|| slots.into_inner())
    }

    fn shows(&self, look: &Look, slots: &[Slot]) -> bool {
        slots.iter().all(|(address, word)| look.word(*address, self.width) == Some(*word))
    }

    /// Whether the first caller in the far part calls the copy's last function. Where its
    /// instruction does not tell, the `looks` must hold the copy's last return addresses too.
    fn joins(&mut self, chain: &[u64], slots: &[Slot], looks: &[Arc<Look>]) -> Option<bool> {
        let in_chain = |word: u64| chain.iter().position(|entry| *entry == word & ADDRESS_BITS);
        let (address, caller) =
            slots.iter().find_map(|(at, word)| Some((*at, in_chain(*word)?)))?;
        let callee = *chain.get(caller.checked_sub(1)?)?;
        let is_called = self.unwinder.calls(self.sample, self.space, chain[caller], callee);
        if is_called == Some(true) {
            return is_called;
        }
        let words = self.sample.stack.chunks_exact(self.width).map(little_endian).enumerate();
        let mut slots =
            words.rev().map(|(index, word)| (self.sp + (index * self.width) as u64, word));
        let mut slot_of = |entry: &u64| slots.find(|(_, word)| word & ADDRESS_BITS == *entry);
        let last: Vec<_> = chain[..caller].iter().rev().take(2).map_while(&mut slot_of).collect();
        // A call of another function may have gone on by a jump.
        let is_large = address.saturating_sub(last.first()?.0) > SMALL_FRAME;
        let is_plausible = !(is_called == Some(false) && is_large);
        Some(is_plausible && looks.iter().all(|look| self.shows(look, &last)))
    }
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
