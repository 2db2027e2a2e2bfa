//! Starting and ending the command of a recording or a count.

use std::time::Duration;

use super::{Ending, Error, Options, PreparedHeap};
use crate::sys::{Child, Exit, Launch, Paused};

/// Ctrl-C reaches the workload too; it gets this long to end by itself.
const TIME_TO_NOTICE: Duration = Duration::from_millis(300);

/// A workload that waits for its events to be opened.
pub(super) struct PausedWorkload<'a> {
    paused: Paused,
    command: &'a Launch,
}

impl<'a> PausedWorkload<'a> {
    /// `None` if `options` name no command.
    pub fn start(options: &'a Options) -> Result<Option<Self>, Error> {
        Self::start_with_heap(options, None)
    }

    /// The same, for a workload whose allocations go to `heap`.
    pub fn start_with_heap(
        options: &'a Options,
        heap: Option<&PreparedHeap>,
    ) -> Result<Option<Self>, Error> {
        let Some(command) = &options.command else { return Ok(None) };
        let mut launch = command.clone();
        launch.environment.extend(heap.into_iter().flat_map(|heap| heap.environment(command)));
        let paused = launch.pause().map_err(Error::failed_to("start a process"))?;
        Ok(Some(Self { paused, command }))
    }

    pub fn pid(&self) -> i32 {
        self.paused.pid()
    }

    pub fn release(self) -> Result<Child, Error> {
        let program = self.command.arguments.first().map(|word| word.to_string_lossy().into());
        let program = program.unwrap_or_default();
        self.paused.release().map_err(|cause| Error::Launch { program, cause })
    }
}

pub(super) fn end_workload(child: Child, ending: Ending) -> Result<Exit, Error> {
    let end = || match ending == Ending::Stopped && child.ends_within(TIME_TO_NOTICE)? {
        true => child.wait(),
        false => child.terminate(),
    };
    end().map_err(Error::failed_to("end the workload"))
}
