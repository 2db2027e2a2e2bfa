//! The table of rows by sort keys.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use selfprof_core::analysis::flat::{self, FlatOptions, Row, SortKey};
use selfprof_core::analysis::heap::RowAllocations;
use selfprof_core::analysis::own_callers;
use selfprof_core::load::{Catalog, Frame, FunctionKind, Owners};
use selfprof_core::process::brief;
use selfprof_core::profile::{EventProfile, LabelValue, Weight};
use selfprof_core::symbol::ShortNames;
use serde_json::{Map, Value, json};

use super::{View, ViewArgs};
use crate::input::Loaded;
use crate::output::{self, Align, Output, Table, count, counted, percent};
use crate::source_text;

/// From this percentage on, a caller is named without it.
const NEARLY_ALL: f64 = 90.0;
const OF_HEAP: [&str; 3] = ["allocations", "short_lived", "margin_bytes"];
const WEIGHTS: [&str; 4] = ["samples", "period", "total_samples", "total_period"];

pub struct Flat<'a> {
    args: &'a ViewArgs,
    loaded: &'a Loaded,
    options: FlatOptions,
    folds_runtime: bool,
}

impl<'a> Flat<'a> {
    pub fn new(args: &'a ViewArgs, loaded: &'a Loaded) -> Self {
        let options =
            FlatOptions { keys: args.keys(), inline: args.inline, children: args.children };
        Self { args, loaded, options, folds_runtime: false }
    }

    pub fn folding(self, folds_runtime: bool) -> Self {
        Self { folds_runtime, ..self }
    }

    /// For each row of other code than the program's, which of its functions mostly calls it.
    fn remarks(&self, event: &EventProfile, rows: &[Row]) -> Vec<Option<String>> {
        if !self.args.names_own_callers() {
            return vec![None; rows.len()];
        }
        let catalog = self.catalog();
        let heaviest =
            own_callers::heaviest(catalog, &Owners::of(catalog), event, self.args.inline);
        let caller_of = |row: &Row| {
            let (caller, share) = heaviest.get(&row.function?)?;
            Some((&*catalog[*caller].name, 100.0 * share))
        };
        let room = output::terminal_width().map_or(usize::MAX, |width| (width / 4).max(14));
        let short =
            ShortNames::new(rows.iter().filter_map(caller_of).map(|(name, _)| (name, room)));
        let remark = |(name, percent): (&str, f64)| match percent {
            NEARLY_ALL.. => format!("← {}", short.get(name)),
            _ => format!("← {} {percent:.0}%", short.get(name)),
        };
        rows.iter().map(|row| caller_of(row).map(remark)).collect()
    }

    /// For each row, what tells its function from others of the same name in these rows.
    fn marks(&self, rows: &[Row]) -> Vec<Option<String>> {
        let mut namesakes: HashMap<&[LabelValue], Vec<usize>> = HashMap::new();
        for (index, row) in rows.iter().enumerate() {
            namesakes.entry(&row.values).or_default().push(index);
        }
        let mut marks = vec![None; rows.len()];
        for alike in namesakes.values().filter(|alike| alike.len() > 1) {
            let units: HashSet<_> = alike.iter().map(|index| self.unit(&rows[*index])).collect();
            for (number, &index) in (1..).zip(alike) {
                marks[index] = match units.len() == alike.len() {
                    true => self.unit(&rows[index]).map(Into::into),
                    false => Some(format!("copy {number}")),
                };
            }
        }
        marks
    }

    fn catalog(&self) -> &Catalog {
        &self.loaded.profile.recording.catalog
    }

    /// What the rows are sorted by.
    fn weight(&self, row: &Row) -> Weight {
        if self.args.children { row.total } else { row.own }
    }

    /// The rows to show, those that the limits hide, and the number of those that are folded away.
    fn rows(&self, event: &EventProfile) -> (Vec<Row>, Vec<Row>, usize) {
        let mut rows = flat::rows(&self.loaded.profile, event, &self.options);
        let all = rows.len();
        let catalog = self.catalog();
        if self.folds_runtime && self.args.children {
            own_callers::drop_inner_runtime_rows(
                catalog,
                &Owners::of(catalog),
                self.args.inline,
                &mut rows,
            );
        }
        let folded = all - rows.len();
        let large = rows
            .partition_point(|row| self.args.shows(self.weight(row).period, event.total.period));
        let hidden = rows.split_off(large.min(self.args.row_limit()));
        (rows, hidden, folded)
    }

    /// The source file of a static function, which tells it from others of its name.
    fn unit(&self, row: &Row) -> Option<&str> {
        match &self.catalog()[row.function?].kind {
            FunctionKind::Physical(symbol) => symbol.unit.as_deref(),
            _ => None,
        }
    }

    fn source(&self, row: &Row) -> Option<source_text::Line> {
        let frame = Frame { function: row.function?, file: row.file.clone(), line: row.line };
        self.args
            .source
            .then(|| source_text::of_frame(&self.loaded.sources, self.catalog(), &frame))?
    }
}

impl View for Flat<'_> {
    fn write_text(&self, event: &EventProfile, out: &mut Output) -> anyhow::Result<()> {
        let (rows, hidden, folded) = self.rows(event);
        let recording = &self.loaded.profile.recording;
        if self.args.sort.is_empty() {
            super::commands::write_text(recording, event, out)?;
        }
        let estimate = |period| recording.estimated_time(&event.name, period);
        let heap = RowAllocations::new(&self.loaded.profile, event, &self.options);
        let figures = [
            self.args.children.then_some("total"),
            Some("self"),
            estimate(0).map(|_| "~time"),
            match (event.counts_time(), estimate(0)) {
                (true, Some(_)) => None,
                (true, None) => Some("time"),
                (false, Some(_)) => Some("cycles"),
                (false, None) => Some(if heap.is_some() { "bytes" } else { "events" }),
            },
            heap.is_none().then_some("samples"),
        ];
        let of_heap = heap.iter().flat_map(|_| output::heap::columns(event));
        let names = figures
            .into_iter()
            .flatten()
            .chain(of_heap)
            .map(|name| (name.to_string(), Align::Right));
        let keys = self.options.keys.iter().map(|key| match key {
            SortKey::Pid | SortKey::Tid => (key.to_string(), Align::Right),
            _ => (key.to_string(), Align::Left),
        });
        let mut table = Table::new(names.chain(keys));
        for ((row, mark), remark) in
            rows.iter().zip(self.marks(&rows)).zip(self.remarks(event, &rows))
        {
            let weight = self.weight(row);
            let share = |period| percent(period, event.total.period);
            let cells = [
                share(row.total.period),
                share(row.own.period),
                estimate(weight.period).map(output::duration).unwrap_or_default(),
                output::amount(event, weight.period),
                count(weight.samples),
            ];
            let cells =
                cells.into_iter().zip(figures).filter_map(|(cell, name)| name.map(|_| cell));
            let cells = cells.chain(heap.iter().flat_map(|heap| {
                let counts = heap.own_and_total(row)[usize::from(self.args.children)];
                output::heap::cells(event, &counts, weight.period)
            }));
            let values =
                self.options.keys.iter().zip(&row.values).map(|(key, value)| match (key, &mark) {
                    (SortKey::Symbol, Some(mark)) => format!("{value} [{mark}]"),
                    (SortKey::Label(label), _) if label.name() == Some("cmdline") => {
                        brief(&value.to_string())
                    }
                    _ => value.to_string(),
                });
            table.push(cells.chain(values));
            remark.inspect(|remark| table.push_remark(remark));
            if let Some(source) = self.source(row) {
                table.push_line(format!("        {source}"));
            }
        }
        table.write_text(out)?;
        if !hidden.is_empty() {
            let period = hidden.iter().fold(0, |sum, row| row.own.period.saturating_add(sum));
            let rows = hidden.len() as u64;
            let share = percent(period, event.total.period);
            writeln!(
                out,
                "{} {} {share}",
                counted(rows, "more row"),
                if rows == 1 { "holds" } else { "hold" }
            )?;
        }
        if folded > 0 {
            let functions = counted(folded as u64, "runtime function");
            writeln!(out, "--all-frames adds {functions}")?;
        }
        Ok(())
    }

    fn json(&self, event: &EventProfile) -> Map<String, Value> {
        output::object(json!({"rows": self.records(event)}))
    }

    fn records(&self, event: &EventProfile) -> Vec<Map<String, Value>> {
        let heap = RowAllocations::new(&self.loaded.profile, event, &self.options);
        let record = |row: &Row| {
            let keys = self.options.keys.iter().zip(&row.values);
            let mut record: Map<_, _> =
                keys.map(|(key, value)| (key.to_string(), json!(value))).collect();
            let weights = [row.own.samples, row.own.period, row.total.samples, row.total.period];
            record.extend(
                WEIGHTS.into_iter().zip(weights).map(|(name, weight)| (name.into(), weight.into())),
            );
            if let Some(heap) = &heap {
                let counts = heap.own_and_total(row)[usize::from(self.args.children)];
                record.extend(output::object(json!(counts)));
            }
            if row.function.is_some() {
                record.insert("unit".into(), json!(self.unit(row)));
            }
            if self.options.keys.contains(&SortKey::SrcLine) {
                record.extend(source_text::fields(row.file.as_deref(), row.line, self.source(row)));
            }
            record
        };
        self.rows(event).0.iter().map(record).collect()
    }

    fn columns(&self) -> Vec<String> {
        let keys = self.options.keys.iter().map(SortKey::to_string);
        let has_heap = self.loaded.profile.recording.heap_timeline().is_some();
        keys.chain(WEIGHTS.map(Into::into))
            .chain(OF_HEAP.into_iter().filter(|_| has_heap).map(Into::into))
            .chain(self.args.source.then(|| "source".into()))
            .collect()
    }
}
