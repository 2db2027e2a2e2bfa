//! The kernel's perf events as a source: one instance for each event, CPU and watched thing.

mod drain;

use std::thread::JoinHandle;

use hashbrown::{HashMap, HashSet};

use self::drain::{Drain, Drained};
use super::pipeline::{Inlet, join, spawn};
use super::plan::{Planned, Role, default_events, plan};
use super::probes::Probes;
use super::rings::{CpuRing, map_rings};
use super::source::{Events, LostByCpu, Source, SourceTotals};
use super::{Error, EventParser, Options, Scope, Target};
use crate::event::{AttrFlags, ReadFormat, SampleType};
use crate::sys::{PerfEvent, Stop, Watched, now, threads_of};

const RINGS_PER_DRAIN: usize = 8;
/// A process that keeps making threads never shows the same list twice. After so many looks, any
/// new thread descends from one that has the events.
const LOOKS_FOR_NEW_THREADS: usize = 16;
const UNCOUNTED_LOSS: &str = "a ring ran full, and this kernel does not count what was lost at the \
    very end, as Linux 6.0 does, so more may be missing than is reported; raise -m or lower -F";

pub(super) struct PerfSource {
    events: Events,
    /// By event.
    instances: Vec<Vec<PerfEvent>>,
    /// By the instance's id.
    cpu_of: HashMap<u64, u32>,
    /// Until the drains take them.
    rings: Vec<CpuRing>,
    ring_bytes: usize,
    halt: Stop,
    drains: Vec<JoinHandle<Drained>>,
}

impl PerfSource {
    /// Opens the events, stopped, and the rings that they write to. `shares_file` says that the
    /// recording has other sources too.
    pub fn open(
        options: &Options,
        scope: &Scope,
        probes: &Probes,
        shares_file: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let parser = EventParser::default();
        let choices = match options.events.is_empty()
            && (probes.events.is_empty()
                || options.rate.is_some() && super::probes::hits_a_sample(options).is_none())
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
                events
                    .iter_mut()
                    .for_each(|event| event.spec.attr.flags -= AttrFlags::ENABLE_ON_EXEC);
            }
            for event in events.iter_mut().filter(|_| shares_file) {
                event.spec.attr.sample_type |= SampleType::IDENTIFIER;
            }
            result = Self::open_planned(events, options, scope);
            if !matches!(result, Err(Error::Unsupported { .. })) {
                warnings.extend(noticed);
                break;
            }
        }
        result
    }

    fn open_planned(events: Vec<Planned>, options: &Options, scope: &Scope) -> Result<Self, Error> {
        let rings = map_rings(&scope.cpus, &events, options.ring_bytes)?;
        let mut source = Self {
            instances: events.iter().map(|_| Vec::new()).collect(),
            events: Events { planned: events, ..Events::default() },
            cpu_of: HashMap::new(),
            rings: Vec::new(),
            ring_bytes: rings.first().map_or(0, |first| first.ring.capacity()),
            halt: Stop::new().map_err(Error::failed_to("make an event descriptor"))?,
            drains: Vec::new(),
        };
        let mut seen = HashSet::new();
        for watched in &scope.watched {
            source.open_on(watched, &rings)?;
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
                late.iter().try_for_each(|tid| source.open_on(&Watched::Thread(*tid), &rings))?;
                source.events.may_overlap = true;
            }
        }
        if source.instances.iter().all(Vec::is_empty) {
            return Err(Error::Gone);
        }
        let ids = |instances: &Vec<PerfEvent>| instances.iter().map(PerfEvent::id).collect();
        source.events.ids = source.instances.iter().map(ids).collect();
        source.events.report_all_mappings = true;
        source.events.see_kernel = (source.events.planned.iter())
            .any(|event| !event.spec.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL));
        source.rings = rings;
        Ok(source)
    }

    /// A thread that ends meanwhile is no error.
    fn open_on(&mut self, watched: &Watched, rings: &[CpuRing]) -> Result<(), Error> {
        let has_mappings = |(event, instances): (&Planned, &Vec<_>)| {
            event.role == Role::Mappings && !instances.is_empty()
        };
        let maps_all = self.events.planned.iter().zip(&self.instances).any(has_mappings);
        for CpuRing { cpu, ring, .. } in rings {
            let mut leader = None;
            for (event, instances) in self.events.planned.iter_mut().zip(&mut self.instances) {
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

    /// The events' own counts. In a ring the kernel reports a loss only with the next record that
    /// fits, which may never come.
    fn lost(&self) -> LostByCpu {
        let mut lost = LostByCpu::new();
        for (event, instances) in self.events.planned.iter().zip(&self.instances) {
            let counts = event.spec.attr.read_format.contains(ReadFormat::LOST);
            for instance in instances.iter().filter(|_| counts) {
                if let Ok(&[_value, _time, count]) = instance.read(&mut [0; 3]) {
                    *lost.entry(self.cpu_of.get(&instance.id()).copied()).or_default() += count;
                }
            }
        }
        lost
    }
}

impl Source for PerfSource {
    fn events(&self) -> &Events {
        &self.events
    }

    fn inlets(&self) -> usize {
        self.rings.len().div_ceil(RINGS_PER_DRAIN)
    }

    fn feed(&mut self, inlets: Vec<Inlet>) -> Result<(), Error> {
        for inlet in inlets {
            let rings: Vec<_> = self.rings.drain(..self.rings.len().min(RINGS_PER_DRAIN)).collect();
            let halt = self.halt.clone();
            let drain = spawn("drain", move || Drain::new(inlet).run(rings, &halt));
            self.drains.push(drain.map_err(Error::failed_to("start the recorder's threads"))?);
        }
        Ok(())
    }

    fn enable(&mut self, chosen: &dyn Fn(Role) -> bool) -> Result<(), Error> {
        for (event, instances) in self.events.planned.iter().zip(&mut self.instances) {
            if chosen(event.role) && !event.spec.attr.flags.contains(AttrFlags::ENABLE_ON_EXEC) {
                let enabled = instances.iter_mut().try_for_each(PerfEvent::enable);
                enabled.map_err(Error::failed_to("start an event"))?;
            }
        }
        Ok(())
    }

    fn time_of_living(&self) -> Option<u64> {
        let mut events = self.events.planned.iter().zip(&self.instances);
        let timed =
            |event: &Planned| event.spec.attr.read_format.contains(ReadFormat::TIME_ENABLED);
        let instance = events.rfind(|(event, _)| timed(event))?.1.first()?;
        instance.read(&mut [0; 3]).ok()?.get(1).copied().filter(|_| !instance.has_ended())
    }

    fn finish(mut self: Box<Self>) -> SourceTotals {
        // One that cannot be stopped only writes records that nobody reads.
        self.instances.iter_mut().flatten().for_each(|instance| drop(instance.disable()));
        let mut totals =
            SourceTotals { end: now(), ring_bytes: self.ring_bytes, ..SourceTotals::default() };
        self.halt.request();
        let mut ring_was_full = false;
        for drained in self.drains.drain(..).map(join) {
            totals.given_up = totals.given_up.plus(drained.given_up);
            ring_was_full |= drained.ring_was_full;
        }
        // Some kernels also count each tick that a late timer merged into the next sample's period.
        if ring_was_full {
            totals.lost = self.lost();
            if totals.lost.is_empty() {
                totals.warnings.push(UNCOUNTED_LOSS.into());
            }
        }
        totals
    }
}

impl Drop for PerfSource {
    fn drop(&mut self) {
        self.halt.request();
    }
}
