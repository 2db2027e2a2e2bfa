//! What went wrong in the profiler, with the evidence and the remedy.

use std::collections::BTreeMap;

use selfprof_core::load::Quality;

use super::ledger::BinaryWork;
use super::outcome::{Drain, Finding, Outcome, Phase, Ring};
use super::watch::{Stage, WatchedRun};
use crate::output::{bytes, count, duration};

/// A ring of the default size lasts twice as long, so a drain this late is not the ring's fault.
const LATE_NS: u64 = 50_000_000;
/// A disk is slow if the writer sleeps this long, and for a quarter of the recording.
const SLOW_DISK_NS: u64 = 200_000_000;
const SLOW_BINARY_NS: u64 = 500_000_000;

pub fn diagnose(
    outcome: &Outcome,
    runs: &[WatchedRun],
    drains: &[Drain],
    quality: &Quality,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(recorder) = runs.iter().find(|run| run.stage == Stage::Record) {
        let ring = &outcome.ring;
        let phase = |name: &str| outcome.phases.iter().find(|phase| phase.name == name);
        let disk = phase("record.write").and_then(|writing| slow_disk(writing, recorder, ring));
        findings.extend(small_ring(ring, drains));
        findings.extend(starved(ring, drains));
        findings.extend(
            phase("record.unwind")
                .filter(|_| disk.is_none())
                .and_then(|unwinding| behind(unwinding, ring)),
        );
        findings.extend(disk);
    }
    findings.extend(throttled(quality));
    findings.extend(runs.iter().flat_map(slow_binaries));
    findings
}

fn lost_in_rings(ring: &Ring) -> u64 {
    ring.lost_samples.saturating_sub(ring.dropped_records)
}

fn is_late(drain: &Drain) -> bool {
    drain.delay_ns.is_some_and(|delay| delay >= LATE_NS)
}

fn small_ring(ring: &Ring, drains: &[Drain]) -> Option<Finding> {
    let lost = Some(lost_in_rings(ring)).filter(|lost| *lost > 0)?;
    let mut evidence = format!("{} records did not fit", count(lost));
    let mut size = "a larger -m".to_owned();
    if !drains.is_empty() {
        // A ring overflows short of its capacity, by up to a sample.
        let timely =
            drains.iter().filter(|drain| drain.fill >= 0.9 * ring.peak_fill && !is_late(drain));
        let fullest = timely.max_by_key(|drain| drain.bytes)?;
        evidence += &format!(
            "; a ring of {} kB was {:.0}% full only {} after its watermark",
            ring.capacity >> 10,
            100.0 * fullest.fill,
            duration(fullest.delay_ns.unwrap_or(0))
        );
        size = format!("-m {}M", (ring.capacity * 4).div_ceil(1 << 20).max(4));
    }
    Some(Finding {
        kind: "ring_too_small",
        problem: "The rings are too small".into(),
        evidence,
        remedy: format!("use {size}, or smaller samples with --call-graph fp, or a lower -F"),
    })
}

fn starved(ring: &Ring, drains: &[Drain]) -> Option<Finding> {
    let late =
        Some(drains.iter().filter(|drain| is_late(drain)).count()).filter(|late| *late > 0)?;
    Some(Finding {
        kind: "starved_recorder",
        problem: "The recorder did not get to run in time".into(),
        evidence: format!(
            "{late} of {} drains came over {} after their watermark, the latest after {}; {} \
             records were lost",
            count(ring.drains),
            duration(LATE_NS),
            duration(ring.longest_delay_ns?),
            count(lost_in_rings(ring))
        ),
        remedy: "leave the recorder a CPU, or bridge longer waits with a larger -m; it has a high priority \
                 only as root"
            .into(),
    })
}

fn given_up(ring: &Ring) -> String {
    let (copies, records) = (count(ring.dropped_copies), count(ring.dropped_records));
    format!("the recorder gave up {copies} stack copies and {records} records")
}

fn slow_disk(write: &Phase, recorder: &WatchedRun, ring: &Ring) -> Option<Finding> {
    let slept = write.blocked_ns.or_else(|| {
        let writer = recorder.observed.threads.iter().find(|thread| thread.name == "write")?;
        Some(recorder.least_sleep(writer.tid, write.wall_ns.saturating_sub(write.cpu_ns)))
    })?;
    let recording_ns = recorder.ended.wall_ns();
    (slept >= SLOW_DISK_NS.max(recording_ns / 4)).then(|| Finding {
        kind: "slow_disk",
        problem: "The disk is slow".into(),
        evidence: format!(
            "writing {} slept for {} of the recording's {}; {}",
            bytes(write.bytes),
            duration(slept),
            duration(recording_ns),
            given_up(ring)
        ),
        remedy: "record to a faster place with -o, or write less with -z".into(),
    })
}

fn behind(unwind: &Phase, ring: &Ring) -> Option<Finding> {
    (ring.dropped_copies + ring.dropped_records > 0).then(|| Finding {
        kind: "unwinding_behind",
        problem: "Unwinding fell behind".into(),
        evidence: format!(
            "the queue was full, so {}; unwinding {} records took {} of CPU time",
            given_up(ring),
            count(unwind.records),
            duration(unwind.cpu_ns)
        ),
        remedy: "raise --queue-size, lower -F, or use --call-graph fp".into(),
    })
}

fn throttled(quality: &Quality) -> Option<Finding> {
    (quality.throttles > 0).then(|| Finding {
        kind: "throttled",
        problem: "The kernel throttled sampling".into(),
        evidence: format!(
            "it paused an event {} times for passing kernel.perf_event_max_sample_rate",
            count(quality.throttles)
        ),
        remedy: "lower -F, or raise -c".into(),
    })
}

fn slow_binaries(run: &WatchedRun) -> Vec<Finding> {
    let mut costs = BTreeMap::<(&str, usize), (u64, u64)>::new();
    // Filling the cache is no fault but a one-time cost, and the headline calls it so.
    let is_loading = |work: &&BinaryWork| run.ledger.spans.names[work.span.phase] != "record.cache";
    for work in run.ledger.binaries.iter().filter(is_loading) {
        let (cpu, blocked) = costs.entry((&work.binary, work.span.phase)).or_default();
        *cpu += work.cpu_ns;
        *blocked += run.blocked_during(work.span, work.cpu_ns);
    }
    let remedy = match run.stage {
        Stage::Record => "--call-graph fp needs no unwind tables",
        Stage::Report => {
            "--inline, --source and -s srcline read all its debug information, and --dsos leaves it out"
        }
    };
    let slow = costs.into_iter().filter(|(_, (cpu, blocked))| cpu + blocked >= SLOW_BINARY_NS);
    slow.map(|((binary, phase), (cpu, blocked))| Finding {
        kind: "slow_binary",
        problem: format!("{binary} is slow to load"),
        evidence: format!(
            "in {} it took {} of CPU time and {} of waiting",
            run.ledger.spans.names[phase],
            duration(cpu),
            duration(blocked)
        ),
        remedy: format!("keep {binary} on a local disk; {remedy}"),
    })
    .collect()
}
