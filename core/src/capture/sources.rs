//! The open events of a recording: one instance for each event, CPU and watched thing.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};

use super::plan::{Planned, Role, default_events, plan};
use super::probes::Probes;
use super::rings::{CpuRing, map_rings};
use super::scope::threads_of;
use super::{Error, EventParser, Options, Scope, Target};
use crate::event::{AttrFlags, Event, ReadFormat};
use crate::sys::{PerfEvent, Watched};

/// A process that keeps making threads never shows the same list twice. After so many looks, any
/// new thread descends from one that has the events.
const LOOKS_FOR_NEW_THREADS: usize = 16;

/// Records that found their ring full.
pub(super) type LostByCpu = BTreeMap<Option<u32>, u64>;

#[derive(Debug)]
pub(super) struct Sources {
    pub events: Vec<Planned>,
    /// By event.
    instances: Vec<Vec<PerfEvent>>,
    /// By the instance's id.
    cpu_of: HashMap<u64, u32>,
    /// Whether threads began while events were being opened, and may have inherited them too.
    pub may_overlap: bool,
}

impl Sources {
    /// Opens the events, stopped, and the rings that they write to.
    pub fn open(
        options: &Options,
        scope: &Scope,
        probes: &Probes,
        warnings: &mut Vec<String>,
    ) -> Result<(Self, Vec<CpuRing>), Error> {
        let parser = EventParser::default();
        let choices = match options.events.is_empty()
            && (probes.events.is_empty() || options.rate.is_some())
        {
            true => default_events(&parser, options),
            false => vec![options.events.clone()],
        };
        let mut result = Err(Error::Gone);
        for events in choices {
            let mut noticed = Vec::new();
            let events = [events, probes.events.clone()].concat();
            let mut events = plan(&events, options, &parser, &scope.cpus, &mut noticed)?;
            if probes.workload_has_started {
                events.iter_mut().for_each(|it| it.spec.attr.flags -= AttrFlags::ENABLE_ON_EXEC);
            }
            result = Self::open_planned(events, options, scope);
            if !matches!(result, Err(Error::Unsupported { .. })) {
                warnings.extend(noticed);
                break;
            }
        }
        result
    }

    fn open_planned(
        events: Vec<Planned>,
        options: &Options,
        scope: &Scope,
    ) -> Result<(Self, Vec<CpuRing>), Error> {
        let rings = map_rings(&scope.cpus, &events, options.ring_bytes)?;
        let instances = events.iter().map(|_| Vec::new()).collect();
        let mut sources = Self { events, instances, cpu_of: HashMap::new(), may_overlap: false };
        let mut seen = HashSet::new();
        for watched in &scope.watched {
            sources.open_on(watched, &rings)?;
            if let Watched::Thread(tid) = watched {
                seen.insert(*tid);
            }
        }
        if let Target::Processes(pids) = &options.target {
            for _ in 0..LOOKS_FOR_NEW_THREADS {
                let present = pids.iter().flat_map(|pid| threads_of(*pid));
                let late: Vec<_> = present.filter(|tid| seen.insert(*tid)).collect();
                if late.is_empty() {
                    break;
                }
                late.iter().try_for_each(|tid| sources.open_on(&Watched::Thread(*tid), &rings))?;
                sources.may_overlap = true;
            }
        }
        if sources.instances.iter().all(Vec::is_empty) {
            return Err(Error::Gone);
        }
        Ok((sources, rings))
    }

    /// A thread that ends meanwhile is no error.
    fn open_on(&mut self, watched: &Watched, rings: &[CpuRing]) -> Result<(), Error> {
        let has_mappings = |(event, instances): (&Planned, &Vec<_>)| {
            event.role == Role::Mappings && !instances.is_empty()
        };
        let maps_all = self.events.iter().zip(&self.instances).any(has_mappings);
        for CpuRing { cpu, ring } in rings {
            let mut leader = None;
            for (event, instances) in self.events.iter_mut().zip(&mut self.instances) {
                let watched = match (event.role, watched) {
                    _ if !event.spec.exists_on(*cpu) => continue,
                    (Role::Mappings, Watched::Cgroup(_)) if maps_all => continue,
                    (Role::Mappings, Watched::Cgroup(_)) => &Watched::Everything,
                    _ => watched,
                };
                let in_group = event.spec.in_group;
                let group = leader.as_deref_mut().filter(|_| in_group);
                let instance = match event.spec.open(watched, Some(*cpu), group) {
                    Err(Error::Gone) => return Ok(()),
                    result => result?,
                };
                match instance.write_to(ring) {
                    Err(error) if error.raw_os_error() == Some(libc::ENODEV) => return Ok(()),
                    result => result.map_err(Error::failed_to("attach an event to its ring"))?,
                }
                self.cpu_of.insert(instance.id(), *cpu);
                instances.push(instance);
                if !in_group {
                    leader = instances.last_mut();
                }
            }
        }
        Ok(())
    }

    /// The events as the kernel writes their records.
    pub fn described(&self) -> Vec<Event> {
        let describe = |(event, instances): (&Planned, &Vec<PerfEvent>)| Event {
            name: event.spec.name.clone(),
            attr: event.spec.attr,
            ids: instances.iter().map(PerfEvent::id).collect(),
        };
        self.events.iter().zip(&self.instances).map(describe).collect()
    }

    /// The events as the file shows them. Those without samples count as part of the first.
    pub fn stored(&self) -> Vec<Event> {
        let levels = AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
        let mut stored: Vec<Event> = Vec::new();
        for (planned, event) in self.events.iter().zip(self.described()) {
            match stored.first_mut() {
                Some(first) if !planned.has_samples() => {
                    first.ids.extend(event.ids);
                    first.attr.flags |= event.attr.flags - levels - AttrFlags::ENABLE_ON_EXEC;
                }
                _ => stored.push(Event { attr: planned.stored_attr(), ..event }),
            }
        }
        stored
    }

    /// Starts the events that `chosen` picks, unless the workload's exec will.
    pub fn enable(&mut self, chosen: impl Fn(Role) -> bool) -> Result<(), Error> {
        for (event, instances) in self.events.iter().zip(&mut self.instances) {
            if chosen(event.role) && !event.spec.attr.flags.contains(AttrFlags::ENABLE_ON_EXEC) {
                let enabled = instances.iter_mut().try_for_each(PerfEvent::enable);
                enabled.map_err(Error::failed_to("start an event"))?;
            }
        }
        Ok(())
    }

    /// Stops all events.
    pub fn disable(&mut self) {
        // One that cannot be stopped only writes records that nobody reads.
        self.instances.iter_mut().flatten().for_each(|instance| drop(instance.disable()));
    }

    /// The events' own counts. In a ring the kernel reports a loss only with the next record that
    /// fits, which may never come.
    pub fn lost(&self) -> LostByCpu {
        let mut lost = LostByCpu::new();
        for (event, instances) in self.events.iter().zip(&self.instances) {
            let counts = event.spec.attr.read_format.contains(ReadFormat::LOST);
            for instance in instances.iter().filter(|_| counts) {
                if let Ok(&[_value, _time, count]) = instance.read(&mut [0; 3]) {
                    *lost.entry(self.cpu_of.get(&instance.id()).copied()).or_default() += count;
                }
            }
        }
        lost
    }

    /// Nanoseconds that a launched command and its descendants have run, until all have ended.
    pub fn time_of_living(&self) -> Option<u64> {
        let mut events = self.events.iter().zip(&self.instances);
        let timed =
            |event: &Planned| event.spec.attr.read_format.contains(ReadFormat::TIME_ENABLED);
        let instance = events.rfind(|(event, _)| timed(event))?.1.first()?;
        instance.read(&mut [0; 3]).ok()?.get(1).copied().filter(|_| !instance.has_ended())
    }
}
