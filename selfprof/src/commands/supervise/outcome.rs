//! All that a supervision found, as one value. It is also the JSON document.
//!
//! Times of day are nanoseconds on the samples' clock, `CLOCK_MONOTONIC`.

use selfprof_core::capture::TracerTotals;
use serde::Serialize;

use super::allocations::PhaseHeap;
use super::headline::Headline;

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub headline: Headline,
    /// Whether the inner recorder attached to what already ran.
    pub is_attach: bool,
    /// What the kernel charged the workload while it was recorded.
    pub workload_cpu_ns: Option<u64>,
    /// What the inner recording holds; `None` if there is none to read.
    pub workload: Option<Workload>,
    /// The recorder's and then the reader's, each in order of first appearance.
    pub phases: Vec<Phase>,
    /// The profiler's own allocations, with `--heap`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub heap: Vec<PhaseHeap>,
    pub profiler: ProfilerCost,
    pub sources: Vec<Source>,
    pub ring: Ring,
    /// What the inner recorder did, if it sampled by ptrace, and so had no rings.
    pub tracer: Option<TracerTotals>,
    pub overhead: Overhead,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    /// The probes and outer events that were asked for.
    pub outer_events: Vec<OuterEvent>,
    pub findings: Vec<Finding>,
    pub disturbance: Disturbance,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
    /// Why the result is partial, if it is.
    pub failures: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Workload {
    /// What was sampled, in words.
    pub description: String,
    pub samples: u64,
    pub period: u64,
    /// By period, since a counter's samples differ in weight.
    pub top: Vec<WorkloadFunction>,
}

#[derive(Debug, Serialize)]
pub struct WorkloadFunction {
    pub symbol: String,
    pub samples: u64,
    pub period: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Hot {
    pub symbol: String,
    pub samples: u64,
}

/// No figure includes the phases nested in it.
#[derive(Debug, Default, Serialize)]
pub struct Phase {
    pub name: String,
    /// The time during which any thread was in it.
    pub wall_ns: u64,
    pub cpu_ns: u64,
    /// How long its threads slept, and how long they were kept from a CPU. These two and
    /// `switches` are `None` where perf events are refused.
    pub blocked_ns: Option<u64>,
    pub preempted_ns: Option<u64>,
    pub page_faults: u64,
    pub switches: Option<u64>,
    pub bytes: u64,
    pub records: u64,
    pub samples: u64,
    pub top: Vec<Hot>,
    /// The part of `cpu_ns` that went into the journal, and so is not spent without a supervisor.
    pub bookkeeping_ns: u64,
    /// `None` if its cost grows with the recording.
    pub once: Option<Once>,
}

impl Phase {
    pub fn own_cpu_ns(&self) -> u64 {
        self.cpu_ns.saturating_sub(self.bookkeeping_ns)
    }
}

/// What a one-time cost is paid once for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Once {
    Recording,
    Binary,
}

/// A way in which the inner recorder got samples or stacks.
#[derive(Debug, Serialize)]
pub struct Source {
    pub name: &'static str,
    pub samples: u64,
    /// The phase that takes them, and its CPU time without the journal's.
    pub phase: &'static str,
    pub cpu_ns: u64,
}

/// The sums over both processes, and the larger of their peaks.
#[derive(Debug, Default, Serialize)]
pub struct ProfilerCost {
    pub program: String,
    pub cpu_ns: u64,
    pub unattributed_cpu_ns: u64,
    pub peak_rss_bytes: u64,
    pub processes: Vec<ProcessCost>,
}

#[derive(Debug, Serialize)]
pub struct ProcessCost {
    /// `record` or `report`.
    pub name: &'static str,
    pub wall_ns: u64,
    pub cpu_ns: u64,
    pub unattributed_cpu_ns: u64,
    pub page_faults: u64,
    pub peak_rss_bytes: u64,
}

/// Another profiler does not tell of its drains, so only its losses are known.
#[derive(Debug, Default, Serialize)]
pub struct Ring {
    pub drains: u64,
    pub bytes: u64,
    pub capacity: u64,
    pub peak_fill: f64,
    /// All that the inner recording lacks, with `dropped_records`.
    pub lost_samples: u64,
    /// What the recorder gave up after it had left the rings.
    pub dropped_copies: u64,
    pub dropped_records: u64,
    /// The drains that a watermark called for, and their delays.
    pub woken_drains: u64,
    pub median_delay_ns: Option<u64>,
    pub longest_delay_ns: Option<u64>,
    /// The drains that ran on their ring's CPU, and so took it from the workload.
    pub drains_on_workload_cpu: u64,
    /// The kernel's commonest way of waking the recorder, innermost frame first. It needs root.
    pub wakeup_chain: Option<Vec<String>>,
}

/// Recorded runs against bare ones. Without runs, all is null.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Overhead {
    pub runs: usize,
    /// Wall time, from the profiler's start to its end, with its 95% interval.
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    #[serde(flatten)]
    pub parts: Option<OverheadParts>,
    pub budget_percent: Option<f64>,
    /// `None` while noise hides the answer.
    pub exceeds_budget: Option<bool>,
    /// The runs that would settle what noise hides.
    pub runs_needed: Option<u64>,
}

/// Means over the runs.
#[derive(Clone, Debug, Serialize)]
pub struct OverheadParts {
    /// The CPU time of workload and recorder over that of the bare workload.
    pub cpu: Interval,
    pub bare_wall_ns: u64,
    pub bare_cpu_ns: u64,
    /// The wall time before the workload's exec and after its exit.
    pub start_stop_ns: u64,
    /// The CPU time that the workload gained: the kernel samples on its account.
    pub sampling_cpu_ns: Difference,
    pub recorder_cpu_ns: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Interval {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    pub mean: i64,
    pub low: i64,
    pub high: i64,
}

#[derive(Debug, Serialize)]
pub struct Sweep {
    /// The richest first.
    pub settings: Vec<Setting>,
    /// The flags of the richest setting that is clearly within the budget.
    pub recommended: Option<String>,
    pub advice: String,
}

#[derive(Debug, Serialize)]
pub struct Setting {
    pub flags: String,
    #[serde(flatten)]
    pub overhead: Overhead,
}

#[derive(Debug, Serialize)]
pub struct OuterEvent {
    pub name: String,
    pub samples: u64,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    /// A fixed word, for scripts.
    pub kind: &'static str,
    pub problem: String,
    pub evidence: String,
    pub remedy: String,
}

/// What supervision itself cost.
#[derive(Debug, Default, Serialize)]
pub struct Disturbance {
    pub outer_hertz: u64,
    /// Each interrupted the profiler, and is part of its CPU time.
    pub outer_samples: u64,
    /// The part of the profiler's CPU time that went into its journal.
    pub bookkeeping_ns: u64,
    /// What the outer recorder used beside the profiler.
    pub outer_cpu_ns: u64,
}

/// Each list is in order of time.
#[derive(Debug, Default, Serialize)]
pub struct Timeline {
    /// When the first process started.
    pub start_ns: u64,
    /// The profiler's, and those that ran when it was woken.
    pub threads: Vec<ThreadName>,
    pub spans: Vec<Span>,
    pub drains: Vec<Drain>,
    pub switches: Vec<Switch>,
    pub hits: Vec<Hit>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ThreadName {
    pub tid: i32,
    pub name: String,
}

/// A stretch in one phase other than waiting. Those of a thread do not overlap.
#[derive(Debug, Serialize)]
pub struct Span {
    pub phase: String,
    pub tid: i32,
    pub start_ns: u64,
    pub end_ns: u64,
}

/// The emptying of one ring.
#[derive(Clone, Debug, Serialize)]
pub struct Drain {
    /// When the recorder began its pass over the rings.
    pub time_ns: u64,
    pub tid: i32,
    /// The ring's CPU, which is where the workload ran.
    pub ring: u32,
    pub recorder_cpu: Option<u32>,
    pub old_head: u64,
    pub new_head: u64,
    pub bytes: u64,
    pub capacity: u64,
    pub fill: f64,
    /// Since the ring passed its watermark; `None` if it was drained before that.
    pub delay_ns: Option<u64>,
    pub dropped_copies: u64,
    pub dropped_records: u64,
    /// How the kernel woke the recorder for it, innermost frame first.
    pub wakeup_chain: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Switch {
    pub time_ns: u64,
    pub tid: i32,
    pub cpu: Option<u32>,
    pub kind: SwitchKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SwitchKind {
    Runs,
    Blocks,
    Preempted,
}

/// A sample of a probe or another outer event.
#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    pub time_ns: u64,
    pub tid: i32,
    pub cpu: Option<u32>,
    pub event: String,
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// Innermost frame first.
    pub chain: Vec<String>,
}
