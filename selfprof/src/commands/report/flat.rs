//! The table of rows by sort keys.

use std::collections::HashMap;
use std::io::Write;

use selfprof_core::analysis::commands::brief;
use selfprof_core::analysis::flat::{self, FlatOptions, Row, SortKey};
use selfprof_core::load::{Catalog, Frame, FunctionKind};
use selfprof_core::profile::{EventProfile, LabelValue, Weight};
use serde_json::{Map, Value, json};

use super::{View, ViewArgs};
use crate::input::Loaded;
use crate::output::{self, Align, Output, Table, count, percent};
use crate::source_text;

const WEIGHTS: [&str; 4] = ["samples", "period", "total_samples", "total_period"];

pub struct Flat<'a> {
    args: &'a ViewArgs,
    loaded: &'a Loaded,
    options: FlatOptions,
}

impl<'a> Flat<'a> {
    pub fn new(args: &'a ViewArgs, loaded: &'a Loaded) -> Self {
        let options =
            FlatOptions { keys: args.keys(), inline: args.inline, children: args.children };
        Self { args, loaded, options }
    }

    fn catalog(&self) -> &Catalog {
        &self.loaded.profile.recording.catalog
    }

    /// What the rows are sorted by.
    fn weight(&self, row: &Row) -> Weight {
        if self.args.children { row.total } else { row.own }
    }

    /// The rows to show, and those that the limits hide.
    fn rows(&self, event: &EventProfile) -> (Vec<Row>, Vec<Row>) {
        let mut rows = flat::rows(&self.loaded.profile, event, &self.options);
        let large = rows
            .partition_point(|row| self.args.shows(self.weight(row).period, event.total.period));
        let hidden = rows.split_off(large.min(self.args.row_limit()));
        (rows, hidden)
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
        let (rows, hidden) = self.rows(event);
        let recording = &self.loaded.profile.recording;
        if self.args.sort.is_empty() {
            super::commands::write_text(recording, event, out)?;
        }
        let estimate = |period| recording.estimated_time(&event.name, period);
        let figures = [
            self.args.children.then_some("total"),
            Some("self"),
            estimate(0).map(|_| "~time"),
            match (event.counts_time(), estimate(0)) {
                (true, Some(_)) => None,
                (true, None) => Some("time"),
                (false, Some(_)) => Some("cycles"),
                (false, None) => Some("events"),
            },
            Some("samples"),
        ];
        let names = figures.iter().flatten().map(|name| (name.to_string(), Align::Right));
        let keys = self.options.keys.iter().map(|key| match key {
            SortKey::Pid | SortKey::Tid => (key.to_string(), Align::Right),
            _ => (key.to_string(), Align::Left),
        });
        let mut table = Table::new(names.chain(keys));
        let mut alike: HashMap<&[LabelValue], usize> = HashMap::new();
        rows.iter().for_each(|row| *alike.entry(&row.values).or_default() += 1);
        for row in &rows {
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
            let unit = self.unit(row).filter(|_| alike[&row.values[..]] > 1);
            let values =
                self.options.keys.iter().zip(&row.values).map(|(key, value)| match (key, unit) {
                    (SortKey::Symbol, Some(unit)) => format!("{value} [{unit}]"),
                    (SortKey::Label(label), _) if label.name() == Some("cmdline") => {
                        brief(&value.to_string())
                    }
                    _ => value.to_string(),
                });
            table.push(cells.chain(values));
            if let Some(source) = self.source(row) {
                table.push_line(format!("        {source}"));
            }
        }
        table.write_text(out)?;
        if !hidden.is_empty() {
            let period = hidden.iter().fold(0, |sum, row| row.own.period.saturating_add(sum));
            writeln!(
                out,
                "{} more rows hold {}",
                count(hidden.len() as u64),
                percent(period, event.total.period)
            )?;
        }
        Ok(())
    }

    fn json(&self, event: &EventProfile) -> Map<String, Value> {
        output::object(json!({"rows": self.records(event)}))
    }

    fn records(&self, event: &EventProfile) -> Vec<Map<String, Value>> {
        let record = |row: &Row| {
            let keys = self.options.keys.iter().zip(&row.values);
            let mut record: Map<_, _> =
                keys.map(|(key, value)| (key.to_string(), json!(value))).collect();
            let weights = [row.own.samples, row.own.period, row.total.samples, row.total.period];
            record.extend(
                WEIGHTS.into_iter().zip(weights).map(|(name, it)| (name.into(), it.into())),
            );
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
        keys.chain(WEIGHTS.map(Into::into))
            .chain(self.args.source.then(|| "source".into()))
            .collect()
    }
}
