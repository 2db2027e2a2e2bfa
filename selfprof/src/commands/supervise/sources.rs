//! What each source of the inner recorder gave, and what it cost.

use selfprof_core::capture::{CompletedStacks, Sampler};
use selfprof_core::event::{EventKind, Unit};
use selfprof_core::profile::{EventProfile, Profile};

use super::outcome::{Phase, Source};

/// Those that gave anything, or took any time.
pub fn of(profile: &Profile, phases: &[Phase]) -> Vec<Source> {
    let phase = |name: &str| phases.iter().find(|phase| phase.name == name);
    let by_ptrace = Sampler::of_recording(&profile.recording.notes) == Sampler::Ptrace;
    let (mut sampled, mut looked, mut allocated) = (0, 0, 0);
    for event @ EventProfile { total, .. } in &profile.events {
        match event.description() {
            // The heap's events are views of the same allocations.
            heap if heap.unit() == Unit::Bytes => {
                allocated = total.samples.max(allocated);
            }
            waits if waits.kind() == EventKind::Blocked && phase("record.look").is_some() => {
                looked += total.samples;
            }
            _ => sampled += total.samples,
        }
    }
    let sampler =
        if by_ptrace { ("ptrace", "record.sample") } else { ("perf events", "record.drain") };
    let completed = CompletedStacks::of_recording(&profile.recording.notes);
    let sources = [
        (sampler, sampled),
        (("looks at blocked threads", "record.look"), looked),
        (("heap", "record.heap"), allocated),
        (("completed stacks", "record.complete"), completed),
    ];
    let source = |((name, phase_name), samples)| {
        Some(Source { name, samples, phase: phase_name, cpu_ns: phase(phase_name)?.own_cpu_ns() })
    };
    sources.into_iter().filter_map(source).collect()
}
