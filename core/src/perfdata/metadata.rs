//! What a recording says about itself, apart from its records.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::NoteBody;
use crate::event::{Attr, BuildId, Event, EventType, TracepointFormat};

/// Events that were scheduled together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    /// The index of the first.
    pub leader: usize,
    /// How many, with the leader.
    pub members: usize,
}

/// The build id of a binary that has samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedBuildId {
    /// The path that mappings give.
    pub path: PathBuf,
    /// Its build id.
    pub id: BuildId,
    /// Whether it is the kernel or one of its modules.
    pub kernel: bool,
}

/// The events, the machine and the command of a recording.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// The events, in the recording's order.
    pub events: Vec<Event>,
    /// The machine's name.
    pub hostname: Option<String>,
    /// The kernel's release.
    pub os_release: Option<String>,
    /// The recorder's version.
    pub version: Option<String>,
    /// The architecture, as `uname -m` prints it.
    pub arch: Option<String>,
    /// The CPU's model.
    pub cpu_description: Option<String>,
    /// How many CPUs the machine has.
    pub cpus_available: Option<u32>,
    /// How many were online.
    pub cpus_online: Option<u32>,
    /// The recorder's command line.
    pub command_line: Vec<String>,
    /// Groups among `events`.
    pub groups: Vec<Group>,
    /// The formats of the tracepoints among `events`.
    pub tracepoints: Vec<TracepointFormat>,
    /// Build ids by path.
    pub build_ids: Vec<ListedBuildId>,
}

impl Metadata {
    /// The format of an event's raw data, if it is a tracepoint.
    pub fn tracepoint(&self, attr: &Attr) -> Option<&TracepointFormat> {
        let formats = self.tracepoints.iter().filter(|_| attr.kind == EventType::TRACEPOINT);
        formats.into_iter().find(|format| format.id == attr.config)
    }

    /// The name of an event that the recording does not name.
    pub(super) fn default_name(&self, attr: &Attr) -> String {
        match self.tracepoint(attr) {
            Some(format) => format!("{}:{}", format.system, format.name),
            None => attr.generic_name(),
        }
    }
}

/// The first note of selfprof's recordings. It repeats the feature sections, which stand at the
/// end of a file, where a crash loses them.
#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub format: u32,
    /// Each feature's number, and its section in hexadecimal.
    pub features: Vec<(u64, String)>,
}

impl Start {
    pub const FORMAT: u32 = 1;
}

impl NoteBody for Start {
    const KIND: &'static str = "start";
}

/// The last note of a recording that selfprof finished.
#[derive(Serialize, Deserialize)]
pub(super) struct End {}

impl NoteBody for End {
    const KIND: &'static str = "end";
}
