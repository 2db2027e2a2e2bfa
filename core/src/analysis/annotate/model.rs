//! What is known of one function. Names and source text in it are not escaped.

use std::ops::Range;

use serde::{Serialize, Serializer};

use super::{Precision, Skid};

/// Below this many samples, chance alone moves a count by a third or more.
pub(super) const FEW_SAMPLES: u64 = 10;

/// A function with its samples.
#[derive(Clone, Debug, Serialize)]
pub struct Annotation {
    /// Its name.
    pub symbol: String,
    /// Its module's name.
    pub dso: String,
    /// That of the first event.
    pub precision: Precision,
    /// The events that have samples here, in the recording's order; all events if none has.
    pub events: Vec<AnnotatedEvent>,
    /// Whether its code was read. If not, `instructions` holds only the sampled addresses.
    pub decoded: bool,
    /// By address.
    pub instructions: Vec<Instruction>,
    /// By address; empty unless it was decoded.
    pub blocks: Vec<Block>,
    /// The lines that have code: those of the function's own file first, then by file and number.
    pub lines: Vec<Line>,
    /// What is missing or doubtful, with remedies.
    pub warnings: Vec<String>,
}

/// An event, and what its samples are worth.
#[derive(Clone, Debug, Serialize)]
pub struct AnnotatedEvent {
    /// Its name.
    pub name: String,
    /// Whether its samples lie on the instruction that caused them.
    pub precision: Precision,
    /// How far from it they may lie.
    pub skid: Skid,
    /// The same in words, with what would help.
    pub explanation: String,
    /// The function's sums. The likely ones differ from the recorded by what crossed calls and
    /// returns: `samples + moved_in - moved_out = likely_samples`.
    #[serde(flatten)]
    pub counts: Counts,
    /// Samples recorded in other functions that this one likely earned.
    pub moved_in: u64,
    /// Samples recorded here that other functions likely earned.
    pub moved_out: u64,
    /// The event's period in the whole profile.
    pub profile_period: u64,
}

/// One event's samples on an instruction, a block or a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// As recorded.
    pub samples: u64,
    /// The sum of their periods.
    pub period: u64,
    /// An estimate of the samples that it earned; the recorded ones for an exact event.
    pub likely_samples: u64,
    /// The sum of their periods.
    pub likely_period: u64,
    /// Those of `likely_samples` that another path could about as well have earned.
    pub guessed_samples: u64,
}

impl Counts {
    /// Whether it has samples, but too few to mean anything.
    pub fn is_too_few(&self) -> bool {
        (1..FEW_SAMPLES).contains(&self.samples.max(self.likely_samples))
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.period = self.period.saturating_add(other.period);
        self.likely_samples = self.likely_samples.saturating_add(other.likely_samples);
        self.likely_period = self.likely_period.saturating_add(other.likely_period);
        self.guessed_samples = self.guessed_samples.saturating_add(other.guessed_samples);
    }
}

/// [`Counts`] for each of [`Annotation::events`]. Serialised, the first event's fields stand
/// beside `events`, the list of all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Figures(pub Vec<Counts>);

impl Figures {
    pub(super) fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        parts.into_iter().for_each(|part| sum.add(part));
        sum
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.0.resize(other.0.len(), Counts::default());
        self.0.iter_mut().zip(&other.0).for_each(|(sum, part)| *sum += *part);
    }
}

impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Clone, Copy, Serialize)]
        struct Marked {
            #[serde(flatten)]
            counts: Counts,
            too_few: bool,
        }
        #[derive(Serialize)]
        struct All {
            #[serde(flatten)]
            first: Option<Marked>,
            events: Vec<Marked>,
        }
        let mark = |counts: &Counts| Marked { counts: *counts, too_few: counts.is_too_few() };
        let events: Vec<_> = self.0.iter().map(mark).collect();
        All { first: events.first().copied(), events }.serialize(serializer)
    }
}

/// A machine instruction.
#[derive(Clone, Debug, Serialize)]
pub struct Instruction {
    /// As its binary's symbols state it.
    pub address: u64,
    /// Its assembly, with the name of what it calls; empty if the code was not read.
    pub text: String,
    /// The file of the line that it is credited to.
    pub file: Option<String>,
    /// That line: the innermost of its inlined frames that is not a library's.
    pub line: Option<u32>,
    /// Its samples.
    #[serde(flatten)]
    pub figures: Figures,
    /// If it was inlined, all its frames, innermost first.
    pub inlined: Vec<InlinedFrame>,
    /// The instruction of this function that it jumps to.
    pub jumps_to: Option<u64>,
    /// What branch stacks tell of it.
    pub branching: Option<Branching>,
}

/// A function as it was written, and a line in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct InlinedFrame {
    /// The function.
    pub symbol: String,
    /// Its file.
    pub file: Option<String>,
    /// The line that ran, or that holds the inlined call.
    pub line: Option<u32>,
}

/// What branch stacks tell of an instruction. They see a part of all runs, so compare ratios.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Branching {
    /// How often it was seen to run.
    pub runs: u64,
    /// How often it was seen to branch.
    pub taken: u64,
    /// For a conditional jump, the part of its runs in which it was taken, from 0 to 1.
    pub taken_rate: Option<f64>,
    /// The part of its taken branches that the CPU had not foreseen, from 0 to 1.
    pub mispredicted_rate: Option<f64>,
    /// The mean cycles from the previous taken branch to this one.
    pub cycles: Option<f64>,
}

/// Instructions that are entered only at the first and left only at the last, calls aside.
#[derive(Clone, Debug, Serialize)]
pub struct Block {
    /// That of its first instruction.
    pub address: u64,
    /// Its indices in [`Annotation::instructions`].
    pub instructions: Range<usize>,
    /// Its samples.
    #[serde(flatten)]
    pub figures: Figures,
    /// How often branch stacks saw it run.
    pub runs: Option<u64>,
}

/// Whether source text can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceState {
    /// Nothing suggests that it changed since the build.
    Found,
    /// It changed, so its text is not shown.
    Changed,
    /// It cannot be read.
    Missing,
}

/// A line of source.
#[derive(Clone, Debug, Serialize)]
pub struct Line {
    /// Its file; `None` for the one entry that holds the samples of code without a line.
    pub file: Option<String>,
    /// Its number.
    pub line: Option<u32>,
    /// Its text, trimmed, if that is known to be the build's.
    pub source: Option<String>,
    /// Why there is no text.
    pub source_state: Option<SourceState>,
    /// The columns by which it is indented.
    #[serde(skip)]
    pub indent: usize,
    /// The samples of its instructions.
    #[serde(flatten)]
    pub figures: Figures,
}
