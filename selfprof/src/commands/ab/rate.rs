//! How to sample where the user has not said: finely enough to show a change in one function.

use std::time::Duration;

use selfprof_core::capture::{Options, Rate, Sampler, Stacks, Summary};
use selfprof_core::sys::perf_setting;

use crate::commands::record::flags::SamplingFlags;

/// With ten runs a side, this many show a tenth more in a function that has a fifth of the time.
const SAMPLES_A_RUN: f64 = 4000.0;
const USUAL_HERTZ: u64 = 999;
/// A sample costs the workload 12 µs, a copy of its stack 8 more, and a stop by ptrace 30.
const HIGHEST_HERTZ: u64 = 19_999;
const HIGHEST_HERTZ_WITH_STACKS: u64 = 9_999;
const HIGHEST_HERTZ_BY_PTRACE: u64 = 4_999;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub hertz: u64,
    has_stacks: bool,
}

impl Sampling {
    /// For commands that take `cpu_time`; `None` if the flags' own way is best.
    pub fn choose(flags: &SamplingFlags, shows_stacks: bool, cpu_time: Duration) -> Option<Self> {
        // A rate would add CPU samples to those of the heap.
        if flags.freq.is_some() || flags.count.is_some() || flags.heap.is_some() {
            return None;
        }
        let says_what_alone = |word: &std::ffi::OsString| {
            ["--event=", "--sampler="].iter().any(|flag| word.to_string_lossy().starts_with(flag))
        };
        let has_stacks = shows_stacks || !flags.arguments().iter().all(says_what_alone);
        let highest = match flags.sampler.sampler().resolve() {
            Sampler::Ptrace => HIGHEST_HERTZ_BY_PTRACE,
            _ if has_stacks => HIGHEST_HERTZ_WITH_STACKS,
            _ => HIGHEST_HERTZ,
        };
        // Near its limit, the kernel throttles.
        let allowed =
            perf_setting("perf_event_max_sample_rate").map(|rate| rate.unsigned_abs() / 2);
        let wanted = (SAMPLES_A_RUN / cpu_time.as_secs_f64()) as u64;
        Self { hertz: 0, has_stacks }.at(wanted.min(highest).min(allowed.unwrap_or(u64::MAX)))
    }

    /// What to go on with if this way has lost a noticeable part of a run.
    pub fn after(self, run: &Summary) -> Option<Self> {
        match run.lost() + run.dropped_copies > run.samples() / 100 {
            true => self.at(self.hertz / 3),
            false => Some(self),
        }
    }

    /// No round number, which would keep step with timers.
    fn at(self, hertz: u64) -> Option<Self> {
        let hertz = ((hertz + 1) / 1000 * 1000).saturating_sub(1);
        (hertz > USUAL_HERTZ).then_some(Self { hertz, ..self })
    }

    pub fn apply(self, options: &mut Options) {
        options.rate = Some(Rate::Frequency(self.hertz));
        if !self.has_stacks {
            options.stacks = Stacks::None;
        }
    }
}
