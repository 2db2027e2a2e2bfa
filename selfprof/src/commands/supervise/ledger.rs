//! From a process's journal to the time that each of its phases took.

use std::collections::BTreeMap;

use selfprof_core::load::{PhaseSpan, PhaseSpans};

use super::outcome::{Drain, Once};
use super::process::Ended;
use super::ring;
use super::watch::Stage;
use crate::phases::{Entry, EntryKind, Fields};

/// The phases that no span can cover: the main thread's time before its first and after its last.
const START: &str = "start";
const EXIT: &str = "exit";

/// Whether `phase` is the one in which idle threads sleep.
pub fn is_waiting(phase: &str) -> bool {
    phase.ends_with(".wait")
}

/// What `phase` is paid once for, if it does not grow with the recording.
pub fn once(phase: &str) -> Option<Once> {
    match phase.split_once('.')? {
        (_, "fill_cache") => Some(Once::Binary),
        (
            "record",
            START | "setup" | "describe" | "probes" | "tables" | "cache" | "finish" | EXIT,
        ) => Some(Once::Recording),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub bookkeeping_ns: u64,
    pub cpu_ns: u64,
    pub page_faults: u64,
    pub bytes: u64,
    pub records: u64,
}

/// A span that names the binary that it worked on, with all that is nested in it.
#[derive(Debug)]
pub struct BinaryWork {
    pub binary: String,
    pub span: PhaseSpan,
    pub cpu_ns: u64,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub spans: PhaseSpans,
    /// One for each of the spans' names.
    pub totals: Vec<Totals>,
    pub drains: Vec<Drain>,
    pub binaries: Vec<BinaryWork>,
    /// Whether the process reached the end of `main`; `None` without a journal.
    pub finished: Option<bool>,
    /// The phases that it was in if it did not.
    pub unfinished: Vec<String>,
    pub peak_rss_bytes: u64,
    pub bookkeeping_ns: u64,
}

/// A thread's counters at one moment.
#[derive(Clone, Copy, Default)]
struct Mark {
    time: u64,
    cpu_ns: u64,
    faults: u64,
}

#[derive(Default)]
struct Thread {
    last: Option<Mark>,
    /// The phases that it is in, with their beginnings, innermost last.
    open: Vec<(usize, Mark)>,
}

impl Ledger {
    pub fn of_one_phase(stage: Stage, ended: &Ended) -> Self {
        let (start, end) = (ended.exit.started, ended.time);
        let spans = vec![PhaseSpan { tid: ended.pid, start, end, phase: 0 }];
        let Ended { cpu_ns, page_faults, .. } = *ended;
        Self {
            spans: PhaseSpans { names: vec![stage.name().into()], spans, otherwise: Some(0) },
            totals: vec![Totals { cpu_ns, page_faults, ..Totals::default() }],
            ..Self::default()
        }
    }

    pub fn from_journal(stage: Stage, entries: Vec<Entry>, ended: &Ended) -> Self {
        let mut ledger = Self { finished: Some(false), ..Self::default() };
        let mut threads = BTreeMap::<i32, Thread>::new();
        for Entry { tid, time, cpu_ns, faults, bookkeeping_ns, what } in entries {
            ledger.bookkeeping_ns += bookkeeping_ns;
            let thread = threads.entry(tid).or_default();
            let mark = Mark { time, cpu_ns, faults };
            if let EntryKind::Drain(fields, cpu) = &what {
                let began = thread.open.last().map_or(time, |(_, began)| began.time);
                ledger.drains.extend(ring::drain(fields, began, tid, *cpu));
                if let Some((phase, _)) = thread.open.last() {
                    ledger.totals[*phase].bookkeeping_ns += bookkeeping_ns;
                }
                continue;
            }
            let current = match (thread.open.last(), thread.last, &what) {
                (Some((phase, _)), ..) => Some(*phase),
                (None, None, _) if tid == ended.pid => Some(ledger.phase(stage, START)),
                (None, _, EntryKind::End { .. }) => Some(ledger.phase(stage, EXIT)),
                _ => None,
            };
            let since = thread.last.replace(mark);
            if let Some(phase) = current {
                let birth = Mark { time: ended.exit.started, ..Mark::default() };
                ledger.charge(phase, tid, since.unwrap_or(birth), mark);
                ledger.totals[phase].bookkeeping_ns += bookkeeping_ns;
            }
            match what {
                // Code that both processes run is named for one of them.
                EntryKind::Enter(name) => {
                    let name = name.split_once('.').map_or(&*name, |(_, name)| name);
                    let phase = ledger.phase(stage, name);
                    // Between phases, the journal's cost goes to the one that causes it.
                    if current.is_none() {
                        let between = cpu_ns.saturating_sub(since.unwrap_or_default().cpu_ns);
                        ledger.totals[phase].cpu_ns += bookkeeping_ns.min(between);
                        ledger.totals[phase].bookkeeping_ns += bookkeeping_ns.min(between);
                    }
                    thread.open.push((phase, mark));
                }
                EntryKind::Leave(fields) => {
                    if let Some((phase, began)) = thread.open.pop() {
                        ledger.leave(phase, tid, began, mark, &fields);
                    }
                }
                EntryKind::End { cpu_ns, faults, peak_rss_bytes } => {
                    let death =
                        Mark { time: ended.time, cpu_ns: ended.cpu_ns, faults: ended.page_faults };
                    let phase = ledger.phase(stage, EXIT);
                    ledger.charge(phase, tid, Mark { time, cpu_ns, faults }, death);
                    ledger.peak_rss_bytes = peak_rss_bytes;
                    ledger.finished = Some(true);
                    // What other threads do from here on is in the process's clock already.
                    return ledger;
                }
                EntryKind::Drain(..) => {}
            }
        }
        for (tid, thread) in threads {
            if let Some(((phase, _), last)) = thread.open.last().zip(thread.last) {
                ledger.charge(*phase, tid, last, Mark { time: ended.time, ..last });
                let name = &ledger.spans.names[*phase];
                if !is_waiting(name) && !ledger.unfinished.contains(name) {
                    ledger.unfinished.push(name.clone());
                }
            }
        }
        ledger
    }

    fn phase(&mut self, stage: Stage, name: &str) -> usize {
        let name = format!("{}.{name}", stage.name());
        self.spans.names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.spans.names.push(name);
            self.totals.push(Totals::default());
            self.totals.len() - 1
        })
    }

    fn charge(&mut self, phase: usize, tid: i32, from: Mark, to: Mark) {
        self.totals[phase].cpu_ns += to.cpu_ns.saturating_sub(from.cpu_ns);
        self.totals[phase].page_faults += to.faults.saturating_sub(from.faults);
        if from.time < to.time {
            self.spans.spans.push(PhaseSpan { tid, start: from.time, end: to.time, phase });
        }
    }

    fn leave(&mut self, phase: usize, tid: i32, began: Mark, now: Mark, fields: &Fields) {
        self.totals[phase].bytes += fields.number("bytes").unwrap_or(0);
        self.totals[phase].records += fields.number("records").unwrap_or(0);
        self.binaries.extend(fields.text("binary").map(|binary| BinaryWork {
            binary: binary.into(),
            span: PhaseSpan { tid, start: began.time, end: now.time, phase },
            cpu_ns: now.cpu_ns.saturating_sub(began.cpu_ns),
        }));
    }
}
