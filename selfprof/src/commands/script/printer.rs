//! The sink that prints.

use std::io::{self, Write};
use std::ops::ControlFlow;

use selfprof_core::arch::perf_register_name;
use selfprof_core::event::{Origin, Record, Registers};
use selfprof_core::export::folded::command_name;
use selfprof_core::load::{Filters, LoadedSample, LocationId, Recording, Sink};
use selfprof_core::process::{Thread, ThreadId};
use selfprof_core::symbol::SourceFiles;

use super::Args;
use super::fields::{Field, Fields, has_stacks};
use super::frames::{self, FrameTexts};
use crate::output::{Output, printable};
use crate::record_text;

/// How the samples of one event are printed.
struct Layout<'a> {
    fields: Fields,
    with_stack: bool,
    /// Padded so that the names of all events end in one column.
    name: String,
    texts: FrameTexts<'a>,
}

pub struct Printer<'a> {
    args: &'a Args,
    sources: &'a SourceFiles,
    filters: Filters,
    layouts: Vec<Layout<'a>>,
    out: Output,
    result: io::Result<()>,
    /// What times are counted from, once that is known.
    epoch: Option<u64>,
}

impl<'a> Printer<'a> {
    pub fn new(args: &'a Args, sources: &'a SourceFiles, filters: Filters, out: Output) -> Self {
        let epoch = (!args.reltime).then_some(0);
        Self { args, sources, filters, layouts: Vec::new(), out, result: Ok(()), epoch }
    }

    pub fn finish(self) -> io::Result<()> {
        self.result.and(self.out.finish())
    }

    fn learn_events(&mut self, recording: &Recording) {
        let args = self.args;
        let events = &recording.metadata.events;
        if self.layouts.len() == events.len() {
            return;
        }
        let width = events.iter().map(|event| event.name.len()).max().unwrap_or(0).min(64);
        self.layouts.extend(events[self.layouts.len()..].iter().map(|event| {
            let fields = Fields::for_event(&event.attr, &args.fields);
            Layout {
                fields,
                with_stack: has_stacks(&event.attr) && !args.hide_call_graph,
                name: format!("{:>width$}: ", printable(&event.name)),
                texts: FrameTexts::new(
                    fields,
                    !args.no_inline,
                    args.source.then_some(self.sources),
                ),
            }
        }));
    }

    fn write_origin(&mut self, event: usize, thread: &Thread, origin: &Origin) -> io::Result<()> {
        let Layout { fields, with_stack, .. } = &self.layouts[event];
        let out = &mut self.out;
        if fields.has(Field::Comm) {
            let width = if *with_stack && fields.has(Field::Ip) { 0 } else { 16 };
            write!(out, "{:>width$} ", printable(&command_name(thread)))?;
        }
        match (fields.has(Field::Pid), fields.has(Field::Tid)) {
            (true, true) => write!(out, "{:7}/{:<7} ", thread.pid, thread.tid)?,
            (true, false) => write!(out, "{:7} ", thread.pid)?,
            (false, true) => write!(out, "{:7} ", thread.tid)?,
            (false, false) => {}
        }
        if let Some(cpu) = origin.cpu.filter(|_| fields.has(Field::Cpu)) {
            write!(out, "[{cpu:03}] ")?;
        }
        let time = self.epoch.map_or(0, |epoch| origin.time.saturating_sub(epoch));
        let (seconds, nanoseconds) = (time / 1_000_000_000, time % 1_000_000_000);
        match fields.has(Field::Time) {
            true if self.args.ns => write!(out, "{seconds:5}.{nanoseconds:09}: "),
            true => write!(out, "{seconds:5}.{:06}: ", nanoseconds / 1000),
            false => Ok(()),
        }
    }

    fn write_sample(&mut self, recording: &Recording, sample: &LoadedSample) -> io::Result<()> {
        let catalog = &recording.catalog;
        let recorded = sample.recorded;
        self.epoch.get_or_insert(recorded.origin.time);
        self.write_origin(sample.event, &catalog[sample.thread], &recorded.origin)?;
        let Layout { fields, with_stack, name, texts } = &mut self.layouts[sample.event];
        let out = &mut self.out;
        if fields.has(Field::Period) {
            write!(out, "{:10} ", sample.period)?;
        }
        if fields.has(Field::Event) {
            out.write_all(name.as_bytes())?;
        }
        if fields.has(Field::Trace) {
            for (index, (name, value)) in recording.fields(sample).iter().enumerate() {
                write!(
                    out,
                    "{}{}={}",
                    if index == 0 { "" } else { " " },
                    printable(name),
                    printable(value)
                )?;
            }
        }
        for (field, value) in
            [(Field::Address, recorded.address), (Field::DataSource, recorded.data_source)]
        {
            if fields.has(field) {
                write!(out, "{value:16x} ")?;
            }
        }
        if fields.has(Field::Weight) {
            write!(out, "{:16} ", recorded.weight as u32)?;
        }
        let mut stack = catalog.walk(sample.stack).take(self.args.max_stack.unwrap_or(usize::MAX));
        if fields.has(Field::Ip) && *with_stack {
            out.write_all(b"\n")?;
            stack.try_for_each(|location| {
                out.write_all(texts.in_stack(catalog, location).as_bytes())
            })?;
        } else if let Some(top) = stack.next().filter(|_| fields.has(Field::Ip)) {
            write!(out, " {:16x}{}", recorded.ip, texts.alone(catalog, top))?;
        }
        write_hardware_fields(*fields, recording, sample, out)?;
        out.write_all(b"\n")
    }

    fn shows(&self, record: &Record) -> bool {
        match record {
            Record::Comm(_) | Record::Fork(_) | Record::Exit(_) => self.args.show_task_events,
            Record::Mmap(_) => self.args.show_mmap_events,
            Record::Switch(_) => self.args.show_switch_events,
            Record::Lost { .. } | Record::LostSamples(_) => self.args.show_lost_events,
            _ => false,
        }
    }
}

fn write_hardware_fields(
    fields: Fields,
    recording: &Recording,
    sample: &LoadedSample,
    out: &mut Output,
) -> io::Result<()> {
    let guess = |mispredicted| match mispredicted {
        Some(true) => 'M',
        Some(false) => 'P',
        None => '-',
    };
    if fields.has(Field::Branches) {
        for branch in sample.recorded.branches.iter() {
            write!(
                out,
                " {:#x}/{:#x}/{}/-/-/{} ",
                branch.from,
                branch.to,
                guess(branch.mispredicted),
                branch.cycles
            )?;
        }
    } else if fields.has(Field::BranchSymbols) {
        let name = |id: LocationId| {
            let location = &recording.catalog[id];
            frames::symbol(&recording.catalog, location, &location.visible_frames(false)[0], true)
        };
        for branch in sample.branches {
            write!(
                out,
                " {}/{}/{}/-/-/{} ",
                name(branch.from),
                name(branch.to),
                guess(branch.mispredicted),
                branch.cycles
            )?;
        }
    }
    let registers = [
        sample.recorded.user_registers.filter(|_| fields.has(Field::UserRegisters)),
        sample.recorded.interrupt_registers.filter(|_| fields.has(Field::InterruptRegisters)),
    ];
    for registers in registers.iter().flatten() {
        write_registers(registers, recording.metadata.arch.as_deref(), out)?;
    }
    if fields.has(Field::PhysicalAddress) {
        write!(out, " {:16x}", sample.recorded.physical_address)?;
    }
    Ok(())
}

fn write_registers(registers: &Registers, arch: Option<&str>, out: &mut Output) -> io::Result<()> {
    write!(out, " ABI:{} ", registers.abi)?;
    for (number, value) in
        (0..u64::BITS).filter_map(|number| Some((number, registers.get(number)?)))
    {
        write!(out, "{:>5}:{value:#x} ", perf_register_name(arch, number))?;
    }
    Ok(())
}

impl Sink for Printer<'_> {
    fn needs_names(&self) -> bool {
        true
    }

    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        self.learn_events(recording);
        if self.result.is_ok() {
            self.result = self.write_sample(recording, sample);
        }
        if self.result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn record(
        &mut self,
        recording: &Recording,
        origin: &Origin,
        thread: Option<ThreadId>,
        record: &Record,
    ) {
        if self.result.is_err() || !self.shows(record) {
            return;
        }
        let unnamed = Thread { pid: origin.pid, tid: origin.tid, comm: None };
        let thread = thread.map_or(&unnamed, |id| &recording.catalog[id]);
        if self.filters.allows_thread(thread) && self.filters.allows_origin(origin, recording) {
            self.learn_events(recording);
            let text = record_text::describe(record);
            self.result = self
                .write_origin(0, thread, origin)
                .and_then(|()| writeln!(self.out, "PERF_RECORD_{}", printable(&text)));
        }
    }
}
