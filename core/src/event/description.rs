//! What an event's samples stand for. Views ask this, and never look at an event's name.

use super::{Attr, Event, EventType, HeapEvent};

/// The name of the event whose samples are the stacks at which threads blocked.
pub(crate) const OFF_CPU: &str = "off-cpu";

/// The `config` of the cycles of all kinds of core together, whose periods are nanoseconds.
pub(crate) const TIME_OF_ALL_CORES: u64 = !0 << 32;

const SECOND: u64 = 1_000_000_000;

/// What an event measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// CPU time, by a timer.
    Clock,
    /// The CPU's cycles. A hybrid CPU has such an event for each kind of core.
    Cycles,
    /// The time for which threads were blocked.
    Blocked,
    /// All the time of threads: running, preempted and blocked.
    Wall,
    /// Hits of a tracepoint, a probe or a breakpoint.
    Hits,
    /// Anything else that the kernel or the CPU counts.
    Counter,
    /// Bytes that were allocated.
    Allocated,
    /// Bytes that were live when the most was. The samples follow all others, and have the times of
    /// their allocations.
    LiveAtPeak,
    /// Likewise, bytes that were live when their process or the recording ended.
    LiveAtEnd,
}

/// What periods are measured in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Unit {
    /// Time.
    #[serde(rename = "ns")]
    Nanoseconds,
    /// Occurrences.
    #[default]
    Count,
    /// Memory.
    Bytes,
}

/// What an event's samples stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventDescription {
    kind: EventKind,
    joins_cores: bool,
    time_per_sample: Option<u64>,
    period: u64,
}

impl EventDescription {
    /// That of the event called `name`.
    pub fn of(name: &str, attr: &Attr) -> Self {
        let heap = HeapEvent::of(attr);
        let kind = match attr.kind {
            _ if attr.is_clock() => EventKind::Clock,
            _ if name == OFF_CPU => EventKind::Blocked,
            _ if name == super::WALL_CLOCK => EventKind::Wall,
            _ if heap == Some(HeapEvent::Allocated) => EventKind::Allocated,
            _ if heap == Some(HeapEvent::Peak) => EventKind::LiveAtPeak,
            _ if heap == Some(HeapEvent::Leaked) => EventKind::LiveAtEnd,
            // On hybrid CPUs, the upper half of `config` names the PMU.
            EventType::HARDWARE if attr.config as u32 == 0 => EventKind::Cycles,
            EventType::TRACEPOINT | EventType::BREAKPOINT => EventKind::Hits,
            EventType::SOFTWARE => EventKind::Counter,
            _ if is_cycles_of_core(name) => EventKind::Cycles,
            _ => EventKind::Counter,
        };
        let time_per_sample = match (kind, attr.frequency()) {
            (EventKind::Clock | EventKind::Cycles, Some(hertz)) => SECOND.checked_div(hertz),
            (EventKind::Clock, None) => Some(attr.sample_period).filter(|period| *period > 0),
            _ => None,
        };
        let period = if heap.is_some() { attr.sample_period.max(1) } else { 0 };
        let joins_cores = kind == EventKind::Cycles && attr.config == TIME_OF_ALL_CORES;
        Self { kind, joins_cores, time_per_sample, period }
    }

    /// What it measures.
    pub fn kind(&self) -> EventKind {
        self.kind
    }

    /// What its periods are measured in.
    pub fn unit(&self) -> Unit {
        match self.kind {
            _ if self.joins_cores => Unit::Nanoseconds,
            EventKind::Clock | EventKind::Blocked | EventKind::Wall => Unit::Nanoseconds,
            EventKind::Cycles | EventKind::Hits | EventKind::Counter => Unit::Count,
            EventKind::Allocated | EventKind::LiveAtPeak | EventKind::LiveAtEnd => Unit::Bytes,
        }
    }

    /// Whether a sample is a stretch of time, as long as its period, and not an instant. One stretch
    /// may be a million times as long as another, so their number says little.
    pub fn is_stretch(&self) -> bool {
        matches!(self.kind, EventKind::Blocked | EventKind::Wall)
    }

    /// The nanoseconds that a thread runs between two samples, if it samples by time.
    pub fn time_per_sample(&self) -> Option<u64> {
        self.time_per_sample
    }

    /// The mean bytes between two samples of a heap. Every allocation is one if that is 1.
    pub fn bytes_per_sample(&self) -> Option<u64> {
        (self.unit() == Unit::Bytes).then_some(self.period)
    }
}

impl Attr {
    /// How many ticks of a clock went into a sample of this `period`, beside its own.
    pub(crate) fn merged_ticks(&self, period: u64) -> u64 {
        let hertz = self.frequency().filter(|_| self.is_clock()).unwrap_or(0);
        (period.saturating_mul(hertz).saturating_add(SECOND / 2) / SECOND).saturating_sub(1)
    }
}

/// `cycles` in `cpu_core/cycles/u`, and in `cpu_core/cycles:u,period=9/`.
pub(crate) fn selector_of(name: &str) -> Option<&str> {
    name.split('/').nth(1)?.split([':', ',']).next()
}

/// Whether a core's PMU counts cycles under a name of its own. Other devices have such names too.
fn is_cycles_of_core(name: &str) -> bool {
    matches!(selector_of(name), Some("cycles" | "cpu-cycles" | "cpu_cycles"))
        && ["cpu", "armv", "apple_"].iter().any(|pmu| name.starts_with(pmu))
}

impl Event {
    /// What its samples stand for.
    pub fn description(&self) -> EventDescription {
        EventDescription::of(&self.name, &self.attr)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::AttrFlags;

    #[test]
    fn a_long_period_of_a_clock_holds_merged_ticks() {
        let (kind, flags) = (EventType::SOFTWARE, AttrFlags::FREQ);
        let clock = Attr { kind, config: 0, flags, sample_period: 20_000, ..Attr::default() };
        let merged = [0, 50_000, 50_001, 100_000, 499_999].map(|period| clock.merged_ticks(period));
        assert_eq!(merged, [0, 0, 0, 1, 9]);
    }

    #[test]
    fn tells_time_from_counts_and_stretches_from_instants() {
        let describe = |name, kind, config, flags| {
            let attr = Attr { kind, config, flags, sample_period: 4000, ..Attr::default() };
            let found = EventDescription::of(name, &attr);
            (found.kind(), found.unit(), found.is_stretch(), found.time_per_sample())
        };
        let (fixed, by_rate) = (AttrFlags::empty(), AttrFlags::FREQ);
        assert_eq!(
            describe("cpu-clock", EventType::SOFTWARE, 0, fixed),
            (EventKind::Clock, Unit::Nanoseconds, false, Some(4000))
        );
        assert_eq!(
            describe("cpu_atom/cycles/", EventType::HARDWARE, 7 << 32, by_rate),
            (EventKind::Cycles, Unit::Count, false, Some(250_000))
        );
        assert_eq!(describe("cycles", EventType::HARDWARE, 0, fixed).3, None);
        assert_eq!(
            describe("off-cpu", EventType::SOFTWARE, 3, fixed),
            (EventKind::Blocked, Unit::Nanoseconds, true, None)
        );
        assert_eq!(
            describe("context-switches", EventType::SOFTWARE, 3, fixed),
            (EventKind::Counter, Unit::Count, false, None)
        );
    }
}
