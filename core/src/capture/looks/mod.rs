//! Looking at blocked threads without stopping them, which takes no privilege.
//!
//! /proc gives such a thread's system call and its instruction and stack pointers, and its stack
//! stands still. A look holds until the thread runs again. How long the wait lasts is told by switch
//! records, or under ptrace by the [`Stopwatch`](stopwatch::Stopwatch). Where the kernel samples
//! each wait itself, looks add its object, and the waits that began before the recording.

mod call;
mod looker;
mod new_threads;
mod stopwatch;
mod thread;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::JoinHandle;

use self::looker::{Looked, Looker, Settings};
use self::new_threads::NewThreads;
pub(super) use self::stopwatch::LONG_WAIT;
use super::pipeline::{Inlet, join, spawn};
use super::plan::{Role, plan_looks};
use super::source::{Events, Source, SourceTotals};
use super::{Error, Options, Scope};
use crate::event::{AttrFlags, SampleType};
use crate::sys::now;

const WHOLE_MACHINE: &str =
    "off-cpu leaves out waits that began before the recording; they count with -p or -t";

/// When looking began and ended; 0 until then.
#[derive(Default)]
struct Times {
    start: AtomicU64,
    end: AtomicU64,
}

pub(super) struct LookSource {
    /// Empty if the sampler has the event.
    events: Events,
    sampler_event: Option<usize>,
    settings: Settings,
    new_threads: Option<NewThreads>,
    times: Arc<Times>,
    looker: Option<JoinHandle<Looked>>,
}

impl LookSource {
    /// The source that goes with a `sampler`, if `options` ask for waits. The sampler's events must
    /// come first in the recording.
    pub fn beside(
        sampler: &Events,
        options: &Options,
        scope: &Scope,
        is_live: bool,
        warnings: &mut Vec<String>,
    ) -> Option<Self> {
        if !options.off_cpu {
            return None;
        }
        if scope.processes.is_none() {
            warnings.push(WHOLE_MACHINE.into());
            return None;
        }
        let sampler_event = sampler.planned.iter().position(|event| event.role == Role::OffCpu);
        let own = sampler_event.is_none().then(|| plan_looks(options));
        let attr = own.as_ref().or(sampler.planned.get(sampler_event.unwrap_or(0)))?.spec.attr;
        let mut attrs = sampler.planned.iter().map(|event| &event.spec.attr);
        let settings = Settings {
            registers: attr.sample_regs_user,
            stack_bytes: match attr.sample_type.contains(SampleType::STACK_USER) {
                true => attr.sample_stack_user as usize,
                false => 0,
            },
            kernel_samples: own.is_none(),
            is_traced: !attrs.any(|attr| attr.flags.contains(AttrFlags::CONTEXT_SWITCH)),
            maps_data: options.keep_stacks,
            is_live,
        };
        Some(Self {
            events: Events { planned: own.into_iter().collect(), ..Events::default() },
            sampler_event,
            settings,
            new_threads: Some(NewThreads::new(options, scope)),
            times: Arc::default(),
            looker: None,
        })
    }
}

impl Source for LookSource {
    fn events(&self) -> &Events {
        &self.events
    }

    fn inlets(&self) -> usize {
        1
    }

    fn feed(&mut self, inlets: Vec<Inlet>) -> Result<(), Error> {
        let Some((mut inlet, new_threads)) = inlets.into_iter().next().zip(self.new_threads.take())
        else {
            return Ok(());
        };
        if let Some(event) = self.sampler_event {
            inlet = inlet.counting_events_from(event);
        }
        let looker = Looker::new(inlet, new_threads, self.settings);
        let times = self.times.clone();
        let started = spawn("look", move || looker.run(&times));
        self.looker = Some(started.map_err(Error::failed_to("start the recorder's threads"))?);
        Ok(())
    }

    fn enable(&mut self, chosen: &dyn Fn(Role) -> bool) -> Result<(), Error> {
        if chosen(Role::OffCpu) {
            self.times.start.store(now(), Relaxed);
        }
        Ok(())
    }

    fn time_of_living(&self) -> Option<u64> {
        None
    }

    fn finish(mut self: Box<Self>) -> SourceTotals {
        let end = now();
        self.times.end.store(end, Relaxed);
        let Looked { given_up, closed_process } = self.looker.take().map(join).unwrap_or_default();
        let warning = closed_process.map(|pid| {
            let lost = match self.settings.kernel_samples {
                true => "its waits that began before the recording are left out",
                false => "off-cpu has none of its waits",
            };
            format!(
                "process {pid} may not be looked at, so {lost}; let selfprof start it, or run as \
                 root or with CAP_SYS_PTRACE"
            )
        });
        SourceTotals { end, given_up, warnings: Vec::from_iter(warning), ..SourceTotals::default() }
    }
}

impl Drop for LookSource {
    fn drop(&mut self) {
        self.times.end.store(now(), Relaxed);
    }
}
