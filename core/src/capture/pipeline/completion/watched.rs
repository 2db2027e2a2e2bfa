//! One thread whose stack is being watched: what to read of it, and what has been read.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use hashbrown::HashMap;

use super::cut_sample::Slot;
use super::guard::Guard;
use super::look::{Look, PAGE};

/// A look is kept until the samples around it are likely to have been unwound.
const RETENTION: u64 = 800_000_000;
/// A larger frame gets a guard, and its inside is not read again, but for a margin at each end.
pub(super) const LARGE_FRAME: u64 = 64 << 10;
const MARGIN: u64 = 8 << 10;
/// After a guard has seen a call, the samples from before that still need what it knows.
const BETWEEN_GUARDS: u64 = 100_000_000;
/// A guarded stack is looked at only this often, unless a copy has lately ended below that frame.
const BETWEEN_GUARDED_LOOKS: u64 = 10_000_000;
const LATELY: u64 = 50_000_000;
/// A thread is taken to wait once it has had no sample for so long, and for three of its intervals.
const SILENCE: u64 = 20_000_000;

/// A large frame, by its distance from the end of the stack, which is the same in each run of a
/// program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct LargeFrame {
    /// That of its return address.
    depth: u64,
    /// As much of it as is known.
    size: u64,
}

#[derive(Default)]
pub(super) struct WatchedStack {
    /// From the lowest address that is wanted to the end of the stack.
    pub stack: Range<u64>,
    pub program: PathBuf,
    pub large_frames: Vec<LargeFrame>,
    /// Whether those have been guessed or learnt.
    pub knows_frames: bool,
    pub guard: Option<Guard>,
    pub wanted_until: u64,
    /// Places whose callers have changed briefly, and until when they are distrusted.
    pub restless: HashMap<u64, u64>,
    pub looks: VecDeque<Arc<Look>>,
    pub bytes: usize,
    /// When it was last sampled, if that is known, and the shortest time between two samples.
    pub last_sample: Option<(u64, u64)>,
    /// Until when a guard is not enough.
    pub changeable_until: u64,
    /// Whether its sampler looks at it, whenever that has stopped it.
    pub is_traced: bool,
    pub next_stopped_look: u64,
}

impl WatchedStack {
    /// Takes note of what unwinding has read past a copy that ends at `end`, or else has lacked.
    pub fn learn(&mut self, end: u64, unwound: &Result<Vec<Slot>, Option<u64>>) {
        let slots = match unwound {
            Ok(slots) => slots,
            Err(lacking) => {
                if lacking.is_some_and(|at| self.holes().any(|hole| hole.contains(&at))) {
                    self.large_frames.clear();
                }
                return;
            }
        };
        // A shallow sample that comes late must not undo what is known of deeper ones.
        if self
            .large_frames
            .first()
            .is_some_and(|frame| self.stack.end.saturating_sub(frame.depth) < end + LARGE_FRAME)
        {
            return;
        }
        let known = std::mem::take(&mut self.large_frames);
        let mut last = end;
        for &(address, _) in slots.iter().filter(|(address, _)| *address < self.stack.end) {
            if let size @ LARGE_FRAME.. = address.saturating_sub(last) {
                let depth = self.stack.end - address;
                let same = known.iter().find(|frame| frame.depth == depth && last == end);
                // A copy that ends inside the frame shows only a part of its size.
                let size = same.map_or(size, |frame| frame.size.max(size));
                self.large_frames.push(LargeFrame { depth, size });
                self.knows_frames = true;
            }
            last = last.max(address);
        }
    }

    /// Takes the `usual` large frames of its program for its own, once the stack can hold them. A
    /// wrong guess only leaves out a part, until unwinding lacks it.
    pub fn guess(&mut self, usual: &[LargeFrame]) {
        let length = self.stack.end.saturating_sub(self.stack.start);
        if !self.knows_frames && usual.iter().all(|frame| frame.depth + frame.size / 2 < length) {
            (self.large_frames, self.knows_frames) = (usual.to_vec(), true);
        }
    }

    pub fn was_sampled(&mut self, time: u64) {
        let interval = |(last, shortest): (u64, u64)| shortest.min(time.abs_diff(last));
        self.last_sample = Some((time, self.last_sample.map_or(u64::MAX, interval)));
    }

    /// Takes note of a sample whose copy ends at `end`, before the stack does.
    pub fn was_deep(&mut self, time: u64, end: u64) {
        let reach = self.large_frames.first().map(|frame| frame.depth + frame.size);
        if reach.is_none_or(|reach| end < self.stack.end.saturating_sub(reach)) {
            self.changeable_until = time + LATELY;
        }
    }

    pub fn runs(&self, now: u64) -> bool {
        self.last_sample.is_none_or(|(last, interval)| {
            now.saturating_sub(last) < SILENCE.max(interval.saturating_mul(3))
        })
    }

    fn holes(&self) -> impl Iterator<Item = Range<u64>> {
        self.large_frames.iter().map(|frame| {
            let top = self.stack.end.saturating_sub(frame.depth);
            (top.saturating_sub(frame.size) + MARGIN).next_multiple_of(PAGE)
                ..top.saturating_sub(MARGIN) / PAGE * PAGE
        })
    }

    /// The whole pages to read.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        let mut start = self.stack.start / PAGE * PAGE;
        for hole in self.holes() {
            ranges.push(start..hole.start.min(self.stack.end));
            start = start.max(hole.end);
        }
        ranges.push(start..self.stack.end);
        ranges.retain(|range| !range.is_empty());
        ranges
    }

    /// Keeps a guard on the innermost large frame. Returns whether a look is due.
    pub fn keep_watch(&mut self, tid: i32, now: u64) -> bool {
        self.guard.iter_mut().for_each(Guard::check);
        let slot =
            self.large_frames.first().map(|frame| self.stack.end.saturating_sub(frame.depth));
        let slot = slot.filter(|slot| *slot > self.stack.start);
        let is_outdated = |guard: &Guard| match guard.is_set() {
            true => Some(guard.quiet().slot) != slot && guard.quiet().since + BETWEEN_GUARDS < now,
            false => guard.quiet().until + BETWEEN_GUARDS < now,
        };
        if let Some(slot) = slot.filter(|_| self.guard.as_ref().is_none_or(is_outdated)) {
            self.guard = Some(Guard::set(tid, slot));
            return true;
        }
        let is_guarded =
            self.guard.as_ref().is_some_and(Guard::is_set) && self.changeable_until < now;
        let is_fresh = |look: &Arc<Look>| look.began + BETWEEN_GUARDED_LOOKS > now;
        self.runs(now) && !(is_guarded && self.looks.back().is_some_and(is_fresh))
    }

    /// `None` if the thread could not be read.
    pub fn add(&mut self, look: Option<Look>) {
        match look {
            Some(look) => {
                self.bytes += look.own_bytes;
                self.looks.push_back(Arc::new(look));
            }
            None => self.wanted_until = 0,
        }
    }

    /// Returns whether anything is left to do or to keep.
    pub fn forget_old(&mut self, now: u64, allowance: usize) -> bool {
        while let Some(oldest) = self.looks.front()
            && (oldest.ended + RETENTION < now || self.bytes > allowance)
        {
            self.bytes -= oldest.own_bytes;
            self.looks.pop_front();
        }
        if self.wanted_until <= now {
            self.guard.iter_mut().for_each(Guard::lift);
        }
        self.wanted_until > now || !self.looks.is_empty()
    }
}
