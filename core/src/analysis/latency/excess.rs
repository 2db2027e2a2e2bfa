//! Where slow calls spend more time than typical ones.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use hashbrown::HashMap;

use super::Call;
use crate::analysis::waits::Spot;
use crate::event::{EventKind, WaitKind};
use crate::load::{FunctionId, LoadedSample, Recording, Sink};
use crate::schedule::{Spans, State};

/// The time of one function or wait in an average call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excess {
    /// `None` for preempted time, and for other time that has no stack.
    pub function: Option<FunctionId>,
    /// The state of the thread.
    pub state: State,
    /// What it waited for, if it was blocked.
    pub wait: Option<WaitKind>,
    /// In a slow call.
    pub slow_ns: u64,
    /// In a typical one.
    pub typical_ns: u64,
}

struct Spent {
    tid: i32,
    end: u64,
    length: u64,
    spot: Spot,
    wait: Option<WaitKind>,
}

/// The sink that keeps the samples of `wall-clock` until it is known which calls were slow.
#[derive(Default)]
pub struct ExcessBuilder(Vec<Spent>);

impl Sink for ExcessBuilder {
    fn needs_waits(&self) -> bool {
        true
    }

    fn sample(&mut self, recording: &Recording, sample: &LoadedSample) -> ControlFlow<()> {
        if recording.metadata.events[sample.event].description().kind() == EventKind::Wall
            && let Some(activity) = recording.activity_of(sample)
            && activity.has_stack
            && activity.state != State::Preempted
            && let Some((spot, wait)) = Spot::of(recording, sample)
        {
            let Self(spent) = self;
            let origin = &sample.recorded.origin;
            spent.push(Spent {
                tid: origin.tid,
                end: origin.time,
                length: sample.period,
                spot,
                wait,
            });
        }
        ControlFlow::Continue(())
    }
}

impl ExcessBuilder {
    /// Compares two sets of calls. The largest difference comes first.
    pub fn finish(&self, recording: &Recording, slow: &[Call], typical: &[Call]) -> Vec<Excess> {
        let mut means = HashMap::<_, [u64; 2]>::new();
        for (side, calls) in [slow, typical].map(outermost).into_iter().enumerate() {
            for (key, total) in self.totals(recording, &calls) {
                means.entry(key).or_default()[side] = total / calls.len().max(1) as u64;
            }
        }
        let mut rows: Vec<_> = (means.into_iter())
            .filter(|(_, means)| *means != [0, 0])
            .map(|((function, state, wait), [slow_ns, typical_ns])| Excess {
                function,
                state,
                wait,
                slow_ns,
                typical_ns,
            })
            .collect();
        rows.sort_by_key(|row| {
            let difference = i128::from(row.slow_ns) - i128::from(row.typical_ns);
            (Reverse(difference), row.function, row.wait, row.state as u8)
        });
        rows
    }

    fn totals(
        &self,
        recording: &Recording,
        calls: &[&Call],
    ) -> HashMap<(Option<FunctionId>, State, Option<WaitKind>), u64> {
        let mut by_thread = HashMap::<i32, Vec<_>>::new();
        for call in calls {
            by_thread.entry(call.tid).or_default().push((call.start, call.start + call.duration));
        }
        let by_thread: HashMap<_, Spans> =
            by_thread.into_iter().map(|(tid, spans)| (tid, spans.into_iter().collect())).collect();
        let mut totals = HashMap::new();
        let mut seen_running = 0_u64;
        let mut seen_blocked = 0_u64;
        let mut add = |key, time: u64| {
            let total: &mut u64 = totals.entry(key).or_default();
            *total = total.saturating_add(time);
        };
        for &Spent { tid, end, length, spot, wait } in &self.0 {
            let Some(spans) = by_thread.get(&tid) else { continue };
            let function = Some(spot.function(recording));
            if wait.is_some() {
                let parts = spans.within(end.saturating_sub(length), end);
                let time = parts.map(|(start, end)| end - start).sum();
                seen_blocked = seen_blocked.saturating_add(time);
                add((function, State::Blocked, wait), time);
            } else if spans.contains(end) {
                // Calls may be far shorter than a period, so a sample is in one or is not.
                add((function, State::Running, None), length);
                seen_running = seen_running.saturating_add(length);
            }
        }
        let sum = |state: usize| {
            let times = calls.iter().filter_map(|call| Some(call.times?[state]));
            times.fold(0, u64::saturating_add)
        };
        add((None, State::Running, None), sum(0).saturating_sub(seen_running));
        add((None, State::Preempted, None), sum(1));
        add((None, State::Blocked, None), sum(2).saturating_sub(seen_blocked));
        totals
    }
}

/// The time of a recursive call is part of its caller's, and must count once.
fn outermost(calls: &[Call]) -> Vec<&Call> {
    let mut calls: Vec<_> = calls.iter().collect();
    calls.sort_unstable_by_key(|call| (call.tid, call.start, Reverse(call.duration)));
    calls.dedup_by(|later, outer| {
        later.tid == outer.tid && later.start + later.duration <= outer.start + outer.duration
    });
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_within_calls_of_the_same_thread_are_left_out() {
        let calls = [(1, 12, 3), (1, 10, 20), (2, 12, 3), (1, 20, 10), (1, 30, 5)].map(
            |(tid, start, duration)| Call { tid, start, duration, times: None, arguments: vec![] },
        );
        let kept: Vec<_> = outermost(&calls).iter().map(|call| (call.tid, call.start)).collect();
        assert_eq!(kept, [(1, 10), (1, 30), (2, 12)]);
    }
}
