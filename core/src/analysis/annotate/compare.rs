//! One function of two builds, line by line.

use serde::Serialize;

use super::choice::ranked;
use super::pairing::{Pair, pair};
use super::{Annotator, ChoiceError, Counts, Line, choose};
use crate::analysis::diff::{Incomparable, LineMap, Matching, Run, RunId, common_events};
use crate::analysis::statistics::{Costs, Ratio, compare_rows};
use crate::load::FunctionId;
use crate::profile::Weight;
use crate::symbol::Source;

const RUNS: [RunId; 2] = [RunId::OLD, RunId::NEW];

/// A function's lines in an old and a new build. Costs are the likely ones.
#[derive(Clone, Debug, Serialize)]
pub struct LineComparison {
    /// Its name in the new build.
    pub symbol: String,
    /// The events that both recordings have.
    pub events: Vec<EventLines>,
    /// What the reader should know.
    pub warnings: Vec<String>,
}

/// What changed in one event.
#[derive(Clone, Debug, Serialize)]
pub struct EventLines {
    /// Its name in the old recording.
    pub name: String,
    /// Whether its periods are nanoseconds.
    pub counts_time: bool,
    /// The function's old cost.
    pub old: Weight,
    /// Its new cost.
    pub new: Weight,
    /// In the new build's order; a line that is gone follows its old neighbour.
    pub lines: Vec<LineChange>,
}

/// A line on both sides.
#[derive(Clone, Debug, Serialize)]
pub struct LineChange {
    /// `None` if the old build has no code for it.
    pub old: Option<LineCost>,
    /// Likewise.
    pub new: Option<LineCost>,
    /// Whether its text differs; `None` unless both texts are known.
    pub edited: Option<bool>,
    /// The new cost over the old, and whether that is more than noise.
    #[serde(flatten)]
    pub ratio: Ratio,
}

/// A line on one side.
#[derive(Clone, Debug, Serialize)]
pub struct LineCost {
    /// Its file.
    pub file: Option<String>,
    /// Its number.
    pub line: Option<u32>,
    /// Its text, if that is known to be the build's.
    pub source: Option<String>,
    /// Its likely cost.
    #[serde(flatten)]
    pub cost: Weight,
}

/// Why a function cannot be compared.
#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    /// The recordings do not fit.
    #[error(transparent)]
    Incomparable(#[from] Incomparable),
    /// A recording lacks the function.
    #[error("{0}: {1}")]
    Choice(String, ChoiceError),
    /// A build has no lines for it.
    #[error("{recording}: {why}; `selfprof diff` compares whole functions without lines")]
    NoLines {
        /// The recording's name.
        recording: String,
        /// Why, and the remedy.
        why: String,
    },
}

/// Compares the function called `name`, or else the new side's hottest, between an old and a new
/// run. Each annotator must be that of its run.
pub fn compare_lines(
    runs: [Run; 2],
    annotators: &mut [Annotator; 2],
    name: Option<&str>,
) -> Result<LineComparison, CompareError> {
    let sides = runs.map(|run| vec![run]);
    let matching = Matching::new(&sides, &[]);
    let mut warnings = matching.warnings.clone();
    let common = common_events(&sides, &mut warnings)?;
    let functions = functions(runs, &matching, name, &mut warnings)?;
    let annotations = [0, 1].map(|side| annotators[side].annotate(functions[side]));
    for (run, annotation) in runs.iter().zip(&annotations) {
        if annotation.lines.is_empty() {
            let why = annotation.warnings.join("; ");
            return Err(CompareError::NoLines { recording: run.name.into(), why });
        }
        warnings
            .extend(annotation.warnings.iter().map(|warning| format!("{}: {warning}", run.name)));
    }
    let text = |side: usize, file: &str| {
        let module = &runs[side].catalog().module_of(functions[side]).key;
        match runs[side].sources?.file(module, file) {
            Source::Found(text) => Some(text),
            _ => None,
        }
    };
    let by_text = |files: [&str; 2]| {
        Some(LineMap::between(&text(0, files[0])?.lines, &text(1, files[1])?.lines))
    };
    let pairs = pair(&annotations, by_text, &mut warnings);
    let events = common.iter().map(|event| {
        let profiles = RUNS.map(|run| event.profile(run));
        let columns = [0, 1].map(|side| {
            let name = &profiles[side]?.name;
            annotations[side].events.iter().position(|event| event.name == *name)
        });
        let totals =
            profiles.map(|profile| profile.map(|profile| profile.total).unwrap_or_default());
        let lines = changes(&pairs, columns, totals);
        let [old, new] = [0, 1].map(|side| {
            likely(columns[side].map(|column| annotations[side].events[column].counts))
        });
        EventLines { name: event.name.into(), counts_time: event.counts_time(), old, new, lines }
    });
    Ok(LineComparison { symbol: annotations[1].symbol.clone(), events: events.collect(), warnings })
}

/// The old and the new function with code of its own.
fn functions(
    runs: [Run; 2],
    matching: &Matching,
    name: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<[FunctionId; 2], CompareError> {
    let chosen = |side: usize, name: Option<&str>, warnings: &mut Vec<String>| {
        let Run { name: recording, profile, .. } = runs[side];
        let choice = choose(profile, name)
            .map_err(|error| CompareError::Choice(recording.to_string(), error))?;
        warnings.extend(choice.remarks.iter().map(|remark| format!("{recording}: {remark}")));
        Ok::<_, CompareError>(choice.function)
    };
    let new = chosen(1, name, warnings)?;
    let catalogs = runs.map(|run| run.catalog());
    let name = name.unwrap_or(&catalogs[1][new].name);
    let partners = matching.counterparts(RUNS[1], new, RUNS[0]);
    let is_inlined = !catalogs[1].functions_named(name).contains(&new);
    let old = ranked(runs[0].profile, |function| partners.contains(&function)).first().copied();
    match old.filter(|old| partners.contains(old) && !is_inlined) {
        Some(old) => Ok([old, new]),
        None => Ok([chosen(0, Some(name), warnings)?, new]),
    }
}

fn likely(counts: Option<Counts>) -> Weight {
    counts
        .map(|counts| Weight { samples: counts.likely_samples, period: counts.likely_period })
        .unwrap_or_default()
}

/// `columns` says which of each side's figures are the event's.
fn changes(pairs: &[Pair], columns: [Option<usize>; 2], totals: [Weight; 2]) -> Vec<LineChange> {
    let cost = |pair: &Pair, side: usize| {
        likely(pair[side].zip(columns[side]).map(|(line, column)| line.figures.0[column]))
    };
    let costs: Vec<[Weight; 2]> = pairs.iter().map(|pair| [cost(pair, 0), cost(pair, 1)]).collect();
    fn of_one_run(costs: &[Weight; 2]) -> Costs<'_> {
        costs.each_ref().map(std::slice::from_ref)
    }
    let ratios =
        compare_rows(of_one_run(&totals), &costs.iter().map(of_one_run).collect::<Vec<_>>());
    let change = |((pair, costs), ratio): ((&Pair, &[Weight; 2]), Ratio)| {
        let [old, new] = [0, 1].map(|side| {
            let Line { file, line, source, .. } = pair[side]?.clone();
            Some(LineCost { file, line, source, cost: costs[side] })
        });
        let texts = pair.map(|line| line?.source.as_ref());
        LineChange { old, new, edited: texts[0].zip(texts[1]).map(|(old, new)| old != new), ratio }
    };
    pairs.iter().zip(&costs).zip(ratios).map(change).collect()
}
