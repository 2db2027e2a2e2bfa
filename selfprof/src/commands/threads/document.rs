//! `threads` as JSON and CSV. What the recording does not tell is null.

use selfprof_core::analysis::threads::{Pool, State, ThreadTimes, WakeUps, Waker};
use selfprof_core::load::FunctionId;
use selfprof_core::profile::Weight;
use serde_json::{Map, Value, json};

use super::View;
use crate::output::{Table, object, quality};

const FUNCTIONS_A_THREAD: usize = 10;

impl View<'_> {
    pub fn document(&self, warnings: &[String]) -> Value {
        let threads = self.threads;
        let rows = self.first_rows(usize::MAX).iter().map(|row| {
            let most = self.limit.unwrap_or(0).max(FUNCTIONS_A_THREAD);
            let functions = |all: Vec<_>| self.functions(&all[..all.len().min(most)]);
            let mut fields = self.fields(row);
            fields.insert("hottest".into(), functions(self.code.hottest(&row.members)));
            fields.insert("blocked_in".into(), functions(self.code.blocked_in(&row.members)));
            fields
        });
        let levels = threads.parallelism.levels.iter().enumerate();
        let levels = levels.map(|(running, time)| json!({ "running": running, "time_ns": time }));
        let parallelism = threads.has_switches.then(|| {
            json!({ "levels": levels.collect::<Value>(), "unknown_ns": threads.parallelism.unknown })
        });
        let kernel = self.code.kernel(&threads.threads.iter().collect::<Vec<_>>());
        let kernel = kernel.iter().map(|module| {
            json!({
                "dso": *self.profile.recording.catalog[module.module].name,
                "samples": module.weight.samples,
                "period": module.weight.period,
                "functions": self.functions(&module.functions),
            })
        });
        let wake_ups = threads.wake_ups.iter().map(|wake_ups| self.wake_ups(wake_ups));
        let charged = self.charged.map(|exit| {
            json!({ "user_ns": exit.user.as_nanos() as u64, "kernel_ns": exit.system.as_nanos() as u64 })
        });
        json!({
            "threads": rows.collect::<Value>(),
            "processes": self.process_list(),
            "elapsed_ns": threads.end - threads.start,
            "parallelism": parallelism,
            "kernel": threads.samples_kernel.then(|| kernel.collect::<Value>()),
            "wake_ups": threads.has_wake_ups.then(|| wake_ups.collect::<Value>()),
            "charged": charged,
            "quality": quality(&self.profile.recording),
            "warnings": warnings,
        })
    }

    pub fn spreadsheet(&self) -> Table {
        let nobody = ThreadTimes::default();
        let columns: Vec<_> = self.fields(&Pool::of(&nobody)).keys().cloned().collect();
        Table::of_records(&columns, self.first_rows(usize::MAX).iter().map(|row| self.fields(row)))
    }

    fn fields(&self, row: &Pool) -> Map<String, Value> {
        let threads = self.threads;
        let figures = &row.figures;
        let shared = |number: fn(&ThreadTimes) -> i32| {
            let first = number(row.members[0]);
            row.members.iter().all(|thread| number(thread) == first).then_some(first)
        };
        let from_switches = |figure: u64| threads.knows_states(figures).then_some(figure);
        let from_wake_ups = |figure: u64| threads.has_wake_ups.then_some(figure);
        let (user, kernel) = threads.user_and_kernel(figures);
        object(json!({
            "pid": shared(|thread| thread.pid).filter(|pid| *pid >= 0),
            "tid": shared(|thread| thread.tid),
            "comm": row.name,
            "count": row.members.len(),
            "start_ns": row.members.iter().map(|thread| thread.start).min(),
            "lifetime_ns": figures.times.total(),
            "running_ns": from_switches(figures.times[State::Running]),
            "preempted_ns": from_switches(figures.times[State::Preempted]),
            "blocked_ns": from_switches(figures.times[State::Blocked]),
            "unknown_ns": figures.times[State::Unknown],
            "samples": figures.user_samples + figures.kernel_samples,
            "estimated_user_ns": user,
            "estimated_kernel_ns": kernel,
            "voluntary_switches": from_switches(figures.voluntary_switches),
            "forced_switches": from_switches(figures.forced_switches),
            "migrations": threads.has_cpus.then_some(figures.migrations),
            "longest_wait_ns": figures.longest_wait.map(|wait| wait.length),
            "longest_wait_state": figures.longest_wait.map(|wait| wait.state),
            "wake_ups": from_wake_ups(figures.wake_ups.count),
            "wake_delay_ns": from_wake_ups(figures.wake_ups.total),
        }))
    }

    fn functions(&self, functions: &[(FunctionId, Weight)]) -> Value {
        let catalog = &self.profile.recording.catalog;
        let describe = |&(function, Weight { samples, period }): &(FunctionId, Weight)| {
            let (dso, symbol) = (&*catalog.module_of(function).name, &*catalog[function].name);
            json!({ "dso": dso, "symbol": symbol, "samples": samples, "period": period })
        };
        functions.iter().map(describe).collect()
    }

    fn wake_ups(&self, wake_ups: &WakeUps) -> Value {
        let woken = &self.threads.threads[wake_ups.woken];
        let waker = match &wake_ups.waker {
            Waker::Interrupt => json!({ "tid": null, "comm": "[interrupt]" }),
            Waker::Thread { tid, comm } => json!({ "tid": tid, "comm": comm }),
        };
        json!({
            "waker": waker,
            "woken": { "tid": woken.tid, "comm": woken.comm },
            "count": wake_ups.delays.count,
            "delay_ns": wake_ups.delays.total,
            "longest_delay_ns": wake_ups.delays.longest,
        })
    }
}
