//! What recording costs the workload: bare and recorded runs in turn, with no supervision.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use selfprof_core::analysis::statistics::{ratio_of_runs, runs_needed, schedule};
use selfprof_core::event::RecordKind;
use selfprof_core::sys::{Launch, Stream};

use super::outcome::{Difference, Interval, Overhead, OverheadParts};
use super::process::{self, Ended, Limits};
use super::profiler::Profiler;
use crate::input::open_reader;

/// Nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    pub wall: f64,
    pub workload_cpu: f64,
    pub recorder_cpu: f64,
    pub start_stop: f64,
}

pub struct Bench<'a> {
    pub profiler: &'a Profiler,
    pub workload: &'a [OsString],
    /// Where each run's recording goes for a moment.
    pub recording: &'a Path,
    pub limits: Limits,
}

impl Bench<'_> {
    /// The runs of the bare workload, and then those with each setting of the recorder's flags.
    /// They end at the first that fails.
    pub fn measure(
        &self,
        settings: &[Vec<OsString>],
        runs: usize,
    ) -> (Vec<Vec<Run>>, Option<String>) {
        let mut sides = vec![Vec::new(); 1 + settings.len()];
        let progress = ProgressBar::new((sides.len() * runs) as u64);
        let mut turns = progress.wrap_iter(schedule(sides.len(), runs, fastrand::u64(..)));
        let result = turns.try_for_each(|side| {
            sides[side].push(match side.checked_sub(1) {
                None => self.bare().context("a bare run")?,
                Some(setting) => self.recorded(&settings[setting]).context("a recorded run")?,
            });
            anyhow::Ok(())
        });
        progress.finish_and_clear();
        (sides, result.err().map(|error| format!("{error:#}")))
    }

    fn bare(&self) -> anyhow::Result<Run> {
        let ended = self.run(Launch::new(self.workload))?;
        Ok(Run { wall: ended.wall_ns() as f64, workload_cpu: all_cpu(&ended), ..Run::default() })
    }

    fn recorded(&self, flags: &[OsString]) -> anyhow::Result<Run> {
        let ended = self.run(self.profiler.recorder(flags, self.recording, self.workload))?;
        let lifetime = workload_lifetime(self.recording)?;
        fs::remove_file(self.recording)?;
        Ok(Run {
            wall: ended.wall_ns() as f64,
            workload_cpu: (all_cpu(&ended) - ended.cpu_ns as f64).max(0.0),
            recorder_cpu: ended.cpu_ns as f64,
            start_stop: ended.wall_ns().saturating_sub(lifetime) as f64,
        })
    }

    fn run(&self, launch: Launch) -> anyhow::Result<Ended> {
        let launch =
            Launch { stdin: Stream::Null, stdout: Stream::Null, stderr: Stream::Null, ..launch };
        let ended = process::wait(launch.pause()?.release()?, self.limits)?;
        match ended.failure() {
            Some(failure) => bail!("it {failure}"),
            None => Ok(ended),
        }
    }
}

fn all_cpu(ended: &Ended) -> f64 {
    (ended.exit.user + ended.exit.system).as_nanos() as f64
}

/// From the workload's exec to the last exit of one of its threads.
fn workload_lifetime(recording: &Path) -> anyhow::Result<u64> {
    let mut reader = open_reader(recording)?;
    let (mut first, mut last) = (u64::MAX, 0);
    while let Some(record) = reader.next_record()? {
        match record.kind {
            RecordKind::COMM if record.time != 0 => first = first.min(record.time),
            // The exit may have been lost.
            RecordKind::EXIT | RecordKind::SAMPLE => last = last.max(record.time),
            _ => {}
        }
    }
    Ok(last.saturating_sub(first))
}

pub fn compare(bare: &[Run], recorded: &[Run], budget_percent: Option<f64>) -> Overhead {
    let runs = bare.len().min(recorded.len());
    let both =
        |of: fn(&Run) -> f64| [bare, recorded].map(|side| side.iter().map(of).collect::<Vec<_>>());
    let interval = |of| {
        let [old, new] = both(of);
        let found = ratio_of_runs(&old, &new).filter(|_| runs >= 2)?;
        Some(Interval { ratio: found.ratio, low: found.low, high: found.high })
    };
    let Some(wall) = interval(|run| run.wall) else {
        return Overhead { runs, budget_percent, ..Overhead::default() };
    };
    let mean =
        |side: &[Run], of: fn(&Run) -> f64| side.iter().map(of).sum::<f64>() / side.len() as f64;
    let bare_cpu = mean(bare, |run| run.workload_cpu);
    let gain = |ratio: f64| ((ratio - 1.0) * bare_cpu) as i64;
    let cpu = interval(|run| run.workload_cpu + run.recorder_cpu);
    let parts = cpu.zip(interval(|run| run.workload_cpu)).map(|(cpu, own)| OverheadParts {
        cpu,
        bare_wall_ns: mean(bare, |run| run.wall) as u64,
        bare_cpu_ns: bare_cpu as u64,
        start_stop_ns: mean(recorded, |run| run.start_stop) as u64,
        sampling_cpu_ns: Difference {
            mean: gain(own.ratio),
            low: gain(own.low),
            high: gain(own.high),
        },
        recorder_cpu_ns: mean(recorded, |run| run.recorder_cpu) as u64,
    });
    // Without a budget, the question is whether there is any overhead.
    let limit = 1.0 + budget_percent.unwrap_or(0.0) / 100.0;
    let exceeds = (wall.low > limit || wall.high <= limit).then_some(wall.low > limit);
    let [old, new] = both(|run| run.wall);
    let distance = (wall.ratio / limit).max(limit / wall.ratio) - 1.0;
    Overhead {
        runs,
        ratio: Some(wall.ratio),
        low: Some(wall.low),
        high: Some(wall.high),
        parts,
        budget_percent,
        exceeds_budget: budget_percent.and(exceeds),
        runs_needed: runs_needed(&old, &new, distance).filter(|_| exceeds.is_none()),
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Runs of a workload that computes for a second, each off by its `noise`.
    pub fn runs(slowdown: f64, noise: &[f64]) -> Vec<Run> {
        let time = |noise: &f64| 1e9 * slowdown * (1.0 + noise);
        noise
            .iter()
            .map(|jitter| Run { wall: time(jitter), workload_cpu: time(jitter), ..Run::default() })
            .collect()
    }

    #[test]
    fn a_budget_is_judged_only_beyond_noise() {
        let judge = |slowdown, noise: f64| {
            let noise = [-noise, 0.0, noise];
            let overhead = compare(&runs(1.0, &noise), &runs(slowdown, &noise), Some(2.0));
            (overhead.exceeds_budget, overhead.runs_needed)
        };
        assert_eq!(judge(1.05, 0.001), (Some(true), None));
        assert_eq!(judge(1.01, 0.001), (Some(false), None));
        // The distance to the budget is 2.9%: 2 * (2.8 * 0.05 / 0.029)^2 is 47.
        assert!(matches!(judge(1.05, 0.05), (None, Some(46..=49))));
    }

    #[test]
    fn splits_the_cost() {
        let mut recorded = runs(1.1, &[0.0, 0.0]);
        recorded.iter_mut().for_each(|run| (run.recorder_cpu, run.start_stop) = (2e8, 3e7));
        let parts = compare(&runs(1.0, &[0.0, 0.0]), &recorded, None).parts.unwrap();
        assert!((parts.cpu.ratio - 1.3).abs() < 1e-9);
        assert!(parts.sampling_cpu_ns.mean.abs_diff(100_000_000) < 2);
        assert_eq!((parts.recorder_cpu_ns, parts.start_stop_ns), (200_000_000, 30_000_000));
    }
}
