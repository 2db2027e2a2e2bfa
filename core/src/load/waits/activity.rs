//! What a sample's thread was doing.

use std::sync::Arc;

use crate::event::{EventKind, WaitKind};
use crate::load::{Frame, FunctionId, LoadedSample, Recording};
use crate::schedule::State;

/// What a thread was doing in the time that a sample stands for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Activity {
    /// Its state.
    pub state: State,
    /// What it waited for, if it was blocked.
    pub wait: Option<Wait>,
    /// Whether a stack was seen. If not, the sample has one frame that says so.
    pub has_stack: bool,
}

/// Why a thread was blocked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wait {
    /// What for.
    pub kind: WaitKind,
    /// The file, or the name of a static lock.
    pub object: Option<Arc<str>>,
    /// The innermost frame of the user's own code; without one, that which tells most.
    pub site: Option<Frame>,
    /// For a lock: the same of the thread that ended the wait, if wake-ups were recorded.
    pub released_by: Option<FunctionId>,
    /// Whether the thread only waited for work, or for other threads to end.
    pub is_idle: bool,
    /// Whether it kept an async runtime's thread from running other tasks.
    pub is_in_async_task: bool,
    /// Whether its length is an estimate, which also stands for short waits that were not seen.
    pub is_sampled: bool,
}

impl Recording {
    /// For the sample that a sink is being given: the rest of what [`Recording::state_of`] tells.
    /// `None` unless it is a stretch of time. Waits are told only to a sink that
    /// [asks](crate::load::Sink::needs_waits).
    pub fn activity_of(&self, sample: &LoadedSample) -> Option<&Activity> {
        let is_stretch = self.metadata.events[sample.event].description().is_stretch();
        self.activity.as_ref().filter(|_| is_stretch)
    }

    /// For the sample that a sink is being given: the state of its thread. A stretch of time ends
    /// at its sample's time, and is as long as its period.
    pub fn state_of(&self, sample: &LoadedSample) -> State {
        match self.metadata.events[sample.event].description().kind() {
            EventKind::Wall => self.activity.as_ref().map_or(State::Unknown, |known| known.state),
            EventKind::Blocked => State::Blocked,
            _ => State::Running,
        }
    }
}
