//! A supervision from start to end.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use selfprof_core::load::Quality;
use selfprof_core::sys::{Launch, Stream};
use tempfile::TempDir;

use super::headline::Headline;
use super::outcome::Outcome;
use super::overhead::{self, Bench};
use super::process::{Cut, Limits, Orphans};
use super::profiler::Profiler;
use super::watch::{Outer, Stage, WatchedRun};
use super::{Args, accounts, allocations, built_in, findings, ring, sweep, timeline};
use crate::input::open_reader;
use crate::output::{Format, WrongUsage};
use crate::signals::stop_on_signals;

pub const DEFAULT_RUNS: u32 = 10;
const DEFAULT_BUDGET_PERCENT: f64 = 2.0;

/// The names of the files that `--keep` saves.
const INNER: &str = "inner.data";
const REPORT_TEXT: &str = "report.txt";

struct Session<'a> {
    args: &'a Args,
    profiler: Profiler,
    limits: Limits,
    outer: Outer,
    /// Declared before `scratch`, so that no process still writes there when it is removed.
    orphans: Orphans,
    scratch: TempDir,
    runs: Vec<WatchedRun>,
    outcome: Outcome,
}

/// The command that the inner recorder runs.
pub fn workload(args: &Args) -> std::io::Result<Vec<OsString>> {
    match args.command.is_empty() && args.input.is_none() {
        true if args.attach.are_given() => Ok(args.attach.timer()),
        true => built_in::command(),
        false => Ok(args.command.clone()),
    }
}

/// Supervises `program`, or this very selfprof.
pub fn supervise(
    args: &Args,
    program: Option<&OsStr>,
    workload: &[OsString],
) -> anyhow::Result<Outcome> {
    let mut session = Session::new(args, program)?;
    let recording = args.input.clone().unwrap_or_else(|| session.path(INNER));
    let reader = session.profiler.reader(&args.reader, &recording)?;
    if args.input.is_none() {
        session.record(workload, &recording)?;
    }
    if recording.exists() && !session.limits.interrupt.is_requested() {
        session.report(reader)?;
    }
    let wants_runs = args.runs.is_some() || args.budget.is_some() || args.sweep;
    if wants_runs && args.against.is_none() && session.outcome.failures.is_empty() {
        session.measure_overhead(workload);
    }
    session.explain(&recording)?;
    let is_cut_short = session.limits.interrupt.is_requested() && !args.attach.are_given();
    if session.outcome.failures.is_empty() && is_cut_short {
        session.outcome.failures.push("the supervisor was interrupted".into());
    }
    if session.outcome.failures.is_empty() {
        session.orphans.spare();
    }
    Ok(session.outcome)
}

impl<'a> Session<'a> {
    fn new(args: &'a Args, program: Option<&OsStr>) -> anyhow::Result<Self> {
        if let Some(input) = &args.input {
            if input == Path::new("-") || input.exists() && !input.is_file() && !input.is_dir() {
                Err(WrongUsage("--input is read twice, so it must be a file".into()))?;
            }
            if !inner_flags(args, false).is_empty() {
                Err(WrongUsage(
                    "with --input nothing is recorded; leave out the recorder's flags".into(),
                ))?;
            }
            open_reader(input)?;
        }
        let profiler = Profiler::find(program)?;
        let limits = Limits { timeout: args.timeout, interrupt: stop_on_signals()? };
        let outer = Outer::new(args, &profiler, limits)?;
        if let Some(folder) = &args.keep {
            let advice =
                || format!("cannot make {}; name another folder with --keep", folder.display());
            fs::create_dir_all(folder).with_context(advice)?;
        }
        // Beside the kept files, so that every recording meets the same disk.
        let parent = args.keep.clone().unwrap_or_else(std::env::temp_dir);
        let scratch = tempfile::Builder::new().prefix("selfprof-supervise-").tempdir_in(parent);
        let scratch = scratch.context("cannot make a temporary folder; set TMPDIR or --keep")?;
        let mut outcome = Outcome { is_attach: args.attach.are_given(), ..Outcome::default() };
        outcome.profiler.program = profiler.path.display().to_string();
        outcome.disturbance.outer_hertz = outer.hertz;
        args.sampling.sampler.announce();
        let orphans = Orphans::adopt()?;
        Ok(Self { args, profiler, limits, outer, orphans, scratch, runs: Vec::new(), outcome })
    }

    /// Where a file goes that `--keep` saves.
    fn path(&self, name: &str) -> PathBuf {
        self.args.keep.as_deref().unwrap_or(self.scratch.path()).join(name)
    }

    fn record(&mut self, workload: &[OsString], recording: &Path) -> anyhow::Result<()> {
        // If the recorder fails, an earlier recording must not pass for its work.
        if recording.exists() {
            fs::rename(recording, recording.with_added_extension("old"))?;
        }
        let (attach, attached) = (&self.args.attach, self.args.attach.resolve()?);
        let sees_heap = self.profiler.is_selfprof && !attach.are_given();
        let flags = [inner_flags(self.args, sees_heap), attached.arguments()].concat();
        let mut launch = self.profiler.recorder(&flags, recording, workload);
        if self.args.against.is_some() {
            launch.stdout = Stream::Null;
        } else if self.args.format != Format::Text {
            launch.stdout = Stream::Stderr;
        }
        let attached_before = attached.cpu_ns();
        let run = self.watch(Stage::Record, launch)?;
        let with_children = (run.ended.exit.user + run.ended.exit.system).as_nanos() as u64;
        self.outcome.workload_cpu_ns = match attach.are_given() {
            true => {
                attached.cpu_ns().zip(attached_before).and_then(|(now, then)| now.checked_sub(then))
            }
            false => with_children.checked_sub(run.ended.cpu_ns),
        };
        // The timer is killed if the target ends first, and Ctrl-C is the usual end of an attach.
        let has_saved = run.ledger.finished != Some(false) && recording.exists();
        let is_usual_end = match run.ended.cut {
            Some(cut) => cut == Cut::Interrupt,
            None => run.ended.exit.code() == 128 + libc::SIGTERM as u8,
        };
        if attach.are_given() && has_saved && is_usual_end {
            self.runs.push(run);
            return Ok(());
        }
        // A recorder that comes to its end has the workload's status.
        let subject = match run.ledger.finished {
            _ if run.ended.cut.is_some() => "the recording",
            _ if !recording.exists() => "the recorder",
            Some(true) if run.ended.exit.code() != 125 => "the workload",
            Some(_) => "the recorder",
            None => "the recorder or its workload",
        };
        self.conclude(run, subject, "");
        Ok(())
    }

    /// Its results are not shown. Its messages are, if it fails.
    fn report(&mut self, launch: Launch) -> anyhow::Result<()> {
        let text = tempfile::NamedTempFile::new_in(self.scratch.path())?;
        let mut messages = tempfile::tempfile_in(self.scratch.path())?;
        let to = |file: &File| file.try_clone().map(|file| Stream::To(Arc::new(file.into())));
        let (stdout, stderr) = (to(text.as_file())?, to(&messages)?);
        let run =
            self.watch(Stage::Report, Launch { stdin: Stream::Null, stdout, stderr, ..launch })?;
        text.persist(self.path(REPORT_TEXT))?;
        let mut said = Vec::new();
        messages.rewind()?;
        messages.take(1 << 20).read_to_end(&mut said)?;
        self.conclude(run, "the reader", &last_words(&String::from_utf8_lossy(&said)));
        Ok(())
    }

    fn watch(&self, stage: Stage, launch: Launch) -> anyhow::Result<WatchedRun> {
        self.outer.watch(stage, launch, &self.path(&format!("outer-{}.data", stage.name())))
    }

    fn conclude(&mut self, run: WatchedRun, subject: &str, last_words: &str) {
        if let Some(failure) = run.ended.failure() {
            self.orphans.kill();
            let place = match run.ledger.unfinished.join(" and ") {
                phases if phases.is_empty() => phases,
                phases => format!(" in {phases}"),
            };
            self.outcome.failures.push(format!("{subject} {failure}{place}{last_words}"));
        }
        self.runs.push(run);
    }

    fn explain(&mut self, recording: &Path) -> anyhow::Result<()> {
        let outcome = &mut self.outcome;
        for run in &mut self.runs {
            run.observe()?;
            accounts::add(outcome, run);
            if self.args.sampling.heap.is_some() {
                outcome.heap.extend(allocations::by_phase(run.stage, &run.file)?);
            }
        }
        let mut quality = Quality::default();
        match recording.exists().then(|| accounts::inner(recording, &outcome.phases)) {
            Some(Ok(inner)) => {
                (outcome.workload, outcome.tracer) = (inner.workload, inner.tracer);
                outcome.sources = inner.sources;
                if outcome.is_attach {
                    // The clocks miss children, and samples may miss losses and the kernel.
                    outcome.workload_cpu_ns = outcome.workload_cpu_ns.max(inner.sampled_cpu_ns);
                }
                // Drains tell of a launch's troubles with rings, and of no others.
                let has_news = outcome.tracer.is_some() || outcome.is_attach;
                outcome.warnings.extend(inner.warnings.into_iter().filter(|_| has_news));
                quality = inner.quality;
            }
            Some(Err(error)) => outcome.warnings.push(format!("{error:#}")),
            None => {}
        }
        let drains: Vec<_> = self.runs.iter().flat_map(ring::drains).collect();
        outcome.ring = ring::summary(&drains, quality.lost_samples);
        outcome.findings = findings::diagnose(outcome, &self.runs, &drains, &quality);
        outcome.timeline = Some(timeline::build(&self.runs, drains));
        outcome.headline = Headline::of(outcome);
        Ok(())
    }

    fn measure_overhead(&mut self, workload: &[OsString]) {
        let args = self.args;
        let outcome = &mut self.outcome;
        let mut settings = vec![args.sampling.arguments()];
        if args.sweep {
            settings.extend(
                sweep::flags().map(|more| [&args.sampling.arguments()[..], &more].concat()),
            );
        }
        let recording = self.scratch.path().join("run.data");
        let bench = Bench {
            profiler: &self.profiler,
            workload,
            recording: &recording,
            limits: self.limits,
        };
        let (sides, failure) = bench.measure(&settings, args.runs.unwrap_or(DEFAULT_RUNS) as usize);
        outcome.failures.extend(failure);
        outcome.overhead = overhead::compare(&sides[0], &sides[1], args.budget);
        let budget = args.budget.unwrap_or(DEFAULT_BUDGET_PERCENT);
        outcome.sweep = args.sweep.then(|| sweep::judge(&sides[0], &sides[2..], budget));
    }
}

/// `--heap` is always for the outer recorder, and for the inner one too if that `sees_heap`.
fn inner_flags(args: &Args, sees_heap: bool) -> Vec<OsString> {
    let mut sampling = args.sampling.clone();
    sampling.heap.take_if(|_| !sees_heap);
    sampling.arguments()
}

/// The line that says what went wrong, in brackets.
fn last_words(messages: &str) -> String {
    let mut lines = messages.lines().filter(|line| !line.trim().is_empty());
    let line = lines.clone().find(|line| line.starts_with("error")).or_else(|| lines.next_back());
    line.map(|line| format!(" ({})", line.trim())).unwrap_or_default()
}
