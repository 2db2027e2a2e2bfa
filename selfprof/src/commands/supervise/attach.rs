//! The flags that make the inner recorder attach to what already runs.

use std::ffi::OsString;
use std::time::Duration;

use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use selfprof_core::capture::Target;

use crate::commands::record::process_flag::{self, Process};
use crate::commands::record::values::seconds;

const DEFAULT_DURATION: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct AttachFlags {
    /// Supervise an attach to running processes, by number or name; a CMD then sets how long it lasts
    #[arg(short = 'p', long = "pid", value_name = "PIDS", value_delimiter = ',')]
    #[arg(value_parser = process_flag::process)]
    #[arg(conflicts_with_all = ["input", "runs", "sweep", "budget", "against"])]
    pids: Vec<Process>,
    #[arg(long, requires = "pids", help = process_flag::DESCENDANTS_HELP)]
    descendants: bool,
    /// How long the attach lasts: seconds, or a time such as 500ms [default: 5]
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "pids")]
    #[arg(conflicts_with = "command")]
    duration: Option<Duration>,
}

/// The processes that the flags name; none if the recorder launches its workload.
pub struct Attached(Vec<i32>);

impl AttachFlags {
    pub fn are_given(&self) -> bool {
        !self.pids.is_empty()
    }

    pub fn resolve(&self) -> anyhow::Result<Attached> {
        match process_flag::target(&self.pids, self.descendants)? {
            Target::Processes(pids) => Ok(Attached(pids)),
            _ => Ok(Attached(Vec::new())),
        }
    }

    /// A command that lasts as long as the attach is to, which is how perf is told too.
    pub fn timer(&self) -> Vec<OsString> {
        let time = self.duration.unwrap_or(DEFAULT_DURATION);
        vec!["sleep".into(), time.as_secs_f64().to_string().into()]
    }
}

impl Attached {
    /// The recorder's flags for them.
    pub fn arguments(&self) -> Vec<OsString> {
        let pids: Vec<_> = self.0.iter().map(i32::to_string).collect();
        Vec::from_iter((!pids.is_empty()).then(|| format!("--pid={}", pids.join(",")).into()))
    }

    /// Their CPU time so far; `None` if one has ended.
    pub fn cpu_ns(&self) -> Option<u64> {
        let of_process = |pid: &i32| {
            let time = clock_getcpuclockid(Pid::from_raw(*pid)).ok()?.now().ok()?;
            Some(Duration::from(time).as_nanos() as u64)
        };
        self.0.iter().map(of_process).sum()
    }
}
