//! The flags that say what to watch, and when.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use selfprof_core::capture::{Options, Target};
use selfprof_core::sys::Launch;

use super::process_flag::{self, Process};
use super::values::{CpuList, cpu_list, milliseconds, seconds};
use crate::output::WrongUsage;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct TargetFlags {
    #[arg(short = 'p', long = "pid", value_name = "PIDS", value_delimiter = ',')]
    #[arg(value_parser = process_flag::process, help = process_flag::HELP)]
    #[arg(conflicts_with_all = ["target_tids", "all_cpus", "cgroup"])]
    target_pids: Vec<Process>,
    #[arg(long, requires = "target_pids", help = process_flag::DESCENDANTS_HELP)]
    pub descendants: bool,
    /// Watch running threads alone
    #[arg(short = 't', long = "tid", value_name = "TIDS", value_delimiter = ',')]
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    #[arg(conflicts_with_all = ["all_cpus", "cgroup"])]
    target_tids: Vec<i32>,
    /// Watch the whole machine
    #[arg(short, long)]
    all_cpus: bool,
    /// Watch only these CPUs, such as 0,2-3: all that runs on them, unless -p, -t or -G is given
    #[arg(short = 'C', long = "cpu", value_name = "CPUS", value_parser = cpu_list)]
    target_cpus: Option<CpuList>,
    /// Watch cgroups, such as a container's, with all below them
    #[arg(short = 'G', long, value_name = "PATHS", value_delimiter = ',')]
    cgroup: Vec<PathBuf>,
    /// Wait before sampling: milliseconds, or a time such as 2s
    #[arg(short = 'D', long, value_name = "TIME", value_parser = milliseconds)]
    delay: Option<Duration>,
    /// Stop after this long: seconds, or a time such as 500ms
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    duration: Option<Duration>,
    /// Stop when the command ends, even if its children are still working
    #[arg(long)]
    stop_at_exit: bool,
}

impl TargetFlags {
    /// What the flags name; `Target::Command` if nothing.
    pub fn target(&self) -> anyhow::Result<Target> {
        Ok(if !self.target_pids.is_empty() {
            process_flag::target(&self.target_pids, self.descendants)?
        } else if !self.target_tids.is_empty() {
            Target::Threads(self.target_tids.clone())
        } else if !self.cgroup.is_empty() {
            Target::Cgroups(self.cgroup.clone())
        } else if self.all_cpus || self.target_cpus.is_some() {
            Target::System
        } else {
            Target::Command
        })
    }

    /// Sets the target, the command and the times of `options`.
    pub fn apply(&self, options: &mut Options, command: &[OsString]) -> anyhow::Result<()> {
        options.target = self.target()?;
        if command.is_empty() && options.target == Target::Command {
            Err(WrongUsage(
                "name a command after `--`, or a target with -p, -t, -a, -C or -G".into(),
            ))?;
        }
        options.command = (!command.is_empty()).then(|| Launch::new(command));
        options.cpus = self.target_cpus.clone().map(|list| list.0);
        options.delay = self.delay.unwrap_or_default();
        options.duration = self.duration;
        options.stop_at_exit = self.stop_at_exit;
        Ok(())
    }
}
