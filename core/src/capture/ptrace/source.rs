//! The tracer as a source of the pipeline.

use super::attach::Tracees;
use super::handle::TracerThread;
use super::sampling::Sampling;
use crate::capture::pipeline::Inlet;
use crate::capture::plan::{Role, plan_clock};
use crate::capture::refusal::ONLY_ROOT;
use crate::capture::source::{Events, Source, SourceTotals};
use crate::capture::{Error, EventSpec, Options, Refusal, Scope, Target};
use crate::event::AttrFlags;
use crate::sys::Watched;

pub(in crate::capture) struct PtraceSource {
    events: Events,
    tracees: Tracees,
    /// It starts only once the pipeline can take its records, since tracees wait for it.
    tracer: Option<TracerThread>,
}

impl PtraceSource {
    /// Fails if `options` ask for what only perf events give.
    pub fn check(options: &Options) -> Result<(), Error> {
        let is_beyond = |event: &&EventSpec| {
            !event.attr.is_clock() || event.attr.flags.contains(AttrFlags::EXCLUDE_USER)
        };
        let beyond = options.events.iter().find(is_beyond);
        let event = beyond.or(options.events.get(1)).or(options.extra_events.first());
        let (wanted, level) = match (&options.target, event) {
            _ if !options.probes.is_empty() => ("a probe".into(), ONLY_ROOT),
            (Target::System, _) => ("watching the whole machine".into(), 0),
            (Target::Cgroups(_), _) => ("watching a cgroup".into(), 0),
            (_, Some(event)) => {
                (format!("the event {}", event.name), event.highest_level(&Watched::Thread(0)).1)
            }
            _ if options.needs_hardware() => ("a record of branches".into(), 2),
            _ if options.data_addresses => ("a record of data addresses".into(), 2),
            _ if options.cpus.is_some() => ("a choice of CPUs".into(), 2),
            _ => return Ok(()),
        };
        let bar = Refusal::find().map_or_else(
            || "`--sampler ptrace` does without them; leave that flag out".into(),
            |refusal| refusal.advice_for(level),
        );
        Err(Error::Impossible(format!("{wanted} needs perf events, but {bar}")))
    }

    pub fn new(options: &Options, scope: &Scope) -> Self {
        let events = Events { planned: vec![plan_clock(options)], ..Events::default() };
        Self { events, tracees: Tracees::new(options, scope), tracer: None }
    }
}

impl Source for PtraceSource {
    fn events(&self) -> &Events {
        &self.events
    }

    fn inlets(&self) -> usize {
        1
    }

    fn feed(&mut self, inlets: Vec<Inlet>) -> Result<(), Error> {
        for inlet in inlets {
            let sampling = Sampling::new(inlet, self.events.planned[0].spec.attr);
            self.tracer = Some(TracerThread::start(self.tracees.clone(), Some(sampling))?);
        }
        Ok(())
    }

    fn enable(&mut self, chosen: &dyn Fn(Role) -> bool) -> Result<(), Error> {
        if chosen(Role::Samples) {
            self.tracer.iter().for_each(TracerThread::enable);
        }
        Ok(())
    }

    fn time_of_living(&self) -> Option<u64> {
        self.tracer.as_ref()?.time_of_living()
    }

    fn finish(mut self: Box<Self>) -> SourceTotals {
        let traced = self.tracer.as_mut().map(TracerThread::finish).unwrap_or_default();
        SourceTotals {
            end: traced.end,
            given_up: traced.given_up,
            warnings: traced.warnings,
            ..SourceTotals::default()
        }
    }
}
