//! The names of the kernel's generic events.

use super::{Attr, AttrFlags, EventType};

impl Attr {
    /// Names of `HARDWARE` events, by `config`.
    pub const HARDWARE_NAMES: [&str; 10] = [
        "cycles",
        "instructions",
        "cache-references",
        "cache-misses",
        "branches",
        "branch-misses",
        "bus-cycles",
        "stalled-cycles-frontend",
        "stalled-cycles-backend",
        "ref-cycles",
    ];

    /// Names of `SOFTWARE` events, by `config`.
    pub const SOFTWARE_NAMES: [&str; 12] = [
        "cpu-clock",
        "task-clock",
        "page-faults",
        "context-switches",
        "cpu-migrations",
        "minor-faults",
        "major-faults",
        "alignment-faults",
        "emulation-faults",
        "dummy",
        "bpf-output",
        "cgroup-switches",
    ];

    /// Names of caches, by the lowest byte of a `CACHE` event's `config`.
    pub const CACHE_NAMES: [&str; 7] =
        ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];

    /// Names of accesses and of misses, by the second byte of a `CACHE` event's `config`.
    pub const CACHE_OPERATIONS: [[&str; 2]; 3] =
        [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

    /// A name with modifiers, for an event that its recording does not name.
    pub fn generic_name(&self) -> String {
        let name = self.table_name().unwrap_or_else(|| match self.kind {
            EventType::RAW => format!("r{:x}", self.config),
            EventType::BREAKPOINT => format!("mem:{:#x}", self.config1),
            EventType(kind) => format!("type{kind}/config={:#x}/", self.config),
        });
        match self.modifiers().as_str() {
            "" => name,
            modifiers => format!("{name}:{modifiers}"),
        }
    }

    fn table_name(&self) -> Option<String> {
        // On hybrid CPUs, the upper half of `config` names the PMU.
        let config = self.config as u32 as usize;
        match self.kind {
            EventType::HARDWARE => Some(Self::HARDWARE_NAMES.get(config)?.to_string()),
            EventType::SOFTWARE => Some(Self::SOFTWARE_NAMES.get(config)?.to_string()),
            EventType::CACHE => Some(format!(
                "{}-{}",
                Self::CACHE_NAMES.get(config & 0xff)?,
                Self::CACHE_OPERATIONS.get(config >> 8 & 0xff)?.get(config >> 16)?
            )),
            _ => None,
        }
    }

    /// Among each set of places, an event that excludes some lists those that it keeps.
    fn modifiers(&self) -> String {
        let kept = |places: &[(AttrFlags, char)]| -> String {
            let kept = places.iter().filter(|(excluded, _)| !self.flags.contains(*excluded));
            let letters: String = kept.map(|(_, letter)| letter).collect();
            if letters.len() == places.len() { String::new() } else { letters }
        };
        let levels = kept(&[
            (AttrFlags::EXCLUDE_KERNEL, 'k'),
            (AttrFlags::EXCLUDE_USER, 'u'),
            (AttrFlags::EXCLUDE_HV, 'h'),
        ]);
        let precision = "p".repeat(self.precision().into());
        let machines = kept(&[(AttrFlags::EXCLUDE_HOST, 'H'), (AttrFlags::EXCLUDE_GUEST, 'G')]);
        // A level or a precision implies the host.
        let implied = machines == "H" && !(levels.is_empty() && precision.is_empty());
        [levels, precision, if implied { String::new() } else { machines }].concat()
    }
}
