//! From the text that names an event to an open one.

mod features;
mod modifiers;
mod names;
mod open;
mod parser;
mod pmu;
mod terms;
#[cfg(test)]
mod tests;

pub use modifiers::parse_branch_filter;
pub use parser::EventParser;

use std::sync::Arc;

use super::Stacks;
use crate::event::{Attr, AttrFlags, EventType, TracepointFormat};
use crate::probe::Probe;

/// The `config` of software events that the recorder opens by itself.
pub(super) mod software {
    pub const CPU_CLOCK: u64 = 0;
    pub const PAGE_FAULTS: u64 = 2;
    pub const CONTEXT_SWITCHES: u64 = 3;
    pub const MIGRATIONS: u64 = 4;
    pub const MINOR_FAULTS: u64 = 5;
    pub const MAJOR_FAULTS: u64 = 6;
    pub const CGROUP_SWITCHES: u64 = 11;
}

/// An event that is yet to be opened.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventSpec {
    /// What the recording calls it.
    pub name: String,
    /// What it counts. A period or sample fields that are set here stay; the recorder adds its own.
    pub attr: Attr,
    /// The CPUs that have it, unless all do.
    pub cpus: Option<Vec<u32>>,
    /// Whether it belongs to the group of the event before it.
    pub in_group: bool,
    /// Whether it is only read with the samples of its group's leader.
    pub read_by_leader: bool,
    /// Whether its precision may be lowered until the CPU accepts it.
    pub best_precision: bool,
    /// Whether it must fail, and not fall back to user code, where the kernel is off limits.
    pub needs_kernel: bool,
    /// How it gets stacks, unless as the other events do.
    pub stacks: Option<Stacks>,
    /// The layout of its samples, if it is a tracepoint.
    pub tracepoint: Option<TracepointFormat>,
    /// A condition on a tracepoint's fields.
    pub filter: Option<String>,
    /// The probe, and which of its sites, if it is a breakpoint that stands for one.
    pub probe_site: Option<(Arc<Probe>, usize)>,
}

impl EventSpec {
    /// An event with ready attributes.
    pub(super) fn new(name: impl Into<String>, attr: Attr) -> Self {
        Self { name: name.into(), attr, ..Self::default() }
    }

    /// The tracepoint or probe that `format` describes.
    pub(super) fn tracepoint(format: TracepointFormat) -> Self {
        let name = format!("{}:{}", format.system, format.name);
        let event = Self::numbered(name, EventType::TRACEPOINT, format.id);
        Self { tracepoint: Some(format), needs_kernel: true, ..event }
    }

    pub(super) fn numbered(name: impl Into<String>, kind: EventType, config: u64) -> Self {
        use software::{CGROUP_SWITCHES, CONTEXT_SWITCHES, MIGRATIONS};
        // These happen inside the kernel: limited to user code, they open and never fire.
        let needs_kernel = kind == EventType::SOFTWARE
            && matches!(config, CONTEXT_SWITCHES | MIGRATIONS | CGROUP_SWITCHES);
        Self { needs_kernel, ..Self::new(name, Attr { kind, config, ..Attr::default() }) }
    }

    pub(super) fn cpu_clock() -> Self {
        Self::numbered("cpu-clock", EventType::SOFTWARE, software::CPU_CLOCK)
    }

    /// An event that counts nothing, and that any user may open.
    pub(super) fn dummy() -> Self {
        let mut dummy = Self::numbered("dummy", EventType::SOFTWARE, Attr::DUMMY);
        dummy.attr.flags = AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
        dummy
    }

    /// Whether `cpu` has it.
    pub(super) fn exists_on(&self, cpu: u32) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu))
    }

    /// Whether a device counts it, and not the kernel.
    pub(super) fn is_hardware(&self) -> bool {
        !matches!(
            self.attr.kind,
            EventType::SOFTWARE | EventType::TRACEPOINT | EventType::BREAKPOINT
        )
    }
}
