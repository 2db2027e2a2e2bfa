//! What the kernel charged the recorder and its command, as notes at a recording's end.

use serde::{Deserialize, Serialize};

use crate::perfdata::{Note, NoteBody};
use crate::sys::{Exit, peak_rss_bytes, process_cpu_time};

/// What the recorder's process used while it made a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecorderCost {
    /// The CPU time of all its threads. The kernel samples on the workload's account, not on this.
    pub cpu_ns: u64,
    /// The most memory that it has held, with its rings.
    pub peak_rss_bytes: u64,
}

impl NoteBody for RecorderCost {
    const KIND: &'static str = "recorder";
}

impl RecorderCost {
    /// That of the recording that has these notes.
    pub fn of_recording(notes: &[Note]) -> Option<Self> {
        notes.iter().rev().find_map(Note::get)
    }
}

/// Measures a [`RecorderCost`] from its own making on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Meter {
    earlier_cpu_ns: u64,
}

impl Meter {
    pub fn start() -> Self {
        Self { earlier_cpu_ns: process_cpu_time() }
    }

    pub fn read(self) -> RecorderCost {
        RecorderCost {
            cpu_ns: process_cpu_time().saturating_sub(self.earlier_cpu_ns),
            peak_rss_bytes: peak_rss_bytes(std::process::id() as i32).unwrap_or(0),
        }
    }
}

/// What a command took that was recorded from start to end, with the children that it waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommandCost {
    pub wall_ns: u64,
    pub user_ns: u64,
    pub kernel_ns: u64,
}

impl NoteBody for CommandCost {
    const KIND: &'static str = "command-cost";
}

impl From<Exit> for CommandCost {
    fn from(exit: Exit) -> Self {
        let [wall_ns, user_ns, kernel_ns] =
            [exit.wall, exit.user, exit.system].map(|time| time.as_nanos() as u64);
        Self { wall_ns, user_ns, kernel_ns }
    }
}
