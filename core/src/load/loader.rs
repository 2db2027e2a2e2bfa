//! Drives a recording's records through process state, unwinding, filters and naming.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::counters::Counters;
use super::feed::{self, Batch, Ending};
use super::filters::names_event;
use super::naming::Namer;
use super::quality::Tally;
use super::samples::{self, Waiting};
use super::stacks::{Chain, Spaces, Stacks};
use super::unwinding::Unwinders;
use super::{Filters, LoadedBranch, LoadedSample, Recording, Sink};
use crate::arch::prefetch;
use crate::binary::{Binaries, SearchOptions};
use crate::event::{Decoder, Origin, Record, RecordKind, Sample, SampleType, Words};
use crate::perfdata::{ReadError, Reader, StoredRecord};
use crate::process::{Machine, ThreadId};
use crate::symbol::{Detail, Symbolizer};
use crate::unwind::Cut;

/// Another core framed the records, so their bytes are fetched this far ahead.
const RECORDS_AHEAD: usize = 4;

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
}

impl Default for LoadOptions {
    fn default() -> Self {
        let binaries = Arc::new(Binaries::new(SearchOptions::default()));
        Self { binaries, detail: Detail::Functions, filters: Filters::default(), branches: false }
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
}

/// A recording that is about to be loaded.
pub struct Loader {
    reader: Reader,
    options: LoadOptions,
}

impl Loader {
    /// Prepares to load what a new `reader` reads.
    pub fn new(reader: Reader, mut options: LoadOptions) -> Result<Self, LoadError> {
        if let Some(ranges) = options.filters.time.as_mut().filter(|ranges| ranges.is_relative()) {
            let mut ahead = reader.fork().ok_or(LoadError::RelativeTimeInPipe)?;
            let (mut first, mut last) = (u64::MAX, 0);
            while let Some(record) = ahead.next_record()? {
                if record.kind == RecordKind::SAMPLE {
                    (first, last) = (first.min(record.time), last.max(record.time));
                }
            }
            ranges.anchor(first.min(last), last);
        }
        Ok(Self { reader, options })
    }

    /// The options, in which relative times have become absolute.
    pub fn options(&self) -> &LoadOptions {
        &self.options
    }

    /// Gives the stream to `sink`, and returns what it refers to, with every location named.
    pub fn stream(mut self, sink: &mut impl Sink) -> Result<Recording, LoadError> {
        tracing::info_span!("report.read").in_scope(|| self.reader.read_notes_ahead());
        let mut pass = Pass::new(self.options, sink);
        let mut ending = Ending::default();
        for batch in feed::start(self.reader).map_err(ReadError::Io)? {
            let mut batch = batch?;
            let _phase =
                tracing::info_span!("report.load", records = batch.records.len()).entered();
            pass.learn(&mut batch);
            pass.take_records(&batch.records)?;
            if let Some(last) = batch.ending {
                pass.give_up_waiting()?;
                ending = last;
            }
            if pass.stopped {
                break;
            }
        }
        pass.finish(ending)
    }
}

struct Pass<'a, S> {
    sink: &'a mut S,
    options: LoadOptions,
    recording: Recording,
    decoder: Decoder,
    allowed_events: Vec<bool>,
    has_stack_copies: bool,
    names_at_once: bool,
    stopped: bool,
    machine: Machine,
    unwinders: Unwinders,
    waiting: Waiting,
    counters: Counters,
    stacks: Stacks,
    namer: Namer,
    tally: Tally,
    branches: Vec<LoadedBranch>,
}

impl<'a, S: Sink> Pass<'a, S> {
    fn new(options: LoadOptions, sink: &'a mut S) -> Self {
        Self {
            names_at_once: sink.needs_names() || !options.filters.symbols.is_empty(),
            sink,
            recording: Recording::default(),
            decoder: Decoder::default(),
            allowed_events: Vec::new(),
            has_stack_copies: false,
            stopped: false,
            machine: Machine::default(),
            unwinders: Unwinders::new(options.binaries.clone()),
            waiting: Waiting::default(),
            counters: Counters::default(),
            stacks: Stacks::default(),
            namer: Namer::new(Symbolizer::new(options.binaries.clone()), options.detail),
            tally: Tally::default(),
            branches: Vec::new(),
            options,
        }
    }

    fn learn(&mut self, batch: &mut Batch) {
        if let Some((metadata, decoder)) = batch.metadata.take() {
            for listed in &metadata.build_ids {
                self.machine.list_build_id(listed.path.clone(), listed.id);
            }
            let events = metadata.events.iter();
            self.has_stack_copies = events.clone().any(|it| samples::has_stack_copy(&it.attr));
            self.allowed_events =
                events.map(|it| self.options.filters.allows_event(&it.name)).collect();
            (self.recording.metadata, self.recording.byte_order) = (metadata, decoder.order());
            self.decoder = decoder;
        }
        for note in batch.notes.drain(..) {
            self.namer.symbolizer.learn(&note);
            self.recording.phases.learn(&note);
            self.recording.notes.push(note);
        }
        self.update_catalog();
    }

    fn take_records(&mut self, records: &[StoredRecord]) -> Result<(), ReadError> {
        let is_sample = |record: &StoredRecord| record.kind == RecordKind::SAMPLE;
        for run in records.chunk_by(|a, b| is_sample(a) && is_sample(b)) {
            if !is_sample(&run[0]) {
                self.take_other(&run[0])?;
            } else if self.has_stack_copies {
                self.take_samples_with_copies(run)?;
            } else {
                self.take_samples(run)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn decode<'r>(&self, record: &'r StoredRecord) -> Result<Sample<'r>, ReadError> {
        self.decoder.sample(record.raw(), record.event()).map_err(|cause| record.damaged(cause))
    }

    fn take_samples(&mut self, run: &[StoredRecord]) -> Result<(), ReadError> {
        let (mut sample, mut event) = (Sample::default(), 0);
        for (index, record) in run.iter().enumerate() {
            if let Some(soon) = run.get(index + RECORDS_AHEAD) {
                prefetch(soon.raw().body, 4);
            }
            if record.event() != event {
                (sample, event) = (Sample::default(), record.event());
            }
            let attr = &self.recording.metadata.events[event].attr;
            sample
                .refill(record.raw(), attr, self.decoder.order())
                .map_err(|it| record.damaged(it))?;
            self.take_sample(record, &sample)?;
        }
        Ok(())
    }

    #[inline]
    fn take_sample(&mut self, record: &StoredRecord, sample: &Sample) -> Result<(), ReadError> {
        if samples::cookie_of(sample).is_some() {
            self.waiting.push(sample.origin.tid, record);
            return if self.waiting.is_full() { self.give_up_waiting() } else { Ok(()) };
        }
        let attr = &self.recording.metadata.events[record.event()].attr;
        let cut = samples::is_at_depth_limit(sample.chain, attr).then_some(Cut::DepthLimit);
        match samples::chain_from_branches(sample, attr) {
            Some(chain) => self.deliver(record.event(), sample, Words::of(&chain), None),
            None => self.deliver(record.event(), sample, sample.chain, cut),
        }
        Ok(())
    }

    fn take_samples_with_copies(&mut self, run: &[StoredRecord]) -> Result<(), ReadError> {
        let events = &self.recording.metadata.events;
        let decoded = run.iter().map(|record| {
            samples::has_stack_copy(&events[record.event()].attr)
                .then(|| self.decode(record))
                .transpose()
        });
        let copies: Vec<Option<Sample>> = decoded.collect::<Result<_, _>>()?;
        let to_unwind: Vec<&Sample> = copies.iter().flatten().collect();
        let mut unwound = self.unwinders.unwind(&to_unwind, &self.machine).into_iter();
        for (record, copy) in run.iter().zip(&copies) {
            match copy.as_ref().and_then(|sample| Some((sample, unwound.next()?))) {
                Some((sample, it)) => {
                    self.deliver(record.event(), sample, Words::of(&it.chain), it.cut)
                }
                None => self.take_sample(record, &self.decode(record)?)?,
            }
        }
        Ok(())
    }

    /// Delivers samples that waited, with the frames that came if those are theirs.
    fn release(
        &mut self,
        waited: Vec<StoredRecord>,
        came: Option<(u64, Words)>,
    ) -> Result<(), ReadError> {
        for record in &waited {
            let sample = self.decode(record)?;
            match came.filter(|(cookie, _)| samples::cookie_of(&sample) == Some(*cookie)) {
                Some((_, user)) => {
                    let chain = samples::join_deferred(&sample, user);
                    self.deliver(record.event(), &sample, Words::of(&chain), None);
                }
                None => {
                    self.deliver(record.event(), &sample, sample.chain, Some(Cut::FramesNeverCame))
                }
            }
        }
        Ok(())
    }

    fn give_up_waiting(&mut self) -> Result<(), ReadError> {
        let waited = self.waiting.take_all();
        self.release(waited, None)
    }

    fn take_other(&mut self, stored: &StoredRecord) -> Result<(), ReadError> {
        let decoded = self.decoder.decode(stored.raw(), stored.event());
        let (origin, record) = decoded.map_err(|cause| stored.damaged(cause))?;
        let came = match record {
            Record::DeferredChain { cookie, chain } => Some((cookie, chain)),
            _ => None,
        };
        if came.is_some() || matches!(record, Record::Exit(_)) {
            let waited = self.waiting.take_thread(origin.tid);
            self.release(waited, came)?;
        }
        self.machine.apply(&record);
        let thread = self.subject_of(&origin, &record);
        self.update_catalog();
        if let (Record::Comm(_), Some(ThreadId(index))) = (&record, thread) {
            self.recording.catalog.threads[index as usize] =
                self.machine.threads()[index as usize].clone();
        }
        self.tally.record(&origin, &record);
        self.sink.record(&self.recording, &origin, thread, &record);
        Ok(())
    }

    fn subject_of(&mut self, origin: &Origin, record: &Record) -> Option<ThreadId> {
        let (pid, tid) = match record {
            Record::Comm(comm) => (comm.pid, comm.tid),
            Record::Fork(task) | Record::Exit(task) => (task.pid, task.tid),
            Record::Switch(_) => (origin.pid, origin.tid),
            _ => return None,
        };
        Some(self.machine.thread(pid, tid))
    }

    #[inline]
    fn update_catalog(&mut self) {
        let catalog = &mut self.recording.catalog;
        catalog.threads.extend_from_slice(&self.machine.threads()[catalog.threads.len()..]);
        catalog.modules.extend_from_slice(&self.machine.modules()[catalog.modules.len()..]);
    }

    #[inline]
    fn deliver(&mut self, event: usize, sample: &Sample, entries: Words, cut: Option<Cut>) {
        let chain = Chain { mode: sample.mode, ip: sample.ip, entries, cut };
        let attr = &self.recording.metadata.events[event].attr;
        if !Counters::are_read_by(attr) {
            return self.deliver_as(event, sample.period, sample, chain);
        }
        for (member, period) in self.counters.advance(sample, attr, &self.decoder) {
            self.deliver_as(member, period, sample, chain);
        }
    }

    fn deliver_as(&mut self, event: usize, period: u64, sample: &Sample, chain: Chain) {
        let origin = &sample.origin;
        self.tally.running.sample(event, origin, period);
        let thread = self.machine.thread(origin.pid, origin.tid);
        if thread.0 as usize >= self.recording.catalog.threads.len() {
            self.update_catalog();
        }
        self.sink.unfiltered(&self.recording, event, thread, sample);
        let filters = &self.options.filters;
        if self.stopped
            || !self.allowed_events[event]
            || !filters.allows_thread(&self.recording.catalog[thread])
            || !filters.allows_origin(origin, &self.recording)
        {
            return;
        }
        let catalog = &mut self.recording.catalog;
        let spaces = Spaces {
            user: self.machine.space(origin.pid),
            kernel: self.machine.kernel(),
            jit_epoch: self.namer.symbolizer.jit_epoch(origin.pid, origin.time),
        };
        let interned = self.stacks.intern(chain, spaces, catalog);
        self.branches.clear();
        if self.options.branches {
            // Unused slots of the hardware's buffer read as zeros.
            let taken = sample.branches.iter().filter(|it| it.from != 0 || it.to != 0);
            self.branches.extend(taken.map(|branch| LoadedBranch {
                from: spaces.locate(branch.from, catalog),
                to: spaces.locate(branch.to, catalog),
                mispredicted: branch.mispredicted,
                cycles: branch.cycles,
            }));
        }
        if self.names_at_once {
            self.namer.name_new_locations(catalog);
        }
        if filters.looks_at_code() && !filters.allows_code(catalog, interned.top) {
            return;
        }
        self.tally.sample(interned.top, interned.cut);
        let span = self.recording.sampled_span.get_or_insert((origin.time, origin.time));
        *span = (span.0.min(origin.time), span.1.max(origin.time));
        let (stack, branches) = (interned.stack, &self.branches[..]);
        let loaded = LoadedSample { event, thread, stack, period, branches, recorded: sample };
        self.stopped = self.sink.sample(&self.recording, &loaded) == ControlFlow::Break(());
    }

    fn finish(mut self, ending: Ending) -> Result<Recording, LoadError> {
        let (filters, events) = (&self.options.filters, &self.recording.metadata.events);
        let is_absent = |wanted: &&String| !events.iter().any(|it| names_event(wanted, &it.name));
        if let Some(wanted) = filters.events.iter().find(is_absent) {
            let present = events.iter().map(|event| event.name.clone()).collect();
            return Err(LoadError::NoSuchEvent { wanted: wanted.clone(), present });
        }
        let tells_cpus =
            events.iter().any(|event| event.attr.sample_type.contains(SampleType::CPU));
        if !filters.cpus.is_empty() && !tells_cpus {
            return Err(LoadError::NoCpus);
        }
        // Debug information is about to take the most memory.
        drop((self.stacks, self.unwinders, self.machine));
        self.namer.name_new_locations(&mut self.recording.catalog);
        let _phase = tracing::info_span!("report.load").entered();
        self.tally.conclude(ending, &self.namer, &mut self.recording);
        Ok(self.recording)
    }
}
