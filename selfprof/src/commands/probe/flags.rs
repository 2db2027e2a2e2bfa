//! The flags with which a recording gets probes.

use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use selfprof_core::binary::{Binaries, Binary, SearchOptions};
use selfprof_core::capture::{Options, Target};
use selfprof_core::probe::{Probe, Program, Spec, kernel_probes};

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
        Ok(())
    }

    fn file(&self, options: &Options) -> anyhow::Result<PathBuf> {
        let program = options.command.as_ref().and_then(|it| it.arguments.first());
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

/// What [`Options::probes`] takes for `specs` in the binary at `file`.
pub fn resolve(specs: &[Spec], file: &Path, search: SearchOptions) -> anyhow::Result<Vec<Probe>> {
    let (program, _) = program(file, search)?;
    let mut probes = specs.iter().map(|it| program.resolve(it)).collect::<Result<Vec<_>, _>>()?;
    Probe::name_apart(&mut probes);
    Ok(probes)
}

/// The file that running `name` would run.
fn find_program(name: OsString) -> anyhow::Result<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let runs = |path: &PathBuf| {
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let found = std::env::split_paths(&folders).map(|folder| folder.join(&name)).find(runs);
    found.with_context(|| {
        format!("there is no `{}` to probe in PATH; give its path", name.display())
    })
}

/// The program of a process may have been replaced, or lie in a container, so that its name leads
/// to another file.
fn open(binaries: &Binaries, file: &Path) -> anyhow::Result<Arc<Binary>> {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    let has_name = file.canonicalize().is_ok_and(|name| identity(&name) == identity(file));
    let opened = match has_name || !file.is_file() {
        true => binaries.open_path(file),
        false => Binary::from_bytes(std::fs::read(file)?).map(Arc::new),
    };
    opened.map_err(|why| anyhow::anyhow!("{why}; -x names the program or library to probe"))
}

/// The binary that `name` stands for, to be searched.
pub(super) fn program(
    name: &Path,
    search: SearchOptions,
) -> anyhow::Result<(Program, Arc<Binaries>)> {
    let file = if name.exists() { name.into() } else { find_program(name.into())? };
    let binaries = Arc::new(Binaries::new(search));
    Ok((Program::new(open(&binaries, &file)?, file)?, binaries))
}
