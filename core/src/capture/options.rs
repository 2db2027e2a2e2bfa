//! What to record, and how.

use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::EventSpec;
use crate::binary::SearchOptions;
use crate::perfdata::Note;
use crate::probe::Probe;
use crate::sys::Launch;

const DEFAULT_COPY: u32 = 32 << 10;
/// The kernel's limit, which is a record's size.
const MAX_COPY: u32 = 65528;

/// What to record, and how. The default lacks only a `command` or a `target`.
#[derive(Debug, Default)]
pub struct Options {
    /// What to sample. If empty: cycles at the best precision, or else `cpu-clock`.
    pub events: Vec<EventSpec>,
    /// More events, which leave the default one in place if `events` is empty.
    pub extra_events: Vec<EventSpec>,
    /// Probes. They take the default event's place, unless `rate` is given.
    pub probes: Vec<Probe>,
    /// How often events that do not say so themselves are sampled.
    pub rate: Option<Rate>,
    /// How events that do not say so themselves get their stacks.
    pub stacks: Stacks,
    /// Writes stack copies as they are, and leaves unwinding to the reader.
    pub keep_stacks: bool,
    /// A `branch_sample_type` for hardware events; see [`parse_branch_filter`](super::parse_branch_filter).
    pub branches: u64,
    /// Records the data address of each sample.
    pub data_addresses: bool,
    /// Leaves out the records of context switches.
    pub no_switches: bool,
    /// Adds the event [`OFF_CPU_EVENT`](super::OFF_CPU_EVENT), and the scheduler's wake-ups.
    pub off_cpu: bool,

    /// What to watch.
    pub target: Target,
    /// The workload. With another target it only sets how long the recording lasts.
    pub command: Option<Launch>,
    /// Samples only on these CPUs.
    pub cpus: Option<Vec<u32>>,
    /// Follows the target's new threads, but not its child processes.
    pub threads_only: bool,
    /// Ends with the command, even if its children are still working.
    pub stop_at_exit: bool,
    /// How long to wait before sampling.
    pub delay: Duration,
    /// How long to sample at most.
    pub duration: Option<Duration>,

    /// Where the recording goes.
    pub output: Output,
    /// The zstd level, if it is to be compressed.
    pub compression: Option<i32>,
    /// The bytes of each CPU's ring. By default they follow the events and this user's limit.
    pub ring_bytes: Option<usize>,
    /// The bytes that may wait to be unwound and written before stack copies are given up.
    pub queue_bytes: Option<usize>,
    /// Notes to put before the first sample.
    pub notes: Vec<Note>,
    /// Where binaries are looked for and cached.
    pub search: SearchOptions,
}

impl Options {
    /// Whether they want a sampler even in a recording of the heap.
    #[doc(hidden)]
    pub fn asks_for_samples(&self) -> bool {
        !(self.events.is_empty() && self.extra_events.is_empty() && self.probes.is_empty())
            || self.rate.is_some()
            || self.off_cpu
            || self.needs_hardware()
    }

    /// Whether they ask for records of branches, which only a hardware event gives.
    pub(super) fn needs_hardware(&self) -> bool {
        self.branches != 0 || self.stacks == Stacks::LastBranches
    }
}

/// What a recording watches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// The launched command, with its threads and children.
    #[default]
    Command,
    /// Running processes, with their threads and new children. Any but the first may have ended.
    Processes(Vec<i32>),
    /// Running threads alone.
    Threads(Vec<i32>),
    /// Cgroups with all below them, by folder or by path from the root of the hierarchy.
    Cgroups(Vec<PathBuf>),
    /// The whole machine.
    System,
}

impl Target {
    /// Whether new threads and children inherit its events.
    pub(super) fn is_inherited(&self) -> bool {
        matches!(self, Self::Command | Self::Processes(_))
    }
}

/// Where a recording goes.
#[derive(Debug)]
pub enum Output {
    /// A new file. An earlier one gets `.old` added to its name.
    Path(PathBuf),
    /// A stream, in perf's pipe format.
    Pipe(File),
}

impl Default for Output {
    fn default() -> Self {
        Self::Path("perf.data".into())
    }
}

/// How often an event is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// So many times a second of running time.
    Frequency(u64),
    /// Once in so many events.
    Period(u64),
}

/// How samples get their stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stacks {
    /// They get none.
    None,
    /// The kernel follows frame pointers.
    FramePointers,
    /// The CPU keeps track of calls.
    LastBranches,
    /// The kernel copies so many bytes of the stack, which are unwound by the binaries' tables.
    Copied(u32),
}

impl Default for Stacks {
    fn default() -> Self {
        Self::Copied(DEFAULT_COPY)
    }
}

impl FromStr for Stacks {
    type Err = String;

    /// Parses the value of `--call-graph`.
    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(',').unwrap_or((text, "")) {
            ("none" | "no", "") => Ok(Self::None),
            ("fp", "") => Ok(Self::FramePointers),
            ("lbr", "") => Ok(Self::LastBranches),
            ("dwarf", "") => Ok(Self::default()),
            ("dwarf", size) => match size.parse::<u32>() {
                Ok(size @ 1..=MAX_COPY) => Ok(Self::Copied(size.next_multiple_of(8))),
                _ => Err(format!("a stack copy takes from 1 to {MAX_COPY} bytes")),
            },
            _ => Err("the choices are dwarf, dwarf,BYTES, fp, lbr and none".into()),
        }
    }
}
