//! The flags that narrow a view to the calls of a timed function.

use std::path::Path;

use anyhow::{Context, ensure};
use selfprof_core::analysis::latency::{Calls, CallsBuilder, SlowerThan};
use selfprof_core::load::{Callers, Recording};

use crate::input::{Needs, ReadingArgs};
use crate::output::{WrongUsage, duration};

#[derive(Clone, Default, clap::Args)]
pub struct CallArgs {
    /// Only what happened inside the calls of a function that was recorded with --time-calls
    #[arg(long, value_name = "FUNC")]
    pub during: Option<String>,
    /// With --during or --latency: only calls slower than a time such as 5ms, or a percentile such
    /// as p99
    #[arg(long, value_name = "TIME|pNN", value_parser = slower_than)]
    pub slower_than: Option<SlowerThan>,
}

impl CallArgs {
    /// The chosen calls in the recording at `path`: each a thread, a start and an end. `None` if
    /// the view is not narrowed. `plain` reads it without filters.
    pub fn spans(
        &self,
        path: Option<&Path>,
        plain: impl FnOnce() -> ReadingArgs,
    ) -> anyhow::Result<Option<Vec<(i32, u64, u64)>>> {
        let Some(function) = &self.during else {
            let lone = "--slower-than chooses among calls; name their function with --during";
            return self.slower_than.map_or(Ok(None), |_| Err(WrongUsage(lone.into()).into()));
        };
        let path = path
            .filter(|path| *path != Path::new("-") && (path.is_file() || path.is_dir()))
            .context("--during reads a recording twice, so that must be a file; save it first")?;
        let mut builder = CallsBuilder::new(function, 0);
        let needs = Needs { callers: Callers::Skipped, ..Needs::default() };
        let recording = plain().open(path, needs)?.stream(&mut builder)?;
        let Calls { calls, .. } = finish(builder, &recording, function)?;
        let slowest = calls.first().with_context(|| format!("`{function}` has no whole call"))?;
        let count = self.slower_than.map_or(calls.len(), |limit| limit.count_among(&calls));
        ensure!(
            count > 0,
            "no call of `{function}` was so slow; the slowest took {}",
            duration(slowest.duration)
        );
        let spans =
            calls[..count].iter().map(|call| (call.tid, call.start, call.start + call.duration));
        Ok(Some(spans.collect()))
    }
}

pub fn finish(
    builder: CallsBuilder,
    recording: &Recording,
    function: &str,
) -> anyhow::Result<Calls> {
    builder.finish(recording).with_context(|| {
        format!(
            "the recording has no probes on both the entry and the return of `{function}`; make \
             one with `selfprof record --time-calls '{function}'`"
        )
    })
}

fn slower_than(text: &str) -> Result<SlowerThan, &'static str> {
    let text = text.trim().replace(['µ', 'μ'], "u");
    let parsed = match text.strip_prefix(['p', 'P']) {
        Some(percent) => (percent.parse().ok())
            .filter(|percent| (0.0..100.0).contains(percent))
            .map(SlowerThan::Percentile),
        None => (humantime::parse_duration(&text).ok())
            .map(|time| SlowerThan::Time(time.as_nanos().try_into().unwrap_or(u64::MAX))),
    };
    parsed.ok_or("give a time with its unit, such as 5ms, or a percentile below 100, such as p99")
}
