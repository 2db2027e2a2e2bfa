//! What the outer recorder saw of a process: its samples, switches and probe hits.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::path::Path;

use selfprof_core::analysis::threads::{State, Stretch, ThreadStates};
use selfprof_core::capture::ThreadAccount;
use selfprof_core::event::{Origin, Record, Unit};
use selfprof_core::load::{Catalog, LoadedSample, LocationId, PhaseSpan, Recording, Sink, StackId};
use selfprof_core::perfdata::Note;
use selfprof_core::process::ThreadId;
use serde_json::Value;

use super::outcome::{Hit, Hot, OuterEvent, Switch, SwitchKind, ThreadName};
use super::process::Ended;
use crate::input::{Needs, ReadingArgs};

/// The outer recording's first event is its clock.
const CLOCK: usize = 0;

#[derive(Debug, Default)]
pub struct Observed {
    /// By phase, with "" for none: its functions, hottest first.
    pub functions: BTreeMap<String, Vec<Hot>>,
    /// By thread and time.
    pub pauses: Vec<Pause>,
    pub switches: Vec<Switch>,
    /// The samples of all events but the clock.
    pub hits: Vec<Hit>,
    pub events: Vec<OuterEvent>,
    pub threads: Vec<ThreadName>,
    pub lost: u64,
    /// By thread, where switches are unknown: how long in all it waited for a CPU or for ptrace.
    pub delays: HashMap<i32, u64>,
}

/// A time that a thread was off its CPU.
#[derive(Debug)]
pub struct Pause {
    pub phase: String,
    pub tid: i32,
    pub start: u64,
    pub length: u64,
    pub preempted: bool,
}

impl Observed {
    pub fn load(path: &Path, process: &Ended) -> anyhow::Result<Self> {
        let mut seen = Collector { started: process.exit.started, ..Collector::default() };
        let recording = ReadingArgs::default().open(path, Needs::default())?.stream(&mut seen)?;
        let Collector { mut observed, samples, stacks, states, waits, .. } = seen;
        let catalog = &recording.catalog;
        for (tid, wait) in waits {
            let (start, length) = (wait.start, states.certain_part(wait).length());
            let phase = recording.phase_at(tid, start).unwrap_or_default().into();
            let preempted = wait.state == State::Preempted;
            observed.pauses.push(Pause { phase, tid, start, length, preempted });
        }
        observed.pauses.sort_by_key(|pause| (pause.tid, pause.start));
        for (phase, locations) in samples {
            let named = locations.into_iter().map(|(at, samples)| (name(catalog, at), samples));
            observed.functions.insert(phase, hottest_first(named));
        }
        for (hit, stack) in observed.hits.iter_mut().zip(stacks) {
            hit.chain = catalog.walk(stack).map(|at| name(catalog, at)).collect();
        }
        for (index, event) in recording.metadata.events.iter().enumerate() {
            let samples = observed.hits.iter().filter(|hit| hit.event == event.name).count() as u64;
            let is_asked_for =
                index != CLOCK && event.attr.sample_period != 0 && !event.name.starts_with("heap-");
            observed
                .events
                .extend(is_asked_for.then(|| OuterEvent { name: event.name.clone(), samples }));
        }
        // A later name of a thread replaces an earlier one.
        let names: BTreeMap<_, _> =
            catalog.threads.iter().map(|thread| (thread.tid, thread.name())).collect();
        observed.threads =
            names.iter().map(|(&tid, name)| ThreadName { tid, name: name.to_string() }).collect();
        observed.lost = recording.quality.lost_samples;
        let accounts = recording.notes.iter().filter_map(Note::get::<Vec<ThreadAccount>>).flatten();
        observed.delays = accounts
            .map(|account| (account.tid, account.usage.queued_ns + account.held_ns))
            .collect();
        Ok(observed)
    }

    /// How long the span's thread slept during it.
    pub fn blocked_during(&self, span: PhaseSpan) -> u64 {
        let from =
            self.pauses.partition_point(|pause| (pause.tid, pause.start) < (span.tid, span.start));
        let during = self.pauses[from..]
            .iter()
            .take_while(|pause| pause.tid == span.tid && pause.start < span.end);
        during.filter(|pause| !pause.preempted).map(|pause| pause.length).sum()
    }
}

fn name(catalog: &Catalog, location: LocationId) -> String {
    catalog[catalog[location].physical_function()].name.to_string()
}

/// Sums samples by name.
fn hottest_first(samples: impl IntoIterator<Item = (String, u64)>) -> Vec<Hot> {
    let mut sums = BTreeMap::<String, u64>::new();
    samples.into_iter().for_each(|(symbol, samples)| *sums.entry(symbol).or_default() += samples);
    let mut hot: Vec<_> =
        sums.into_iter().map(|(symbol, samples)| Hot { symbol, samples }).collect();
    hot.sort_by_key(|function| std::cmp::Reverse(function.samples));
    hot
}

#[derive(Default)]
struct Collector {
    /// Until then the process was a waiting copy of the supervisor.
    started: u64,
    observed: Observed,
    samples: BTreeMap<String, HashMap<LocationId, u64>>,
    /// One for each hit; they have names only at the end.
    stacks: Vec<StackId>,
    states: ThreadStates,
    /// Each with its thread.
    waits: Vec<(i32, Stretch)>,
}

impl Sink for Collector {
    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        let Origin { tid, time, cpu, .. } = sample.recorded.origin;
        if recording.metadata.events[sample.event].description().unit() == Unit::Bytes {
            return ControlFlow::Continue(());
        } else if sample.event != CLOCK {
            let value = |text: String| text.parse().map_or(Value::String(text), Value::Number);
            let fields = recording.fields(sample).into_iter();
            self.observed.hits.push(Hit {
                time_ns: time,
                tid,
                cpu,
                event: recording.metadata.events[sample.event].name.clone(),
                fields: fields.map(|(name, text)| (name, value(text))).collect(),
                chain: Vec::new(),
            });
            self.stacks.push(sample.stack);
        } else if let Some((_, top)) = recording.catalog.pop(sample.stack) {
            self.states.take_sample(&sample.recorded.origin);
            let phase = recording.phase_at(tid, time).unwrap_or_default();
            *self.samples.entry(phase.into()).or_default().entry(top).or_default() += 1;
        }
        ControlFlow::Continue(())
    }

    fn record(&mut self, _: &Recording, origin: &Origin, _: Option<ThreadId>, record: &Record) {
        let Origin { tid, time, cpu, .. } = *origin;
        if time < self.started {
            return;
        }
        self.states.follow(origin, record, |tid, stretch| {
            let is_wait = matches!(stretch.state, State::Preempted | State::Blocked);
            self.waits.extend(is_wait.then_some((tid, stretch)));
        });
        let Record::Switch(switch) = record else { return };
        let kind = match (switch.out, switch.preempted) {
            (false, _) => SwitchKind::Runs,
            (true, false) => SwitchKind::Blocks,
            (true, true) => SwitchKind::Preempted,
        };
        self.observed.switches.push(Switch { time_ns: time, tid, cpu, kind });
    }
}
