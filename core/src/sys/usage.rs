//! The totals that the kernel keeps for a thread.

use std::fs;

use serde::{Deserialize, Serialize};

use super::task::{SchedStat, TaskStat, TaskStatus, path};

/// What the kernel has charged a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Its time on a CPU.
    pub running_ns: u64,
    /// The time for which it could have run, and waited for a CPU.
    pub queued_ns: u64,
    /// Its time in its own code, in the kernel's coarse ticks.
    pub user_ticks: u64,
    /// Its time in the kernel, likewise.
    pub kernel_ticks: u64,
    /// How often it blocked.
    pub voluntary_switches: u64,
    /// How often it was preempted.
    pub forced_switches: u64,
    /// Page faults that read nothing from a disk.
    pub minor_faults: u64,
    /// Those that did.
    pub major_faults: u64,
}

impl Usage {
    pub(crate) fn read(tid: i32) -> Option<Self> {
        let schedule = SchedStat::parse(&fs::read(path(tid, "schedstat")).ok()?)?;
        let (stat, status) = (fs::read(path(tid, "stat")).ok()?, TaskStatus::read(tid).ok()?);
        let stat = TaskStat::parse(&stat)?;
        Some(Self {
            running_ns: schedule.running_ns,
            queued_ns: schedule.queued_ns,
            user_ticks: stat.field(14)?,
            kernel_ticks: stat.field(15)?,
            voluntary_switches: status.get("voluntary_ctxt_switches")?,
            forced_switches: status.get("nonvoluntary_ctxt_switches")?,
            minor_faults: stat.field(10)?,
            major_faults: stat.field(12)?,
        })
    }

    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            running_ns: self.running_ns.saturating_sub(earlier.running_ns),
            queued_ns: self.queued_ns.saturating_sub(earlier.queued_ns),
            user_ticks: self.user_ticks.saturating_sub(earlier.user_ticks),
            kernel_ticks: self.kernel_ticks.saturating_sub(earlier.kernel_ticks),
            voluntary_switches: self.voluntary_switches.saturating_sub(earlier.voluntary_switches),
            forced_switches: self.forced_switches.saturating_sub(earlier.forced_switches),
            minor_faults: self.minor_faults.saturating_sub(earlier.minor_faults),
            major_faults: self.major_faults.saturating_sub(earlier.major_faults),
        }
    }
}
