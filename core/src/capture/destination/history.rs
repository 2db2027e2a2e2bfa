//! The newest records of a recording that goes on, in memory.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::file::Template;
use super::layout::Layout;
use super::notes::Notes;
use super::past::Past;
use super::window::{Round, Window};
use super::{Destination, Written};
use crate::binary::lock;
use crate::capture::RecordedSpan;
use crate::perfdata::{ListedBuildId, Note};

/// Memory is given up a round at a time, so a round takes at most this part of the limit.
const ROUNDS_IN_LIMIT: usize = 16;

/// The newest records of one recording. Clones share them.
#[derive(Clone)]
pub struct History(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    span: u64,
    limit: usize,
    /// From when the recorder has opened its events.
    events: Option<Arc<(Template, Layout)>>,
    /// What the rounds that were dropped have left, and the time of their last record.
    past: Past,
    dropped_until: u64,
    rounds: VecDeque<Arc<Round>>,
    bytes: usize,
    notes: Notes,
    began: Option<u64>,
    /// All that tells of the time before this has come.
    settled: u64,
    has_ended: bool,
}

impl History {
    /// One that keeps `span` of time, or less if that takes over `limit` bytes.
    pub fn new(span: Duration, limit: usize) -> Self {
        let history =
            Self(Arc::new((Mutex::new(State { limit, ..State::default() }), Condvar::new())));
        history.keep(span);
        history
    }

    /// Changes how much time it keeps.
    pub fn keep(&self, span: Duration) {
        lock(&self.0.0).span = span.as_nanos().try_into().unwrap_or(u64::MAX);
    }

    /// Waits at most `patience` until it has all from before `time`, on the clock of
    /// [`now`](crate::sys::now), or all that there will be. Returns whether it has.
    pub fn reaches(&self, time: u64, patience: Duration) -> bool {
        let (state, changed) = &*self.0;
        let is_behind = |state: &mut State| state.settled < time && !state.has_ended;
        let waited = changed.wait_timeout_while(lock(state), patience, is_behind);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Whether its recording is over.
    pub fn has_ended(&self) -> bool {
        lock(&self.0.0).has_ended
    }

    /// All the time that it keeps; `None` until sampling has begun.
    pub fn latest(&self) -> Option<Window> {
        let state = lock(&self.0.0);
        state.window(state.settled.saturating_sub(state.span), state.settled)
    }

    /// As much as it has of the time from `start` to `end`; `None` until sampling has begun.
    pub fn window(&self, start: u64, end: u64) -> Option<Window> {
        lock(&self.0.0).window(start, end)
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.0.0));
        self.0.1.notify_all();
    }
}

impl State {
    fn window(&self, wanted_start: u64, wanted_end: u64) -> Option<Window> {
        let wanted_start = wanted_start.max(self.began?);
        let start = wanted_start.max(self.dropped_until);
        let span = RecordedSpan { start, end: wanted_end.min(self.settled).max(start) };
        Some(Window {
            events: self.events.clone()?,
            past: self.past.clone(),
            rounds: self.rounds.iter().cloned().collect(),
            notes: self.notes.within(span),
            span,
            exceeded_limit: (start > wanted_start).then_some(self.limit),
            is_last: self.has_ended && wanted_end >= self.settled,
        })
    }

    fn drop_oldest(&mut self, layout: &Layout) {
        let wanted = self.settled.saturating_sub(self.span);
        while let Some(round) =
            self.rounds.pop_front_if(|round| round.last < wanted || self.bytes > self.limit)
        {
            layout.records(&round.records).for_each(|timed| self.past.follow(layout, &timed));
            self.bytes -= round.records.len();
            self.dropped_until = self.dropped_until.max(round.last);
        }
        let reached = self.rounds.front().map_or(wanted, |round| round.first.min(wanted));
        let reached = reached.max(self.dropped_until);
        self.past.reach(reached);
        self.notes.forget(&self.past, reached);
    }
}

/// Adds a recorder's records to a history.
pub(super) struct HistoryWriter {
    pub history: History,
    events: Arc<(Template, Layout)>,
    round: Round,
    round_limit: usize,
    committed: u64,
}

impl HistoryWriter {
    pub fn new(history: History, template: Template) -> Self {
        let layout = Layout::new(&template.metadata.events);
        let events = Arc::new((template, layout));
        history.change(|state| state.events = Some(events.clone()));
        let round_limit = lock(&history.0.0).limit / ROUNDS_IN_LIMIT;
        Self { history, events, round: Round::default(), round_limit, committed: 0 }
    }

    /// The time up to which the history is complete.
    pub fn settled(&self) -> u64 {
        self.committed.saturating_sub(self.events.1.lateness())
    }

    fn end_round(&mut self, settled: u64) {
        // A copy has no spare room, and the buffer serves again.
        let round = (!self.round.records.is_empty()).then(|| Arc::new(self.round.clone()));
        self.round.records.clear();
        self.history.change(|state| {
            state.bytes += round.as_ref().map_or(0, |round| round.records.len());
            state.rounds.extend(round);
            state.settled = state.settled.max(settled);
            state.drop_oldest(&self.events.1);
        });
    }

    /// Takes the recording for ended.
    pub fn close(&mut self) {
        self.end_round(self.committed);
        self.history.change(|state| state.has_ended = true);
    }
}

impl Destination for HistoryWriter {
    fn begin(&mut self, time: u64) {
        self.history.change(|state| state.began = Some(time));
    }

    fn write_records(&mut self, records: &[u8]) -> io::Result<()> {
        let events = self.events.clone();
        for timed in events.1.records(records) {
            self.round.push(&timed);
            if self.round.records.len() > self.round_limit {
                self.end_round(self.settled());
            }
        }
        Ok(())
    }

    fn write_note(&mut self, note: &Note) -> io::Result<()> {
        if let Some(RecordedSpan { end, .. }) = note.get() {
            self.committed = self.committed.max(end);
        }
        lock(&self.history.0.0).notes.add(note, self.committed);
        Ok(())
    }

    fn forget_module(&mut self, module: &str) {
        lock(&self.history.0.0).notes.end_module(module, self.committed);
    }

    fn commit(&mut self, until: u64) -> io::Result<()> {
        self.committed = self.committed.max(until);
        self.end_round(self.settled());
        Ok(())
    }

    fn finish(self: Box<Self>, _build_ids: Vec<ListedBuildId>) -> io::Result<Written> {
        Ok(Written::default())
    }
}

/// Those who wait for the history are let go however the recording ends.
impl Drop for HistoryWriter {
    fn drop(&mut self) {
        self.close();
    }
}
