//! The sink that turns the loader's stream into [`Threads`].
//!
//! A loss is reported only when it is over, and by then other CPUs have told of the same time. So
//! signals wait in a queue before they count, which lets each see the gaps ahead of it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;

use super::accounts::Accounts;
use super::signal::{Meanings, Signal, What};
use super::timelines::Timelines;
use super::tracker::Tracker;
use super::{Delays, State, Threads, WakeUps, Waker};
use crate::capture::{RecordedSpan, Sampler};
use crate::event::{AttrFlags, Origin, Record, Sample};
use crate::load::{Filters, LoadedSample, Recording, Sink};
use crate::process::{Thread, ThreadId};
use crate::sys::parse_cpu_list;

const LOOKAHEAD: usize = 1 << 18;

/// Follows every thread of a recording.
pub struct ThreadsBuilder {
    filters: Filters,
    meanings: Meanings,
    tracker: Tracker,
    queue: VecDeque<Signal>,
    begun: bool,
    last_time: u64,
    watches_whole_cpus: bool,
    has_cpus: bool,
    /// Whether a gap began before the oldest signal in the queue.
    gap_came_late: bool,
}

impl ThreadsBuilder {
    /// Takes the loader's filters, of which those on threads, CPUs and times apply.
    /// Keeps at most `limit` intervals in all, and one more for each thread; 0 keeps none.
    /// See [`DEFAULT_INTERVALS`](super::DEFAULT_INTERVALS); `usize::MAX` keeps all exact.
    pub fn keeping_intervals(filters: &Filters, limit: usize) -> Self {
        Self {
            filters: filters.clone(),
            meanings: Meanings::default(),
            tracker: Tracker::new(filters, Timelines::new(limit)),
            queue: VecDeque::new(),
            begun: false,
            last_time: 0,
            watches_whole_cpus: false,
            has_cpus: false,
            gap_came_late: false,
        }
    }

    /// Takes what the loader returned.
    pub fn finish(mut self, recording: &Recording) -> Threads {
        let _phase = tracing::info_span!("report.threads").entered();
        self.learn(recording);
        while !self.queue.is_empty() {
            self.take_oldest(recording);
        }
        self.tracker.end(recorded_span(recording).map_or(self.last_time, |span| span.end));
        let timer = self.meanings.timer;
        let mut result = Threads {
            parallelism: std::mem::take(&mut self.tracker.parallelism),
            has_switches: self.meanings.has_switches,
            has_cpus: self.has_cpus,
            has_wake_ups: self.meanings.has_wake_ups,
            sample_period: timer.map(|(_, period)| period),
            samples_kernel: timer
                .is_some_and(|timer| !timer.0.flags.contains(AttrFlags::EXCLUDE_KERNEL)),
            ..Threads::default()
        };
        let accounts = Accounts::of(&recording.notes);
        result.samples_kernel &= Sampler::of_recording(&recording.notes) == Sampler::Perf;
        let rows = self.list_threads(recording, &accounts, &mut result);
        if !self.cuts_lives() {
            result.threads.iter_mut().for_each(|thread| accounts.apply(thread));
        }
        result.wake_ups = self.list_wake_ups(recording, &rows);
        result.start = result.threads.iter().map(|thread| thread.start).min().unwrap_or(0);
        result.end = result.threads.iter().map(|thread| thread.end).max().unwrap_or(0);
        result.warnings.extend(self.what_is_missing(recording, &accounts, &result));
        result
    }

    /// Returns the row of each of the tracker's threads that has one.
    fn list_threads(
        &mut self,
        recording: &Recording,
        accounts: &Accounts,
        result: &mut Threads,
    ) -> Vec<Option<usize>> {
        // Recorders also describe threads that they do not watch, unless they follow processes.
        let follows_processes = !self.watches_whole_cpus
            && !self.meanings.switches_from_tracepoint
            && recording
                .metadata
                .events
                .iter()
                .any(|event| event.attr.flags.contains(AttrFlags::INHERIT));
        let lives = std::mem::take(&mut self.tracker.lives).into_iter().enumerate();
        let rows = lives.map(|(index, life)| {
            let mut thread = life.thread;
            let unnamed = Thread { pid: thread.pid, tid: thread.tid, comm: None };
            let last = thread.ids.last().map_or(&unnamed, |id| &recording.catalog[*id]);
            let watched = life.active
                || accounts.has(thread.tid)
                || follows_processes && self.meanings.has_switches;
            (watched && thread.start < thread.end && self.filters.allows_thread(last)).then(|| {
                thread.comm = last.name().into_owned();
                thread.intervals = self.tracker.timelines.take(index);
                result.threads.push(thread);
                result.threads.len() - 1
            })
        });
        rows.collect()
    }

    fn list_wake_ups(&self, recording: &Recording, rows: &[Option<usize>]) -> Vec<WakeUps> {
        let mut pairs = BTreeMap::<_, Delays>::new();
        for (&(waker, woken), delays) in &self.tracker.wake_ups {
            let waker = waker.map(|id| &recording.catalog[id]).map_or(Waker::Interrupt, |thread| {
                Waker::Thread { tid: thread.tid, comm: thread.name().into_owned() }
            });
            if let Some(row) = rows[woken] {
                *pairs.entry((row, waker)).or_default() += *delays;
            }
        }
        let mut list: Vec<_> = pairs
            .into_iter()
            .map(|((woken, waker), delays)| WakeUps { waker, woken, delays })
            .collect();
        list.sort_by_key(|wake_ups| std::cmp::Reverse(wake_ups.delays.count));
        list
    }

    fn cuts_lives(&self) -> bool {
        self.filters.time.is_some() || !self.filters.cpus.is_empty()
    }

    fn what_is_missing(
        &self,
        recording: &Recording,
        accounts: &Accounts,
        result: &Threads,
    ) -> Option<String> {
        let has_unknown =
            result.threads.iter().any(|thread| thread.figures.times[State::Unknown] > 0);
        let text = if !accounts.is_empty() {
            self.cuts_lives().then_some(
                "the ptrace sampler knows only each thread's totals, so states within --time or \
                 --cpu are unknown; leave those out",
            )?
        } else if !result.has_switches {
            "the recording has no context switches, so the threads' states are unknown; record with \
             `selfprof record` or `perf record --switch-events`"
        } else if names_cpus(&recording.metadata.command_line) {
            "only some CPUs were recorded, so time away from them is unknown; record without -C"
        } else if self.gap_came_late {
            "records were lost for so long that some of that time is counted as waiting, and not \
             as unknown; record with larger rings (-m) or with `--call-graph none`"
        } else if has_unknown && recording.quality.lost_samples > 0 {
            "time for which records were lost is shown as unknown; record with larger rings (-m) \
             or with `--call-graph none`"
        } else if has_unknown && self.meanings.switches_from_tracepoint {
            "time is unknown where sched:sched_switch did not see both ends of it; record with \
             --switch-events"
        } else {
            return None;
        };
        Some(text.into())
    }

    fn learn(&mut self, recording: &Recording) {
        if self.meanings.event_count() != recording.metadata.events.len() {
            self.meanings = Meanings::new(&recording.metadata);
            self.tracker.has_switches = self.meanings.has_switches;
        }
    }

    fn hear(&mut self, origin: &Origin) {
        self.last_time = self.last_time.max(origin.time);
        self.tracker.losses.hear(origin);
    }

    fn lose(&mut self, origin: &Origin) {
        let Origin { time, cpu, .. } = *origin;
        let since = self.tracker.losses.lose(origin);
        self.gap_came_late |=
            self.begun && self.queue.front().is_some_and(|signal| since < signal.time);
        self.queue.push_back(Signal { time, tid: -1, cpu, id: None, what: What::GapEnds });
    }

    fn push(&mut self, recording: &Recording, signal: Signal) {
        // 0 is any CPU's idle thread, and -1 one that has ended or is in another namespace.
        if signal.tid > 0 {
            self.has_cpus |= signal.what == What::In && signal.cpu.is_some();
            self.queue.push_back(signal);
        }
        while self.queue.len() >= LOOKAHEAD {
            self.take_oldest(recording);
        }
    }

    fn take_oldest(&mut self, recording: &Recording) {
        if !std::mem::replace(&mut self.begun, true) {
            let first = self.queue.iter().map(|signal| signal.time).find(|time| *time > 0);
            let start = recorded_span(recording).map(|span| span.start).or(first);
            self.tracker.begin(start.unwrap_or(0).max(1), self.queue.iter());
            if names_cpus(&recording.metadata.command_line) {
                self.tracker.losses.gaps.add(0, u64::MAX);
            }
        }
        if let Some(signal) = self.queue.pop_front() {
            self.tracker.take(signal, &recording.catalog);
        }
    }
}

impl Sink for ThreadsBuilder {
    fn sample(&mut self, _: &Recording, _: &LoadedSample) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn unfiltered(&mut self, recording: &Recording, event: usize, id: ThreadId, sample: &Sample) {
        self.learn(recording);
        self.hear(&sample.origin);
        let signals = self.meanings.of_sample(event, id, sample, recording.byte_order);
        signals.into_iter().flatten().for_each(|signal| self.push(recording, signal));
    }

    fn record(
        &mut self,
        recording: &Recording,
        origin: &Origin,
        id: Option<ThreadId>,
        record: &Record,
    ) {
        self.learn(recording);
        self.last_time = self.last_time.max(origin.time);
        match record {
            Record::Switch(switch) => {
                self.watches_whole_cpus |= switch.other.is_some();
                self.hear(origin);
            }
            Record::Lost { .. } => self.lose(origin),
            _ => {}
        }
        if let Some(signal) = Signal::of_record(origin, id, record) {
            self.push(recording, signal);
        }
    }
}

fn recorded_span(recording: &Recording) -> Option<RecordedSpan> {
    recording.notes.iter().rev().find_map(|note| note.get())
}

/// Whether the recorder was limited to some CPUs, which only its command line tells.
fn names_cpus(command_line: &[String]) -> bool {
    let own: Vec<_> = command_line.iter().take_while(|word| *word != "--").collect();
    own.iter().enumerate().any(|(at, word)| {
        let list = match word.strip_prefix("--cpu").or_else(|| word.strip_prefix("-C")) {
            Some("") => own.get(at + 1).map(|next| next.as_str()),
            joined => joined.map(|rest| rest.trim_start_matches('=')),
        };
        list.and_then(parse_cpu_list).is_some_and(|cpus| !cpus.is_empty())
    })
}
