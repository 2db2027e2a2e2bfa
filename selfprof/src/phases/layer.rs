//! Writes spans and drains to the journal.

use std::cell::Cell;
use std::fmt::Debug;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use nix::sys::resource::{UsageWho, getrusage};
use nix::unistd::{getpid, gettid};
use selfprof_core::sys::{now, peak_rss_bytes, process_cpu_time, thread_cpu_time};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Metadata};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use super::{Entry, EntryKind, Fields};

thread_local! {
    /// The CPU time that this thread has spent on the journal, and not yet reported.
    static UNREPORTED_NS: Cell<u64> = const { Cell::new(0) };
    /// This thread's CPU time when it was about to make a span or an event.
    static ASKED_AT: Cell<u64> = const { Cell::new(0) };
}

/// The supervised process's end of the journal.
pub struct JournalWriter(pub File);

impl JournalWriter {
    fn write(&self, what: EntryKind) {
        let asked_at = thread_cpu_time();
        let (cpu_ns, time) = at_one_moment(asked_at, thread_cpu_time, now);
        let faults = faults(UsageWho::RUSAGE_THREAD);
        let bookkeeping_ns = UNREPORTED_NS.take();
        let entry = Entry { tid: gettid().as_raw(), time, cpu_ns, faults, bookkeeping_ns, what };
        let mut line = serde_json::to_vec(&entry).expect("entries are plain data");
        line.push(b'\n');
        // The profiler's own work matters more; the supervisor sees what is missing.
        let _ = (&self.0).write_all(&line);
        count_bookkeeping_since(asked_at);
    }

    pub fn write_end(&self) {
        self.write(EntryKind::End {
            peak_rss_bytes: peak_rss_bytes(getpid().as_raw()).unwrap_or(0),
            faults: faults(UsageWho::RUSAGE_SELF),
            cpu_ns: process_cpu_time(),
        });
    }
}

/// The CPU clock, which last read `cpu_ns`, and the wall clock. If an interrupt or a hypervisor takes
/// the CPU between the two readings, one phase would get that while as CPU time, and the one before
/// it as wall time. So then they are read again.
fn at_one_moment(
    mut cpu_ns: u64,
    mut cpu: impl FnMut() -> u64,
    mut wall: impl FnMut() -> u64,
) -> (u64, u64) {
    const MOMENT_NS: u64 = 200_000;
    let mut time = wall();
    for _ in 0..3 {
        let before = std::mem::replace(&mut cpu_ns, cpu());
        if cpu_ns.saturating_sub(before) < MOMENT_NS {
            break;
        }
        time = wall();
    }
    (cpu_ns, time)
}

fn count_bookkeeping_since(cpu_ns: u64) {
    UNREPORTED_NS.set(UNREPORTED_NS.get() + thread_cpu_time().saturating_sub(cpu_ns));
}

fn faults(who: UsageWho) -> u64 {
    getrusage(who).map_or(0, |usage| (usage.minor_page_faults() + usage.major_page_faults()) as u64)
}

pub struct JournalLayer(pub Arc<JournalWriter>);

impl<S: tracing::Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JournalLayer {
    /// Being asked each time shows when the making of a span begins.
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        ASKED_AT.set(thread_cpu_time());
        match metadata.is_span() {
            true => matches!(metadata.name().split_once('.'), Some(("record" | "report", _))),
            false => metadata.target() == "ring",
        }
    }

    fn on_new_span(&self, values: &Attributes, id: &Id, context: Context<S>) {
        let mut fields = Fields::default();
        values.record(&mut fields);
        context.span(id).inspect(|span| span.extensions_mut().insert(fields));
        count_bookkeeping_since(ASKED_AT.get());
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<S>) {
        context.span(id).inspect(|span| self.0.write(EntryKind::Enter(span.name().into())));
    }

    fn on_exit(&self, id: &Id, context: Context<S>) {
        if let Some(span) = context.span(id) {
            // Taken, so that a span that is entered twice counts its bytes once.
            let fields = span.extensions_mut().get_mut::<Fields>().map(std::mem::take);
            self.0.write(EntryKind::Leave(fields.unwrap_or_default()));
        }
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        self.0
            .write(EntryKind::Drain(fields, nix::sched::sched_getcpu().ok().map(|cpu| cpu as u32)));
    }
}

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    #[test]
    fn a_stall_between_the_two_clocks_falls_on_one_side_of_both() {
        for stalled_reading in 0..2 {
            let time = Cell::new(0);
            let readings = Cell::new(0);
            let read = || {
                let is_stalled = readings.replace(readings.get() + 1) == stalled_reading;
                time.set(time.get() + if is_stalled { 57_000_000 } else { 1000 });
                time.get()
            };
            let (cpu_ns, wall_ns) = super::at_one_moment(0, read, read);
            assert!(cpu_ns.abs_diff(wall_ns) <= 1000, "{cpu_ns} and {wall_ns}");
        }
    }
}
