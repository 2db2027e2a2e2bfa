//! The way in: what to load, how, and why it may fail.

use std::sync::Arc;

use super::feed::{Ending, Feed, Message};
use super::processor::Processor;
use super::{Filters, Recording, Shape, Sink, Unnamed};
use crate::binary::{Binaries, SearchOptions};
use crate::perfdata::{ReadError, Reader};
use crate::symbol::{Detail, KnownNames};

/// About 3 GB of memory, and as much again for their frames.
const MAX_STACKS: usize = 30_000_000;

/// How much a sink needs of the samples' callers. Less is faster; cut stacks are counted anyway.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Callers {
    /// All, and the catalog keeps each stack.
    #[default]
    Kept,
    /// All, but a stack's id holds only while the sink has its sample, so memory stays level.
    Fleeting,
    /// Only those of samples that are stretches of time, such as waits.
    OfStretches,
    /// Enough to tell who mostly calls a function, at little cost: in a long recording, most samples
    /// get the callers of an earlier one at the same address, or none.
    #[doc(hidden)]
    Estimated,
    /// None in stacks, but their places are noted for a closer look.
    #[doc(hidden)]
    Noted,
    /// None.
    Skipped,
}

/// What a loader is told beyond its options.
#[derive(Default)]
pub(super) struct Plan {
    pub callers: Callers,
    pub shape: Shape,
    pub max_stacks: usize,
    pub by_elapsed_time: bool,
    pub has_wall_clock: bool,
    pub charges_waits: bool,
    pub calls: Option<Vec<(i32, u64, u64)>>,
    pub known: Option<KnownNames>,
}

/// How to load a recording.
#[derive(Clone)]
pub struct LoadOptions {
    /// Where binaries are found.
    pub binaries: Arc<Binaries>,
    /// Whether to look up inlined frames and lines.
    pub detail: Detail,
    /// Which samples to keep.
    pub filters: Filters,
    /// Whether to locate the branches of samples.
    pub branches: bool,
    /// Whether stacks may lack their callers, which is faster. Cut ones are still counted.
    pub skip_callers: bool,
}

impl Default for LoadOptions {
    fn default() -> Self {
        let binaries = Arc::new(Binaries::new(SearchOptions::default()));
        let detail = Detail::Functions;
        let filters = Filters::default();
        Self { binaries, detail, filters, branches: false, skip_callers: false }
    }
}

/// Why a recording cannot be loaded. The texts are meant to follow the input's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// It cannot be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// A filter names an event that it does not have.
    #[error("it has no event `{wanted}`; choose among {}", .present.join(", "))]
    NoSuchEvent {
        /// The filter.
        wanted: String,
        /// Its events.
        present: Vec<String>,
    },
    /// A filter asks for CPUs, which its samples do not tell.
    #[error(
        "its samples do not tell their CPU; leave out --cpu, or use `perf record --sample-cpu`"
    )]
    NoCpus,
    /// A filter has relative times, and it cannot be read twice.
    #[error("relative times need two passes, which a pipe does not allow; save it to a file first")]
    RelativeTimeInPipe,
    /// Its stacks would take too much memory.
    #[error(
        "it has more than {limit} {what}, which is the limit; choose a part with --time or --pid, \
         or a flat report, which needs no stacks"
    )]
    TooManyStacks {
        /// What there is too much of.
        what: &'static str,
        /// How much there may be.
        limit: usize,
    },
}

/// A recording that is about to be loaded.
pub struct Loader {
    reader: Reader,
    options: LoadOptions,
    plan: Plan,
}

impl Loader {
    /// Prepares to load what a new `reader` reads.
    pub fn new(reader: Reader, mut options: LoadOptions) -> Result<Self, LoadError> {
        if let Some(ranges) = options.filters.time.as_mut().filter(|ranges| ranges.is_relative()) {
            ranges.anchor_to(reader.fork().ok_or(LoadError::RelativeTimeInPipe)?)?;
        }
        let callers = if options.skip_callers { Callers::Skipped } else { Callers::Kept };
        let plan = Plan { callers, max_stacks: MAX_STACKS, ..Plan::default() };
        Ok(Self { reader, options, plan })
    }

    /// Gives the sink so much of the callers, whatever [`LoadOptions::skip_callers`] says.
    #[must_use]
    pub fn with_callers(mut self, callers: Callers) -> Self {
        self.plan.callers = callers;
        self
    }

    /// Shapes each sample's stack before the sink sees it.
    #[must_use]
    pub fn with_shape(mut self, shape: Shape) -> Self {
        self.plan.shape = shape;
        self
    }

    /// Whether to divide the period of each sample of CPU time or cycles by the number of recorded
    /// threads that ran at that moment, so that they add up to elapsed time.
    #[must_use]
    pub fn with_elapsed_weights(mut self, by_elapsed_time: bool) -> Self {
        self.plan.by_elapsed_time = by_elapsed_time;
        self
    }

    /// Adds the event [`WALL_CLOCK`](crate::event::WALL_CLOCK) after the recorded ones. Its samples
    /// are stretches of running, preempted and blocked time, which add up to each thread's life.
    /// They come nearly in time order, and those without a stack may come last.
    #[must_use]
    pub fn with_wall_clock(mut self) -> Self {
        self.plan.has_wall_clock = true;
        self
    }

    /// Ends each wait's stack at the innermost function of the user's own, with a last frame such as
    /// `load [disk]`. The waits of idle threads all have the one frame `[idle]`.
    #[must_use]
    pub fn with_charged_waits(mut self) -> Self {
        self.plan.charges_waits = true;
        self
    }

    /// Keeps only what happened inside these calls: each a thread's number, a start and an end.
    #[must_use]
    pub fn with_calls(mut self, calls: Vec<(i32, u64, u64)>) -> Self {
        self.plan.calls = Some(calls);
        self
    }

    /// Refuses a recording that has more distinct stacks than this, in place of 30 million. A stack
    /// that is the start of another may not be counted.
    #[doc(hidden)]
    #[must_use]
    pub fn with_stack_limit(mut self, stacks: usize) -> Self {
        self.plan.max_stacks = stacks;
        self
    }

    /// Uses the binaries and the names that earlier loads have read, and adds to them.
    #[doc(hidden)]
    #[must_use]
    pub fn with_known_names(mut self, known: KnownNames) -> Self {
        self.options.binaries = known.binaries().clone();
        self.plan.known = Some(known);
        self
    }

    /// The options, in which relative times have become absolute.
    pub fn options(&self) -> &LoadOptions {
        &self.options
    }

    /// Gives the stream to `sink`, and returns what it refers to, with every location named.
    pub fn stream(self, sink: &mut impl Sink) -> Result<Recording, LoadError> {
        self.stream_unnamed(sink).map(Unnamed::name)
    }

    /// The same, up to the naming.
    #[doc(hidden)]
    pub fn stream_unnamed(mut self, sink: &mut impl Sink) -> Result<Unnamed, LoadError> {
        tracing::info_span!("report.read").in_scope(|| self.reader.read_notes_ahead());
        let feed = Feed::start(self.reader, &self.options)?;
        let mut processor = Processor::new(self.options, self.plan, sink);
        let ending = loop {
            let message = feed.next()?;
            let phase = tracing::info_span!("report.load", records = 0).entered();
            match message {
                Message::Update(mut update) => processor.learn(&mut update),
                Message::Records(batch) => {
                    phase.record("records", batch.records.len());
                    processor.take_records(batch)?;
                }
                Message::End(ending) => {
                    processor.give_up_waiting()?;
                    break ending;
                }
            }
            if processor.stopped {
                break Ending::default();
            }
        };
        drop(feed);
        processor.finish(ending)
    }
}
