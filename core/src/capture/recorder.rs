//! The way in: how a caller asks for a recording.

use std::cell::Cell;

use super::cost::RecorderCost;
use super::destination::Delivery;
use super::heap::{HeapRequest, PreparedHeap};
use super::{Error, Options, Progress, Sampler, Summary, session};
use crate::perfdata::Note;
use crate::sys::Stop;

/// Records with perf events, as [`Recorder::record`] describes.
pub fn record(
    options: &Options,
    stop: &Stop,
    progress: &mut dyn FnMut(Progress),
) -> Result<Summary, Error> {
    record_with_last_notes(options, stop, progress, Vec::new)
}

/// Like [`record`], for a caller who has notes that are known only once sampling is over.
pub fn record_with_last_notes(
    options: &Options,
    stop: &Stop,
    progress: &mut dyn FnMut(Progress),
    last_notes: impl FnOnce() -> Vec<Note>,
) -> Result<Summary, Error> {
    let recorder = Recorder::new(options).with_sampler(Sampler::Perf);
    recorder.with_last_notes(last_notes).record(stop, progress)
}

/// Makes one recording.
pub struct Recorder<'a> {
    pub(super) options: &'a Options,
    pub(super) sampler: Sampler,
    pub(super) completes_stacks: bool,
    pub(super) stores_arguments: bool,
    pub(super) delivery: Delivery,
    pub(super) heap: Option<HeapRequest>,
    pub(super) last_notes: Box<dyn FnOnce() -> Vec<Note> + 'a>,
    pub(super) cost: Option<&'a Cell<RecorderCost>>,
}

impl<'a> Recorder<'a> {
    /// A recorder that uses perf events, or ptrace where they are refused.
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            sampler: Sampler::Auto,
            completes_stacks: true,
            stores_arguments: true,
            delivery: Delivery::Whole,
            heap: None,
            last_notes: Box::new(Vec::new),
            cost: None,
        }
    }

    /// Chooses how samples are taken.
    pub fn with_sampler(self, sampler: Sampler) -> Self {
        Self { sampler, ..self }
    }

    /// Whether stacks that go on past their copy are completed from the live process, as they are
    /// unless this says otherwise.
    pub fn with_stack_completion(self, completes_stacks: bool) -> Self {
        Self { completes_stacks, ..self }
    }

    /// Whether the arguments and titles of processes are stored, as they are unless this says
    /// otherwise. They can hold secrets.
    pub fn with_arguments(self, stores_arguments: bool) -> Self {
        Self { stores_arguments, ..self }
    }

    /// Chooses what becomes of the records, in place of one file that has them all.
    #[doc(hidden)]
    pub fn with_delivery(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    /// Samples the launched command's allocations, once in `bytes` on average; at 1, all of them.
    /// They take the default event's place, unless the options give a rate. A small library is
    /// preloaded, whose file is kept in the cache.
    pub fn with_heap(self, bytes: u64) -> Self {
        Self { heap: Some(HeapRequest::Every(bytes)), ..self }
    }

    /// The same, for a target that the caller has launched with the heap's environment.
    #[doc(hidden)]
    pub fn with_prepared_heap(self, heap: PreparedHeap) -> Self {
        Self { heap: Some(HeapRequest::Prepared(heap)), ..self }
    }

    /// Adds notes that are known only once sampling is over.
    pub fn with_last_notes(self, last_notes: impl FnOnce() -> Vec<Note> + 'a) -> Self {
        Self { last_notes: Box::new(last_notes), ..self }
    }

    /// Has the cost that the recording notes put in `cost` too.
    #[doc(hidden)]
    pub fn telling_cost(self, cost: &'a Cell<RecorderCost>) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// Records until the target ends, the duration is over, or `stop` is requested. A launched
    /// command that still runs then is terminated, after the recording has been saved.
    pub fn record(self, stop: &Stop, progress: &mut dyn FnMut(Progress)) -> Result<Summary, Error> {
        session::run(self, stop, progress)
    }
}
