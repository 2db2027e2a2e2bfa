//! The supervised program, and its command lines.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail};
use selfprof_core::sys::Launch;

use crate::output::WrongUsage;

pub struct Profiler {
    /// The program's file.
    pub path: PathBuf,
    /// Whether it is a build of selfprof, which keeps a journal. Otherwise it is perf.
    pub is_selfprof: bool,
}

impl Profiler {
    /// `program`, or this very selfprof.
    pub fn find(program: Option<&OsStr>) -> anyhow::Result<Self> {
        let Some(program) = program else {
            return Ok(Self { path: std::env::current_exe()?, is_selfprof: true });
        };
        let version = Command::new(program).arg("--version").stdin(Stdio::null()).output();
        let name = program.display();
        let advice = || format!("cannot run the profiler {name}; install it, or give its path");
        let is_selfprof = match version.with_context(advice)?.stdout {
            text if text.starts_with(b"selfprof ") => true,
            text if text.starts_with(b"perf version") => false,
            _ => bail!("by its --version, {name} is neither perf nor selfprof; name one of them"),
        };
        Ok(Self { path: program.into(), is_selfprof })
    }

    /// Records `workload` into `output`. `flags` are those of `selfprof record`.
    pub fn recorder(&self, flags: &[OsString], output: &Path, workload: &[OsString]) -> Launch {
        let mut launch = Launch::new([self.path.as_os_str(), "record".as_ref()]);
        let words = &mut launch.arguments;
        // perf's -q also hides why it failed, and it has no stacks unless asked for some.
        words.extend(self.is_selfprof.then(|| "--quiet".into()));
        let no_stacks = OsString::from("--call-graph=none");
        let perf_without_stacks = !self.is_selfprof && flags.contains(&no_stacks);
        let is_about_stacks = |flag: &OsString| *flag == no_stacks || flag == "-g";
        let kept = flags.iter().filter(|flag| !(perf_without_stacks && is_about_stacks(flag)));
        words.extend(kept.cloned());
        words.extend(["-o".into(), output.into(), "--".into()]);
        words.extend_from_slice(workload);
        launch
    }

    /// Runs a reading `command`, such as `annotate main`, on `input`.
    pub fn reader(&self, command: &str, input: &Path) -> Result<Launch, WrongUsage> {
        let words = shlex::split(command).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            WrongUsage("--reader takes a command with its flags, such as 'report --tree'".into())
        })?;
        let mut launch = Launch::new([&self.path]);
        let place = |word: &String| if word == "{}" { input.into() } else { OsString::from(word) };
        launch.arguments.extend(words.iter().map(place));
        if !words.iter().any(|word| word == "{}") {
            launch.arguments.splice(2..2, ["-i".into(), input.into()]);
        }
        Ok(launch)
    }
}
