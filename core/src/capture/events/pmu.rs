//! The devices that count events, as sysfs describes them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::event::{Attr, EventType};
use crate::sys::parse_cpu_list;

/// One performance monitoring unit.
#[derive(Clone, Debug)]
pub(super) struct Pmu {
    pub name: String,
    pub kind: EventType,
    folder: PathBuf,
}

impl Pmu {
    /// Every PMU under `devices`, by ascending type.
    pub fn all(devices: &Path) -> Vec<Self> {
        let mut pmus: Vec<_> = (names_in(devices).into_iter())
            .filter_map(|name| {
                let folder = devices.join(&name);
                let kind = fs::read_to_string(folder.join("type")).ok()?.trim().parse().ok()?;
                Some(Self { name, kind: EventType(kind), folder })
            })
            .collect();
        pmus.sort_by_key(|pmu| pmu.kind.0);
        pmus
    }

    /// Whether it belongs to the cores, or to one kind of them.
    pub fn is_core(&self) -> bool {
        self.name == "cpu" || self.folder.join("cpus").exists()
    }

    /// The CPUs that its events are opened on, unless on all.
    pub fn cpus(&self) -> Option<Vec<u32>> {
        let list = |file| fs::read_to_string(self.folder.join(file)).ok();
        parse_cpu_list(&list("cpus").or_else(|| list("cpumask"))?)
    }

    /// The terms that a named event of its own stands for.
    pub fn alias(&self, name: &str) -> Option<String> {
        self.entry("events", name)
    }

    /// The names of its own events.
    pub fn aliases(&self) -> Vec<String> {
        let mut names = names_in(&self.folder.join("events"));
        // Files such as `energy.unit` describe an event.
        names.retain(|name| !name.contains('.'));
        names
    }

    /// The names of the fields of its configuration.
    pub fn fields(&self) -> Vec<String> {
        names_in(&self.folder.join("format"))
    }

    /// Sets a field, whose format reads like `config:0-7,32-35`. False if it has no such field.
    pub fn set_field(&self, attr: &mut Attr, name: &str, value: u64) -> Result<bool, String> {
        let Some(format) = self.entry("format", name) else { return Ok(false) };
        let unusable = || format!("`{name}` lies in `{format}`, which selfprof cannot set");
        let (word, bits) = format.split_once(':').ok_or_else(unusable)?;
        let word = config_word(attr, word).ok_or_else(unusable)?;
        let bits = parse_cpu_list(bits).filter(|bits| bits.iter().all(|bit| *bit < 64));
        let bits = bits.ok_or_else(unusable)?;
        if value.checked_shr(bits.len() as u32).unwrap_or(0) != 0 {
            return Err(format!("{value:#x} does not fit in the {} bits of `{name}`", bits.len()));
        }
        for (from, to) in bits.into_iter().enumerate() {
            *word = *word & !(1 << to) | (value >> from & 1) << to;
        }
        Ok(true)
    }

    fn entry(&self, folder: &str, name: &str) -> Option<String> {
        let text = fs::read_to_string(self.folder.join(folder).join(Path::new(name).file_name()?));
        Some(text.ok()?.trim().into())
    }
}

pub(super) fn config_word<'a>(attr: &'a mut Attr, name: &str) -> Option<&'a mut u64> {
    match name {
        "config" => Some(&mut attr.config),
        "config1" => Some(&mut attr.config1),
        "config2" => Some(&mut attr.config2),
        _ => None,
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}
