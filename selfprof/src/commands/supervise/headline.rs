//! The answer of a supervision: what profiling cost, what was lost, and what to change.

use serde::Serialize;

use super::outcome::{Once, Outcome, Overhead, Phase};
use super::text::change;
use crate::output::{count, counted, duration, fixed};

const PHASES_NAMED: usize = 3;
/// The recorder's steady cost is worth a remedy above this share of the workload's CPU time, once
/// there is enough of it to measure.
const HIGH_SHARE: f64 = 0.03;
const MEASURABLE_NS: u64 = 10_000_000;

/// Each part is a sentence or a few, without a final stop.
#[derive(Debug, Default, Serialize)]
pub struct Headline {
    /// To the workload, or the reader's if nothing was recorded.
    pub cost: String,
    /// The recorder's CPU time that grows with the recording, over the workload's.
    pub steady_share: Option<f64>,
    /// What does not grow with it; `None` if that cannot be told apart.
    pub one_time: Option<String>,
    pub losses: String,
    pub is_lossy: bool,
    pub costliest: String,
    /// Empty if there is nothing to change.
    pub changes: Vec<String>,
}

impl Headline {
    pub fn of(outcome: &Outcome) -> Self {
        let steady_ns = steady_ns(outcome);
        let workload_ns = outcome.workload_cpu_ns.filter(|time| *time >= MEASURABLE_NS);
        let steady_share = steady_ns.zip(workload_ns).map(|(ours, its)| ours as f64 / its as f64);
        let is_high = steady_ns >= Some(MEASURABLE_NS) && steady_share > Some(HIGH_SHARE)
            || outcome.overhead.exceeds_budget == Some(true);
        let mut changes: Vec<_> =
            outcome.findings.iter().map(|finding| finding.remedy.clone()).collect();
        changes.extend(outcome.sweep.iter().map(|sweep| sweep.advice.trim_end_matches('.').into()));
        if changes.is_empty() && is_high {
            changes.extend(costliest(outcome).into_iter().find_map(cheaper_way));
        }
        let losses = losses(outcome);
        Self {
            cost: cost(outcome, steady_ns, steady_share),
            steady_share,
            one_time: one_time(outcome),
            is_lossy: !losses.is_empty(),
            losses: match &outcome.workload {
                _ if !losses.is_empty() => losses.join(", "),
                Some(workload) => format!("nothing, of {}", counted(workload.samples, "sample")),
                None => "unknown, as there is no recording to read".into(),
            },
            costliest: name_costliest(outcome),
            changes,
        }
    }

    /// Each line, with its label.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let mut lines = vec![("Cost", self.cost.clone())];
        lines.extend(self.one_time.clone().map(|text| ("One-time cost", text)));
        lines.extend([("Lost", self.losses.clone()), ("Costliest", self.costliest.clone())]);
        lines.extend(self.changes.iter().map(|text| ("To change", text.clone())));
        lines.extend(self.changes.is_empty().then(|| ("To change", "nothing".into())));
        lines
    }
}

fn of_recorder(outcome: &Outcome) -> impl Iterator<Item = &Phase> {
    outcome.phases.iter().filter(|phase| phase.name.starts_with("record"))
}

fn steady_ns(outcome: &Outcome) -> Option<u64> {
    let recorder = outcome.profiler.processes.iter().find(|process| process.name == "record")?;
    let left_out =
        |phase: &Phase| if phase.once.is_some() { phase.cpu_ns } else { phase.bookkeeping_ns };
    Some(recorder.cpu_ns.saturating_sub(of_recorder(outcome).map(left_out).sum()))
}

fn cost(outcome: &Outcome, steady_ns: Option<u64>, share: Option<f64>) -> String {
    let Some(steady_ns) = steady_ns else {
        let wall_ns = outcome.profiler.processes.iter().map(|process| process.wall_ns).sum();
        let (wall, cpu) = (duration(wall_ns), duration(outcome.profiler.cpu_ns));
        return format!("reading took {wall}, and {cpu} of CPU time");
    };
    let mut parts = Vec::from_iter(slowdown(&outcome.overhead));
    parts.push(match share.zip(outcome.workload_cpu_ns) {
        Some((share, workload_ns)) => format!(
            "the recorder used {}% of the workload's CPU time ({} beside {})",
            fixed(100.0 * share, 1),
            duration(steady_ns),
            duration(workload_ns)
        ),
        None => {
            let idle = outcome
                .workload_cpu_ns
                .map(|time| format!(", and the workload only {}", duration(time)));
            format!(
                "the recorder used {} of CPU time{}",
                duration(steady_ns),
                idle.unwrap_or_default()
            )
        }
    });
    parts.extend(
        outcome
            .tracer
            .map(|tracer| format!("ptrace held threads for {}", duration(tracer.held_ns))),
    );
    if outcome.overhead.runs == 0 && !outcome.is_attach {
        parts.push("--runs 10 measures the slowdown".into());
    }
    parts.join("; ")
}

fn slowdown(overhead: &Overhead) -> Option<String> {
    let [mean, interval] = change(overhead.ratio?, overhead.low?, overhead.high?);
    let budget = overhead.budget_percent.map(|budget| match overhead.exceeds_budget {
        Some(true) => format!(", over the budget of {budget}%"),
        Some(false) => format!(", within the budget of {budget}%"),
        None => format!(", and noise hides whether that is within {budget}%"),
    });
    Some(format!("{mean} of wall time ({interval}){}", budget.unwrap_or_default()))
}

fn one_time(outcome: &Outcome) -> Option<String> {
    let kinds = [
        (Once::Recording, "to start and end any recording"),
        (Once::Binary, "to copy new binaries into the cache, which later recordings skip"),
    ];
    let part = |(once, purpose)| {
        let phases = of_recorder(outcome).filter(|phase| phase.once == Some(once));
        let cpu_ns = phases.map(|phase| phase.cpu_ns).sum();
        (cpu_ns > 0).then(|| format!("{} {purpose}", duration(cpu_ns)))
    };
    let parts: Vec<_> = kinds.into_iter().filter_map(part).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

fn losses(outcome: &Outcome) -> Vec<String> {
    let ring = &outcome.ring;
    let kept = outcome.workload.as_ref().map_or(0, |workload| workload.samples);
    let share = 100.0 * ring.lost_samples as f64 / ring.lost_samples.saturating_add(kept) as f64;
    let throttled = outcome.findings.iter().any(|finding| finding.kind == "throttled");
    let parts = [
        (ring.lost_samples > 0).then(|| {
            format!("{} samples or other records ({}%)", count(ring.lost_samples), fixed(share, 1))
        }),
        (ring.dropped_copies > 0)
            .then(|| format!("the stacks of {}", counted(ring.dropped_copies, "sample"))),
        throttled.then(|| "the stretches in which the kernel paused sampling".into()),
    ];
    parts.into_iter().flatten().collect()
}

/// The recorder's steady phases, or the reader's if nothing was recorded.
fn costliest(outcome: &Outcome) -> Vec<&Phase> {
    let mut phases: Vec<_> = of_recorder(outcome).filter(|phase| phase.once.is_none()).collect();
    if phases.is_empty() {
        phases.extend(&outcome.phases);
    }
    phases.sort_by_key(|phase| std::cmp::Reverse(phase.own_cpu_ns()));
    phases
}

fn name_costliest(outcome: &Outcome) -> String {
    let name = |phase: &Phase| format!("{} {}", phase.name, duration(phase.own_cpu_ns()));
    costliest(outcome).into_iter().take(PHASES_NAMED).map(name).collect::<Vec<_>>().join(", ")
}

fn cheaper_way(phase: &Phase) -> Option<String> {
    let remedy = match &*phase.name {
        "record.drain" | "record.unwind" => {
            "lower -F, or use --call-graph fp if the program has frame pointers"
        }
        "record.order" => "lower -F, or use --no-switch-events if `threads` is not needed",
        "record.sample" => "lower -F, or allow perf events, as `selfprof doctor` explains",
        "record.look" => "leave out --off-cpu and --wall",
        "record.heap" => "raise the bytes between samples, as in --heap=4M",
        "record.complete" => "use --no-complete-stacks, which leaves the deepest stacks cut",
        "record.write" | "record" => "lower -F",
        _ => return None,
    };
    Some(format!("to make {} cheaper, {remedy}", phase.name))
}
