//! The processes that run now: finding one by its name, and its descendants.

use std::collections::{BTreeMap, BTreeSet};

use super::scope::check_process;
use super::{Error, Target};
use crate::process::brief;
use crate::sys::{ProcessStat, TaskStat, command_line, process_ids};
use crate::text::{file_name, some_of};

/// How the warning of [`MissedChildren`] begins.
pub(crate) const MISSED_CHILDREN: &str =
    "add --descendants: children that already ran were not recorded";
/// The kernel keeps so many bytes of a name.
const NAME_BYTES: usize = 15;

/// Every process that has not ended, without this one.
pub struct RunningProcesses {
    /// By number: its parent and its name.
    all: BTreeMap<i32, (i32, Vec<u8>)>,
}

impl RunningProcesses {
    /// Reads `/proc`.
    pub fn list() -> Self {
        let describe = |pid: i32| {
            let text = TaskStat::read_text(pid).ok()?;
            let stat = TaskStat::parse(&text).filter(|stat| !stat.has_process_ended())?;
            Some((pid, (stat.parent()?, stat.name.to_vec())))
        };
        let others = process_ids().into_iter().filter(|pid| *pid as u32 != std::process::id());
        Self { all: others.filter_map(describe).collect() }
    }

    /// The one process that is called `name`. With `descendants`, its own may be called so too.
    pub fn find(&self, name: &str, descendants: bool) -> Result<i32, Error> {
        let is_called_so = |pid: i32, own: &[u8]| match name.as_bytes().split_at_checked(NAME_BYTES)
        {
            Some((kept, [_, ..])) => own == kept && started_as(pid, name),
            _ => own == name.as_bytes(),
        };
        let named = self.all.iter().filter(|(pid, (_, own))| is_called_so(**pid, own));
        let named: Vec<_> = named.map(|(pid, _)| *pid).collect();
        let younger = BTreeSet::from_iter(self.below(&named));
        let eldest: Vec<_> = named.iter().copied().filter(|pid| !younger.contains(pid)).collect();
        let count = named.len();
        Err(Error::Impossible(match eldest[..] {
            [] => format!("no process is called `{name}`; `ps -e` lists their numbers and names"),
            [only] if descendants || count == 1 => return Ok(only),
            [parent] => format!(
                "{count} processes are called `{name}`, and {parent} started the others; add \
                 --descendants to watch them all, or give a number"
            ),
            _ => format!(
                "{count} processes are called `{name}`; give a number: {}",
                list(if descendants { &eldest } else { &named })
            ),
        }))
    }

    /// The target of these processes, and of their `descendants` if asked.
    pub fn target(mut pids: Vec<i32>, descendants: bool) -> Result<Target, Error> {
        pids.iter().try_for_each(|pid| check_process(*pid))?;
        if descendants {
            pids.extend(Self::list().below(&pids));
        }
        Ok(Target::Processes(pids))
    }

    /// The children of `pids`, their children, and so on.
    fn below(&self, pids: &[i32]) -> Vec<i32> {
        let mut children = BTreeMap::<i32, Vec<i32>>::new();
        self.all
            .iter()
            .for_each(|(pid, (parent, _))| children.entry(*parent).or_default().push(*pid));
        let (mut found, mut pending) = (Vec::new(), pids.to_vec());
        while let Some(parent) = pending.pop() {
            let own = children.remove(&parent).unwrap_or_default();
            found.extend(&own);
            pending.extend(own);
        }
        found
    }
}

fn started_as(pid: i32, name: &str) -> bool {
    let cmdline = command_line(pid).unwrap_or_default();
    // A script's name follows its interpreter's.
    cmdline.split(' ').take(3).any(|word| file_name(word) == name)
}

/// `12 (make -j2), 14 (cc big.c) and 3 more`.
fn list(pids: &[i32]) -> String {
    let describe = |pid: &i32| {
        let cmdline = command_line(*pid).map(|cmdline| brief(&cmdline));
        format!("{pid} ({:.60})", cmdline.as_deref().unwrap_or("ended"))
    };
    some_of(pids.iter().map(describe))
}

/// The descendants that attached processes had already, and that a recording therefore misses.
#[derive(Default)]
pub(super) struct MissedChildren {
    /// Each process with its CPU time at the start, in the kernel's ticks.
    watched: Vec<(i32, u64)>,
    missed: Vec<(i32, u64)>,
}

impl MissedChildren {
    /// Must come before the events are opened, which later children inherit.
    pub fn of(target: &Target) -> Self {
        let Target::Processes(pids) = target else { return Self::default() };
        let watched = BTreeSet::from_iter(pids);
        let mut missed = RunningProcesses::list().below(pids);
        missed.retain(|pid| !watched.contains(pid));
        let timed =
            |pids: &[i32]| pids.iter().filter_map(|pid| Some((*pid, ticks(*pid)?))).collect();
        Self { watched: timed(pids), missed: timed(&missed) }
    }

    /// A warning if they worked more than the target, or may have while that was idle.
    pub fn warning(&self) -> Option<String> {
        let used = |&(pid, before): &(i32, u64)| Some(ticks(pid)?.saturating_sub(before));
        let mut missed: Vec<_> = self.missed.iter().map(|child| (used(child), child.0)).collect();
        missed.retain(|(used, _)| *used != Some(0));
        missed.sort_by_key(|(used, _)| std::cmp::Reverse(*used));
        let theirs: u64 = missed.iter().filter_map(|(used, _)| *used).sum();
        let own: u64 = self.watched.iter().map(used).sum::<Option<_>>()?;
        // A single tick may stand for next to nothing.
        if missed.is_empty() || own > 1 && theirs <= own {
            return None;
        }
        let time = match theirs as f64 / procfs::ticks_per_second() as f64 {
            0.0 => String::new(),
            seconds => format!(", though they used {seconds:.2} s of CPU time"),
        };
        let pids: Vec<_> = missed.into_iter().map(|(_, pid)| pid).collect();
        Some(format!("{MISSED_CHILDREN}{time}: {}", list(&pids)))
    }
}

fn ticks(pid: i32) -> Option<u64> {
    Some(ProcessStat::read(pid)?.cpu_ticks)
}
