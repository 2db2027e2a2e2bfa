//! What this machine and user can record, found by opening events that are never started.

use serde::Serialize;

use super::plan::{BEST_CYCLES, plan};
use super::ptrace::obstacle;
use super::refusal::ONLY_ROOT;
use super::rings::map_rings;
use super::{Error, EventParser, EventSpec, Options, Refusal, Stacks, parse_branch_filter};
use crate::event::AttrFlags;
use crate::symbol::running_kernel;
use crate::sys::{Tracefs, Watched, online_cpus, perf_setting};

/// One thing that a recording may need.
#[derive(Clone, Debug, Serialize)]
pub struct Capability {
    /// A word for scripts.
    pub name: &'static str,
    /// What it is for.
    pub description: &'static str,
    /// Whether this user has it here.
    pub available: bool,
    /// What was granted; or else the cause and the remedy.
    pub detail: String,
}

/// Tries each capability.
pub fn survey() -> Vec<Capability> {
    let parser = EventParser::default();
    let own = Watched::Thread(0);
    let grant = |text, watched| try_sampling(parser.parse(text)?, watched, &parser, 0);
    let granted = |text, watched| grant(text, watched).map(|_| String::new()).map_err(reason);
    let rate = |_| {
        let limit = perf_setting("perf_event_max_sample_rate");
        limit.map(|hertz| format!("up to {hertz} Hz")).unwrap_or_default()
    };
    let cycles = grant(BEST_CYCLES, &own).map_err(reason).map(|event| {
        let pmus = parser.core_pmus().join(" and ");
        match event.attr.precision() {
            0 => format!("cycles on {pmus}"),
            precision => format!("cycles with precision {precision} on {pmus}"),
        }
    });
    let branches =
        cycles.clone().map_err(|_| "they need hardware counters".into()).and_then(|_| {
            let any = parse_branch_filter("any")?;
            let opened =
                parser.parse("cycles").and_then(|events| try_sampling(events, &own, &parser, any));
            opened.map(|_| String::new()).map_err(reason)
        });
    let breakpoint = format!("mem:{:#x}:x:u", survey as *const () as usize);
    let refusal = Refusal::find();
    let tracefs = match refusal {
        Some(refusal) => Err(refusal.advice_for(ONLY_ROOT)),
        None => Tracefs::open()
            .map_err(|error| format!("tracefs cannot be opened ({error}); run as root")),
    };
    let by_ptrace = obstacle().map_or(Ok(ptrace_reach()), Err);
    let perf_events = granted("cpu-clock", &own).map(rate);
    let sampling = match (refusal, &by_ptrace) {
        (None, _) => perf_events.clone(),
        (Some(_), Ok(_)) => Ok("by ptrace".into()),
        (Some(refusal), Err(obstacle)) => Err(format!("{refusal}. As for ptrace, {obstacle}")),
    };
    let by_looks = |_| sampling.clone().map(|_| "by looks at blocked threads".into());
    let off_cpu = granted("context-switches", &own).or_else(by_looks);
    let tracing_file = |file, option| match tracefs.as_ref()?.path(file).exists() {
        true => Ok(String::new()),
        false => Err(format!("this kernel was built without {option}")),
    };
    let findings = [
        ("sampling", "Sample your own programs", sampling),
        ("perf_events", "The perf sampler", perf_events),
        ("ptrace", "The ptrace sampler", by_ptrace),
        ("rings", "Rings for whole stacks", rings(&parser).map_err(reason)),
        ("kernel", "Kernel frames", granted("cpu-clock:k", &own)),
        ("kernel_symbols", "Names in the kernel", kernel_symbols(refusal)),
        ("hardware", "Hardware counters", cycles),
        ("branches", "Branch records (-b)", branches),
        ("off_cpu", "Blocked time (--off-cpu)", off_cpu),
        ("system_wide", "Whole CPUs (-a, -C, -G)", granted("dummy:u", &Watched::Everything)),
        ("tracepoints", "Tracepoints", tracing_file("events", "CONFIG_EVENT_TRACING")),
        ("breakpoints", "Hardware breakpoints", granted(&breakpoint, &own)),
        ("uprobes", "Probes in programs", tracing_file("uprobe_events", "CONFIG_UPROBE_EVENTS")),
        ("kprobes", "Probes in the kernel", tracing_file("kprobe_events", "CONFIG_KPROBE_EVENTS")),
    ];
    let capability = |(name, description, finding): (_, _, Result<String, String>)| Capability {
        name,
        description,
        available: finding.is_ok(),
        detail: finding.unwrap_or_else(|why| why),
    };
    findings.into_iter().map(capability).collect()
}

/// The names that `-e` takes from this user on this machine.
pub fn available_events() -> Vec<String> {
    let parser = EventParser::default();
    let opens = |mut event: EventSpec| {
        event.attr.flags |= AttrFlags::DISABLED;
        // Devices outside the cores count only for whole CPUs.
        let cpu = event.cpus.as_ref().and_then(|cpus| cpus.first().copied());
        event.open(&Watched::Thread(0), None, None).is_ok()
            || cpu.is_some() && event.open(&Watched::Everything, cpu, None).is_ok()
    };
    let usable =
        |name: &String| parser.parse(name).is_ok_and(|events| events.into_iter().any(opens));
    let mut seen = hashbrown::HashSet::new();
    let mut names: Vec<_> =
        parser.known_names().filter(|name| seen.insert(name.clone())).filter(usable).collect();
    if Refusal::find().is_some() {
        names.extend(
            ["cpu-clock", "task-clock"]
                .map(String::from)
                .into_iter()
                .filter(|_| obstacle().is_none()),
        );
    } else if let Ok(tracefs) = Tracefs::open() {
        for system in tracefs.systems().unwrap_or_default() {
            let tracepoints = tracefs.tracepoints(&system).unwrap_or_default();
            names.extend(tracepoints.iter().map(|name| format!("{system}:{name}")));
        }
    }
    names
}

/// Opens the first of `events` as a recording would, and returns what was granted.
fn try_sampling(
    events: Vec<EventSpec>,
    watched: &Watched,
    parser: &EventParser,
    branches: u64,
) -> Result<EventSpec, Error> {
    let cpus = online_cpus().map_err(Error::failed_to("list the CPUs"))?;
    let options = Options { branches, stacks: Stacks::FramePointers, ..Options::default() };
    let mut event = plan(&events, &options, parser, &cpus, &mut Vec::new())?.swap_remove(0).spec;
    event.attr.flags -= AttrFlags::ENABLE_ON_EXEC;
    let cpu = cpus.into_iter().find(|cpu| event.exists_on(*cpu));
    event.open(watched, cpu, None)?;
    Ok(event)
}

fn rings(parser: &EventParser) -> Result<String, Error> {
    let cpus = online_cpus().map_err(Error::failed_to("list the CPUs"))?;
    let clock = [EventSpec::cpu_clock()];
    let events = plan(&clock, &Options::default(), parser, &cpus, &mut Vec::new())?;
    let rings = map_rings(&cpus, &events, None)?;
    let capacity = rings.first().map_or(0, |first| first.ring.capacity());
    Ok(format!("{} kB for each of {} CPUs", capacity >> 10, cpus.len()))
}

fn ptrace_reach() -> String {
    match perf_setting("yama/ptrace_scope") {
        Some(1) if !nix::unistd::geteuid().is_root() => {
            "for commands; -p and -t need root, or `sudo sysctl kernel.yama.ptrace_scope=0`".into()
        }
        _ => String::new(),
    }
}

fn kernel_symbols(refusal: Option<Refusal>) -> Result<String, String> {
    match (running_kernel().first(), refusal) {
        (Some(kernel), _) if kernel.start != 0 => Ok(String::new()),
        (_, Some(refusal)) => Err(refusal.advice_for(1)),
        _ => Err("/proc/kallsyms hides its addresses; run as root, or after `sysctl \
                  kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`"
            .into()),
    }
}

fn reason(error: Error) -> String {
    match error {
        Error::Unsupported { reason, .. } | Error::Refused { reason, .. } => reason,
        other => other.to_string(),
    }
}
