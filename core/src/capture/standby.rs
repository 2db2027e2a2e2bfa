//! A target that runs unsampled, for a caller that attaches to it now and then.

use std::time::{Duration, Instant};

use super::ending::Endings;
use super::workload::{PausedWorkload, end_workload};
use super::{Ending, Error, Options};
use crate::sys::{Child, Exit, Stop};

/// The target of some options. Dropping it kills their command.
pub struct Standby<'a> {
    options: &'a Options,
    workload: Option<Child>,
}

impl<'a> Standby<'a> {
    /// Starts the command, if there is one.
    pub fn start(options: &'a Options) -> Result<Self, Error> {
        Ok(Self {
            options,
            workload: PausedWorkload::start(options)?.map(PausedWorkload::release).transpose()?,
        })
    }

    /// The command's process.
    pub fn pid(&self) -> Option<i32> {
        self.workload.as_ref().map(Child::pid)
    }

    /// Waits for what would end a recording.
    pub fn wait(&self, stop: &Stop) -> Result<Ending, Error> {
        let deadline = self.options.duration.and_then(|time| Instant::now().checked_add(time));
        Endings::new([stop, stop], self.workload.as_ref(), &self.options.target).wait(deadline)
    }

    /// Whether the command that it has started ends within `patience`.
    pub fn ends_within(&self, patience: Duration) -> bool {
        self.workload.as_ref().is_some_and(|child| child.ends_within(patience).unwrap_or(false))
    }

    /// Terminates the command if it still runs, and tells how it ended.
    pub fn end(self, ending: Ending) -> Result<Option<Exit>, Error> {
        self.workload.map(|child| end_workload(child, ending)).transpose()
    }
}
