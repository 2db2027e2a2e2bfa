//! Turning probes into events: through tracefs where this user may, and else as breakpoints.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use procfs::process::{MMPermissions, MMapPath, Process};

use super::{Error, EventSpec, Options, Rate, Scope, Target};
use crate::arch::SAMPLED_REGISTERS;
use crate::arch::probing::{BREAKPOINT_BYTES, BREAKPOINTS};
use crate::event::{Attr, AttrFlags, EventType, SampleType};
use crate::perfdata::Note;
use crate::probe::{Installed, Probe};
use crate::sys::{Child, Held};

const ON_EXECUTE: u32 = 4;
/// What is copied of the stack for the sake of values, if stacks need no more.
const STACK_BYTES: u32 = 8 << 10;

/// The probes of a recording. This must outlive their open events.
#[derive(Debug, Default)]
pub(super) struct Probes {
    pub events: Vec<EventSpec>,
    pub notes: Vec<Note>,
    /// Whether the workload has already run its exec, and so cannot start events by it.
    pub workload_has_started: bool,
    _installed: Option<Installed>,
}

/// The period that the options give to probes. Entries and returns are paired, so where there is a
/// return, every hit is recorded.
pub(super) fn hits_a_sample(options: &Options) -> Option<u64> {
    let has_return = options.probes.iter().any(|probe| probe.text.contains("%return"));
    match options.rate {
        Some(Rate::Period(hits)) if !has_return => Some(hits),
        _ => None,
    }
}

impl Probes {
    /// Defines the probes. If they become breakpoints, those still need [`Self::place`].
    pub fn define(options: &Options) -> Result<Self, Error> {
        if options.probes.is_empty() {
            return Ok(Self::default());
        }
        let in_kernel = options.probes.iter().any(|probe| probe.file.is_none());
        let Some(mut installed) =
            Installed::new().ok().filter(|installed| in_kernel || installed.has_user_probes())
        else {
            return Self::as_breakpoints(options);
        };
        let mut probes = Self::default();
        for probe in &options.probes {
            let (format, description) =
                installed.add(probe).map_err(|error| Error::Impossible(error.to_string()))?;
            let mut event = EventSpec { name: probe.name.clone(), ..EventSpec::tracepoint(format) };
            event.attr.sample_period = hits_a_sample(options).unwrap_or(1);
            probes.events.push(event);
            probes.notes.push(Note::new(&description));
        }
        Ok(Self { _installed: Some(installed), ..probes })
    }

    fn as_breakpoints(options: &Options) -> Result<Self, Error> {
        let mut probes = Self::default();
        for probe in &options.probes {
            if let Some(reason) = beyond_breakpoints(probe, &options.target) {
                return Err(Error::Impossible(format!(
                    "probe `{}` needs root, since {reason}",
                    probe.text
                )));
            }
            let attr = Attr {
                kind: EventType::BREAKPOINT,
                bp_type: ON_EXECUTE,
                config2: BREAKPOINT_BYTES,
                sample_period: hits_a_sample(options).unwrap_or(1),
                sample_type: SampleType::RAW,
                sample_regs_user: SAMPLED_REGISTERS,
                sample_stack_user: STACK_BYTES,
                // In the next program, the address would mean something else.
                flags: AttrFlags::EXCLUDE_KERNEL
                    | AttrFlags::EXCLUDE_HV
                    | AttrFlags::REMOVE_ON_EXEC,
                ..Attr::default()
            };
            let shared = Arc::new(probe.clone());
            let event = |site| EventSpec {
                probe_site: Some((shared.clone(), site)),
                ..EventSpec::new(&probe.name, attr)
            };
            probes.events.extend((0..probe.sites.len()).map(event));
            probes.notes.push(Note::new(&probe.described_as_breakpoints()));
        }
        if let Some(limit) = BREAKPOINTS.filter(|limit| probes.events.len() > *limit) {
            return Err(Error::Impossible(format!(
                "without root, probes are the CPU's {limit} breakpoints, and these have {} \
                 addresses; ask for fewer, or run as root",
                probes.events.len()
            )));
        }
        Ok(probes)
    }

    pub fn are_breakpoints(&self) -> bool {
        self.events.iter().any(|event| event.probe_site.is_some())
    }

    /// Runs a held workload until it has loaded the probed code, and returns what it is by then.
    pub fn await_code(
        &mut self,
        held: &Held,
        workload: &Child,
        options: &Options,
    ) -> Result<Scope, Error> {
        let pid = workload.pid();
        let is_loaded = || self.events.iter().all(|event| address_in(pid, event).is_some());
        if !held.run_until(is_loaded).map_err(Error::failed_to("follow the workload's start"))? {
            return Err(Error::Impossible(NOT_LOADED.into()));
        }
        self.workload_has_started = true;
        Scope::resolve(&Target::Processes(vec![pid]), None, options.cpus.as_deref())
    }

    /// Gives the breakpoints the addresses that the watched processes have their code at.
    pub fn place(&mut self, scope: &Scope) -> Result<(), Error> {
        for event in self.events.iter_mut().filter(|event| event.probe_site.is_some()) {
            let mut addresses: Vec<_> =
                scope.processes.iter().flatten().map(|pid| address_in(*pid, event)).collect();
            addresses.dedup();
            let [Some(address)] = addresses[..] else {
                return Err(Error::Impossible(NOT_LOADED.into()));
            };
            event.attr.config1 = address;
        }
        Ok(())
    }
}

const NOT_LOADED: &str = "without root, probes need one process of this user's that loads the probed \
    binary itself, at its start; run that program directly, attach to it with -p, or run as root";

fn beyond_breakpoints(probe: &Probe, target: &Target) -> Option<&'static str> {
    Some(match target {
        _ if probe.file.is_none() => "it is in the kernel",
        _ if probe.diverts_return => {
            "the function may leave by a jump, which only the kernel can follow"
        }
        _ if probe.sites.iter().any(|site| site.has_semaphore()) => {
            "only the kernel can switch the marker on"
        }
        Target::Cgroups(_) | Target::System => "it is to watch more than one program",
        _ => return None,
    })
}

fn address_in(pid: i32, event: &EventSpec) -> Option<u64> {
    let (probe, site) = event.probe_site.as_ref()?;
    let (file, offset) = (probe.file.as_ref()?, probe.sites[*site].offset.0);
    let (inode, name) = (file.metadata().ok()?.ino(), file.canonicalize().ok());
    Process::new(pid).ok()?.maps().ok()?.into_iter().find_map(|map| {
        // Overlays and subvolumes give `stat` other numbers than they give this list.
        let is_named = matches!(&map.pathname, MMapPath::Path(path) if Some(path) == name.as_ref());
        let (start, end) = map.address;
        let within = offset.checked_sub(map.offset).filter(|within| *within < end - start)?;
        let is_code = map.perms.contains(MMPermissions::EXECUTE);
        (is_code && (is_named || map.inode == inode)).then(|| start + within)
    })
}
