//! Joins what the profiler says of its phases with what was seen from outside.

use std::path::Path;

use selfprof_core::analysis::flat::{self, FlatOptions, SortKey};
use selfprof_core::capture::TracerTotals;
use selfprof_core::event::EventKind;
use selfprof_core::load::{Quality, Recording};
use selfprof_core::perfdata::{Note, RecorderWarning};

use super::outcome::{Outcome, OuterEvent, Phase, ProcessCost, Source, Workload, WorkloadFunction};
use super::watch::WatchedRun;
use super::{ledger, sources};
use crate::input::{Needs, ReadingArgs};
use crate::output::{count, what_was_sampled};

const FUNCTIONS_LISTED: usize = 10;

/// Adds a process's phases and costs.
pub fn add(outcome: &mut Outcome, run: &WatchedRun) {
    let WatchedRun { ended, ledger, observed, .. } = run;
    outcome.phases.extend((0..ledger.totals.len()).map(|index| phase(run, index)));
    let in_phases: u64 = ledger.totals.iter().map(|totals| totals.cpu_ns).sum();
    // The kernel's sum over threads may lag their own clocks by a moment.
    let cpu_ns = ended.cpu_ns.max(in_phases);
    let process = ProcessCost {
        name: run.stage.name(),
        wall_ns: ended.wall_ns(),
        cpu_ns,
        unattributed_cpu_ns: cpu_ns - in_phases,
        page_faults: ended.page_faults,
        peak_rss_bytes: ended.peak_rss_bytes.max(ledger.peak_rss_bytes),
    };
    let profiler = &mut outcome.profiler;
    profiler.cpu_ns += process.cpu_ns;
    profiler.unattributed_cpu_ns += process.unattributed_cpu_ns;
    profiler.peak_rss_bytes = profiler.peak_rss_bytes.max(process.peak_rss_bytes);
    profiler.processes.push(process);

    let disturbance = &mut outcome.disturbance;
    let functions = observed.functions.values().flatten();
    disturbance.outer_samples += functions.map(|function| function.samples).sum::<u64>();
    disturbance.bookkeeping_ns += ledger.bookkeeping_ns;
    disturbance.outer_cpu_ns += run.outer_cpu_ns;

    for OuterEvent { name, samples } in &observed.events {
        match outcome.outer_events.iter_mut().find(|event| event.name == *name) {
            Some(event) => event.samples += samples,
            None => outcome.outer_events.push(OuterEvent { name: name.clone(), samples: *samples }),
        }
    }
    outcome.warnings.extend_from_slice(&run.warnings);
    if observed.lost > 0 {
        outcome.warnings.push(format!(
            "the outer recorder lost {} records of `{}`, so its samples, switches and hits are too \
             few; its CPU times are not affected. Lower --outer-freq",
            count(observed.lost),
            run.stage.name()
        ));
    }
}

fn phase(run: &WatchedRun, index: usize) -> Phase {
    let (name, totals) = (&run.ledger.spans.names[index], run.ledger.totals[index]);
    let functions = run.observed.functions.get(name).map_or(&[][..], Vec::as_slice);
    let pauses = || run.observed.pauses.iter().filter(|pause| pause.phase == *name);
    let paused = |preempted| {
        pauses().filter(|pause| pause.preempted == preempted).map(|pause| pause.length).sum()
    };
    Phase {
        name: name.clone(),
        wall_ns: run.ledger.spans.wall_time(index),
        cpu_ns: totals.cpu_ns,
        blocked_ns: run.has_switches.then(|| paused(false)),
        preempted_ns: run.has_switches.then(|| paused(true)),
        page_faults: totals.page_faults,
        switches: run.has_switches.then(|| pauses().count() as u64),
        bytes: totals.bytes,
        records: totals.records,
        samples: functions.iter().map(|function| function.samples).sum(),
        top: functions.iter().take(FUNCTIONS_LISTED).cloned().collect(),
        bookkeeping_ns: totals.bookkeeping_ns,
        once: ledger::once(name),
    }
}

/// What the inner recording holds, and what it lacks.
pub struct Inner {
    pub sampled_cpu_ns: Option<u64>,
    pub workload: Option<Workload>,
    pub quality: Quality,
    pub tracer: Option<TracerTotals>,
    pub sources: Vec<Source>,
    /// The recorder's own.
    pub warnings: Vec<String>,
}

pub fn inner(recording: &Path, phases: &[Phase]) -> anyhow::Result<Inner> {
    let profile = ReadingArgs::default().open(recording, Needs::default())?.load()?.profile;
    let options = FlatOptions { keys: vec![SortKey::Symbol], ..FlatOptions::default() };
    let workload = profile.events.first().map(|event| {
        let rows = flat::rows(&profile, event, &options).into_iter().take(FUNCTIONS_LISTED);
        let top = rows.map(|row| WorkloadFunction {
            symbol: row.values[0].to_string(),
            samples: row.own.samples,
            period: row.own.period,
        });
        Workload {
            description: what_was_sampled(&profile.recording, event),
            samples: event.total.samples,
            period: event.total.period,
            top: top.collect(),
        }
    });
    let clock = profile.events.iter().find(|event| event.description().kind() == EventKind::Clock);
    let sampled_cpu_ns = clock.map(|event| event.total.period);
    let sources = sources::of(&profile, phases);
    let Recording { notes, quality, .. } = profile.recording;
    let tracer: Option<TracerTotals> = notes.iter().find_map(Note::get);
    let warnings = notes.iter().filter_map(Note::get);
    let warnings = warnings.map(|warning: RecorderWarning| warning.text).collect();
    Ok(Inner { workload, sampled_cpu_ns, quality, tracer, sources, warnings })
}
