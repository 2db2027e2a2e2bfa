//! The answer of a comparison, in a sentence: passed or failed, and what changed.

use selfprof_core::analysis::diff::{
    Comparison, Gate, Measure, Presence, Row, Ruling, Total, notable_rows, telling_totals,
    unchanged_within, widest_open,
};
use selfprof_core::analysis::statistics::{Ratio, Verdict};
use selfprof_core::event::{EventKind, Unit};
use selfprof_core::symbol::fit_name;
use serde::Serialize;

use super::figures;
use crate::output::{count, fixed};

const ROWS_NAMED: usize = 2;
const NAME_COLUMNS: usize = 40;
/// The change that more runs are advised for, unless a gate asks for another.
const CHANGE_OF_INTEREST: f64 = 0.05;
const FINEST_ADVISED_CHANGE: f64 = 0.005;
const HIGHEST_ADVISED_HERTZ: u64 = 19_999;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    /// The gate is clearly passed, or without one, costs only fell.
    Good,
    /// The gate failed, or without one, some cost rose.
    Bad,
    Neutral,
}

#[derive(Clone, Debug, Serialize)]
pub struct Headline {
    pub tone: Tone,
    pub sentence: String,
    /// More sentences: what noise leaves open, and what would settle it.
    pub details: Vec<String>,
    #[serde(skip)]
    pub gate: Option<GateResult>,
}

#[derive(Clone, Debug, Serialize)]
pub struct GateResult {
    pub passed: bool,
    pub reason: String,
    /// Whether no interval reaches across the limit, or one lies above it.
    pub settled: bool,
}

impl Headline {
    /// `shown` are the totals that are about the compared samples; a gate may judge more.
    pub fn new(comparison: &Comparison, shown: &[Total], gated: Option<(Gate, &[Total])>) -> Self {
        let words = Words(comparison);
        let telling = telling_totals(shown);
        let (rows, has_a_row_risen) = words.changed_rows(shown);
        let Some((gate, judged)) = gated else {
            return words.without_gate(&telling, &rows, has_a_row_risen);
        };
        let limit = format!("{}%", (gate.allowed * 1e8).round() / 1e6);
        let ruling = gate.rule(judged);
        let (tone, finding, details) = match &ruling {
            Ruling::Failed(above) => {
                let is_telling = |total: &&Total| {
                    telling
                        .iter()
                        .any(|other| (other.measure, other.side) == (total.measure, total.side))
                };
                let worst = above.iter().copied().find(is_telling).unwrap_or(above[0]);
                (Tone::Bad, format!("{}, and the limit is {limit}", words.change(worst)), vec![])
            }
            Ruling::Unsettled(open) => {
                let finding = format!(
                    "noise hides whether {} rose by more than {limit} ({})",
                    words.name(open),
                    open.ratio.as_ref().map(range).unwrap_or_default()
                );
                // A change that is real is best measured against its distance from the limit.
                let distance =
                    |ratio: &Ratio| (ratio.ratio / (1.0 + gate.allowed)).ln().abs().exp_m1();
                let change = open.change().map_or(gate.allowed, distance);
                (Tone::Neutral, finding, vec![what_would_settle(open, change)])
            }
            Ruling::Passed => {
                let has_risen =
                    |total: &&&Total| total.change().is_some_and(|ratio| ratio.ratio > 1.0);
                let remark = match telling.iter().rfind(has_risen).map(|total| total.measure) {
                    Some(Measure::Wall) if !gate.judges_wall => {
                        "; only --gate-wall judges wall time".into()
                    }
                    Some(_) => format!(", within the limit of {limit}"),
                    None => String::new(),
                };
                (Tone::Good, words.changes(&telling) + &remark, vec![])
            }
        };
        let (opening, reason) = match &ruling {
            Ruling::Failed(_) => ("Failed:", finding.clone()),
            Ruling::Unsettled(_) => ("Passed, but", format!("{finding}. {}", details.concat())),
            Ruling::Passed => ("Passed:", finding.clone()),
        };
        let result = GateResult {
            passed: !matches!(ruling, Ruling::Failed(_)),
            settled: !matches!(ruling, Ruling::Unsettled(_)),
            reason: reason.trim_end_matches('.').into(),
        };
        Self {
            tone,
            sentence: ending_with(format!("{opening} {finding}"), &rows),
            details,
            gate: Some(result),
        }
    }
}

struct Words<'a>(&'a Comparison);

impl Words<'_> {
    fn without_gate(&self, telling: &[&Total], rows: &str, has_a_row_risen: bool) -> Headline {
        let changed: Vec<_> = telling.iter().filter(|total| total.change().is_some()).collect();
        let rises = changed
            .iter()
            .filter(|total| total.change().is_some_and(|ratio| ratio.ratio > 1.0))
            .count();
        let are_times = changed
            .iter()
            .all(|total| total.unit() == Unit::Nanoseconds || total.samples_cpu_time());
        let finding = self.changes(telling);
        if changed.is_empty() && !rows.is_empty() {
            let tone = if has_a_row_risen { Tone::Bad } else { Tone::Good };
            let sentence = format!("Changed: {rows}; in all, {finding}.");
            return Headline { tone, sentence, details: Vec::new(), gate: None };
        }
        let (tone, opening) = match rises {
            _ if changed.is_empty() => (Tone::Neutral, ""),
            0 => (Tone::Good, if are_times { "Faster: " } else { "Changed: " }),
            _ if are_times && rises == changed.len() => (Tone::Bad, "Slower: "),
            _ => (Tone::Bad, "Changed: "),
        };
        let mut sentence = ending_with(format!("{opening}{finding}"), rows);
        sentence.get_mut(..1).map(str::make_ascii_uppercase);
        let open = widest_open(telling).filter(|_| changed.is_empty());
        let details = open.map(|total| what_would_settle(total, CHANGE_OF_INTEREST));
        Headline { tone, sentence, details: details.into_iter().collect(), gate: None }
    }

    fn name(&self, total: &Total) -> String {
        let name = match total.measure {
            Measure::Sampled { index, description, in_user_code } => match description.kind() {
                EventKind::Clock if in_user_code => "CPU time in user code",
                EventKind::Clock => "CPU time",
                EventKind::Blocked => "blocked time",
                _ => &self.0.events[index].name,
            },
            Measure::Charged => "CPU time",
            Measure::Wall => "wall time",
        };
        match &self.0.sides[..] {
            [_, _] => name.into(),
            sides => format!("{name} of {}", sides[total.side][0]),
        }
    }

    /// What the totals did: their clear changes, or else that there is none.
    fn changes(&self, totals: &[&Total]) -> String {
        let changed = totals.iter().filter(|total| total.change().is_some());
        let changed: Vec<_> = changed.map(|total| self.change(total)).collect();
        let ratios = || totals.iter().filter_map(|total| total.ratio.as_ref());
        match widest_open(totals) {
            _ if !changed.is_empty() => changed.join(", and "),
            Some(open) if open.means == [0.0; 2] => format!("{} has no samples", self.name(open)),
            Some(open) => {
                let range = open.ratio.as_ref().map(range).unwrap_or_default();
                format!("no clear change of {} ({range})", self.name(open))
            }
            None => figures::no_change(ratios().filter_map(unchanged_within).fold(0.0, f64::max)),
        }
    }

    /// `CPU time rose by 80% (+72% to +88%)`.
    fn change(&self, total: &Total) -> String {
        let name = self.name(total);
        let [old, new] = total.means;
        let Some(ratio) = total.ratio.filter(|_| old > 0.0 && new > 0.0) else {
            let [old, new] = total.means.map(|mean| figures::amount(total.unit(), mean as u64));
            return format!("{name} went from {old} to {new}");
        };
        let is_of_kernel = |[before, after]: [f64; 2]| (after - before) / (new - old) > 0.5;
        let place =
            if total.in_kernel.is_some_and(is_of_kernel) { ", mostly in the kernel" } else { "" };
        format!("{name} {} ({}){place}", movement(&ratio), range(&ratio))
    }

    /// `lookup rose by 101%`, for the first event that has such rows; and whether any rose.
    fn changed_rows(&self, totals: &[Total]) -> (String, bool) {
        let of_total = |total| Some(notable_rows(self.0, total)).filter(|rows| !rows.is_empty());
        let rows = totals.iter().find_map(of_total).filter(|_| self.0.sides.len() == 2);
        let Some(rows) = rows else { return Default::default() };
        let clause = |row: &&Row| {
            let name = figures::names(row).pop().unwrap_or_default();
            let what = match row.presence {
                Presence::New => "is new".into(),
                Presence::Gone => "is gone".into(),
                Presence::Both => movement(&row.change.ratio),
            };
            format!("{} {what}", fit_name(&name, NAME_COLUMNS))
        };
        let mut clauses: Vec<_> = rows.iter().take(ROWS_NAMED).map(clause).collect();
        let more = rows.len().saturating_sub(ROWS_NAMED) as u64;
        clauses.extend((more > 0).then(|| format!("and {} more changed", count(more))));
        let has_risen = rows.iter().any(|row| row.change.ratio.verdict == Verdict::Slower);
        (clauses.join(", "), has_risen)
    }
}

fn ending_with(opening: String, rows: &str) -> String {
    if rows.is_empty() { opening + "." } else { format!("{opening}; {rows}.") }
}

fn what_would_settle(total: &Total, change: f64) -> String {
    let is_of_heap = total.unit() == Unit::Bytes;
    let Some(power) = total.power else {
        let finer = if is_of_heap { "a smaller --heap=BYTES" } else { "a higher -F" };
        return format!(
            "There are too few samples to show a change of any size; more or longer runs, or \
             {finer}, would settle it."
        );
    };
    let change = change.max(FINEST_ADVISED_CHANGE);
    let mut text = format!(
        "These runs could only have shown a change of {} or more; more or longer runs would settle it",
        percent(power.smallest_change())
    );
    if let Some(runs) = power.runs_needed(change, 1.0) {
        text += &format!(": a change of {} takes about {} a side", percent(change), count(runs));
        let period = total.description().and_then(|description| description.time_per_sample());
        let finer = period.map_or(1.0, |period| (period * HIGHEST_ADVISED_HERTZ) as f64 / 1e9);
        let fewer = power.runs_needed(change, finer.max(1.0)).filter(|fewer| 2 * fewer <= runs);
        text.extend(
            fewer.map(|rounds| format!(", or {} at -F {HIGHEST_ADVISED_HERTZ}", count(rounds))),
        );
    }
    text + if is_of_heap { ", or fewer with a smaller --heap=BYTES." } else { "." }
}

fn movement(ratio: &Ratio) -> String {
    let verb = if ratio.ratio > 1.0 { "rose" } else { "fell" };
    format!("{verb} by {}", percent((ratio.ratio - 1.0).abs()))
}

/// `-42% to +158%`.
fn range(ratio: &Ratio) -> String {
    let signed =
        |end: f64| format!("{}{}", if end < 1.0 { "-" } else { "+" }, percent((end - 1.0).abs()));
    match ratio.high.is_finite() {
        true => format!("{} to {}", signed(ratio.low), signed(ratio.high)),
        false => format!("{} or more", signed(ratio.low)),
    }
}

fn percent(share: f64) -> String {
    fixed(100.0 * share, usize::from(share < 0.0995)).trim_end_matches(".0").to_owned() + "%"
}
