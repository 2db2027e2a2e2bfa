//! Reduces records and samples to what they say about scheduling.

use crate::event::{
    Attr, AttrFlags, ByteOrder, CpuMode, EventKind, FieldFormat, Origin, Record, Sample,
    is_in_interrupt,
};
use crate::perfdata::Metadata;
use crate::process::ThreadId;

/// The bits of `prev_state` that say what a thread waits for. A higher one marks preemption.
const WAITING_STATES: u64 = 0xff;

/// Something that happened to a thread.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signal {
    pub time: u64,
    pub tid: i32,
    pub cpu: Option<u32>,
    pub id: Option<ThreadId>,
    pub what: What,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum What {
    Forked,
    Named,
    Executed,
    In,
    Out {
        preempted: bool,
    },
    Sampled {
        kernel: bool,
    },
    /// By a thread, or else by an interrupt.
    Woken(Option<ThreadId>),
    Exited,
    /// The records of the signal's CPU, or of any, were missing until now.
    GapEnds,
}

impl Signal {
    pub fn of_record(origin: &Origin, id: Option<ThreadId>, record: &Record) -> Option<Self> {
        let (tid, what) = match record {
            Record::Switch(switch) if switch.out => {
                (origin.tid, What::Out { preempted: switch.preempted })
            }
            Record::Switch(_) => (origin.tid, What::In),
            Record::Comm(comm) if comm.exec => (comm.tid, What::Executed),
            Record::Comm(comm) => (comm.tid, What::Named),
            Record::Fork(task) => (task.tid, What::Forked),
            Record::Exit(task) => (task.tid, What::Exited),
            _ => return None,
        };
        Some(Self { time: origin.time, tid, cpu: origin.cpu, id, what })
    }
}

/// What the samples of an event tell.
#[derive(Clone, Debug)]
enum Meaning {
    RunningTime,
    Switch { previous: FieldFormat, state: FieldFormat, next: FieldFormat },
    WakeUp { woken: FieldFormat },
}

/// What a recording's events tell.
#[derive(Default)]
pub(super) struct Meanings {
    by_event: Vec<Option<Meaning>>,
    pub has_switches: bool,
    pub switches_from_tracepoint: bool,
    pub has_wake_ups: bool,
    /// The first event that samples by time, with the running time between its samples.
    pub timer: Option<(Attr, u64)>,
}

impl Meanings {
    pub fn new(metadata: &Metadata) -> Self {
        let attrs = || metadata.events.iter().map(|event| &event.attr);
        let tracepoint = |attr| metadata.tracepoint(attr).filter(|format| format.system == "sched");
        let first_named = |name: &str| {
            attrs().position(|attr| tracepoint(attr).is_some_and(|format| format.name == name))
        };
        let has_records = attrs().any(|attr| attr.flags.contains(AttrFlags::CONTEXT_SWITCH));
        let switch = first_named("sched_switch").filter(|_| !has_records);
        let wake_up = first_named("sched_waking").or_else(|| first_named("sched_wakeup"));
        let described = |event: usize| metadata.events[event].description();
        let timer = attrs()
            .enumerate()
            .find_map(|(at, attr)| Some((at, *attr, described(at).time_per_sample()?)));
        // Each kind of core of a hybrid CPU has such an event of its own.
        let times_cycles = |event: usize| {
            described(event).kind() == EventKind::Cycles
                && described(event).time_per_sample().is_some()
        };
        let meaning = |(event, attr)| {
            let field = |name| tracepoint(attr)?.field(name).cloned();
            if Some(event) == switch {
                let previous = field("prev_pid")?;
                let state = field("prev_state")?;
                return Some(Meaning::Switch { previous, state, next: field("next_pid")? });
            }
            if Some(event) == wake_up {
                return Some(Meaning::WakeUp { woken: field("pid")? });
            }
            let (first, ..) = timer?;
            let is_timer = event == first || times_cycles(first) && times_cycles(event);
            is_timer.then_some(Meaning::RunningTime)
        };
        Self {
            by_event: attrs().enumerate().map(meaning).collect(),
            has_switches: has_records || switch.is_some(),
            switches_from_tracepoint: switch.is_some(),
            has_wake_ups: wake_up.is_some(),
            timer: timer.map(|(_, attr, period)| (attr, period)),
        }
    }

    pub fn event_count(&self) -> usize {
        self.by_event.len()
    }

    pub fn of_sample(
        &self,
        event: usize,
        thread: ThreadId,
        sample: &Sample,
        order: ByteOrder,
    ) -> [Option<Signal>; 2] {
        let Origin { time, tid, cpu, .. } = sample.origin;
        let number = |field: &FieldFormat| field.value(sample.raw, order)?.as_u64();
        let about = |field: &FieldFormat, what| {
            let subject = number(field)? as i32;
            Some(Signal { time, tid: subject, cpu, id: (subject == tid).then_some(thread), what })
        };
        let Some(Some(meaning)) = self.by_event.get(event) else { return [None, None] };
        match meaning {
            Meaning::RunningTime => {
                let what = What::Sampled { kernel: sample.mode == CpuMode::Kernel };
                [Some(Signal { time, tid, cpu, id: Some(thread), what }), None]
            }
            Meaning::Switch { previous, state, next } => {
                let preempted = number(state).is_some_and(|state| state & WAITING_STATES == 0);
                [about(previous, What::Out { preempted }), about(next, What::In)]
            }
            Meaning::WakeUp { woken } => {
                let waker = (tid > 0 && !is_in_interrupt(sample.raw)).then_some(thread);
                [about(woken, What::Woken(waker)), None]
            }
        }
    }
}
