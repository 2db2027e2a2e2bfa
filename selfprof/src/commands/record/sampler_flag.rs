//! `--sampler`, and the line that announces a fall back to ptrace.

use std::sync::Once;

use clap::ValueEnum;
use selfprof_core::capture::{Refusal, Sampler};

use crate::output::tell;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct SamplerFlag {
    /// How to take samples [default: auto]
    #[arg(long, value_enum, value_name = "KIND")]
    sampler: Option<Choice>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Choice {
    /// perf, or ptrace where perf events are refused
    Auto,
    /// The kernel's perf events
    Perf,
    /// Stop each running thread for a moment; CPU time only
    Ptrace,
}

impl SamplerFlag {
    pub fn sampler(self) -> Sampler {
        match self.sampler {
            None | Some(Choice::Auto) => Sampler::Auto,
            Some(Choice::Perf) => Sampler::Perf,
            Some(Choice::Ptrace) => Sampler::Ptrace,
        }
    }

    /// The value as it was given.
    pub fn text(self) -> Option<String> {
        Some(self.sampler?.to_possible_value()?.get_name().into())
    }

    /// Says once if ptrace stands in for perf events. It is for when recording has begun, since
    /// an error before that says the same.
    pub fn announce(self) {
        static ONCE: Once = Once::new();
        ONCE.call_once(|| {
            if self.sampler() == Sampler::Auto
                && let Some(refusal) = Refusal::find()
            {
                let (cause, remedy) = (refusal.cause(), refusal.remedy());
                tell(format_args!(
                    "{cause}, so sampling with ptrace, which lacks kernel frames, switches, \
                     counters and probes; for those, {remedy}"
                ));
            }
        });
    }
}
