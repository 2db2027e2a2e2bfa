//! Runs one of the profiler's processes under the outer recorder.

use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;
use std::thread;

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::geteuid;
use selfprof_core::binary::SearchOptions;
use selfprof_core::capture::{
    EventParser, EventSpec, Options, Output, PreparedHeap, Progress, Rate, Recorder, Sampler,
    Target,
};
use selfprof_core::load::PhaseSpan;
use selfprof_core::perfdata::Note;
use selfprof_core::probe::Probe;
use selfprof_core::sys::{Launch, Stop, online_cpus, process_cpu_time};

use super::Args;
use super::ledger::Ledger;
use super::observed::Observed;
use super::process::{self, Ended, Limits};
use super::profiler::Profiler;
use super::wakeups::{WakeupTracer, Wakeups};
use crate::commands::probe::resolve;
use crate::phases::{self, Journal};

/// A stop costs the profiler more than a sample of the kernel's does.
const DEFAULT_HERTZ: u64 = 3989;
const DEFAULT_HERTZ_BY_PTRACE: u64 = 999;

/// One of the profiler's two processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Record,
    Report,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Record => "record",
            Self::Report => "report",
        }
    }
}

/// A process of the profiler, seen from inside and from outside.
pub struct WatchedRun {
    pub stage: Stage,
    pub ended: Ended,
    pub ledger: Ledger,
    /// The outer recording.
    pub file: PathBuf,
    /// Empty until [`Self::observe`].
    pub observed: Observed,
    /// Of the threads that drain; empty without privilege.
    pub wakeups: Wakeups,
    /// Whether the outer recorder could see its switches.
    pub has_switches: bool,
    pub outer_cpu_ns: u64,
    pub warnings: Vec<String>,
}

impl WatchedRun {
    /// How long the span's thread slept during it, in which it used `cpu_ns`.
    pub fn blocked_during(&self, span: PhaseSpan, cpu_ns: u64) -> u64 {
        match self.has_switches {
            true => self.observed.blocked_during(span),
            false => self.least_sleep(span.tid, span.end.saturating_sub(span.start + cpu_ns)),
        }
    }

    /// How much of a time off its CPU a thread must have slept, whenever its delays came.
    pub fn least_sleep(&self, tid: i32, off_cpu_ns: u64) -> u64 {
        off_cpu_ns.saturating_sub(self.observed.delays.get(&tid).copied().unwrap_or(0))
    }

    /// Reads the outer recording. That makes this process large, and so what it forks slower to
    /// start: it is for when all has been run.
    pub fn observe(&mut self) -> anyhow::Result<()> {
        self.observed = Observed::load(&self.file, &self.ended)?;
        Ok(())
    }
}

/// How to watch.
pub struct Outer {
    pub sampler: Sampler,
    pub hertz: u64,
    extra_events: Vec<EventSpec>,
    probes: Vec<Probe>,
    /// The mean bytes between samples of the profiler's allocations.
    heap: Option<u64>,
    has_journal: bool,
    traces_wakeups: bool,
    limits: Limits,
}

impl Outer {
    pub fn new(args: &Args, profiler: &Profiler, limits: Limits) -> anyhow::Result<Self> {
        let parser = EventParser::default();
        let mut extra_events = Vec::new();
        for list in &args.outer_event {
            extra_events.extend(parser.parse(list).context("--outer-event")?);
        }
        let probes = match &args.probe[..] {
            [] => Vec::new(),
            // The breakpoints that serve other users need the binary to be mapped already.
            _ if !geteuid().is_root() => anyhow::bail!("--probe needs root; run it with sudo"),
            specs => resolve(specs, &profiler.path, SearchOptions::default()).context("--probe")?,
        };
        let sampler = Sampler::Auto.resolve();
        let usual =
            if sampler == Sampler::Ptrace { DEFAULT_HERTZ_BY_PTRACE } else { DEFAULT_HERTZ };
        let hertz = args.outer_freq.unwrap_or(usual);
        let has_journal = profiler.is_selfprof;
        let heap = args.sampling.heap;
        let has_rings = args.sampling.sampler.sampler().resolve() == Sampler::Perf;
        let traces_wakeups = has_journal && has_rings && geteuid().is_root();
        Ok(Self { sampler, hertz, extra_events, probes, heap, has_journal, traces_wakeups, limits })
    }

    /// Runs `launch` to its end, and writes the outer recording to `output`.
    pub fn watch(
        &self,
        stage: Stage,
        mut launch: Launch,
        output: &Path,
    ) -> anyhow::Result<WatchedRun> {
        let journal = self.has_journal.then(Journal::new).transpose()?;
        launch.environment.extend(
            journal.iter().map(|journal| (phases::REQUEST.into(), journal.request().into())),
        );
        let search = SearchOptions::default();
        let heap = self.heap.map(|bytes| PreparedHeap::new(bytes, &search)).transpose()?;
        let of_heap = heap.as_ref().map(|heap| heap.environment(&launch));
        launch.environment.extend(of_heap.into_iter().flatten());
        // The recorder attaches and does not launch, so that the process is ours to wait for.
        let paused = launch.pause().context("cannot start the profiler")?;
        let pid = paused.pid();
        let mut paused = Some(paused);
        let options = self.options(pid, output)?;
        let tracer =
            (stage == Stage::Record && self.traces_wakeups).then(|| WakeupTracer::start(pid));
        let (to_waiter, started) = channel();
        let limits = self.limits;
        let cpu_before = process_cpu_time();
        let waiter = thread::Builder::new().name("wait".into()).spawn(move || {
            let ended = process::wait(started.recv()??, limits)?;
            let ledger = match journal {
                Some(journal) => Ledger::from_journal(stage, journal.read()?, &ended),
                None => Ledger::of_one_phase(stage, &ended),
            };
            anyhow::Ok((ended, ledger))
        })?;
        let mut release = |progress| {
            if let Some(paused) = paused.take_if(|_| matches!(progress, Progress::Started { .. })) {
                let _ = to_waiter.send(paused.release());
            }
        };
        let mut waited = None;
        let last_notes = || {
            let result = waiter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            waited.insert(result).iter().map(|(_, ledger)| Note::new(&ledger.spans)).collect()
        };
        let recorder = Recorder::new(&options).with_sampler(self.sampler);
        let recorder = heap.into_iter().fold(recorder, Recorder::with_prepared_heap);
        (recorder.with_last_notes(last_notes).record(&Stop::new()?, &mut release))
            .context("the outer recorder")?;
        let (ended, ledger) = waited
            .expect("a recording that ends well has asked for its last notes")
            .context("cannot run the profiler")?;
        let outer_cpu_ns = process_cpu_time() - cpu_before;
        let mut warnings = Vec::new();
        let wakeups = tracer.map(|tracer| tracer?.finish(&ledger.drains)).transpose();
        let wakeups = wakeups.inspect_err(|why| {
            warnings.push(format!("how the recorder is woken was not traced: {why}"))
        });
        Ok(WatchedRun {
            stage,
            ended,
            ledger,
            wakeups: wakeups.ok().flatten().unwrap_or_default(),
            has_switches: self.sampler == Sampler::Perf,
            outer_cpu_ns,
            warnings,
            file: output.into(),
            observed: Observed::default(),
        })
    }

    fn options(&self, pid: i32, output: &Path) -> anyhow::Result<Options> {
        Ok(Options {
            events: EventParser::default().parse("cpu-clock")?,
            extra_events: self.extra_events.clone(),
            probes: self.probes.clone(),
            rate: Some(Rate::Frequency(self.hertz)),
            target: Target::Processes(vec![pid]),
            threads_only: true,
            ring_bytes: modest_ring()?,
            output: Output::Path(output.into()),
            ..Options::default()
        })
    }
}

/// A user's recorders share one allowance. Without a `ulimit -l` to go beyond it, an outer ring of
/// the usual size would leave the inner recorder nothing.
fn modest_ring() -> std::io::Result<Option<usize>> {
    let each_cpu = getrlimit(Resource::RLIMIT_MEMLOCK)?.0 / online_cpus()?.len().max(1) as u64;
    Ok((!geteuid().is_root() && each_cpu < 1 << 20).then_some(128 << 10))
}
