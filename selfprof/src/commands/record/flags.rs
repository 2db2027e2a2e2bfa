//! The flags that say how to sample.

use std::ffi::OsString;

use selfprof_core::capture::{Options, Rate, Recorder, Stacks, parse_branch_filter};

use super::event_flags::EventFlags;
use super::keep_flags::KeepFlags;
use super::sampler_flag::SamplerFlag;
use super::target_flags::TargetFlags;
use super::values::{Spelled, frequency, heap_interval, ring_size, size, spelled};
use crate::commands::probe::ProbeFlags;

/// All of `record`'s flags but its output and command.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RecordFlags {
    #[command(flatten, next_help_heading = "Sampling")]
    pub sampling: SamplingFlags,
    #[command(flatten, next_help_heading = "Target")]
    pub target: TargetFlags,
    #[command(flatten, next_help_heading = "Probes")]
    pub probes: ProbeFlags,
    /// Print nothing about the recording but errors
    #[arg(short, long, help_heading = None::<&str>)]
    pub quiet: bool,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct SamplingFlags {
    #[command(flatten)]
    pub events: EventFlags,
    /// Samples a second of running time, or `max` [default: 999]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = frequency)]
    pub freq: Option<u64>,
    /// Sample once in N events
    #[arg(short, long, value_name = "N", conflicts_with = "freq")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..1 << 63))]
    pub count: Option<u64>,
    #[command(flatten)]
    pub sampler: SamplerFlag,
    /// Record stacks, as is done anyway
    #[arg(short = 'g')]
    with_stacks: bool,
    /// How to get stacks: dwarf[,BYTES], fp, lbr or none [default: dwarf,32768]
    #[arg(long, value_name = "MODE", value_parser = spelled(str::parse::<Stacks>))]
    call_graph: Option<Spelled<Stacks>>,
    /// Write copies of the stacks, as perf does, and leave unwinding to the reader
    #[arg(long)]
    pub keep_stacks: bool,
    /// Leave a stack cut where its copy ends, and read no more of it from the live process
    #[arg(long)]
    no_complete_stacks: bool,
    /// Do not store the arguments and titles of processes, which can hold secrets
    #[arg(long)]
    no_arguments: bool,
    /// Also record where and for how long threads block
    #[arg(long)]
    pub off_cpu: bool,
    /// Like --off-cpu; what is then shown is running, preempted and blocked time together
    #[arg(long)]
    pub wall: bool,
    /// Sample allocations, once in so many bytes; 1 records all. Add -F for CPU samples too
    /// [default: 512K]
    #[arg(long, value_name = "BYTES", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "512K", value_parser = heap_interval)]
    pub heap: Option<u64>,
    /// Record the last branches before each sample
    #[arg(short, long, conflicts_with = "branch_filter")]
    branch_any: bool,
    /// Record some of the last branches, such as `any_call,u`
    #[arg(short = 'j', long, value_name = "KINDS", value_parser = spelled(parse_branch_filter))]
    branch_filter: Option<Spelled<u64>>,
    /// Record the data address of each sample
    #[arg(short, long)]
    data: bool,
    /// Record context switches, as is done anyway
    #[arg(long, overrides_with = "no_switch_events")]
    pub switch_events: bool,
    /// Leave out context switches, which `threads` needs
    #[arg(long)]
    no_switch_events: bool,
    /// The size of each CPU's ring, in pages or with a unit such as 4M
    #[arg(short, long, value_name = "SIZE", value_parser = ring_size)]
    pub mmap_pages: Option<usize>,
    /// How much may wait to be unwound and written [default: 128M, or 8M a CPU]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    queue_size: Option<usize>,
    /// Compress with zstd, at level 1 or as in -z=9
    #[arg(short = 'z', long, value_name = "LEVEL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = clap::value_parser!(i32).range(1..=22))]
    compression_level: Option<i32>,
    #[command(flatten)]
    pub keep: KeepFlags,
}

impl SamplingFlags {
    /// Options that lack a command or a target, and write to `perf.data`.
    pub fn options(&self) -> anyhow::Result<Options> {
        let any_branch = self.branch_any.then(|| parse_branch_filter("any").ok()).flatten();
        Ok(Options {
            events: self.events.parse()?,
            rate: self.count.map(Rate::Period).or(self.freq.map(Rate::Frequency)),
            stacks: self.call_graph.as_ref().map(|stacks| stacks.value).unwrap_or_default(),
            keep_stacks: self.keep_stacks,
            off_cpu: self.off_cpu || self.wall,
            branches: self
                .branch_filter
                .as_ref()
                .map(|stacks| stacks.value)
                .or(any_branch)
                .unwrap_or(0),
            data_addresses: self.data,
            no_switches: self.no_switch_events,
            ring_bytes: self.mmap_pages,
            queue_bytes: self.queue_size,
            compression: self.compression_level,
            ..Options::default()
        })
    }

    pub fn recorder<'a>(&self, options: &'a Options) -> Recorder<'a> {
        let recorder = Recorder::new(options).with_sampler(self.sampler.sampler());
        let recorder = recorder.with_delivery(self.keep.delivery(false));
        let recorder = self.heap.into_iter().fold(recorder, Recorder::with_heap);
        recorder.with_stack_completion(!self.no_complete_stacks).with_arguments(!self.no_arguments)
    }

    /// Says if ptrace stands in for perf events, unless the heap is all that is sampled.
    pub fn announce(&self, options: &Options) {
        if self.heap.is_none() || options.asks_for_samples() {
            self.sampler.announce();
        }
    }

    /// The arguments that give another `selfprof record` these flags.
    pub fn arguments(&self) -> Vec<OsString> {
        let values = [
            ("sampler", self.sampler.text()),
            ("freq", self.freq.map(|hertz| hertz.to_string())),
            ("count", self.count.map(|period| period.to_string())),
            ("heap", self.heap.map(|bytes| bytes.to_string())),
            ("call-graph", self.call_graph.as_ref().map(|stacks| stacks.text.clone())),
            ("branch-filter", self.branch_filter.as_ref().map(|stacks| stacks.text.clone())),
            ("mmap-pages", self.mmap_pages.map(|bytes| format!("{bytes}B"))),
            ("queue-size", self.queue_size.map(|bytes| format!("{bytes}B"))),
            ("compression-level", self.compression_level.map(|level| level.to_string())),
        ];
        let switches = [
            ("keep-stacks", self.keep_stacks),
            ("no-complete-stacks", self.no_complete_stacks),
            ("no-arguments", self.no_arguments),
            ("off-cpu", self.off_cpu || self.wall),
            ("branch-any", self.branch_any),
            ("data", self.data),
            ("no-switch-events", self.no_switch_events),
        ];
        let values =
            values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        let switches =
            switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| format!("--{name}"));
        let stacks = self.with_stacks.then(|| "-g".into());
        self.events
            .arguments()
            .chain(stacks)
            .chain(values)
            .chain(switches)
            .chain(self.keep.arguments())
            .map(OsString::from)
            .collect()
    }
}
