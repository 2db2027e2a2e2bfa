//! Runs commands in the inputs' folder, and measures them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};

use crate::Args;

const RUN_ONCE_SECONDS: f64 = 5.0;
/// What a command starts with that could take all of the machine's memory. If it fails, its figures
/// stand as lower bounds.
pub const WITHIN_10_GB: &str = "prlimit --as=10000000000 --core=0";

pub struct Bench {
    pub args: Args,
    /// Each perf's name, and its command.
    pub perfs: Vec<(String, String)>,
}

/// What a command and the children that it waited for took.
#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub peak_megabytes: f64,
    has_failed: bool,
}

impl Bench {
    pub fn new(mut args: Args) -> anyhow::Result<Self> {
        std::fs::create_dir_all(&args.dir)?;
        args.dir = args.dir.canonicalize()?;
        let paths = [vec![PathBuf::from("perf")], args.perf.clone()].concat();
        let mut bench = Self { args, perfs: Vec::new() };
        for path in paths {
            let command = shlex::try_quote(&path.to_string_lossy())?.into_owned();
            let version = bench.output(&format!("{command} --version"))?;
            bench.perfs.push((version.trim().replace(" version", ""), command));
        }
        Ok(bench)
    }

    pub fn wants(&self, work: &str) -> bool {
        work.to_lowercase().contains(&self.args.only.to_lowercase())
    }

    pub fn has_peer(&self, name: &str) -> bool {
        !self.args.without.iter().any(|left_out| left_out == name)
    }

    /// `make` for each perf, with that perf's name.
    pub fn for_perfs(&self, make: impl Fn(&str) -> String) -> Vec<(String, String)> {
        self.perfs.iter().map(|(name, perf)| (name.clone(), make(perf))).collect()
    }

    /// Anything but a pipeline runs without a shell, whose start would count.
    fn command(&self, line: &str) -> anyhow::Result<Command> {
        let words = match line.contains(" | ") {
            true => ["bash", "-o", "pipefail", "-c", line].map(String::from).into(),
            false => shlex::split(line).context("unbalanced quotes")?,
        };
        let ours = Path::new(env!("CARGO_BIN_EXE_selfprof")).with_file_name("");
        let others = std::env::var("PATH")?;
        let dir = &self.args.dir;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(dir).stdin(Stdio::null());
        command.env("PATH", format!("{}:{others}:{}/peers/bin", ours.display(), dir.display()));
        command
            .env("SELFPROF_CACHE", dir.join("cache"))
            .env("PERF_BUILDID_DIR", dir.join("perf-cache"))
            .env("PERF_CONFIG", dir.join("perf.config"));
        command.env_remove("DEBUGINFOD_URLS");
        Ok(command)
    }

    pub fn output(&self, line: &str) -> anyhow::Result<String> {
        let output =
            self.command(line)?.output().with_context(|| format!("cannot run `{line}`"))?;
        ensure!(
            output.status.success(),
            "`{line}` failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    pub fn json(&self, line: &str) -> anyhow::Result<serde_json::Value> {
        Ok(serde_json::from_str(&self.output(line)?)?)
    }

    pub fn measure(&self, line: &str) -> anyhow::Result<Cost> {
        let mut command = self.command(line)?;
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let start = Instant::now();
        let pid = command.spawn().with_context(|| format!("cannot run `{line}`"))?.id();
        let mut status = -1;
        // SAFETY: zeros are a valid `rusage`, and both pointers are to locals.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::wait4(pid as i32, &raw mut status, 0, &raw mut usage);
            usage
        };
        let wall = start.elapsed().as_secs_f64();
        ensure!(
            status == 0 || line.starts_with(WITHIN_10_GB),
            "`{line}` failed; run it in {} to see why",
            self.args.dir.display()
        );
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let cpu = seconds(usage.ru_utime) + seconds(usage.ru_stime);
        let peak_megabytes = usage.ru_maxrss as f64 * 1024.0 / 1e6;
        // perf ends well even when it was refused memory.
        let has_failed = status != 0 || line.starts_with(WITHIN_10_GB) && peak_megabytes > 9500.0;
        Ok(Cost { wall, cpu, peak_megabytes, has_failed })
    }

    /// Runs the tools in turn, and prints their medians; selfprof's command comes first.
    pub fn race(&self, work: &str, ours: &str, peers: Vec<(String, String)>) -> anyhow::Result<()> {
        if !self.wants(work) {
            return Ok(());
        }
        let mut tools = [vec![("selfprof".into(), ours.into())], peers].concat();
        tools.retain(|(name, _)| name.split(' ').all(|word| self.has_peer(word)));
        let mut costs: Vec<Vec<Cost>> = vec![Vec::new(); tools.len()];
        // Brings the input into the page cache, and the kernel's symbols into selfprof's.
        self.measure(ours)?;
        for _ in 0..self.args.runs.max(1) {
            for ((_, line), costs) in tools.iter().zip(&mut costs) {
                if costs.first().is_none_or(|first| first.wall < RUN_ONCE_SECONDS) {
                    costs.push(self.measure(line)?);
                }
            }
        }
        let of = |costs: &[Cost], part: fn(&Cost) -> f64| median(costs.iter().map(part).collect());
        for (index, ((tool, _), theirs)) in tools.iter().zip(&costs).enumerate() {
            let (wall, cpu) = (of(theirs, |cost| cost.wall), of(theirs, |cost| cost.cpu));
            let (memory, ratio) =
                (of(theirs, |cost| cost.peak_megabytes), wall / of(&costs[0], |cost| cost.wall));
            let work = if index == 0 { work } else { "" };
            let tool =
                if theirs[0].has_failed { &format!("{tool}, stopped at 10 GB") } else { tool };
            println!(
                "| {work} | {tool} | {wall:.3} s | {cpu:.3} s | {memory:.0} MB | {ratio:.1} |"
            );
        }
        Ok(())
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
