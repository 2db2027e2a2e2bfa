//! The part of `report --latency` that says why slow calls were slow.

use std::io::{self, Write};

use selfprof_core::analysis::latency::{Call, Excess, ExcessBuilder, SlowerThan};
use selfprof_core::analysis::threads::State;
use selfprof_core::load::Recording;
use serde_json::{Map, Value, json};

use crate::output::{self, Align, Output, Table, count, duration};

const CAUSES_SHOWN: usize = 6;

pub struct SlowCalls<'a> {
    recording: &'a Recording,
    /// Those to list.
    slowest: &'a [Call],
    slow: &'a [Call],
    typical: &'a [Call],
    excess: Vec<Excess>,
}

impl<'a> SlowCalls<'a> {
    /// `calls` stand slowest first. Typical are the fastest three quarters, unless they are slow.
    pub fn new(
        recording: &'a Recording,
        calls: &'a [Call],
        samples: &ExcessBuilder,
        slower_than: Option<SlowerThan>,
        listed: usize,
    ) -> Self {
        let slow = &calls[..slower_than.unwrap_or(SlowerThan::Percentile(99.0)).count_among(calls)];
        let typical = &calls[slow.len().max(calls.len() / 4)..];
        let candidates = if slower_than.is_some() { slow } else { calls };
        let slowest = &candidates[..listed.min(candidates.len())];
        let excess =
            if slow.is_empty() { Vec::new() } else { samples.finish(recording, slow, typical) };
        Self { recording, slowest, slow, typical, excess }
    }

    pub fn json(&self) -> Map<String, Value> {
        let call = |call: &Call| {
            let [running, preempted, blocked] =
                [0, 1, 2].map(|state| call.times.map(|all| all[state]));
            let arguments = call.arguments.iter().map(|(name, value)| (name.clone(), json!(value)));
            json!({
                "tid": call.tid, "start_ns": call.start, "duration_ns": call.duration,
                "running_ns": running, "preempted_ns": preempted, "blocked_ns": blocked,
                "arguments": Map::from_iter(arguments),
            })
        };
        let cause = |row: &Excess| {
            json!({
                "symbol": self.name(row), "state": row.state, "wait": row.wait,
                "slow_ns": row.slow_ns, "typical_ns": row.typical_ns,
            })
        };
        output::object(json!({
            "slow_calls": self.slow.len(), "typical_calls": self.typical.len(),
            "slowest": Value::from_iter(self.slowest.iter().map(call)),
            "excess": Value::from_iter(self.excess.iter().map(cause)),
        }))
    }

    pub fn write_text(&self, out: &mut Output) -> io::Result<()> {
        if self.slow.is_empty() {
            return writeln!(out, "No call was so slow.\n");
        }
        self.calls_table().write_text(out)?;
        let gain = |row: &Excess| row.slow_ns.saturating_sub(row.typical_ns);
        let least = self.excess.first().map_or(0, gain) / 100;
        let causes: Vec<_> =
            self.excess.iter().take(CAUSES_SHOWN).filter(|row| gain(row) > least).collect();
        if !causes.is_empty() {
            let slow = match self.slow.len() {
                1 => "the slowest call spends".into(),
                many => format!("the {} slowest calls spend", count(many as u64)),
            };
            let figures: &[_] = if self.typical.is_empty() {
                writeln!(
                    out,
                    "\nNo call is left to compare with. Where {slow} time, for each call:"
                )?;
                &["time"]
            } else {
                writeln!(out, "\nWhere {slow} more than a typical one, for each call:")?;
                &["more", "slow", "typical"]
            };
            let words = ["state", "function"].map(|name| (name, Align::Left));
            let mut table =
                Table::new(figures.iter().map(|name| (*name, Align::Right)).chain(words));
            for row in causes {
                let state = row.wait.map_or(row.state.name(), |kind| kind.name());
                let words = [state, self.name(row)].map(String::from);
                let times = [gain(row), row.slow_ns, row.typical_ns].map(duration);
                table.push(times.into_iter().take(figures.len()).chain(words));
            }
            table.write_text(out)?;
        }
        writeln!(out)
    }

    fn calls_table(&self) -> Table {
        let has_arguments = self.slowest.iter().any(|call| !call.arguments.is_empty());
        let figures = ["slowest", "running", "preempted", "blocked", "tid", "began at"];
        let figures = figures.map(|name| (name, Align::Right)).into_iter();
        let mut table =
            Table::new(figures.chain(has_arguments.then_some(("arguments", Align::Left))));
        for call in self.slowest {
            let times = call.times.map_or(["?"; 3].map(String::from), |times| times.map(duration));
            let start =
                format!("{}.{:06}", call.start / 1_000_000_000, call.start / 1000 % 1_000_000);
            let arguments = call.arguments.iter().map(|(name, value)| format!("{name}={value}"));
            let rest = [call.tid.to_string(), start, arguments.collect::<Vec<_>>().join(" ")];
            table.push([duration(call.duration)].into_iter().chain(times).chain(rest));
        }
        table
    }

    fn name(&self, row: &Excess) -> &'a str {
        match (row.function, row.state) {
            (Some(function), _) => &self.recording.catalog[function].name,
            (None, State::Preempted) => "[preempted]",
            (None, State::Running) => "[running, not sampled]",
            (None, _) => "[blocked, not sampled]",
        }
    }
}
