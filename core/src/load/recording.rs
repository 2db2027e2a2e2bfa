//! What the loader gives to those who read its stream.

use std::ops::ControlFlow;

use super::phase::Phases;
use super::{Catalog, LocationId, Notice, Quality, StackId};
use crate::event::{ByteOrder, Origin, Record, Sample};
use crate::perfdata::{Metadata, Note};
use crate::process::ThreadId;

/// All that is known of a recording, apart from its samples.
#[derive(Debug, Default)]
pub struct Recording {
    /// Its events, machine and command.
    pub metadata: Metadata,
    /// The byte order of the raw data in its samples.
    pub byte_order: ByteOrder,
    /// selfprof's own data.
    pub notes: Vec<Note>,
    /// What its samples refer to.
    pub catalog: Catalog,
    /// The times of the first and the last sample that passed the filters.
    pub sampled_span: Option<(u64, u64)>,
    /// How far it can be trusted. Filled once all is read.
    pub quality: Quality,
    /// The same in words, with remedies. Filled once all is read.
    pub warnings: Vec<String>,
    /// Where and why it ends early, if it does. Filled once all is read.
    pub gap: Option<String>,
    pub(super) notices: Vec<Notice>,
    pub(super) phases: Phases,
    pub(crate) heap: super::heap::HeapFacts,
    pub(super) by_elapsed_time: bool,
    /// That of the last stretch of time that a sink was given.
    pub(super) activity: Option<super::Activity>,
    pub(crate) processes: crate::process::Processes,
    pub(super) cores: super::cores::Cores,
    pub(super) probes: std::sync::OnceLock<Vec<Option<crate::probe::Description>>>,
}

/// A sample that passed the filters.
#[derive(Clone, Copy, Debug)]
pub struct LoadedSample<'a> {
    /// The index of its event.
    pub event: usize,
    /// Its thread.
    pub thread: ThreadId,
    /// Its stack, which has the sampled instruction on top and is never empty.
    pub stack: StackId,
    /// How many events it stands for. Where a group's leader samples for all members, this and
    /// `event` differ from what `recorded` says.
    pub period: u64,
    /// Its branches, newest first, if the options ask for them.
    pub branches: &'a [LoadedBranch],
    /// Its fields as recorded.
    pub recorded: &'a Sample<'a>,
}

/// A taken branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadedBranch {
    /// The branch instruction.
    pub from: LocationId,
    /// Its target.
    pub to: LocationId,
    /// Whether the CPU guessed wrong; `None` if it does not say.
    pub mispredicted: Option<bool>,
    /// Cycles since the previous taken branch; 0 if the CPU does not say.
    pub cycles: u16,
}

/// Takes the loader's stream, in time order.
pub trait Sink {
    /// Whether locations must have their frames by the time that [`Sink::sample`] sees them.
    /// Otherwise all are named at the end, on all cores.
    fn needs_names(&self) -> bool {
        false
    }

    /// Whether it asks [`Recording::activity_of`] what threads waited for.
    fn needs_waits(&self) -> bool {
        false
    }

    /// Takes a sample; `Break` ends the loading early.
    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()>;

    /// Takes every sample before the filters do: one of any thread may tell of another.
    fn unfiltered(
        &mut self,
        _recording: &Recording,
        _event: usize,
        _thread: ThreadId,
        _sample: &Sample,
    ) {
    }

    /// Takes any other record of the kernel's, once it has had its effect. These are not filtered.
    /// `thread` is the one that it is about: the new one for a fork, the renamed one for a name.
    fn record(
        &mut self,
        _recording: &Recording,
        _origin: &Origin,
        _thread: Option<ThreadId>,
        _record: &Record,
    ) {
    }
}

/// The sink that wants nothing.
impl Sink for () {
    fn sample(&mut self, _: &Recording, _: &LoadedSample) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// Two sinks share one pass.
impl<A: Sink, B: Sink> Sink for (&mut A, &mut B) {
    fn needs_names(&self) -> bool {
        self.0.needs_names() || self.1.needs_names()
    }

    fn needs_waits(&self) -> bool {
        self.0.needs_waits() || self.1.needs_waits()
    }

    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        self.0.sample(recording, sample)?;
        self.1.sample(recording, sample)
    }

    fn unfiltered(
        &mut self,
        recording: &Recording,
        event: usize,
        thread: ThreadId,
        sample: &Sample,
    ) {
        self.0.unfiltered(recording, event, thread, sample);
        self.1.unfiltered(recording, event, thread, sample);
    }

    fn record(
        &mut self,
        recording: &Recording,
        origin: &Origin,
        thread: Option<ThreadId>,
        record: &Record,
    ) {
        self.0.record(recording, origin, thread, record);
        self.1.record(recording, origin, thread, record);
    }
}
