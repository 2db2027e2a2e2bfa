//! The CPU time between a thread's samples, for events whose periods do not tell it.

use hashbrown::HashMap;

use crate::event::{Origin, Record};
use crate::schedule::{State, ThreadStates};

#[derive(Default)]
pub(super) struct CpuTime {
    states: ThreadStates,
    has_switches: bool,
    /// By thread: its finished running time, and how much of all has been told.
    threads: HashMap<i32, (u64, u64)>,
}

impl CpuTime {
    pub fn follow(&mut self, origin: &Origin, record: &Record) {
        self.has_switches |= matches!(record, Record::Switch(_));
        self.states.follow(origin, record, |tid, stretch| {
            if stretch.state == State::Running {
                let (ran, _) = self.threads.entry(tid).or_default();
                *ran = ran.saturating_add(stretch.length());
            }
        });
    }

    /// How long a sample's thread has run since the last call; `None` without switch records.
    pub fn since_last_sample(&mut self, origin: &Origin) -> Option<u64> {
        self.states.take_sample(origin);
        let stretch = self.states.so_far(origin.tid, origin.time)?;
        let (ran, told) = self.threads.entry(origin.tid).or_default();
        let all =
            ran.saturating_add(if stretch.state == State::Running { stretch.length() } else { 0 });
        Some(all.saturating_sub(std::mem::replace(told, all))).filter(|_| self.has_switches)
    }
}
