//! Sampling while someone asks. Scrapes that overlap share one recorder, and each cuts its own
//! window from the history. Between scrapes, nothing is attached to the target.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use selfprof_core::capture::{History, Options, Window};
use selfprof_core::symbol::KnownNames;
use selfprof_core::sys::now;

use crate::commands::record::flags::SamplingFlags;
use crate::live::{LiveRecorder, no_names_yet};
use crate::output::warn;
use crate::search::SearchArgs;

/// A history keeps this much more than the longest scrape, which cuts its window a little late.
const MARGIN: Duration = Duration::from_secs(5);
/// How often a scrape looks whether its client is still there.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct Scrapes<'a> {
    flags: &'a SamplingFlags,
    known: KnownNames,
    /// They are made anew for each recorder, since the target's descendants change.
    options: &'a (dyn Fn() -> anyhow::Result<Options> + Sync),
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    recorder: Option<LiveRecorder>,
    /// Those of the scrapes that are under way.
    lengths: Vec<Duration>,
    has_warned: bool,
    is_closed: bool,
}

impl<'a> Scrapes<'a> {
    pub fn new(
        flags: &'a SamplingFlags,
        search: &SearchArgs,
        options: &'a (dyn Fn() -> anyhow::Result<Options> + Sync),
    ) -> Self {
        Self { flags, known: no_names_yet(search), options, state: Mutex::default() }
    }

    /// Attaches without sampling and lets go, to learn now what would fail in each scrape.
    pub fn rehearse(&self) -> anyhow::Result<()> {
        let options = Options { delay: MARGIN, ..(self.options)()? };
        let history = History::new(MARGIN, self.flags.keep.limit());
        LiveRecorder::start(self.flags, options, history, &self.known)?.end().map(drop)
    }

    /// The next `length` of time, or less if the target or the server ends. `None` if there is none
    /// of it, or once `is_wanted` says no.
    pub fn sample(
        &self,
        length: Duration,
        is_wanted: impl Fn() -> bool,
    ) -> anyhow::Result<Option<(Window, KnownNames)>> {
        let Some(history) = self.enter(length)? else { return Ok(None) };
        let start = now();
        let end = start + length.as_nanos() as u64;
        let mut is_left = false;
        while !is_left && !history.reaches(end, POLL_INTERVAL) {
            is_left = !is_wanted();
        }
        let window = history.window(start, end).filter(|window| !window.length().is_zero());
        self.leave(length);
        Ok(window.filter(|_| !is_left).map(|window| (window, self.known.clone())))
    }

    /// Gives the scrapes that are under way what there is, and refuses later ones.
    pub fn close(&self) {
        let mut state = self.lock();
        (state.is_closed, state.recorder) = (true, None);
    }

    fn enter(&self, length: Duration) -> anyhow::Result<Option<History>> {
        let mut state = self.lock();
        if state.is_closed {
            return Ok(None);
        }
        let history = match &state.recorder {
            Some(recorder) => recorder.history.clone(),
            None => {
                let history = History::new(MARGIN, self.flags.keep.limit());
                let options = (self.options)()?;
                let recorder = LiveRecorder::start(self.flags, options, history, &self.known)?;
                state.recorder.insert(recorder).history.clone()
            }
        };
        state.lengths.push(length);
        state.fit_recorder();
        Ok(Some(history))
    }

    fn leave(&self, length: Duration) {
        let mut state = self.lock();
        if let Some(index) = state.lengths.iter().position(|other| *other == length) {
            state.lengths.swap_remove(index);
        }
        state.fit_recorder();
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// The last recorder has let go before the next attaches, as ptrace needs.
    fn fit_recorder(&mut self) {
        match (self.lengths.iter().max(), &self.recorder) {
            (Some(longest), Some(recorder)) => recorder.history.keep(*longest + MARGIN),
            _ => {
                let summary = self.recorder.take().and_then(|recorder| recorder.end().ok());
                // Such as that the busy children of an idle target were missed.
                if let Some(summary) = summary.filter(|summary| !summary.warnings.is_empty())
                    && !std::mem::replace(&mut self.has_warned, true)
                {
                    summary.warnings.iter().for_each(warn);
                }
            }
        }
    }
}
