//! From the options to the attributes of each event.

use super::events::software;
use super::{Error, EventParser, EventSpec, Options, Rate, Stacks, Target};
use crate::arch::SAMPLED_REGISTERS;
use crate::event::{
    Attr, AttrFlags as F, EventType, LINK_REGISTER_ALONE, ReadFormat, SampleType as T, selector_of,
};
use crate::sys::{Watched, perf_setting};
use crate::unwind::PRECISE_STACKS;

/// The event whose samples are the stacks at which threads blocked. A sample's time is when the
/// thread ran again, and its period the nanoseconds that it had waited.
pub const OFF_CPU_EVENT: &str = crate::event::OFF_CPU;

/// Samples a second by default: not a round number, which would keep step with timers.
const DEFAULT_FREQUENCY: u64 = 999;
/// Arm's counters accept any precision, and have none.
pub(super) const BEST_CYCLES: &str =
    if cfg!(target_arch = "aarch64") { "cycles" } else { "cycles:P" };
/// Every record carries these, so that all events share one layout of the trailer.
const ORIGIN: T = T::TID.union(T::TIME).union(T::CPU);
const MAPPINGS: F =
    F::MMAP.union(F::MMAP2).union(F::BUILD_ID).union(F::COMM).union(F::COMM_EXEC).union(F::TASK);
/// User code, call stack, no flags, no cycles.
const CALL_STACK_BRANCHES: u64 = 1 | Attr::BRANCH_CALL_STACK | 1 << 14 | 1 << 15;

/// What becomes of an event's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Samples,
    /// They are held until their thread runs again.
    OffCpu,
    /// It has none, and reports switches for events that cannot.
    Switches,
    /// It has none, and reports mappings and threads: from the start, and on every CPU.
    Mappings,
}

#[derive(Clone, Debug)]
pub(super) struct Planned {
    pub spec: EventSpec,
    pub role: Role,
    /// The sample fields that the recorder turns into a call chain, and does not write.
    pub unwound: T,
}

impl Planned {
    pub fn has_samples(&self) -> bool {
        matches!(self.role, Role::Samples | Role::OffCpu)
    }

    /// The attributes that describe its samples as they are written.
    pub fn stored_attr(&self) -> Attr {
        let mut attr = self.spec.attr;
        attr.sample_type -= self.unwound;
        if !self.unwound.is_empty() {
            // The kernel's limit on frames does not hold for chains that the recorder makes.
            attr.sample_max_stack = u16::MAX;
        }
        if self.unwound.contains(T::REGS_USER) {
            attr.sample_regs_user = 0;
        }
        if self.unwound.contains(T::STACK_USER) {
            attr.sample_stack_user = 0;
        }
        attr
    }
}

/// The events to try when none is named, best first.
pub(super) fn default_events(parser: &EventParser, options: &Options) -> Vec<Vec<EventSpec>> {
    // A precise sample has its registers and its stack from different moments.
    let name = if matches!(options.stacks, Stacks::Copied(_)) { "cycles" } else { BEST_CYCLES };
    let cycles = parser.parse(name).ok().filter(|_| !parser.core_pmus().is_empty());
    match cycles {
        Some(cycles) if options.needs_hardware() => vec![cycles],
        cycles => cycles.into_iter().chain([vec![EventSpec::cpu_clock()]]).collect(),
    }
}

/// The events to open, of which those with samples come first. `cpus` are those online.
pub(super) fn plan(
    events: &[EventSpec],
    options: &Options,
    parser: &EventParser,
    cpus: &[u32],
    warnings: &mut Vec<String>,
) -> Result<Vec<Planned>, Error> {
    let events = events.iter().chain(&options.extra_events);
    let mut planned: Vec<_> =
        events.map(|event| sampled(event.clone(), Role::Samples, options)).collect();
    if options.needs_hardware() && !planned.iter().any(|event| event.spec.is_hardware()) {
        return Err(Error::Impossible(
            "-b, -j and `--call-graph lbr` need a hardware event such as cycles, on a CPU that \
             records branches; `selfprof doctor` says whether this one does"
                .into(),
        ));
    }
    // An ordinary user's waits are found by looks alone.
    let may_sample_waits = || off_cpu_spec().open(&Watched::Thread(0), None, None).is_ok();
    if options.off_cpu && may_sample_waits() {
        planned.extend(off_cpu_events(options, parser, warnings));
    }
    for event in &mut planned {
        limit_frequency(&mut event.spec, warnings);
        let is_copied = event.spec.attr.has_stack_copy();
        if is_copied
            && cfg!(target_arch = "x86_64")
            && event.spec.attr.asks_hardware_for_precision()
        {
            warnings.push(PRECISE_STACKS.into());
        }
        if let Some(chosen) = &options.cpus {
            let cpus = chosen.iter().copied().filter(|cpu| event.spec.exists_on(*cpu)).collect();
            event.spec.cpus = Some(cpus);
        }
    }
    warnings.dedup();
    add_tracking(&mut planned, options, cpus);
    // Ids tell events apart, and the instances that an attach may give a thread twice.
    let needs_ids =
        planned.len() > 1 || options.off_cpu || matches!(options.target, Target::Processes(_));
    for event in &mut planned {
        let attr = &mut event.spec.attr;
        *attr = on_common_clock(*attr);
        attr.sample_type.set(T::IDENTIFIER, needs_ids);
        attr.flags.set(F::DISABLED, !event.spec.in_group);
        if !attr.sample_type.contains(T::READ) {
            attr.read_format = ReadFormat::TIME_ENABLED | ReadFormat::LOST;
        }
        if options.target.is_inherited() {
            attr.flags |= F::INHERIT;
            attr.flags.set(F::INHERIT_THREAD, options.threads_only);
        }
        let starts_at_once = options.delay.is_zero() || event.role == Role::Mappings;
        if options.target == Target::Command && starts_at_once && !event.spec.in_group {
            attr.flags |= F::ENABLE_ON_EXEC;
        }
    }
    Ok(planned)
}

/// The one event of a sampler that takes its samples itself, and weighs each by CPU time.
pub(super) fn plan_clock(options: &Options) -> Planned {
    let clock = options.events.first().cloned().unwrap_or_else(EventSpec::cpu_clock);
    let mut planned = sampled(clock, Role::Samples, options);
    let attr = &mut planned.spec.attr;
    *attr = on_common_clock(*attr);
    attr.sample_type |= T::PERIOD;
    attr.flags |= MAPPINGS;
    attr.flags.set(F::INHERIT, options.target.is_inherited());
    attr.flags.set(F::MMAP_DATA, options.keep_stacks);
    planned
}

/// What events must agree on to share a ring and a file.
pub(super) fn on_common_clock(attr: Attr) -> Attr {
    Attr {
        sample_type: attr.sample_type | ORIGIN,
        flags: attr.flags | F::SAMPLE_ID_ALL | F::USE_CLOCKID,
        clockid: libc::CLOCK_MONOTONIC,
        ..attr
    }
}

fn sampled(mut spec: EventSpec, role: Role, options: &Options) -> Planned {
    let hardware = spec.is_hardware();
    let attr = &mut spec.attr;
    let asked_for = attr.sample_type;
    if attr.sample_period == 0 && !spec.read_by_leader {
        let every_hit = matches!(attr.kind, EventType::TRACEPOINT | EventType::BREAKPOINT);
        match options.rate.unwrap_or(Rate::Frequency(DEFAULT_FREQUENCY)) {
            Rate::Period(period) => attr.sample_period = period,
            Rate::Frequency(_) if every_hit => attr.sample_period = 1,
            Rate::Frequency(hertz) => {
                (attr.sample_period, attr.flags) = (hertz, attr.flags | F::FREQ)
            }
        }
    }
    attr.sample_type |= T::IP;
    // With this field and a fixed period, the kernel's own events would sample every hit.
    if attr.flags.contains(F::FREQ) || attr.sample_period <= 1 {
        attr.sample_type |= T::PERIOD;
    }
    if attr.kind == EventType::TRACEPOINT {
        attr.sample_type |= T::RAW;
    }
    if options.data_addresses {
        attr.sample_type |= T::ADDR;
    }
    let stacks = match spec.stacks.unwrap_or(options.stacks) {
        Stacks::LastBranches if !hardware => Stacks::FramePointers,
        stacks => stacks,
    };
    if hardware {
        attr.branch_sample_type |= options.branches;
    }
    let mut unwound = T::empty();
    match stacks {
        // A leaf makes no frame record, so its caller is only in the link register.
        Stacks::FramePointers if cfg!(target_arch = "aarch64") && attr.sample_regs_user == 0 => {
            attr.sample_type |= T::REGS_USER;
            attr.sample_regs_user = LINK_REGISTER_ALONE;
            unwound.set(T::REGS_USER, !options.keep_stacks);
        }
        Stacks::None | Stacks::FramePointers => {}
        Stacks::LastBranches => attr.branch_sample_type = CALL_STACK_BRANCHES,
        Stacks::Copied(bytes) => {
            attr.sample_type |= T::REGS_USER | T::STACK_USER;
            attr.sample_regs_user |= SAMPLED_REGISTERS;
            attr.sample_stack_user = attr.sample_stack_user.max(bytes);
            if options.keep_stacks {
                // perf would show the kernel's chain and its own, one after the other.
                attr.flags |= F::EXCLUDE_CALLCHAIN_USER;
            } else {
                unwound = (T::REGS_USER | T::STACK_USER) - asked_for;
            }
        }
    }
    if spec.probe_site.is_some() {
        attr.sample_type |= T::REGS_USER | T::STACK_USER;
        if !options.keep_stacks {
            unwound = T::REGS_USER | T::STACK_USER;
        }
    }
    if attr.branch_sample_type != 0 {
        attr.sample_type |= T::BRANCH_STACK;
    }
    if stacks != Stacks::None {
        attr.sample_type |= T::CALLCHAIN;
        if attr.flags.contains(F::EXCLUDE_KERNEL) {
            attr.flags |= F::EXCLUDE_CALLCHAIN_KERNEL;
        }
    }
    Planned { spec, role, unwound }
}

/// Its raw data is a [`WaitDetail`](crate::event::WaitDetail).
fn off_cpu_spec() -> EventSpec {
    let mut blocks =
        EventSpec::numbered(OFF_CPU_EVENT, EventType::SOFTWARE, software::CONTEXT_SWITCHES);
    (blocks.attr.sample_period, blocks.attr.sample_type) = (1, T::RAW);
    blocks
}

/// The event of waits where the kernel does not sample them. A look has no frame pointer to follow.
pub(super) fn plan_looks(options: &Options) -> Planned {
    let stacks = match options.stacks {
        Stacks::FramePointers | Stacks::LastBranches => Stacks::default(),
        stacks => stacks,
    };
    let spec = EventSpec { stacks: Some(stacks), ..off_cpu_spec() };
    let mut planned = sampled(spec, Role::OffCpu, options);
    planned.spec.attr = on_common_clock(planned.spec.attr);
    planned.spec.needs_kernel = false;
    planned
}

fn off_cpu_events(
    options: &Options,
    parser: &EventParser,
    warnings: &mut Vec<String>,
) -> Vec<Planned> {
    let mut events = vec![sampled(off_cpu_spec(), Role::OffCpu, options)];
    let named = |name: &str| options.events.iter().any(|event| event.name == name);
    match parser.parse("sched:sched_waking/period=1/") {
        Ok(wakings) => events.extend(
            wakings
                .into_iter()
                .filter(|event| !named(&event.name))
                .map(|event| sampled(event, Role::Samples, options)),
        ),
        Err(error) => warnings.push(format!("who woke whom was not recorded: {error}")),
    }
    events
}

fn limit_frequency(event: &mut EventSpec, warnings: &mut Vec<String>) {
    if let Some(asked) = event.attr.frequency()
        && let Some(limit) = perf_setting("perf_event_max_sample_rate").map(i64::unsigned_abs)
        && asked > limit
    {
        event.attr.sample_period = limit;
        warnings.push(format!(
            "{} was sampled at {limit} Hz, the limit set by kernel.perf_event_max_sample_rate",
            selector_of(&event.name).unwrap_or(&event.name)
        ));
    }
}

/// Has mappings and switches reported: by the first event if it sees all that is needed, because
/// each further event makes the workload's forks slower, and else by events of their own.
fn add_tracking(planned: &mut Vec<Planned>, options: &Options, cpus: &[u32]) {
    let first = &planned[0].spec;
    let on_all = |cpus: &[u32]| cpus.iter().all(|cpu| first.exists_on(*cpu));
    let sees_switches = on_all(options.cpus.as_deref().unwrap_or(cpus));
    // A process may map its code on another CPU, before the delay, or before it joins a cgroup.
    let sees_mappings =
        on_all(cpus) && options.delay.is_zero() && !matches!(options.target, Target::Cgroups(_));
    let mut carry = |flags: F, by_first: bool, role, cpus| {
        if by_first {
            planned[0].spec.attr.flags |= flags;
        } else {
            let mut spec = EventSpec { cpus, ..EventSpec::dummy() };
            spec.attr.flags |= flags;
            planned.push(Planned { spec, role, unwound: T::empty() });
        }
    };
    if !options.no_switches || options.off_cpu {
        carry(F::CONTEXT_SWITCH, sees_switches, Role::Switches, options.cpus.clone());
    }
    // perf reads unwind tables through the mappings that hold them, which are not executable.
    let data =
        if options.keep_stacks || options.data_addresses { F::MMAP_DATA } else { F::empty() };
    carry(MAPPINGS | F::KSYMBOL | data, sees_mappings, Role::Mappings, None);
}
