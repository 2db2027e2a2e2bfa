//! Drives a recording's records through process state, filters and naming, in time order.

mod delivery;
mod heap;
mod stretches;

use std::sync::Arc;

use super::chain::Chain;
use super::chain_workers::Batch;
use super::counters::Counters;
use super::elapsed::ElapsedWeights;
use super::feed::{Ending, Update};
use super::filters::names_event;
use super::heap::Ledger;
use super::loader::Plan;
use super::naming::Namer;
use super::quality::Tally;
use super::samples::{self, Decoding, Waiting};
use super::shape::Shaper;
use super::stacks::{Depth, Stacks};
use super::waits::{Explainer, StandIns, Wakers, WallClock};
use super::window::Window;
use super::{Callers, LoadError, LoadOptions, LoadedBranch, Recording, Sink, Unnamed};
use crate::event::{Decoder, Event, EventKind, Origin, Record, RecordKind, SampleType, Words};
use crate::perfdata::{ReadError, StoredRecord};
use crate::process::{Machine, ThreadId};
use crate::symbol::{Detail, KnownNames, Symbolizer};
use crate::unwind::Cut;

/// Frames that no other stack shares. They take four bytes each, and have ids of 32 bits.
const MAX_FRAMES: usize = 1_000_000_000;

pub struct Processor<'a, S> {
    sink: &'a mut S,
    options: LoadOptions,
    recording: Recording,
    decoder: Arc<Decoder>,
    callers: Callers,
    max_stacks: usize,
    shaper: Option<Shaper>,
    /// By event: how much of its stacks is wanted, if it passes the filters.
    depths: Vec<Option<Depth>>,
    /// By event: whether its samples are waits.
    is_wait: Vec<bool>,
    window: Window,
    /// Its event is the last.
    wall: Option<WallClock>,
    /// Present if there are waits, and the sink or the shape asks about them.
    explainer: Option<Explainer>,
    charges_waits: bool,
    /// The blocked time that was given out, and how much of it is an estimate.
    blocked_time: [u64; 2],
    wakers: Wakers,
    stand_ins: StandIns,
    heap: Option<Ledger>,
    names_at_once: bool,
    /// Whether the sink has seen enough.
    pub stopped: bool,
    machine: Machine,
    waiting: Waiting,
    counters: Counters,
    call_records: samples::CallRecords,
    stacks: Stacks,
    namer: Namer,
    tally: Tally,
    elapsed: Option<ElapsedWeights>,
    branches: Vec<LoadedBranch>,
}

impl<'a, S: Sink> Processor<'a, S> {
    pub fn new(options: LoadOptions, plan: Plan, sink: &'a mut S) -> Self {
        let Plan {
            callers,
            shape,
            max_stacks,
            by_elapsed_time,
            has_wall_clock,
            charges_waits,
            calls,
            known,
        } = plan;
        let known = known.unwrap_or_else(|| KnownNames::new(options.binaries.clone()));
        Self {
            names_at_once: sink.needs_names() || !options.filters.symbols.is_empty(),
            sink,
            recording: Recording { by_elapsed_time, ..Recording::default() },
            decoder: Arc::default(),
            callers,
            max_stacks,
            shaper: (!shape.is_plain()).then(|| Shaper::new(shape)),
            depths: Vec::new(),
            is_wait: Vec::new(),
            window: Window::new(options.filters.time.as_ref(), calls),
            wall: has_wall_clock.then(WallClock::default),
            explainer: None,
            charges_waits,
            blocked_time: [0; 2],
            wakers: Wakers::default(),
            stand_ins: StandIns::default(),
            heap: None,
            stopped: false,
            machine: Machine::default(),
            waiting: Waiting::default(),
            counters: Counters::default(),
            call_records: samples::CallRecords::default(),
            stacks: Stacks::default(),
            namer: Namer::new(Symbolizer::knowing(known), options.detail),
            tally: Tally::default(),
            elapsed: by_elapsed_time.then(ElapsedWeights::default),
            branches: Vec::new(),
            options,
        }
    }

    pub fn learn(&mut self, update: &mut Update) {
        if let Some((mut metadata, decoder)) = update.metadata.take() {
            if let Some(wall) = &mut self.wall {
                wall.learn_events(&metadata.events);
                metadata.events.push(Event::wall_clock());
            }
            let kinds = metadata.events.iter().map(|event| event.description().kind());
            self.is_wait = kinds.map(|kind| kind == EventKind::Blocked).collect();
            if self.is_wait.contains(&true) && (self.charges_waits || self.sink.needs_waits()) {
                self.explainer.get_or_insert_default();
                self.wakers.learn(&metadata);
                // Only lines tell the user's code from that of its dependencies.
                self.namer.detail = Detail::Lines;
            }
            self.heap = self.heap.take().or_else(|| Ledger::of(&metadata.events));
            self.machine.list_build_ids(&metadata.build_ids);
            self.depths = metadata.events.iter().map(|event| self.depth_of(event)).collect();
            (self.recording.metadata, self.recording.byte_order) = (metadata, decoder.order());
            self.decoder = decoder;
        }
        for note in update.notes.drain(..) {
            self.namer.symbolizer.exclusive().learn(&note);
            self.recording.phases.learn(&note);
            self.recording.processes.learn(&note);
            self.wall.iter_mut().for_each(|wall| wall.learn_note(&note));
            self.recording.notes.push(note);
        }
        self.update_catalog();
    }

    fn depth_of(&self, event: &Event) -> Option<Depth> {
        self.options.filters.allows_event(&event.name).then(|| match self.callers {
            Callers::Kept | Callers::Fleeting => Depth::Whole,
            Callers::OfStretches | Callers::Estimated if event.description().is_stretch() => {
                Depth::Whole
            }
            Callers::Estimated => Depth::SometimesWhole,
            Callers::Noted => Depth::TopNotingCallers,
            Callers::OfStretches | Callers::Skipped => Depth::Top,
        })
    }

    pub fn take_records(&mut self, batch: Batch) -> Result<(), LoadError> {
        let decoder = self.decoder.clone();
        let mut samples = Decoding::<7>::new(&decoder, &batch.records);
        for (index, record) in batch.records.iter().enumerate() {
            if record.kind != RecordKind::SAMPLE {
                self.take_other(record)?;
                continue;
            }
            let sample = samples.at(index)?;
            let attr = &self.recording.metadata.events[record.event()].attr;
            if let Some(chain) = batch.chain(index, sample, attr, &mut self.call_records) {
                self.deliver(record.event(), sample, &chain);
                continue;
            }
            self.waiting.push(sample.origin.tid, record);
            if self.waiting.is_full() {
                self.give_up_waiting()?;
            }
        }
        if !self.names_at_once && self.shaper.is_none() {
            self.namer.symbolizer.prepare(&self.recording.catalog, self.options.detail);
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<(), LoadError> {
        let stacks = &self.recording.catalog.stacks;
        let (what, limit) = match self.callers {
            Callers::Fleeting => return Ok(()),
            _ if stacks.runs().len() > self.max_stacks => ("distinct stacks", self.max_stacks),
            _ if stacks.last() as usize > MAX_FRAMES => ("frames in distinct stacks", MAX_FRAMES),
            _ => return Ok(()),
        };
        Err(LoadError::TooManyStacks { what, limit })
    }

    /// Delivers samples that waited, with the frames that came if those are theirs.
    fn release(
        &mut self,
        waited: Vec<StoredRecord>,
        came: Option<(u64, Words)>,
    ) -> Result<(), ReadError> {
        for record in &waited {
            let sample = self.decoder.sample(record.raw(), record.event());
            let sample = sample.map_err(|cause| record.damaged(cause))?;
            let own = came.filter(|(cookie, _)| samples::cookie_of(sample.chain) == Some(*cookie));
            let joined = own.map(|(_, user)| samples::join_deferred(&sample, user));
            let chain = match &joined {
                Some(entries) => Chain::new(&sample, Words::of(entries), None),
                None => Chain::new(&sample, sample.chain, Some(Cut::FramesNeverCame)),
            };
            self.deliver(record.event(), &sample, &chain);
        }
        Ok(())
    }

    pub fn give_up_waiting(&mut self) -> Result<(), ReadError> {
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
        if let (Some(mapping), Record::Mmap(mmap)) = (self.machine.apply(&record), &record) {
            self.namer.symbolizer.exclusive().mapped(mmap.pid, &mapping);
        }
        let thread = self.subject_of(&origin, &record);
        self.update_catalog();
        if let (Record::Comm(_), Some(ThreadId(index))) = (&record, thread) {
            self.recording.catalog.threads[index as usize] =
                self.machine.threads()[index as usize].clone();
        }
        if let Some(id) = thread.filter(|_| !matches!(record, Record::Switch(_))) {
            self.recording.processes.follow(origin.time, &record, id, &self.recording.catalog[id]);
        }
        self.elapsed.iter_mut().for_each(|elapsed| elapsed.follow(&origin, &record));
        self.tally.record(&origin, &record);
        self.sink.record(&self.recording, &origin, thread, &record);
        if let Some(wall) = &mut self.wall {
            wall.record(&origin, thread, &record, &self.window);
            self.deliver_wall_parts();
        }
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

    pub fn finish(mut self, ending: Ending) -> Result<Unnamed, LoadError> {
        self.deliver_live_heap();
        let of_wall = self.wall.as_mut().and_then(|wall| wall.finish(&self.window));
        self.deliver_wall_parts();
        let of_waits = of_wall.into_iter().chain(self.describe_sampled_waits());
        let filters = &self.options.filters;
        let events = &self.recording.metadata.events;
        let is_absent =
            |wanted: &&String| !events.iter().any(|event| names_event(wanted, &event.name));
        if let Some(wanted) = filters.events.iter().find(is_absent) {
            let present = events.iter().map(|event| event.name.clone()).collect();
            return Err(LoadError::NoSuchEvent { wanted: wanted.clone(), present });
        }
        let tells_cpus =
            events.iter().any(|event| event.attr.sample_type.contains(SampleType::CPU));
        if !filters.cpus.is_empty() && !tells_cpus {
            return Err(LoadError::NoCpus);
        }
        let Self { recording, namer, mut tally, stacks, shaper, .. } = self;
        tally.running.end();
        let notices = shaper.iter().flat_map(Shaper::notices).chain(of_waits).collect();
        Ok(Unnamed {
            recording,
            namer,
            tally,
            ending,
            caller_places: stacks.caller_places,
            notices,
        })
    }
}
