//! The events of a heap recording.
//!
//! A file has samples of two: each picked allocation, and each end of such a block. The loader
//! works out the others from these, so a recording that was cut short has them too.

use super::{Attr, EventType, Sample};

/// `heap` in ASCII, which is far above the number of any of the kernel's units.
const HEAP: EventType = EventType(0x6865_6170);

/// How a recorder's warning begins that tells of allocations which it could not see.
pub(crate) const UNSEEN_HEAP: &str = "--heap cannot see";

/// In the samples of each, `address` numbers the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HeapEvent {
    /// `weight` is the block's size, and `period` the bytes that it stands for. That is zero for a
    /// block from before the recording's start, which counts only as live.
    Allocated,
    Peak,
    Leaked,
    /// `weight` is a [`Release`].
    Freed,
}

impl HeapEvent {
    pub const ALL: [Self; 4] = [Self::Allocated, Self::Peak, Self::Leaked, Self::Freed];

    #[inline]
    pub fn of(attr: &Attr) -> Option<Self> {
        Self::ALL.get(attr.config as usize).copied().filter(|_| attr.kind == HEAP)
    }

    /// Whether it is of a heap, and has no picks of its own.
    pub fn follows_from_another(attr: &Attr) -> bool {
        Self::of(attr).is_some_and(|event| event != Self::Allocated)
    }

    pub fn name(self) -> &'static str {
        ["heap-allocated", "heap-peak", "heap-leaked", "heap-freed"][self as usize]
    }

    /// Its period is the mean distance between picks.
    pub fn attr(self, interval: u64) -> Attr {
        let sample_period = if self == Self::Freed { 1 } else { interval };
        Attr { kind: HEAP, config: self as u64, sample_period, ..Attr::default() }
    }
}

/// How blocks came to their end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Release {
    Freed,
    /// It was freed before its thread allocated anything else.
    ShortLived,
    /// All of the process's, which has ended.
    Exit,
    /// All of the process's, which runs another program.
    Exec,
}

impl Release {
    pub fn of(sample: &Sample) -> Option<Self> {
        [Self::Freed, Self::ShortLived, Self::Exit, Self::Exec].get(sample.weight as usize).copied()
    }
}

/// A picked block. It stands for the inverse of its chance of being picked, so that sums are
/// unbiased whatever the sizes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick {
    size: u64,
    chance: f64,
}

impl Pick {
    pub fn new(size: u64, interval: u64) -> Self {
        let chance = match interval {
            0 | 1 => 1.0,
            _ => -(-(size as f64 + 1.0) / interval as f64).exp_m1(),
        };
        Self { size, chance }
    }

    pub fn allocations(self) -> f64 {
        1.0 / self.chance
    }

    pub fn bytes(self) -> u64 {
        (self.size as f64 / self.chance).round() as u64
    }

    /// What it adds to the variance of a sum of bytes.
    pub fn variance(self) -> f64 {
        (self.size as f64 / self.chance).powi(2) * (1.0 - self.chance)
    }
}
