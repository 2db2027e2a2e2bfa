//! A recording from start to end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::info_span;

use super::arguments::{Arguments, ExecWatch};
use super::combined::CombinedSource;
use super::cost::{CommandCost, Meter};
use super::destination::NewFile;
use super::ending::{Endings, wait_for_children};
use super::existing::Existing;
use super::heap::HeapSource;
use super::looks::LookSource;
use super::perf::PerfSource;
use super::pipeline::{Pipeline, Setup};
use super::plan::Role;
use super::probes::Probes;
use super::ptrace::PtraceSource;
use super::relatives::MissedChildren;
use super::source::Source;
use super::workload::{PausedWorkload, end_workload};
use super::{
    Ending, Error, Options, Progress, RecordedEvent, RecordedSpan, Recorder, Sampler, Scope,
    Subject, Summary, Target, host,
};
use crate::binary::Binaries;
use crate::event::HeapEvent;
use crate::perfdata::Note;
use crate::sys::{Child, Exit, Held, Stop, Watched, now, raise_file_limit};

pub(super) fn run(
    Recorder {
        options,
        sampler,
        completes_stacks,
        stores_arguments,
        delivery,
        heap,
        last_notes,
        cost,
    }: Recorder,
    stop: &Stop,
    progress: &mut dyn FnMut(Progress),
) -> Result<Summary, Error> {
    let meter = Meter::start();
    let setup = info_span!("record.setup").entered();
    raise_file_limit().map_err(Error::failed_to("raise the limit on open files"))?;
    let is_live = delivery.is_live();
    let heap = heap.map(|request| request.prepare(options)).transpose()?;
    let needs_sampler = heap.is_none() || options.asks_for_samples();
    let by_ptrace = needs_sampler && sampler.resolve() == Sampler::Ptrace;
    if by_ptrace {
        PtraceSource::check(options)?;
    }
    let mut probes = Probes::define(options)?;
    let mut waiting = PausedWorkload::start_with_heap(options, heap.as_ref())?;
    let pid = waiting.as_ref().map(PausedWorkload::pid);
    let mut scope = Scope::resolve(&options.target, pid, options.cpus.as_deref())?;
    let mut started = None;
    if let Some(early) =
        waiting.take_if(|_| options.target == Target::Command && probes.are_breakpoints())
    {
        let held = Held::at_exec(early.pid()).map_err(Error::failed_to(
            "hold the workload with ptrace, as probes without root must",
        ))?;
        let (child, held) = started.insert((early.release()?, held));
        scope = probes.await_code(held, child, options)?;
    }
    probes.place(&scope)?;
    let missed_children = MissedChildren::of(&options.target);
    let mut warnings = options.probes.iter().flat_map(|probe| probe.warnings.clone()).collect();
    let binaries = delivery.binaries(options);
    // Sources beside the sampler's.
    let mut companions: Vec<Box<dyn Source>> = Vec::new();
    if let Some(heap) = heap {
        companions.push(Box::new(HeapSource::new(heap, options, pid, by_ptrace, &binaries)?));
    }
    let shares_file = !companions.is_empty();
    let sampling: Box<dyn Source> = match by_ptrace {
        _ if !needs_sampler => companions.remove(0),
        true => Box::new(PtraceSource::new(options, &scope)),
        false => Box::new(PerfSource::open(options, &scope, &probes, shares_file, &mut warnings)?),
    };
    let looks = LookSource::beside(sampling.events(), options, &scope, is_live, &mut warnings);
    let companions = looks.map(|looks| Box::new(looks) as _).into_iter().chain(companions);
    let mut source: Box<dyn Source> =
        Box::new(CombinedSource::new([sampling].into_iter().chain(companions).collect()));
    let command_line = host::own_command_line(options, stores_arguments);
    let metadata = host::metadata(source.events(), &scope.cpus, command_line);
    let (mut file, destination) = delivery.open(options, metadata)?;
    let queue_bytes = options.queue_bytes;
    let arguments = Arc::new(Arguments::new(stores_arguments));
    let (pipeline, inlets) = Pipeline::start(Setup {
        source: &*source,
        cpus: scope.cpus.len(),
        destination,
        is_live,
        binaries: &binaries,
        queue_bytes,
        completes_stacks,
        arguments: &arguments,
    })
    .map_err(Error::failed_to("start the recorder's threads"))?;
    source.feed(inlets)?;
    let execs = (!by_ptrace).then(|| ExecWatch::start(&options.target, &scope, &arguments));
    let mut session =
        Session { options, source, pipeline, warnings, span: RecordedSpan::default() };
    probes.notes.drain(..).for_each(|note| session.pipeline.note(note));
    session.pipeline.note(Note::new(&Subject::of(options, stores_arguments)));
    session.begin(&scope, &binaries)?;
    let mut workload =
        waiting.map(PausedWorkload::release).transpose()?.or(started.map(|(child, _held)| child));
    file.install()?;
    drop(setup);

    progress(Progress::Started { pid });
    let mut exit = None;
    let ending = session.watch(stop, &mut workload, &mut exit, progress)?;
    drop(execs);
    if let Some(text) = missed_children.warning() {
        session.pipeline.warn(&text);
        session.warnings.push(text);
    }
    last_notes().into_iter().for_each(|note| session.pipeline.note(note));
    if let Some(exit) =
        exit.filter(|_| options.target == Target::Command && options.delay.is_zero())
    {
        session.pipeline.note(Note::new(&CommandCost::from(exit)));
    }

    let read_meter = || {
        let read = meter.read();
        cost.inspect(|cost| cost.set(read));
        Note::new(&read)
    };
    let finish = || session.finish(ending, &file, &read_meter);
    let summary = info_span!("record.finish").in_scope(finish);
    if let Some(child) = workload {
        exit = Some(end_workload(child, ending)?);
    }
    Ok(Summary { workload: exit, ..summary? })
}

struct Session<'a> {
    options: &'a Options,
    source: Box<dyn Source>,
    pipeline: Pipeline,
    warnings: Vec<String>,
    span: RecordedSpan,
}

impl Session<'_> {
    /// Starts the events first and describes what exists second, so that nothing falls between.
    fn begin(&mut self, scope: &Scope, binaries: &Binaries) -> Result<(), Error> {
        self.options.notes.iter().for_each(|note| self.pipeline.note(note.clone()));
        self.span.start = now();
        self.source.enable(&|role| role == Role::Mappings || self.options.delay.is_zero())?;
        let _span = info_span!("record.describe").entered();
        let events = self.source.events().stored();
        let mut existing = Existing::new(events[0].attr, binaries);
        if self.source.events().see_kernel {
            existing.add_kernel();
        }
        if let (Some([]), [Watched::Thread(pid)], Some(command)) =
            (scope.processes.as_deref(), &scope.watched[..], &self.options.command)
            && let Some(program) = command.arguments.first()
        {
            existing.add_command(*pid, program);
        }
        if let unreadable @ [first, ..] = &existing.add_processes(scope)[..] {
            self.warnings.push(format!(
                "the mappings of {} running processes, such as {first}, may not be read, so their \
                 code has no names; run as root or with CAP_SYS_PTRACE",
                unreadable.len()
            ));
        }
        self.warnings.iter().for_each(|text| self.pipeline.warn(text));
        self.pipeline.begin_with(existing.records);
        Ok(())
    }

    /// Returns at the recording's end. If the workload has ended, it moves to `exit`.
    fn watch(
        &mut self,
        stop: &Stop,
        workload: &mut Option<Child>,
        exit: &mut Option<Exit>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Ending, Error> {
        let options = self.options;
        let failure = self.pipeline.failure();
        let stops = [stop, &failure];
        let mut endings = Endings::new(stops, workload.as_ref(), &options.target);
        let mut ending = Ending::TimeUp;
        if !options.delay.is_zero() {
            ending = endings.wait(Instant::now().checked_add(options.delay))?;
            self.span.start = now();
            self.source.enable(&|role| role != Role::Mappings)?;
        }
        self.pipeline.began(self.span.start);
        let deadline = options.duration.and_then(|duration| Instant::now().checked_add(duration));
        if ending == Ending::TimeUp {
            ending = endings.wait(deadline)?;
        }
        let has_ended = |child: &mut Child| child.ends_within(Duration::ZERO).unwrap_or(false);
        if let Some(child) = workload.take_if(has_ended) {
            *exit = Some(child.wait().map_err(Error::failed_to("wait for the workload"))?);
            if options.target == Target::Command && !options.stop_at_exit {
                wait_for_children(stops, &*self.source, deadline, progress)?;
            }
        }
        Ok(ending)
    }

    fn finish(
        mut self,
        ending: Ending,
        file: &NewFile,
        last_note: &dyn Fn() -> Note,
    ) -> Result<Summary, Error> {
        let events = self.source.events().stored();
        let source = self.source.finish();
        self.span.end = source.end;
        self.pipeline.note(Note::new(&self.span));
        let mut totals = self.pipeline.finish(&source, last_note).map_err(|cause| {
            Error::Impossible(format!(
                "cannot write {}: {cause}; what was written before is readable. Make room, or \
                 write less with -z or a lower -F",
                file.name
            ))
        })?;
        self.warnings.extend(totals.warnings);
        if let Some(part) = totals.written.part {
            (self.span, totals.counts.samples) = (part.span, part.samples);
            // They were counted over the whole recording; a report counts those of the part.
            totals.counts.cuts.clear();
            self.warnings.extend(part.warning);
        }
        let events = events.into_iter().zip(totals.counts.samples);
        let events = events.filter(|(event, _)| !HeapEvent::follows_from_another(&event.attr));
        Ok(Summary {
            events: events
                .map(|(event, samples)| RecordedEvent {
                    name: event.name,
                    attr: event.attr,
                    samples,
                })
                .collect(),
            lost_in_ring: totals.lost_in_ring,
            lost_in_queue: source.given_up.records,
            dropped_copies: source.given_up.copies,
            cut_stacks: totals.counts.cuts,
            ring_bytes: source.ring_bytes,
            bytes: totals.written.bytes,
            span: self.span,
            ending,
            workload: None,
            warnings: self.warnings,
        })
    }
}
