//! Samples summed by thread and stack.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::event::{Attr, EventDescription, Unit};
use crate::load::{LocationId, Recording, StackId};
use crate::process::ThreadId;

/// How many samples, and how many events they stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Weight {
    /// The sum of their periods; nanoseconds for the clock events.
    pub period: u64,
    /// The number of samples.
    pub samples: u64,
}

impl std::ops::AddAssign for Weight {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.period = self.period.saturating_add(other.period);
    }
}

impl std::iter::Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        let mut sum = Self::default();
        weights.for_each(|weight| sum += weight);
        sum
    }
}

/// Something other than thread and stack by which samples are kept apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Label {
    /// The CPU.
    Cpu,
    /// The phase of a supervised profiler.
    Phase,
    /// A field of a tracepoint or a probe.
    Field(String),
}

/// What a sample has for a [`Label`], or a row for a sort key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum LabelValue {
    /// Nothing is known.
    Unknown,
    /// A number.
    Number(i64),
    /// A name.
    #[serde(serialize_with = "str::serialize")]
    Text(Arc<str>),
}

impl fmt::Display for LabelValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("?"),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// An index into [`Profile::label_values`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelsId(pub u32);

/// All samples of one event that agree in thread, stack and labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Their thread.
    pub thread: ThreadId,
    /// Their stack, which is never empty.
    pub stack: StackId,
    /// Their labels.
    pub labels: LabelsId,
    /// Their sum.
    pub weight: Weight,
}

/// How often branch stacks showed one branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BranchCount {
    /// The branch instruction.
    pub from: LocationId,
    /// Its target.
    pub to: LocationId,
    /// How often it was taken.
    pub taken: u64,
    /// For how many of those the CPU told whether it had guessed right.
    pub judged: u64,
    /// How often it had not.
    pub mispredicted: u64,
    /// For how many the CPU told the cycles since the previous taken branch.
    pub timed: u64,
    /// The sum of those cycles.
    pub cycles: u64,
}

/// How often branch stacks showed a run of instructions without a taken branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockCount {
    /// Its first instruction, a branch's target.
    pub first: LocationId,
    /// Its last, the next branch that was taken.
    pub last: LocationId,
    /// How often it ran.
    pub runs: u64,
    /// For how many of those the CPU told the cycles.
    pub timed: u64,
    /// The sum of those cycles.
    pub cycles: u64,
}

/// The samples of one event.
#[derive(Clone, Debug, Default)]
pub struct EventProfile {
    /// Its name.
    pub name: String,
    /// What it counted, and how.
    pub attr: Attr,
    /// The sum of all entries.
    pub total: Weight,
    /// How many samples the hardware flagged as being at the instruction that caused them.
    pub exact_samples: u64,
    /// In order of first appearance.
    pub entries: Vec<Entry>,
    /// Empty unless the loader was asked for branches.
    pub branches: Vec<BranchCount>,
    /// Likewise.
    pub blocks: Vec<BlockCount>,
}

impl EventProfile {
    /// What its samples stand for.
    pub fn description(&self) -> EventDescription {
        EventDescription::of(&self.name, &self.attr)
    }

    /// Whether its periods are nanoseconds.
    pub fn counts_time(&self) -> bool {
        self.description().unit() == Unit::Nanoseconds
    }
}

/// A loaded recording. Its size follows the distinct stacks, not the number of samples.
#[derive(Debug, Default)]
pub struct Profile {
    /// Metadata, names, and how far it can be trusted.
    pub recording: Recording,
    /// The events that have samples, in the recording's order; all events if none has. An event
    /// that a hybrid CPU has for each kind of core stands once, and its cycles as nanoseconds.
    pub events: Vec<EventProfile>,
    /// What entries are kept apart by.
    pub labels: Vec<Label>,
    /// By [`LabelsId`]: a value for each of `labels`.
    pub label_values: Vec<Vec<LabelValue>>,
}
