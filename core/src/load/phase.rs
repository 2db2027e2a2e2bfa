//! Which phase a supervised profiler was in.

use serde::{Deserialize, Serialize};

use super::Recording;
use crate::perfdata::{Note, NoteBody};

/// The note that a supervisor adds to its recording of a profiler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PhaseSpans {
    /// The phases.
    pub names: Vec<String>,
    /// Those of one thread do not overlap: a nested phase interrupts the one around it.
    pub spans: Vec<PhaseSpan>,
    /// The index of the phase that covers all other time, if there is one.
    pub otherwise: Option<usize>,
}

/// A stretch of time that a thread spent in one phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PhaseSpan {
    /// The thread.
    pub tid: i32,
    /// Its first nanosecond, on the samples' clock.
    pub start: u64,
    /// The nanosecond after its last.
    pub end: u64,
    /// An index into [`PhaseSpans::names`].
    pub phase: usize,
}

impl PhaseSpans {
    /// The time for which any thread was in the phase that has this index.
    #[doc(hidden)]
    pub fn wall_time(&self, phase: usize) -> u64 {
        let spans = self.spans.iter().filter(|span| span.phase == phase);
        let mut spans: Vec<_> = spans.map(|span| (span.start, span.end)).collect();
        spans.sort_unstable();
        let mut reached = 0;
        let gains = spans.into_iter().map(|(start, end)| {
            let gain = end.saturating_sub(start.max(reached));
            reached = reached.max(end);
            gain
        });
        gains.sum()
    }
}

impl NoteBody for PhaseSpans {
    const KIND: &'static str = "phases";
}

/// The note, with its spans in order.
#[derive(Debug, Default)]
pub(super) struct Phases(PhaseSpans);

impl Phases {
    pub fn learn(&mut self, note: &Note) {
        if let Some(phases) = note.get() {
            self.0 = phases;
            self.0.spans.sort_unstable();
        }
    }

    fn at(&self, tid: i32, time: u64) -> Option<&str> {
        let PhaseSpans { names, spans, otherwise } = &self.0;
        let begun = &spans[..spans.partition_point(|span| (span.tid, span.start) <= (tid, time))];
        let span = begun.last().filter(|span| span.tid == tid && time < span.end);
        Some(names.get(span.map(|span| span.phase).or(*otherwise)?)?)
    }
}

impl Recording {
    /// The innermost phase that thread `tid` was in at `time`.
    pub fn phase_at(&self, tid: i32, time: u64) -> Option<&str> {
        self.phases.at(tid, time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_span_of_a_thread_and_a_time() {
        let spans = [(2, 0, 50, 1), (1, 20, 30, 1), (1, 10, 20, 0), (3, 0, 50, 7)]
            .map(|(tid, start, end, phase)| PhaseSpan { tid, start, end, phase });
        let names = vec!["outer".into(), "inner".into()];
        let mut phases = Phases::default();
        phases.learn(&Note::new(&PhaseSpans { names, spans: spans.into(), otherwise: None }));
        let found = [9, 10, 19, 20, 29, 30].map(|time| phases.at(1, time).unwrap_or("-"));
        assert_eq!(found, ["-", "outer", "outer", "inner", "inner", "-"]);
        assert_eq!([2, 3, 4].map(|tid| phases.at(tid, 15)), [Some("inner"), None, None]);
    }

    #[test]
    fn threads_side_by_side_count_once() {
        let spans =
            [(1, 10, 20, 0), (2, 15, 30, 0), (3, 16, 18, 0), (1, 31, 39, 1), (1, 40, 41, 0)]
                .map(|(tid, start, end, phase)| PhaseSpan { tid, start, end, phase });
        let phases = PhaseSpans { names: Vec::new(), spans: spans.into(), otherwise: None };
        assert_eq!(phases.wall_time(0), 21);
    }
}
