//! The flags for recordings that go on for long: keeping only the end, or writing them in parts.

use std::time::Duration;

use selfprof_core::capture::{self, Delivery, Saved, Series};

use super::values::{Spelled, seconds, size, spelled};
use crate::output::{WrongUsage, bytes, counted, duration, say_warnings, tell, warn};
use crate::signals::SAVE_REQUESTED;

const DEFAULT_KEEP_SIZE: usize = 256 << 20;
/// Files change only between rounds of records, which are about this long.
const SHORTEST_PART: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Default, clap::Args)]
pub struct KeepFlags {
    /// Keep only so much time, in memory; write it to FILE.1, FILE.2, … at each SIGUSR2, and to
    /// FILE at the end
    #[arg(long, value_name = "TIME", value_parser = some_time)]
    pub keep_last: Option<Duration>,
    /// The memory that the kept time may take [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = keep_size)]
    keep_size: Option<usize>,
    /// Move what was recorded to FILE.1, FILE.2, … at each SIGUSR2, and at a size or after a time,
    /// as in --switch-output=100M or --switch-output=10m
    #[arg(long, value_name = "WHEN", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "signal", value_parser = spelled(switch))]
    switch_output: Option<Spelled<Switch>>,
    /// Keep only the newest N of those numbered files
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    switch_max_files: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
enum Switch {
    Signal,
    Size(u64),
    Time(Duration),
}

impl KeepFlags {
    /// For a command that writes files.
    pub fn check(&self) -> Result<(), WrongUsage> {
        let problem = match (self.keep_last, self.switch()) {
            (Some(_), Some(Switch::Size(_))) => {
                "with --keep-last, --switch-output takes a time; --keep-size limits the size"
            }
            (None, _) if self.keep_size.is_some() => {
                "--keep-size limits what --keep-last keeps; give that too, as in --keep-last 30s"
            }
            (None, None) if self.switch_max_files.is_some() => {
                "--switch-max-files limits the files of --switch-output or --keep-last; give one"
            }
            _ => return Ok(()),
        };
        Err(WrongUsage(problem.into()))
    }

    /// For a command that writes none.
    pub fn check_unswitched(&self) -> Result<(), WrongUsage> {
        match self.switch_output.is_some() || self.switch_max_files.is_some() {
            true => Err(WrongUsage("only `record` switches files; leave out --switch-…".into())),
            false => Ok(()),
        }
    }

    pub fn limit(&self) -> usize {
        self.keep_size.unwrap_or(DEFAULT_KEEP_SIZE)
    }

    pub fn delivery(&self, quiet: bool) -> Delivery {
        let series = Series {
            requested: &SAVE_REQUESTED,
            every: if let Some(Switch::Time(time)) = self.switch() { Some(time) } else { None },
            bytes: if let Some(Switch::Size(size)) = self.switch() { Some(size) } else { None },
            max_files: self.switch_max_files.map(|files| files as usize),
            tell: if quiet { |saved| _ = saved.map_err(tell_failure) } else { tell_saved },
        };
        match (self.keep_last, self.switch()) {
            (Some(span), _) => Delivery::Last { span, limit: self.limit(), series },
            (None, Some(_)) => Delivery::Parts(series),
            (None, None) => Delivery::Whole,
        }
    }

    /// Says how to get a file, once recording has begun.
    pub fn announce(&self) {
        let signal = format!("`kill -USR2 {}`", std::process::id());
        match (self.keep_last, self.switch()) {
            (Some(span), _) => {
                let span = humantime::format_duration(span);
                tell(format_args!("keeping the last {span}; {signal} saves them"));
            }
            (None, Some(Switch::Signal)) => tell(format_args!("{signal} starts a new file")),
            _ => {}
        }
    }

    /// The arguments that give another `selfprof record` these flags.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let values = [
            ("keep-last", self.keep_last.map(|span| format!("{}ns", span.as_nanos()))),
            ("keep-size", self.keep_size.map(|size| format!("{size}B"))),
            ("switch-output", self.switch_output.as_ref().map(|when| when.text.clone())),
            ("switch-max-files", self.switch_max_files.map(|files| files.to_string())),
        ];
        values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
    }

    fn switch(&self) -> Option<Switch> {
        self.switch_output.as_ref().map(|when| when.value)
    }
}

/// `wrote 9,990 samples over 10.0 s (2.1 MB) to perf.data.1`
pub fn describe_saved(saved: &Saved) -> String {
    format!(
        "wrote {} over {} ({}) to {}",
        counted(saved.samples, "sample"),
        duration(saved.length.as_nanos() as u64),
        bytes(saved.bytes),
        saved.path.display()
    )
}

fn tell_saved(saved: Result<Saved, capture::Error>) {
    match saved {
        Ok(saved) => {
            saved.warning.iter().for_each(warn);
            tell(describe_saved(&saved));
            say_warnings();
        }
        Err(error) => tell_failure(error),
    }
}

fn tell_failure(error: capture::Error) {
    tell(format_args!("{error}; recording goes on"));
}

pub fn some_time(text: &str) -> Result<Duration, String> {
    Some(seconds(text)?)
        .filter(|time| !time.is_zero())
        .ok_or("give a time above 0, such as 30s".into())
}

fn keep_size(text: &str) -> Result<usize, &'static str> {
    Some(size(text)?).filter(|size| *size >= 16 << 10).ok_or("give at least 16K, such as 64M")
}

/// As in perf, `10M` is a size and `10m` a time.
fn switch(text: &str) -> Result<Switch, String> {
    let is_size = text.ends_with(['B', 'K', 'k', 'M', 'G']);
    let parsed = match text {
        "signal" => Some(Switch::Signal),
        _ if is_size => size(text).ok().map(|size| Switch::Size(size as u64)),
        _ => humantime::parse_duration(text)
            .ok()
            .filter(|time| *time >= SHORTEST_PART)
            .map(Switch::Time),
    };
    parsed.ok_or("give `signal`, a size such as 100M, or a time from 200ms on, such as 10m".into())
}
