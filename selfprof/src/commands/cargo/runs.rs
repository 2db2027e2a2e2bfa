//! Learning from cargo what it would run, in which folder and with which variables.
//!
//! Cargo is given a runner that only writes that down. So it has ended before the recording begins.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use selfprof_core::sys::Launch;
use tempfile::TempDir;

use crate::invoker;

/// Appends the folder, the number of arguments, those, the variables and an empty string.
const RUNNER: &str = r#"{
    printf '%s\0' "$PWD" "$#" "$@" && cat "/proc/$$/environ" && printf '\0'
} >> "${0%/*}/runs"
"#;

pub struct Runs(TempDir);

/// One program that cargo would run.
struct Run {
    folder: OsString,
    launch: Launch,
}

impl Runs {
    pub fn new() -> anyhow::Result<Self> {
        let folder = TempDir::with_prefix("selfprof-")?;
        // Cargo splits a runner's command at white space.
        ensure!(
            !folder.path().to_string_lossy().contains(char::is_whitespace),
            "its path has a space"
        );
        for (name, contents) in [("note", RUNNER), ("runs", "")] {
            // The variables can hold secrets.
            let mut private = File::options();
            let mut file =
                private.write(true).create_new(true).mode(0o600).open(folder.path().join(name))?;
            file.write_all(contents.as_bytes())?;
            invoker::hand_over(&file);
        }
        fs::set_permissions(&folder, Permissions::from_mode(0o711))?;
        Ok(Self(folder))
    }

    pub fn runner(&self) -> OsString {
        [OsStr::new("sh"), self.0.path().join("note").as_os_str()].join(OsStr::new(" "))
    }

    /// One command for all that `cargo` has asked to run; `None` if that is nothing.
    pub fn launch(
        &self,
        cargo: &Command,
        goes_on_after_failure: bool,
    ) -> anyhow::Result<Option<Launch>> {
        let written = fs::read(self.0.path().join("runs"))?;
        let mut words = written.split(|byte| *byte == 0).map(OsStr::from_bytes);
        let mut runs: Vec<_> = std::iter::from_fn(|| next_run(&mut words, cargo)).collect();
        let here = std::env::current_dir()?;
        match &runs[..] {
            [] => Ok(None),
            [only] if Path::new(&only.folder).canonicalize()? == here => {
                Ok(runs.pop().map(|run| run.launch))
            }
            _ => {
                self.script(&runs, goes_on_after_failure).context("cannot write a script").map(Some)
            }
        }
    }

    /// Tests and benchmarks are run one after another, each in its package's folder.
    fn script(&self, runs: &[Run], goes_on_after_failure: bool) -> io::Result<Launch> {
        let mut script = b"status=0\n".to_vec();
        for run in runs {
            let on_failure: &[u8] = if goes_on_after_failure { b"status=$?" } else { b"exit" };
            let command = run.for_shell().map_err(io::Error::other)?;
            script.extend([b"(", &*command, b") || ", on_failure, b"\n"].concat());
        }
        script.extend(b"exit $status\n");
        let (mut file, path) = tempfile::NamedTempFile::with_prefix_in("run-", &self.0)?.keep()?;
        file.write_all(&script)?;
        Ok(Launch::new([Path::new("sh"), &path]))
    }
}

impl Run {
    /// Variables are exported, since arguments would be stored in the recording. Only `env` can set
    /// one such as `CARGO_BIN_EXE_my-tool`.
    fn for_shell(&self) -> Result<Vec<u8>, shlex::QuoteError> {
        let mut exports = Vec::new();
        let mut command = vec![OsString::from("exec")];
        for (name, value) in &self.launch.environment {
            let setting = [&**name, value].join(OsStr::new("="));
            match name.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_') {
                true => exports.push(vec!["export".into(), setting]),
                false if command.len() == 1 => command.extend(["env".into(), setting]),
                false => command.push(setting),
            }
        }
        command.extend(self.launch.arguments.iter().cloned());
        let steps =
            [vec!["cd".into(), self.folder.clone()]].into_iter().chain(exports).chain([command]);
        let quoted =
            steps.map(|words| shlex::bytes::try_join(words.iter().map(|word| word.as_bytes())));
        Ok(quoted.collect::<Result<Vec<_>, _>>()?.join(&b" && "[..]))
    }
}

/// Keeps only the variables that cargo itself has set.
fn next_run<'a>(words: &mut impl Iterator<Item = &'a OsStr>, cargo: &Command) -> Option<Run> {
    let folder = words.next()?.into();
    let count = words.next()?.to_str()?.parse().ok()?;
    let launch = Launch::new(words.take(count));
    let variables = words.take_while(|word| !word.is_empty()).filter_map(|variable| {
        let (name, value) = variable
            .as_bytes()
            .split_at(variable.as_bytes().iter().position(|byte| *byte == b'=')?);
        let (name, value) = (OsStr::from_bytes(name), OsStr::from_bytes(&value[1..]));
        let is_ours = cargo.get_envs().any(|given| given == (name, Some(value)));
        (!is_ours && std::env::var_os(name).as_deref() != Some(value))
            .then(|| (name.into(), value.into()))
    });
    Some(Run { folder, launch: Launch { environment: variables.collect(), ..launch } })
}
