//! The flags with which a recording gets probes.

use std::path::PathBuf;

use selfprof_core::binary::Binaries;
use selfprof_core::capture::{EventParser, Options, Target};
use selfprof_core::probe::{Probe, Spec, kernel_probes};

use super::program::{find_program, resolve};
use crate::output::WrongUsage;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ProbeFlags {
    /// Record each pass of a place, with values: 'FUNC x p->y', 'FILE:LINE x', 'FUNC%return $retval'
    #[arg(long = "probe", value_name = "SPEC")]
    probes: Vec<Spec>,
    /// Probe a function's entry and return, for `report --latency`
    #[arg(long = "time-calls", id = "timed_functions", value_name = "FUNC", value_parser = Spec::for_latency)]
    timed: Vec<[Spec; 2]>,
    /// The program or library that the probes are in [default: the workload's]
    #[arg(short = 'x', long = "exec", id = "probed_binary", value_name = "BIN")]
    binary: Option<PathBuf>,
    /// Like --probe, in the kernel; needs root
    #[arg(long = "kprobe", value_name = "SPEC")]
    kernel_probes: Vec<Spec>,
    /// The running kernel's image, for kernel probes on lines and variables
    #[arg(long = "kprobe-image", value_name = "VMLINUX", requires = "kernel_probes")]
    kernel_image: Option<PathBuf>,
}

impl ProbeFlags {
    /// Gives `options`, which must have their command and target, the probes that the flags ask for.
    pub fn apply(&self, options: &mut Options) -> anyhow::Result<()> {
        let binaries = Binaries::new(options.search.clone());
        let specs: Vec<_> =
            self.probes.iter().chain(self.timed.iter().flatten()).cloned().collect();
        if !specs.is_empty() {
            options.probes = resolve(&specs, &self.file(options)?, options.search.clone())?;
        }
        let image = self.kernel_image.as_ref().map(|path| binaries.open_path(path)).transpose()?;
        options.probes.extend(kernel_probes(&self.kernel_probes, image)?);
        Probe::name_apart(&mut options.probes);
        // Samples of CPU time tell why a call was slow. They follow the probes among the events.
        if !self.timed.is_empty() && options.events.is_empty() && options.rate.is_none() {
            options.extra_events.extend(EventParser::default().parse("cpu-clock")?);
        }
        Ok(())
    }

    /// The first function whose calls are timed. From now on all are recorded with their arguments.
    pub fn timed_with_arguments(&mut self) -> Option<&str> {
        self.timed.iter_mut().for_each(|[entry, _]| *entry = entry.clone().with_parameters());
        self.timed.first()?[0].text().split(' ').next()
    }

    fn file(&self, options: &Options) -> anyhow::Result<PathBuf> {
        let program = options.command.as_ref().and_then(|launch| launch.arguments.first());
        match (&self.binary, &options.target, program) {
            (Some(name), ..) => Ok(name.clone()),
            (_, Target::Processes(ids) | Target::Threads(ids), _) if !ids.is_empty() => {
                Ok(format!("/proc/{}/exe", ids[0]).into())
            }
            (_, Target::Command, Some(program)) => find_program(program.clone()),
            _ => Err(WrongUsage("say with -x which binary the probes are in".into()).into()),
        }
    }
}
