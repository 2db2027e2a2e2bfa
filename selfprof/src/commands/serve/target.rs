//! The target between scrapes. It runs unsampled, but for its heap, which must be followed from
//! its start.

use std::time::Duration;

use selfprof_core::capture::{Ending, History, Options, Standby};
use selfprof_core::symbol::KnownNames;
use selfprof_core::sys::{Exit, Stop};

use crate::commands::record::flags::SamplingFlags;
use crate::live::{LiveRecorder, no_names_yet};
use crate::search::SearchArgs;

/// The live blocks outlast a history's time, so it needs to keep only until a scrape has cut its window.
const HEAP_SPAN: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub enum Watched<'a> {
    Unsampled(Standby<'a>),
    WithHeap(LiveRecorder, KnownNames),
}

impl<'a> Watched<'a> {
    pub fn start(
        options: &'a Options,
        flags: &SamplingFlags,
        search: &SearchArgs,
    ) -> anyhow::Result<Self> {
        if flags.heap.is_none() {
            return Ok(Self::Unsampled(Standby::start(options)?));
        }
        // The other flags are for the scrapes.
        let options = Options {
            target: options.target.clone(),
            command: options.command.clone(),
            duration: options.duration,
            stacks: options.stacks,
            queue_bytes: options.queue_bytes,
            stop_at_exit: true,
            ..Options::default()
        };
        let history = History::new(HEAP_SPAN, flags.keep.limit());
        let known = no_names_yet(search);
        Ok(Self::WithHeap(LiveRecorder::start(flags, options, history, &known)?, known))
    }

    /// That of the command, if one was started.
    pub fn pid(&self) -> Option<i32> {
        match self {
            Self::Unsampled(standby) => standby.pid(),
            Self::WithHeap(recorder, _) => recorder.pid,
        }
    }

    pub fn heap(&self) -> Option<(History, KnownNames)> {
        match self {
            Self::Unsampled(_) => None,
            Self::WithHeap(recorder, known) => Some((recorder.history.clone(), known.clone())),
        }
    }

    /// Whether a command that was started ends in a moment.
    pub fn is_ending(&self) -> bool {
        match self {
            Self::Unsampled(standby) => standby.ends_within(POLL_INTERVAL),
            Self::WithHeap(recorder, _) => recorder.history.reaches(u64::MAX, 4 * POLL_INTERVAL),
        }
    }

    /// Waits until it exits, its time is up or `stop` is requested, and calls `close`. It then ends
    /// a command that still runs.
    pub fn wait(self, stop: &Stop, close: impl FnOnce()) -> anyhow::Result<(Ending, Option<Exit>)> {
        match self {
            Self::Unsampled(standby) => {
                let ending = standby.wait(stop);
                close();
                let ending = ending?;
                Ok((ending, standby.end(ending)?))
            }
            Self::WithHeap(recorder, _) => {
                while !stop.is_requested() && !recorder.history.reaches(u64::MAX, POLL_INTERVAL) {}
                close();
                recorder.end().map(|summary| (summary.ending, summary.workload))
            }
        }
    }
}
