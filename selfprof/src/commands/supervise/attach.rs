//! The flags that make the inner recorder attach to what already runs.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::ensure;
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use crate::commands::record::values::seconds;

const DEFAULT_DURATION: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct AttachFlags {
    /// Supervise an attach to these running processes; a CMD then sets how long it lasts
    #[arg(short = 'p', long = "pid", value_name = "PIDS", value_delimiter = ',')]
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    #[arg(conflicts_with_all = ["input", "runs", "sweep", "budget", "against"])]
    pids: Vec<i32>,
    /// How long the attach lasts: seconds, or a time such as 500ms [default: 5]
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "pids")]
    #[arg(conflicts_with = "command")]
    duration: Option<Duration>,
}

impl AttachFlags {
    pub fn are_given(&self) -> bool {
        !self.pids.is_empty()
    }

    /// The recorder's flags for it.
    pub fn arguments(&self) -> Vec<OsString> {
        let pids: Vec<_> = self.pids.iter().map(i32::to_string).collect();
        Vec::from_iter(self.are_given().then(|| format!("--pid={}", pids.join(",")).into()))
    }

    /// A command that lasts as long as the attach is to, which is how perf is told too.
    pub fn timer(&self) -> Vec<OsString> {
        let time = self.duration.unwrap_or(DEFAULT_DURATION);
        vec!["sleep".into(), time.as_secs_f64().to_string().into()]
    }

    pub fn check(&self) -> anyhow::Result<()> {
        for pid in &self.pids {
            let exists = std::path::Path::new(&format!("/proc/{pid}")).exists();
            ensure!(
                exists,
                "there is no process {pid}; `ps` or `pgrep NAME` gives a running one's id"
            );
        }
        Ok(())
    }

    /// The CPU time of the processes so far; `None` if one has ended.
    pub fn cpu_ns(&self) -> Option<u64> {
        let of_process = |pid: &i32| {
            let time = clock_getcpuclockid(Pid::from_raw(*pid)).ok()?.now().ok()?;
            Some(Duration::from(time).as_nanos() as u64)
        };
        self.pids.iter().map(of_process).sum()
    }
}
