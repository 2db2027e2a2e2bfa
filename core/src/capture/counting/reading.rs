//! What counting found.

use std::ops::{AddAssign, SubAssign};
use std::time::Duration;

use crate::capture::Ending;
use crate::event::Attr;
use crate::sys::Exit;

/// How often an event happened. A CPU has few counters, and events may have to take turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    /// What was seen.
    pub seen: u64,
    /// The nanoseconds for which it was meant to be counted.
    pub enabled: u64,
    /// Those for which it was.
    pub running: u64,
}

impl Count {
    /// What was seen, scaled up to the whole time. `None` if it never had its turn.
    pub fn scaled(&self) -> Option<f64> {
        (self.running > 0 || self.enabled == 0).then(|| self.seen as f64 / self.counted_share())
    }

    /// The share of the time for which it was counted.
    pub fn counted_share(&self) -> f64 {
        if self.running >= self.enabled { 1.0 } else { self.running as f64 / self.enabled as f64 }
    }

    /// Takes the words that the kernel gives for a counter, which both times follow.
    pub(super) fn from_words(words: &[u64]) -> Option<Self> {
        let &[seen, enabled, running] = words.first_chunk()?;
        Some(Self { seen, enabled, running })
    }
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        self.seen = self.seen.saturating_add(other.seen);
        self.enabled = self.enabled.saturating_add(other.enabled);
        self.running = self.running.saturating_add(other.running);
    }
}

impl SubAssign for Count {
    fn sub_assign(&mut self, other: Self) {
        self.seen = self.seen.saturating_sub(other.seen);
        self.enabled = self.enabled.saturating_sub(other.enabled);
        self.running = self.running.saturating_sub(other.running);
    }
}

/// Why an event was not counted, with the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Uncounted {
    /// This machine does not have it.
    Unsupported(String),
    /// This user may not count it.
    Refused(String),
}

/// An event that was asked for.
#[derive(Clone, Debug)]
pub struct CountedEvent {
    /// Its name as it was given.
    pub name: String,
    /// Its attributes as the kernel granted them.
    pub attr: Attr,
    /// Whether the kernel's part was asked for, and is missing for lack of privilege.
    pub lacks_kernel: bool,
    /// Its count over all threads and CPUs.
    pub total: Result<Count, Uncounted>,
}

/// The counts of one thread.
#[derive(Clone, Debug, Default)]
pub struct ThreadCounts {
    /// Its number.
    pub tid: i32,
    /// Its last name, if that is known.
    pub comm: Option<String>,
    /// By event.
    pub counts: Vec<Count>,
}

/// What one run counted.
#[derive(Clone, Debug)]
pub struct Counts {
    /// The events, in the order given.
    pub events: Vec<CountedEvent>,
    /// Empty unless asked for. They add up to the events' totals.
    pub threads: Vec<ThreadCounts>,
    /// How long counting went on.
    pub elapsed: Duration,
    /// Why it ended.
    pub ending: Ending,
    /// How the launched command ended.
    pub workload: Option<Exit>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl Counts {
    /// The launched command's, unless the end of `--duration` cut it short.
    #[doc(hidden)]
    pub fn exit_code(&self) -> u8 {
        self.workload.filter(|_| self.ending != Ending::TimeUp).map_or(0, |exit| exit.code())
    }
}

#[cfg(test)]
mod tests {
    use super::Count;

    #[test]
    fn counts_are_scaled_by_the_time_that_they_had_a_counter() {
        let scaled = |seen, enabled, running| Count { seen, enabled, running }.scaled();
        assert_eq!(scaled(300, 1000, 250), Some(1200.0));
        assert_eq!(scaled(300, 1000, 1000), Some(300.0));
        assert_eq!(scaled(0, 1000, 0), None, "it never had its turn");
        assert_eq!(scaled(0, 0, 0), Some(0.0), "its thread never ran");
    }
}
