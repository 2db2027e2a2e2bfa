//! What a recording says about its events and the machine.

use std::fs::File;
use std::io::{BufRead, BufReader};

use nix::sys::utsname::uname;

use super::Options;
use super::source::Events;
use crate::perfdata::{Group, Metadata};

pub(super) fn metadata(events: &Events, cpus: &[u32], command_line: Vec<String>) -> Metadata {
    let system = uname().ok();
    let text = |field: &std::ffi::OsStr| field.to_string_lossy().into_owned();
    let specs = || events.planned.iter().map(|event| &event.spec);
    let mut groups: Vec<Group> = Vec::new();
    for (index, spec) in specs().enumerate() {
        match groups.last_mut() {
            Some(group) if spec.in_group => group.members += 1,
            _ => groups.push(Group { leader: index, members: 1 }),
        }
    }
    groups.retain(|group| group.members > 1);
    let mut tracepoints: Vec<_> = specs().filter_map(|spec| spec.tracepoint.clone()).collect();
    tracepoints.sort_by_key(|format| format.id);
    tracepoints.dedup();
    Metadata {
        events: events.stored(),
        hostname: system.map(|system| text(system.nodename())),
        os_release: system.map(|system| text(system.release())),
        arch: system.map(|system| text(system.machine())),
        version: Some(concat!("selfprof ", env!("CARGO_PKG_VERSION")).into()),
        cpu_description: cpu_description(),
        cpus_available: cpus.last().map(|last| last + 1),
        cpus_online: Some(cpus.len() as u32),
        command_line,
        groups,
        tracepoints,
        ..Metadata::default()
    }
}

/// The recorder's arguments hold those of its workload. Without them, only the choice of CPUs
/// stays, which readers learn nowhere else.
pub(super) fn own_command_line(options: &Options, stores_arguments: bool) -> Vec<String> {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    if stores_arguments {
        return words.collect();
    }
    let cpus = options.cpus.as_ref().map(|cpus| {
        format!("--cpu={}", cpus.iter().map(u32::to_string).collect::<Vec<_>>().join(","))
    });
    words.take(1).chain(["--no-arguments".into()]).chain(cpus).collect()
}

/// Reads only as far as the first CPU's entry: the kernel makes up each one on demand.
fn cpu_description() -> Option<String> {
    let lines = BufReader::with_capacity(512, File::open("/proc/cpuinfo").ok()?).lines();
    lines
        .map_while(Result::ok)
        .find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim().into()))
}
