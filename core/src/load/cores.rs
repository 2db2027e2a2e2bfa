//! What a recording knows of its CPU's cores: how fast each kind ran, and which events are one
//! event on several kinds, as a hybrid CPU has them.

use super::{Filters, Recording};
use crate::event::{
    AttrFlags, Event, EventKind, EventType, HeapEvent, TIME_OF_ALL_CORES, Unit, selector_of,
};

#[derive(Debug, Default)]
pub(super) struct Cores {
    /// By event.
    pub time_per_cycle: Vec<Option<f64>>,
    joined: Vec<Joined>,
}

/// Events that are shown as one, in the place of the first.
#[derive(Debug)]
struct Joined {
    event: Event,
    /// Each with what its periods are multiplied by.
    kinds: Vec<(usize, Option<f64>)>,
}

impl Recording {
    /// The CPU time that a `period` of the event called `name` stands for, if that counts cycles.
    /// It is estimated from the time that threads ran between their samples.
    pub fn estimated_time(&self, name: &str, period: u64) -> Option<u64> {
        let (index, event) = self.shown_events().find(|(_, event)| event.name == name)?;
        if event.description().kind() != EventKind::Cycles {
            None
        } else if event.description().unit() == Unit::Nanoseconds {
            Some(period)
        } else {
            self.time_per_cycle(index).map(|time| scaled(period, time))
        }
    }

    fn time_per_cycle(&self, event: usize) -> Option<f64> {
        self.cores.time_per_cycle.get(event).copied().flatten()
    }

    fn joined_with(&self, event: usize) -> Option<&Joined> {
        self.cores.joined.iter().find(|joined| joined.kinds.iter().any(|kind| kind.0 == event))
    }

    /// The events as a profile has them, each with its index.
    pub(crate) fn shown_events(&self) -> impl Iterator<Item = (usize, &Event)> + Clone {
        let indexes = 0..self.metadata.events.len();
        let firsts = indexes.filter(|index| self.shown_as(*index, 0).0 == *index);
        let shown = firsts.map(|index| (index, self.shown_event(index)));
        shown.filter(|(_, event)| HeapEvent::of(&event.attr) != Some(HeapEvent::Freed))
    }

    pub(crate) fn shown_event(&self, index: usize) -> &Event {
        self.joined_with(index).map_or(&self.metadata.events[index], |joined| &joined.event)
    }

    /// The event under which a profile has the samples of `event`, and what `period` is there.
    pub(crate) fn shown_as(&self, event: usize, period: u64) -> (usize, u64) {
        let Some(Joined { kinds, .. }) = self.joined_with(event) else { return (event, period) };
        let scale = kinds.iter().find(|kind| kind.0 == event).and_then(|kind| kind.1);
        (kinds[0].0, scale.map_or(period, |scale| scaled(period, scale)))
    }

    /// Joins the events that differ only in their kind of core, unless `filters` name the kinds.
    pub(crate) fn join_kinds_of_core(
        &mut self,
        filters: &Filters,
        has_samples: impl Fn(usize) -> bool,
    ) {
        let events = &self.metadata.events;
        let mut named: Vec<_> = (events.iter().enumerate())
            .filter_map(|(index, event)| Some((common_name(event)?, index)))
            .filter(|(name, index)| {
                filters.allows_event(name) && filters.allows_event(&events[*index].name)
            })
            .collect();
        named.sort();
        // perf's own file, in which one kind ran, reads as it does in perf.
        let is_own = self.metadata.version.as_ref().is_some_and(|by| by.starts_with("selfprof"));
        let groups = named.chunk_by(|a, b| a.0 == b.0).filter(|kinds| {
            let mut pmus: Vec<_> =
                kinds.iter().map(|kind| events[kind.1].name.split('/').next()).collect();
            pmus.sort();
            let sampled = kinds.iter().filter(|kind| has_samples(kind.1)).count();
            (2..=MAX_KINDS).contains(&kinds.len())
                && pmus.windows(2).all(|pair| pair[0] != pair[1])
                && (sampled > 1 || is_own || !filters.events.is_empty())
        });
        self.cores.joined = groups.take(MAX_JOINED).map(|kinds| self.join(kinds)).collect();
    }

    /// The kinds run at different speeds, so their cycles are added as time.
    fn join(&self, kinds: &[(String, usize)]) -> Joined {
        let (name, first) = kinds[0].clone();
        let mut event = Event { name, ..self.metadata.events[first].clone() };
        let any_time = kinds.iter().find_map(|kind| self.time_per_cycle(kind.1));
        if any_time.is_some() {
            (event.attr.kind, event.attr.config) = (EventType::HARDWARE, TIME_OF_ALL_CORES);
        }
        let kinds = kinds.iter().map(|kind| (kind.1, self.time_per_cycle(kind.1).or(any_time)));
        Joined { event, kinds: kinds.collect() }
    }
}

/// Far more than any CPU has kinds of core, or counters.
const MAX_KINDS: usize = 8;
const MAX_JOINED: usize = 64;

fn scaled(period: u64, scale: f64) -> u64 {
    (period as f64 * scale).round() as u64
}

/// `cycles:u` for `cpu_atom/cycles/u` and for `cpu_atom/cycles:uP/`. Raw codes have none, since
/// each kind of core gives them another meaning.
fn common_name(event: &Event) -> Option<String> {
    let selector = selector_of(&event.name)?;
    let is_of_cores = event.name.starts_with("cpu_")
        || event.description().kind() == EventKind::Cycles
        || matches!(event.attr.kind, EventType::HARDWARE | EventType::CACHE);
    let is_raw = selector.contains('=')
        || selector.strip_prefix('r').is_some_and(|code| u64::from_str_radix(code, 16).is_ok());
    let excludes = |level| event.attr.flags.contains(level);
    let level = match (excludes(AttrFlags::EXCLUDE_KERNEL), excludes(AttrFlags::EXCLUDE_USER)) {
        (true, false) => ":u",
        (false, true) => ":k",
        _ => "",
    };
    (is_of_cores && !is_raw).then(|| format!("{selector}{level}"))
}
