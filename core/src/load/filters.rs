//! Which samples a view sees.

use std::ops::RangeInclusive;

use super::catalog::is_short_for;
use super::{Catalog, LocationId, Recording, TimeRanges};
use crate::event::Origin;
use crate::process::Thread;

/// A sample passes if it matches one entry of every list that is not empty.
#[derive(Clone, Debug, Default)]
pub struct Filters {
    /// Names of events, with or without their modifiers.
    pub events: Vec<String>,
    /// Processes.
    pub pids: Vec<i32>,
    /// Threads.
    pub tids: Vec<i32>,
    /// Names of threads.
    pub comms: Vec<String>,
    /// Names or paths of the module that holds the sampled instruction.
    pub dsos: Vec<String>,
    /// Names of the function that holds the sampled instruction.
    pub symbols: Vec<String>,
    /// CPUs.
    pub cpus: Vec<RangeInclusive<u32>>,
    /// Phases of a supervised profiler; `record` also covers `record.drain`.
    pub phases: Vec<String>,
    /// Times.
    pub time: Option<TimeRanges>,
}

#[inline(always)]
fn allows<T>(list: &[T], matches: impl Fn(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

impl Filters {
    /// Whether the event called `name` passes.
    pub fn allows_event(&self, name: &str) -> bool {
        allows(&self.events, |wanted| names_event(wanted, name))
    }

    /// Whether a thread passes, by its numbers and its name.
    #[inline]
    pub fn allows_thread(&self, thread: &Thread) -> bool {
        allows(&self.pids, |pid| *pid == thread.pid)
            && allows(&self.tids, |tid| *tid == thread.tid)
            && allows(&self.comms, |comm| *comm == thread.name())
    }

    /// Whether a record passes, by its CPU, time and phase.
    #[inline]
    pub fn allows_origin(&self, origin: &Origin, recording: &Recording) -> bool {
        self.time.as_ref().is_none_or(|ranges| ranges.contains(origin.time))
            && self.allows_cpu_and_phase(origin, recording)
    }

    #[inline]
    pub(super) fn allows_cpu_and_phase(&self, origin: &Origin, recording: &Recording) -> bool {
        allows(&self.cpus, |cpus| origin.cpu.is_some_and(|cpu| cpus.contains(&cpu)))
            && allows(&self.phases, |wanted| {
                let phase = recording.phase_at(origin.tid, origin.time);
                let rest = phase.and_then(|phase| phase.strip_prefix(wanted.as_str()));
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            })
    }

    pub(super) fn looks_at_code(&self) -> bool {
        !self.dsos.is_empty() || !self.symbols.is_empty()
    }

    pub(super) fn allows_code(&self, catalog: &Catalog, location: LocationId) -> bool {
        let location = &catalog[location];
        let module = &catalog[location.place.module];
        allows(&self.dsos, |dso| {
            *dso == *module.name || module.key.path.as_os_str() == dso.as_str()
        }) && allows(&self.symbols, |name| {
            location.frames.iter().any(|frame| is_short_for(&catalog[frame.function].name, name))
        })
    }
}

/// `cycles` names `cycles:ppp` and `cpu_core/cycles/u`; `sched:*` names `sched:sched_switch`.
pub(super) fn names_event(wanted: &str, name: &str) -> bool {
    let is_modifiers = |text: &str| text.chars().all(|letter| "ukhpPGHSDIWeb".contains(letter));
    let without_modifiers = |name: &'_ str| match name.rsplit_once(':') {
        Some((bare, modifiers)) if is_modifiers(modifiers) => bare.to_owned(),
        _ => name.to_owned(),
    };
    let inner = name.split('/').nth(1).unwrap_or(name);
    // `cycles:u` is what a profile calls `cpu_core/cycles/Pu` and its like together.
    let at_level = wanted.rsplit_once(':').is_some_and(|(bare, level)| {
        let letters = name.trim_end_matches('/').rsplit([':', '/']).next().unwrap_or_default();
        inner != name
            && bare == without_modifiers(inner)
            && is_modifiers(letters)
            && letters.contains(level)
    });
    at_level
        || [name, &without_modifiers(name), &without_modifiers(inner)].contains(&wanted)
        || glob::Pattern::new(wanted).is_ok_and(|pattern| pattern.matches(name))
}
