//! The Trace Event JSON that Perfetto opens: thread states, samples, probes and phases on one timeline.

use std::io::{self, Write};
use std::ops::ControlFlow;

use hashbrown::HashMap;
use serde_json::{Map, Value, json};

use crate::analysis::threads::Threads;
use crate::event::EventKind;
use crate::load::{LoadedSample, PhaseSpans, Recording, Sink};

/// Slices of one track must nest, so a thread's phases get a track of their own, under a number
/// that no thread can have.
const PHASE_TRACKS: i64 = 1 << 22;

/// The sink that writes each sample as it comes.
pub struct TraceWriter<W> {
    out: W,
    started: bool,
    result: io::Result<()>,
}

impl<W: Write> TraceWriter<W> {
    /// Starts a trace.
    pub fn new(mut out: W) -> Self {
        let result = out.write_all(b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
        Self { out, started: false, result }
    }

    /// Adds what the threads did, and the phases of a supervised profiler.
    pub fn finish(mut self, recording: &Recording, threads: &Threads) -> io::Result<()> {
        let _phase = tracing::info_span!("report.export").entered();
        for thread in &threads.threads {
            let (pid, tid) = (thread.pid, thread.tid.into());
            self.name("thread_name", pid, tid, &thread.comm);
            if thread.pid == thread.tid {
                self.name("process_name", pid, tid, &thread.comm);
            }
            for interval in &thread.intervals {
                self.slice(
                    "state",
                    interval.state().name(),
                    (pid, tid),
                    interval.start,
                    interval.end,
                );
            }
        }
        let by_tid: HashMap<i32, _> =
            threads.threads.iter().map(|thread| (thread.tid, thread)).collect();
        for phases in recording.notes.iter().filter_map(|note| note.get::<PhaseSpans>()) {
            let mut named = hashbrown::HashSet::new();
            for span in &phases.spans {
                let Some((thread, name)) = by_tid.get(&span.tid).zip(phases.names.get(span.phase))
                else {
                    continue;
                };
                let track = PHASE_TRACKS + i64::from(span.tid);
                if named.insert(track) {
                    self.name("thread_name", thread.pid, track, &format!("{} phases", thread.comm));
                }
                self.slice("phase", name, (thread.pid, track), span.start, span.end);
            }
        }
        self.result?;
        writeln!(self.out, "\n],\"otherData\":{}}}", json!({"warnings": recording.warnings}))
    }

    fn name(&mut self, what: &str, pid: i32, tid: i64, name: &str) {
        self.put(&json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}));
    }

    fn slice(&mut self, category: &str, name: &str, (pid, tid): (i32, i64), start: u64, end: u64) {
        let (ts, dur) = (microseconds(start), microseconds(end.saturating_sub(start)));
        self.put(&json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur}));
    }

    fn put(&mut self, event: &Value) {
        let comma = if std::mem::replace(&mut self.started, true) { "," } else { "" };
        if self.result.is_ok() {
            self.result = write!(self.out, "{comma}\n{event}");
        }
    }
}

impl<W: Write> Sink for TraceWriter<W> {
    fn needs_names(&self) -> bool {
        true
    }

    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        let catalog = &recording.catalog;
        let origin = &sample.recorded.origin;
        let event = &recording.metadata.events[sample.event];
        let function =
            catalog.frames(sample.stack, false).next().map(|frame| &*catalog[frame.function].name);
        let mut args: Map<_, _> = recording
            .fields(sample)
            .into_iter()
            .map(|(name, value)| (name, value.into()))
            .collect();
        // A hit of a probe or a tracepoint goes by its event, and a sample by where it was taken.
        let is_hit = event.description().kind() == EventKind::Hits;
        let (category, name) =
            if is_hit { ("probe", Some(&*event.name)) } else { ("sample", function) };
        args.insert("sample".into(), json!({"event": event.name, "function": function, "period": sample.period, "cpu": origin.cpu}));
        self.put(&json!({
            "ph": "I", "s": "t", "cat": category, "name": name,
            "pid": origin.pid, "tid": origin.tid, "ts": microseconds(origin.time), "args": args,
        }));
        if self.result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}
