//! The table of taken branches.

use anyhow::ensure;
use selfprof_core::analysis::branches;
use selfprof_core::analysis::flat::SortKey;
use selfprof_core::load::LocationId;
use selfprof_core::profile::{BranchCount, EventProfile};
use serde_json::{Map, Value, json};

use super::{View, ViewArgs};
use crate::input::Loaded;
use crate::output::{self, Align, Output, Table, count, percent};
use crate::source_text::short_line_of;

pub struct Branches<'a> {
    args: &'a ViewArgs,
    loaded: &'a Loaded,
    by_line: bool,
}

struct End<'a> {
    dso: &'a str,
    symbol: &'a str,
    line: Option<String>,
}

impl<'a> Branches<'a> {
    pub fn new(args: &'a ViewArgs, loaded: &'a Loaded) -> anyhow::Result<Self> {
        ensure!(
            loaded.profile.events.iter().any(|event| !event.branches.is_empty()),
            "the recording has no branch stacks; record with -b on a CPU that keeps them \
             (`selfprof doctor` tells)"
        );
        Ok(Self { args, loaded, by_line: args.keys().contains(&SortKey::SrcLine) })
    }

    /// The rows to show, and how many branches there are in all.
    fn rows(&self, event: &EventProfile) -> (Vec<BranchCount>, u64) {
        let mut rows = branches::rows(&self.loaded.profile.recording.catalog, event, self.by_line);
        let taken = rows.iter().map(|row| row.taken).sum();
        rows.retain(|row| self.args.shows(row.taken, taken));
        rows.truncate(self.args.row_limit());
        (rows, taken)
    }

    fn end(&self, location: LocationId) -> End<'_> {
        let catalog = &self.loaded.profile.recording.catalog;
        let (function, innermost) =
            (catalog[location].physical_function(), &catalog[location].frames[0]);
        End {
            dso: &catalog.module_of(function).name,
            symbol: &catalog[function].name,
            line: short_line_of(innermost),
        }
    }
}

impl View for Branches<'_> {
    fn write_text(&self, event: &EventProfile, out: &mut Output) -> anyhow::Result<()> {
        let figures =
            ["share", "taken", "mispredicted", "cycles"].map(|heading| (heading, Align::Right));
        let mut table =
            Table::new(figures.into_iter().chain([("from", Align::Left), ("to", Align::Left)]));
        let (rows, taken) = self.rows(event);
        for row in rows {
            let known = |count: u64, text: String| if count > 0 { text } else { "?".into() };
            let end = |location| match self.end(location) {
                End { symbol, line: Some(line), .. } => format!("{symbol} {line}"),
                End { symbol, dso, .. } => format!("{symbol} ({dso})"),
            };
            table.push([
                percent(row.taken, taken),
                count(row.taken),
                known(row.judged, percent(row.mispredicted, row.judged)),
                known(row.timed, format!("{:.1}", row.cycles as f64 / row.timed as f64)),
                end(row.from),
                end(row.to),
            ]);
        }
        Ok(table.write_text(out)?)
    }

    fn json(&self, event: &EventProfile) -> Map<String, Value> {
        output::object(json!({"branches": self.records(event)}))
    }

    fn records(&self, event: &EventProfile) -> Vec<Map<String, Value>> {
        let record = |row: BranchCount| {
            let (from, to) = (self.end(row.from), self.end(row.to));
            output::object(json!({
                "from_dso": from.dso, "from_symbol": from.symbol, "from_srcline": from.line,
                "to_dso": to.dso, "to_symbol": to.symbol, "to_srcline": to.line,
                "taken": row.taken,
                "mispredicted": (row.judged > 0).then_some(row.mispredicted),
                "cycles": (row.timed > 0).then(|| row.cycles as f64 / row.timed as f64),
            }))
        };
        self.rows(event).0.into_iter().map(record).collect()
    }

    fn columns(&self) -> Vec<String> {
        let names = "from_dso from_symbol from_srcline to_dso to_symbol to_srcline taken mispredicted cycles";
        names.split(' ').map(Into::into).collect()
    }
}
