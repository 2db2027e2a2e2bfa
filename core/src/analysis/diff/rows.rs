//! Compares the sides row by row.

use std::sync::Arc;

use rayon::prelude::*;

use super::tally::Identities;
use super::{
    Change, CommonEvent, Comparison, EventChange, Incomparable, Matching, Presence, Row, Run,
    common_events, each_run,
};
use crate::analysis::flat::{SortKey, short_line};
use crate::analysis::numbered::Numbered;
use crate::analysis::statistics::{
    Costs, Ratio, Verdict, as_certain_as, compare_rows, compare_totals,
};
use crate::analysis::sums::{RowKey, Sums};
use crate::profile::{LabelValue, Weight};
use crate::text::some_of;

/// Stacks that are this much deeper on one side were probably recorded in another way.
const SUSPICIOUS_DEPTH: f64 = 1.5;

/// What to compare.
#[derive(Clone, Debug)]
pub struct DiffOptions {
    /// What rows are told apart by.
    pub keys: Vec<SortKey>,
    /// Whether a row's cost includes its callees.
    pub children: bool,
}

impl Default for DiffOptions {
    fn default() -> Self {
        Self { keys: vec![SortKey::Dso, SortKey::Symbol], children: false }
    }
}

/// Compares each side with the first. There must be two sides or more, each with a run, and
/// `matching` must be theirs.
pub fn compare(
    sides: &[Vec<Run>],
    matching: &Matching,
    options: &DiffOptions,
) -> Result<Comparison, Incomparable> {
    let _phase = tracing::info_span!("report.analyze").entered();
    let mut events = Vec::new();
    let mut warnings = matching.warnings.clone();
    for event in common_events(sides, &mut warnings)? {
        if options.children {
            event.check_stacks(sides)?;
        }
        let table = Table::new(sides, matching, options, &event);
        for side in 1..sides.len() {
            events.push(table.compare(side, &event, &mut warnings));
        }
    }
    if sides.iter().all(|runs| runs.len() == 1) {
        warnings.push(
            "with one recording a side, run-to-run noise is unknown and the intervals hold sampling \
             noise alone; repeat --old and --new, or use `selfprof ab`"
                .into(),
        );
    }
    Ok(Comparison {
        sides: sides.iter().map(|runs| runs.iter().map(|run| run.name.into()).collect()).collect(),
        keys: options.keys.iter().map(SortKey::to_string).collect(),
        children: options.children,
        events,
        renamed: matching.renamed.clone(),
        warnings,
    })
}

/// The cost of each row in each run, for one event.
struct Table<'a> {
    matching: &'a Matching,
    options: &'a DiffOptions,
    key_names: Vec<Arc<str>>,
    identities: Identities<'a>,
    rows: Vec<RowKey>,
    /// The first column of each side, and the number of all.
    starts: Vec<usize>,
    /// By run.
    tallies: Vec<Sums>,
    /// Row by row, a column for each run.
    own: Vec<Weight>,
    costs: Vec<Weight>,
}

impl<'a> Table<'a> {
    fn new(
        sides: &[Vec<Run<'a>>],
        matching: &'a Matching,
        options: &'a DiffOptions,
        event: &CommonEvent<'a>,
    ) -> Self {
        let mut identities = Identities::new(&options.keys, matching);
        let keyed: Vec<_> =
            each_run(sides).map(|(id, run)| identities.key(id, *run, event)).collect();
        let tallies: Vec<_> = keyed.par_iter().map(|run| run.tally(options.children)).collect();
        let (mut rows, mut own, mut costs) = (Numbered::default(), Vec::new(), Vec::new());
        for (column, tally) in tallies.iter().enumerate() {
            for (key, weights) in &tally.rows {
                let cell = rows.number(*key) as usize * tallies.len() + column;
                for (cells, weight) in [&mut own, &mut costs].into_iter().zip(weights) {
                    cells.resize(rows.values.len() * tallies.len(), Weight::default());
                    cells[cell] = *weight;
                }
            }
        }
        let starts =
            (0..=sides.len()).map(|side| sides[..side].iter().map(Vec::len).sum()).collect();
        let key_names = options.keys.iter().map(|key| key.to_string().into()).collect();
        Self {
            matching,
            options,
            key_names,
            identities,
            rows: rows.values,
            starts,
            tallies,
            own,
            costs,
        }
    }

    /// The old side's and `side`'s part of something that has a column for each run.
    fn split<'c, T>(&self, columns: &'c [T], side: usize) -> [&'c [T]; 2] {
        [0, side].map(|side| &columns[self.starts[side]..self.starts[side + 1]])
    }

    fn compare(&self, side: usize, event: &CommonEvent, warnings: &mut Vec<String>) -> EventChange {
        let width = self.tallies.len();
        let totals: Vec<_> = self.tallies.iter().map(|tally| tally.total).collect();
        let totals = self.split(&totals, side);
        let rows = self.costs.chunks(width).map(|row| self.split(row, side)).enumerate();
        let (ids, costs): (Vec<usize>, Vec<Costs>) =
            rows.filter(|(_, costs)| sums(*costs) != [Weight::default(); 2]).unzip();
        let as_certain = |columns: &[Weight]| -> Vec<Weight> {
            columns.iter().map(|weight| as_certain_as(event.description, *weight)).collect()
        };
        let of_totals = totals.map(as_certain);
        let of_totals = of_totals.each_ref().map(Vec::as_slice);
        let cells = as_certain(&self.costs);
        let of_rows: Vec<_> =
            ids.iter().map(|id| self.split(&cells[id * width..][..width], side)).collect();
        let mut outcome = EventChange {
            name: event.name.into(),
            side,
            counts_time: event.counts_time(),
            runs: totals.map(<[_]>::len),
            total: change(totals, compare_totals(of_totals)),
            rows: Vec::new(),
        };
        let tested = ids.into_iter().zip(&costs).zip(compare_rows(of_totals, &of_rows));
        let mut rows: Vec<_> = tested
            .map(|((id, costs), tested)| self.row(id, change(*costs, tested), &outcome))
            .collect();
        let growth = |row: &Row| {
            let [old, new] = outcome.per_run(row.change.costs());
            ((new - old).abs(), new)
        };
        rows.sort_by(|a, b| {
            let by_name = || (&a.values, &a.file).cmp(&(&b.values, &b.file));
            growth(b).partial_cmp(&growth(a)).filter(|order| order.is_ne()).unwrap_or_else(by_name)
        });
        outcome.rows = rows;
        warnings.extend(self.doubt_depths(side).into_iter().chain(self.doubt_inlining(&outcome)));
        outcome
    }

    fn row(&self, id: usize, change: Change, event: &EventChange) -> Row {
        let (context, code) = self.rows[id];
        let code = self.identities.codes[code];
        let function = code.function.map(|id| &self.matching[id]);
        let context = &self.identities.contexts[context];
        let value = |(key, of_context): (&SortKey, &LabelValue)| {
            let text = match key {
                SortKey::Dso => code.binary.map(|id| self.matching[id].name.clone()),
                SortKey::Symbol => function.map(|function| function.name.clone()),
                SortKey::SrcFile => code.file.map(Arc::from),
                SortKey::SrcLine => {
                    code.file.zip(code.line).map(|place| short_line(place.0, place.1).into())
                }
                _ => None,
            };
            text.map_or_else(|| of_context.clone(), LabelValue::Text)
        };
        let values = self.options.keys.iter().zip(context).map(value);
        let [old_share, new_share] = event.shares(&change);
        let own = &self.own[id * self.tallies.len()..];
        Row {
            id,
            values: self.key_names.iter().cloned().zip(values).collect(),
            file: function.and_then(|function| function.file.as_deref()).map(String::from),
            change,
            delta: new_share - old_share,
            presence: match (change.old.samples, change.new.samples) {
                (0, _) => Presence::New,
                (_, 0) => Presence::Gone,
                _ => Presence::Both,
            },
            ambiguous: function.is_some_and(|function| function.is_ambiguous),
            own: self.options.children.then(|| sums(self.split(own, event.side))),
        }
    }

    fn doubt_depths(&self, side: usize) -> Option<String> {
        let [old, new] = self.split(&self.tallies, side).map(|runs| {
            let samples: f64 = runs.iter().map(|run| run.total.samples as f64).sum();
            runs.iter().map(|run| run.frames).sum::<f64>() / samples
        });
        (old.max(new) > SUSPICIOUS_DEPTH * old.min(new)).then(|| {
            format!(
                "old stacks have {old:.1} frames on average and new ones {new:.1}; if they were \
                 recorded with different --call-graph modes, callers cannot be compared"
            )
        })
    }

    /// Names the rebuilt binaries without lines in which a function has clearly come or gone.
    fn doubt_inlining(&self, event: &EventChange) -> Option<String> {
        let clear = event.rows.iter().filter(|row| row.change.ratio.verdict != Verdict::Unclear);
        let one_sided = clear.filter(|row| row.presence != Presence::Both);
        let functions =
            one_sided.filter_map(|row| self.identities.codes[self.rows[row.id].1].function);
        let binaries = functions.map(|id| &self.matching[self.matching[id].binary]);
        let blind =
            binaries.filter(|binary| binary.is_file && !binary.is_one_build && !binary.has_lines);
        let mut names: Vec<_> = blind.map(|binary| &*binary.name).collect();
        names.sort_unstable();
        names.dedup();
        (!names.is_empty()).then(|| {
            format!(
                "without lines for {}, a function that is inlined in one build only shows as new \
                 or gone; build both with -g",
                some_of(&names)
            )
        })
    }
}

fn sums(costs: Costs) -> [Weight; 2] {
    costs.map(|runs| runs.iter().copied().sum())
}

fn change(costs: Costs, ratio: Ratio) -> Change {
    let [old, new] = sums(costs);
    Change { old, new, ratio }
}
