//! The open counters: one for each event and watched thread, or each event and CPU.

use super::{Count, CountedEvent, Uncounted};
use crate::capture::{Error, EventSpec, Options, Scope, Target};
use crate::event::{AttrFlags as F, ReadFormat, SampleType};
use crate::sys::{PerfEvent, Watched};

pub(super) struct Instance {
    /// An index into the scope's list.
    watched: usize,
    pub cpu: Option<u32>,
    pub event: PerfEvent,
}

pub(super) struct Counter {
    asked: EventSpec,
    granted: EventSpec,
    pub instances: Vec<Instance>,
    failure: Option<Uncounted>,
    /// Whether its thread may run where it cannot count, which looks like a lost turn and is none.
    misses_cpus: bool,
}

impl Counter {
    /// Opens `events`, stopped: those of `options`, and then any that must stay on their CPUs.
    /// One that the kernel declines is no error, unless all are refused.
    pub fn open_all(
        events: &[EventSpec],
        options: &Options,
        scope: &Scope,
        tell_exits: bool,
    ) -> Result<Vec<Self>, Error> {
        let mut counters: Vec<_> =
            events.iter().map(|event| Self::new(event, options, tell_exits)).collect();
        for (index, watched) in scope.watched.iter().enumerate() {
            // Only a counter that stays on one CPU can be both inherited and given a ring.
            let follows =
                matches!((watched, &options.cpus), (Watched::Thread(_), None)) && !tell_exits;
            let following = if follows { options.events.len() } else { 0 };
            let (following, staying) = counters.split_at_mut(following);
            open_on(following, index, watched, None)?;
            for cpu in options.cpus.as_ref().unwrap_or(&scope.cpus) {
                open_on(staying, index, watched, Some(*cpu))?;
            }
        }
        let refusal = |counter: &Self| match &counter.failure {
            Some(Uncounted::Refused(reason)) => {
                Some(Error::Refused { event: counter.asked.name.clone(), reason: reason.clone() })
            }
            _ => None,
        };
        let asked = &counters[..options.events.len()];
        if asked.iter().all(|counter| counter.instances.is_empty()) {
            let none_failed = asked.iter().all(|counter| counter.failure.is_none());
            if let Some(error) =
                asked.iter().find_map(refusal).or(none_failed.then_some(Error::Gone))
            {
                return Err(error);
            }
        }
        Ok(counters)
    }

    fn new(asked: &EventSpec, options: &Options, tell_exits: bool) -> Self {
        let mut granted = asked.clone();
        let attr = &mut granted.attr;
        (attr.sample_period, attr.sample_type) = (0, SampleType::empty());
        attr.read_format = ReadFormat::TIME_ENABLED | ReadFormat::TIME_RUNNING;
        attr.flags = (attr.flags - F::FREQ) | F::DISABLED;
        attr.flags.set(F::INHERIT, options.target.is_inherited());
        attr.flags.set(F::INHERIT_STAT, tell_exits);
        attr.flags.set(F::ENABLE_ON_EXEC, starts_at_exec(options));
        let watches_threads = !matches!(options.target, Target::System | Target::Cgroups(_));
        let misses_cpus = watches_threads && (asked.cpus.is_some() || options.cpus.is_some());
        Self { asked: asked.clone(), granted, instances: Vec::new(), failure: None, misses_cpus }
    }

    pub fn enable(&mut self) -> Result<(), Error> {
        let enabled = self.instances.iter_mut().try_for_each(|instance| instance.event.enable());
        enabled.map_err(Error::failed_to("start an event"))
    }

    pub fn disable(&mut self) -> Result<(), Error> {
        let disabled = self.instances.iter_mut().try_for_each(|instance| instance.event.disable());
        disabled.map_err(Error::failed_to("stop an event"))
    }

    /// Its count for each of the `watched` things of its scope.
    pub fn read(&self, watched: usize) -> Result<Vec<Count>, Error> {
        let mut counts = vec![Count::default(); watched];
        for instance in &self.instances {
            let mut words = [0; 3];
            let words =
                instance.event.read(&mut words).map_err(Error::failed_to("read a counter"))?;
            // A pinned event that found no free counter reads as nothing.
            let never = Count { enabled: 1, ..Count::default() };
            counts[instance.watched] += Count::from_words(words).unwrap_or(never);
        }
        Ok(counts.into_iter().map(|count| self.corrected(count)).collect())
    }

    /// Takes a sum over CPUs, and leaves in it only the turns that were really lost.
    pub fn corrected(&self, count: Count) -> Count {
        let enabled = if self.misses_cpus || !self.granted.is_hardware() {
            count.running
        } else if self.granted.attr.flags.contains(F::INHERIT_STAT) {
            // The counter of each CPU was enabled for all of the thread's time.
            count.enabled / self.instances.len().max(1) as u64
        } else {
            count.enabled
        };
        Count { enabled, ..count }
    }

    pub fn conclude(self, counts: &[Count]) -> CountedEvent {
        let mut total = Count::default();
        counts.iter().for_each(|count| total += *count);
        let added = self.granted.attr.flags - self.asked.attr.flags;
        CountedEvent {
            // The clocks count all running time, whatever they exclude.
            lacks_kernel: added.contains(F::EXCLUDE_KERNEL) && !self.granted.attr.is_clock(),
            name: self.asked.name,
            attr: self.granted.attr,
            total: self.failure.map_or(Ok(total), Err),
        }
    }
}

pub(super) fn starts_at_exec(options: &Options) -> bool {
    options.target == Target::Command && options.delay.is_zero()
}

fn open_on(
    counters: &mut [Counter],
    index: usize,
    watched: &Watched,
    cpu: Option<u32>,
) -> Result<(), Error> {
    let mut leader = None;
    for Counter { granted, instances, failure, .. } in counters {
        leader = leader.filter(|_| granted.in_group);
        if failure.is_some() || cpu.is_some_and(|cpu| !granted.exists_on(cpu)) {
            continue;
        }
        match granted.open(watched, cpu, leader.as_deref_mut()) {
            Ok(event) => {
                instances.push(Instance { watched: index, cpu, event });
                leader = leader.or(instances.last_mut().map(|instance| &mut instance.event));
            }
            Err(Error::Gone) => return Ok(()),
            Err(Error::Unsupported { reason, .. }) => {
                *failure = Some(Uncounted::Unsupported(reason))
            }
            Err(Error::Refused { reason, .. }) if instances.is_empty() => {
                *failure = Some(Uncounted::Refused(reason));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
