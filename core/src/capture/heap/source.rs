//! The heap's events, and the life of the thread that reads them.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use super::PreparedHeap;
use super::monitor::ProcessMonitor;
use super::protocol::{Field, State};
use super::reader::{Question, Reader};
use super::translate::{Describes, LARGEST_COPY, Translator};
use crate::arch::SAMPLED_REGISTERS;
use crate::binary::Binaries;
use crate::capture::pipeline::{Inlet, join, spawn};
use crate::capture::plan::{Planned, Role, on_common_clock};
use crate::capture::source::{Events, Source, SourceTotals};
use crate::capture::{Error, EventSpec, Options, Stacks, Target};
use crate::event::{AttrFlags, HeapEvent, SampleType};
use crate::sys::now;

pub(in crate::capture) struct HeapSource {
    events: Events,
    heap: PreparedHeap,
    binaries: Arc<Binaries>,
    describes: Describes,
    monitor: Option<ProcessMonitor>,
    /// It ends once nothing can ask it any more.
    thread: Option<(Sender<Question>, JoinHandle<SourceTotals>)>,
}

impl HeapSource {
    /// `launched` is the workload's process, if the recorder started it.
    pub fn new(
        heap: PreparedHeap,
        options: &Options,
        launched: Option<i32>,
        by_ptrace: bool,
        binaries: &Arc<Binaries>,
    ) -> Result<Self, Error> {
        let root = match &options.target {
            Target::Processes(pids) => pids.first().copied(),
            _ => launched,
        };
        let root = root.ok_or(Error::Gone)?;
        let describes = match (options.asks_for_samples(), by_ptrace) {
            (false, _) => Describes::Everything,
            (true, true) => Describes::Mappings,
            (true, false) => Describes::Nothing,
        };
        let mut planned = HeapEvent::ALL.map(|event| plan(event, heap.interval, options.stacks));
        if describes == Describes::Everything {
            use AttrFlags as F;
            planned[0].spec.attr.flags |= F::MMAP | F::MMAP2 | F::COMM | F::COMM_EXEC | F::TASK;
        }
        heap.memory.set(Field::StackBytes, planned[0].spec.attr.sample_stack_user.into());
        heap.memory.set(Field::WantsMappings, (describes >= Describes::Mappings).into());
        heap.memory.set(Field::OnlyPid, if options.threads_only { root as u64 } else { 0 });
        Ok(Self {
            events: Events { planned: planned.into(), ..Events::default() },
            monitor: Some(ProcessMonitor::new(root, &heap, options)),
            heap,
            binaries: binaries.clone(),
            describes,
            thread: None,
        })
    }

    fn stop(&mut self) -> Option<SourceTotals> {
        self.heap.memory.set(Field::State, State::Closed as u64);
        let (questions, thread) = self.thread.take()?;
        drop(questions);
        Some(join(thread))
    }
}

/// Copies are as long as a record allows, since only the part of the stack that is in use is taken.
pub(super) fn plan(event: HeapEvent, interval: u64, stacks: Stacks) -> Planned {
    use SampleType as T;
    let mut attr = on_common_clock(event.attr(interval));
    attr.flags |= AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
    attr.sample_type |= T::IP | T::ADDR | T::WEIGHT;
    attr.sample_type.set(T::PERIOD, event != HeapEvent::Freed);
    let mut unwound = T::empty();
    if stacks != Stacks::None && event != HeapEvent::Freed {
        unwound = T::REGS_USER | T::STACK_USER;
        attr.sample_type |= unwound | T::CALLCHAIN;
        (attr.sample_regs_user, attr.sample_stack_user) = (SAMPLED_REGISTERS, LARGEST_COPY as u32);
    }
    let spec = EventSpec { attr, ..EventSpec::numbered(event.name(), attr.kind, attr.config) };
    Planned { spec, role: Role::Samples, unwound }
}

impl Source for HeapSource {
    fn events(&self) -> &Events {
        &self.events
    }

    fn inlets(&self) -> usize {
        1
    }

    fn feed(&mut self, mut inlets: Vec<Inlet>) -> Result<(), Error> {
        let (Some(inlet), Some(monitor)) = (inlets.pop(), self.monitor.take()) else {
            return Ok(());
        };
        let translator = Translator::new(self.heap.interval, self.describes);
        let memory = self.heap.memory.clone();
        let reader = Reader::new(memory, translator, monitor, inlet, self.binaries.clone());
        let (questions, asked) = channel();
        let thread = spawn("heap", move || reader.run(&asked));
        let thread = thread.map_err(Error::failed_to("start the recorder's threads"))?;
        self.thread = Some((questions, thread));
        Ok(())
    }

    fn enable(&mut self, chosen: &dyn Fn(Role) -> bool) -> Result<(), Error> {
        if chosen(Role::Samples) {
            self.heap.memory.set(Field::State, State::Sampling as u64);
        }
        Ok(())
    }

    fn time_of_living(&self) -> Option<u64> {
        let (question, answer) = channel();
        self.thread.as_ref()?.0.send(question).ok()?;
        answer.recv().ok()?
    }

    fn finish(mut self: Box<Self>) -> SourceTotals {
        SourceTotals { end: now(), ..self.stop().unwrap_or_default() }
    }
}

impl Drop for HeapSource {
    fn drop(&mut self) {
        self.stop();
    }
}
