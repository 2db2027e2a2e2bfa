//! The table of an event that has waits: each at the user's own function, and idle threads apart.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use selfprof_core::analysis::threads::State;
use selfprof_core::analysis::waits::{TimeRow, TimeTable};
use selfprof_core::event::EventKind;
use selfprof_core::load::{Catalog, FunctionId, FunctionKind};
use selfprof_core::profile::{EventProfile, Profile};
use selfprof_core::symbol::ShortNames;
use serde_json::{Map, Value, json};

use super::{View, ViewArgs};
use crate::output::{self, Align, Output, Table, count, duration, percent, printable};

const NAME_COLUMNS: usize = 48;

/// Shows the events that have a table by that, and leaves the others to `rest`.
pub struct WithWaits<'a, V> {
    pub args: &'a ViewArgs,
    pub catalog: &'a Catalog,
    pub tables: Vec<(String, TimeTable)>,
    pub rest: V,
}

impl<V: View> View for WithWaits<'_, V> {
    fn write_text(&self, event: &EventProfile, out: &mut Output) -> anyhow::Result<()> {
        let Some(table) = self.table_of(event) else { return self.rest.write_text(event, out) };
        let busy = table.rows.iter().map(TimeRow::total).fold(0, u64::saturating_add);
        let rows = table.rows.iter().filter(|row| self.args.shows(row.total(), busy));
        let rows: Vec<_> = rows.take(self.args.row_limit()).collect();
        if !table.idle.is_empty() {
            writeln!(out, "{}\n", printable(&self.idle_line(table)))?;
        }
        if rows.is_empty() {
            return Ok(());
        }
        self.rows_table(&rows, busy, event.description().kind() == EventKind::Wall)
            .write_text(out)?;
        if let hidden @ 1.. = table.rows.len() - rows.len() {
            writeln!(out, "and {} more; --limit says how many are shown", count(hidden as u64))?;
        }
        if rows.iter().any(|row| is_estimate(row)) {
            writeln!(
                out,
                "~ is sampled: the short waits that were seen stand for those that were not"
            )?;
        }
        Ok(())
    }

    fn json(&self, event: &EventProfile) -> Map<String, Value> {
        let mut fields = self.rest.json(event);
        if let Some(table) = self.table_of(event) {
            let waits = table.rows.iter().filter(|row| row.wait.is_some());
            let waits: Vec<_> =
                waits.take(self.args.row_limit()).map(|row| self.record(row)).collect();
            fields.extend(output::object(json!({"waits": waits, "idle_ns": idle_time(table)})));
        }
        fields
    }

    fn records(&self, event: &EventProfile) -> Vec<Map<String, Value>> {
        self.rest.records(event)
    }

    fn columns(&self) -> Vec<String> {
        self.rest.columns()
    }
}

impl<V> WithWaits<'_, V> {
    fn table_of(&self, event: &EventProfile) -> Option<&TimeTable> {
        self.tables.iter().find(|(name, _)| *name == event.name).map(|(_, table)| table)
    }

    fn name(&self, function: FunctionId) -> &str {
        &self.catalog[function].name
    }

    /// An address says nothing without its binary.
    fn title(&self, function: FunctionId) -> String {
        let (name, binary) = (self.name(function), &self.catalog.module_of(function).name);
        match self.catalog[function].kind {
            FunctionKind::Unnamed => format!("{name} in {binary}"),
            _ => name.into(),
        }
    }

    fn rows_table(&self, rows: &[&TimeRow], busy: u64, is_wall: bool) -> Table {
        let releasers = rows.iter().flat_map(|row| &row.released_by).map(|(function, _)| *function);
        let names = ShortNames::new(releasers.map(|function| (self.name(function), NAME_COLUMNS)));
        let has = |state: State| rows.iter().any(|row| row.times[state as usize] > 0);
        let states: Vec<_> = State::ALL.into_iter().filter(|state| has(*state)).collect();
        let figures = ["share"].into_iter().chain(states.iter().map(|state| state.name()));
        let figures =
            figures.chain((!is_wall).then_some("samples")).map(|name| (name, Align::Right));
        let words = ["wait", "function"].map(|name| (name, Align::Left));
        let mut table = Table::new(figures.chain(words));
        for row in rows {
            let time = |state: &State| match row.times[*state as usize] {
                0 => String::new(),
                time => format!("{}{}", if is_estimate(row) { "~" } else { "" }, duration(time)),
            };
            let cells = [percent(row.total(), busy)].into_iter().chain(states.iter().map(time));
            let kind = row.wait.map_or("", |kind| kind.name());
            let words = [kind.into(), self.title(row.function)];
            table.push(cells.chain((!is_wall).then(|| count(row.samples))).chain(words));
            let releasers = row.released_by.iter().map(|(by, _)| names.get(self.name(*by)));
            let notes = [
                some_of(row.objects.iter().map(|(name, _)| &**name))
                    .map(|names| format!("on {names}")),
                some_of(releasers).map(|names| format!("released by {names}")),
                (row.in_async_task_ns > 0).then(|| "blocks an async task's thread".into()),
            ];
            let notes: Vec<_> = notes.into_iter().flatten().collect();
            if !notes.is_empty() {
                table.push_line(format!("        └ {}", notes.join("; ")));
            }
        }
        table
    }

    fn idle_line(&self, table: &TimeTable) -> String {
        let mut by_name = BTreeMap::<_, u64>::new();
        for (thread, time) in &table.idle {
            let sum = by_name.entry(self.catalog[*thread].name()).or_default();
            *sum = sum.saturating_add(*time);
        }
        let mut names = Vec::from_iter(by_name);
        names.sort_by_key(|(_, time)| std::cmp::Reverse(*time));
        let tids: BTreeSet<_> = table.idle.iter().map(|(id, _)| self.catalog[*id].tid).collect();
        format!(
            "idle, and left out below: {} in {} ({})",
            duration(idle_time(table)),
            output::counted(tids.len() as u64, "thread"),
            some_of(names.iter().map(|(name, _)| &**name)).unwrap_or_default()
        )
    }

    fn record(&self, row: &TimeRow) -> Value {
        let objects =
            row.objects.iter().map(|(name, time)| json!({"name": **name, "blocked_ns": time}));
        let releasers = (row.released_by.iter())
            .map(|(function, time)| json!({"symbol": self.name(*function), "blocked_ns": time}));
        json!({
            "symbol": self.name(row.function), "wait": row.wait, "blocked_ns": row.total(),
            "samples": row.samples, "sampled_ns": row.sampled_ns,
            "in_async_task_ns": row.in_async_task_ns,
            "objects": Value::from_iter(objects), "released_by": Value::from_iter(releasers),
        })
    }
}

/// The wake-ups that came with the waits are shown beside those, and need no table of their own.
pub fn leave_out_wake_ups(profile: &mut Profile) {
    if profile.events.iter().any(|event| event.description().kind() == EventKind::Blocked) {
        profile.events.retain(|event| event.name != "sched:sched_waking");
    }
}

fn idle_time(table: &TimeTable) -> u64 {
    table.idle.iter().map(|(_, time)| *time).fold(0, u64::saturating_add)
}

fn is_estimate(row: &TimeRow) -> bool {
    row.sampled_ns > row.total() / 20
}

fn some_of<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> Option<String> {
    (names.len() > 0).then(|| selfprof_core::text::some_of(names))
}
