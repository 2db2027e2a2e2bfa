//! From a target to the threads, cgroups and CPUs that events are opened on.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Error, Target};
use crate::sys::{TaskStatus, Watched, online_cpus, threads_of};

/// What a target comes to on this machine.
#[derive(Clone, Debug)]
pub(super) struct Scope {
    /// What to open each event on. Threads are those that existed when it was resolved.
    pub watched: Vec<Watched>,
    /// The running processes that it covers; `None` if that may be any.
    pub processes: Option<Vec<i32>>,
    /// The CPUs that are online.
    pub cpus: Vec<u32>,
}

impl Scope {
    /// Resolves `target`, and checks that the `chosen` CPUs are online. `workload` is the
    /// launched command's process.
    pub fn resolve(
        target: &Target,
        workload: Option<i32>,
        chosen: Option<&[u32]>,
    ) -> Result<Self, Error> {
        let cpus =
            online_cpus().map_err(Error::failed_to("read /sys/devices/system/cpu/online"))?;
        if let Some(cpu) = chosen.into_iter().flatten().find(|cpu| !cpus.contains(cpu)) {
            return Err(Error::Impossible(format!(
                "CPU {cpu} is not online; /sys/devices/system/cpu/online lists those that are"
            )));
        }
        let threads = |tids: Vec<i32>| distinct(tids).into_iter().map(Watched::Thread).collect();
        let (watched, processes) = match target {
            Target::Command => {
                let missing = || Error::Impossible("name a command to run, or a target".into());
                (threads(vec![workload.ok_or_else(missing)?]), Some(Vec::new()))
            }
            Target::Processes(pids) => {
                // The others may be descendants, which end as they please.
                for (index, &pid) in pids.iter().enumerate() {
                    if index == 0 || process_of(pid).is_ok_and(|process| process != pid) {
                        check_process(pid)?;
                    }
                }
                let tids = pids.iter().flat_map(|pid| threads_of(*pid)).collect();
                (threads(tids), Some(distinct(pids.clone())))
            }
            Target::Threads(tids) => {
                let pids = tids.iter().map(|tid| process_of(*tid)).collect::<Result<_, _>>()?;
                (threads(tids.clone()), Some(distinct(pids)))
            }
            Target::Cgroups(names) => (open_cgroups(names)?, None),
            Target::System => (vec![Watched::Everything], None),
        };
        Ok(Self { watched, processes, cpus })
    }
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}

/// Fails unless `pid` is the number of a process.
pub(super) fn check_process(pid: i32) -> Result<(), Error> {
    match process_of(pid)? {
        process if process == pid => Ok(()),
        process => Err(Error::Impossible(format!(
            "{pid} is a thread of process {process}; use `-t {pid}` or `-p {process}`"
        ))),
    }
}

fn process_of(tid: i32) -> Result<i32, Error> {
    let pid = TaskStatus::read(tid).ok().and_then(|status| status.get("Tgid"));
    pid.ok_or_else(|| {
        Error::Impossible(format!("there is no process or thread {tid}; `ps -eL` lists them"))
    })
}

fn open_cgroups(names: &[PathBuf]) -> Result<Vec<Watched>, Error> {
    let root = cgroup_root()?;
    let mut folders = Vec::new();
    for name in names {
        let folder = match name.starts_with(&root) {
            true => name.clone(),
            false => root.join(name.strip_prefix("/").unwrap_or(name)),
        };
        let action =
            format!("open the cgroup {} (/proc/PID/cgroup names a process's)", folder.display());
        folders.push(folder.canonicalize().map_err(Error::failed_to(action))?);
    }
    // An event covers the cgroups below its own, which must not be sampled twice.
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    let open = |folder: &PathBuf| {
        let file =
            File::open(folder).map_err(Error::failed_to(format!("open {}", folder.display())))?;
        Ok(Watched::Cgroup(Arc::new(file)))
    };
    folders.iter().map(open).collect()
}

/// The hierarchy that has the `perf_event` controller: an old one that names it, else the unified.
fn cgroup_root() -> Result<PathBuf, Error> {
    let mounts = procfs::mounts().unwrap_or_default();
    let old = mounts
        .iter()
        .find(|mount| mount.fs_vfstype == "cgroup" && mount.fs_mntops.contains_key("perf_event"));
    let mount = old.or_else(|| mounts.iter().find(|mount| mount.fs_vfstype == "cgroup2"));
    mount.map(|mount| Path::new(&mount.fs_file).into()).ok_or_else(|| {
        Error::Impossible("no cgroups are mounted; `mount -t cgroup2 none /sys/fs/cgroup`".into())
    })
}
