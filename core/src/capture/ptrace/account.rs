//! What the ptrace sampler notes in a recording, in place of the records of switches.

use serde::{Deserialize, Serialize};

use crate::perfdata::NoteBody;
use crate::sys::Usage;

/// What the kernel charged one thread while it was recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadAccount {
    /// Its process.
    pub pid: i32,
    /// Its number.
    pub tid: i32,
    /// Its last name.
    pub comm: String,
    /// When it or sampling began.
    pub start: u64,
    /// When it or sampling ended.
    pub end: u64,
    /// The sampler's stops are not among its voluntary switches.
    pub usage: Usage,
    /// Whether it was blocked when sampling began.
    pub began_blocked: bool,
    /// How long the sampler held it, as far as the sampler can tell.
    pub held_ns: u64,
}

impl NoteBody for Vec<ThreadAccount> {
    const KIND: &'static str = "accounts";
}

/// What the ptrace sampler did in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TracerTotals {
    /// How often a thread stood still: for a sample, a signal, a start or an end.
    pub stops: u64,
    /// How long the sampler held threads in those stops.
    pub held_ns: u64,
    /// How many samples it took.
    pub samples: u64,
    /// The running time that they stand for.
    pub sampled_ns: u64,
    /// The part of that whose samples found their thread where the scheduler had preempted it.
    pub skewed_ns: u64,
    /// The running time of all threads.
    pub running_ns: u64,
}

impl NoteBody for TracerTotals {
    const KIND: &'static str = "tracer";
}
