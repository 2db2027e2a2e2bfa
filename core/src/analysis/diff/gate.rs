//! Whether totals stay within a limit, and which of them tell what happened.

use super::{Comparison, Measure, Row, Total, unchanged_within};
use crate::analysis::statistics::Verdict;

/// Wall time is noisy, so it must have changed this much to be news beside the other totals.
const NOTABLE_WALL_CHANGE: f64 = 0.05;
/// A row is news only if it moved the total by this much.
const NOTABLE_SHARE: f64 = 0.005;

/// A limit on how much a total may grow.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// 0.05 for 5%.
    pub allowed: f64,
    /// Whether wall time is judged too.
    pub judges_wall: bool,
}

/// What a [`Gate`] makes of some totals.
#[derive(Clone, Debug)]
pub enum Ruling<'a> {
    /// The whole interval of each of these lies above the limit. The largest rise is first.
    Failed(Vec<&'a Total>),
    /// None does, but that of this one reaches above it, and furthest.
    Unsettled(&'a Total),
    /// Every interval is within the limit.
    Passed,
}

impl Gate {
    /// Judges `totals`.
    pub fn rule<'a>(&self, totals: &'a [Total]) -> Ruling<'a> {
        let limit = 1.0 + self.allowed;
        let judged =
            totals.iter().filter(|total| self.judges_wall || total.measure != Measure::Wall);
        let judged = judged.filter(|total| !is_absent(total, totals));
        let judged: Vec<_> = judged.filter_map(|total| Some((total, total.ratio?))).collect();
        let mut above: Vec<_> = judged.iter().filter(|(_, ratio)| ratio.low > limit).collect();
        above.sort_by(|a, b| b.1.low.total_cmp(&a.1.low));
        if !above.is_empty() {
            return Ruling::Failed(above.into_iter().map(|(total, _)| *total).collect());
        }
        // A few samples of CPU time leave no doubt where the kernel's account leaves none.
        let is_vouched_for = |total: &Total| {
            let mut charges = judged.iter().filter(|(other, _)| other.measure == Measure::Charged);
            total.samples_cpu_time()
                && charges.any(|(charge, ratio)| charge.side == total.side && ratio.high <= limit)
        };
        let open =
            judged.iter().filter(|(total, ratio)| ratio.high > limit && !is_vouched_for(total));
        let widest = open.max_by(|a, b| a.1.high.total_cmp(&b.1.high));
        widest.map_or(Ruling::Passed, |(total, _)| Ruling::Unsettled(total))
    }
}

/// The totals that say something of their own. Charged time takes the place of sampled CPU time
/// where it shows a change that the samples miss, or is much surer. Wall time stands only if it
/// went another way than the rest.
pub fn telling_totals(totals: &[Total]) -> Vec<&Total> {
    let width =
        |total: &Total| total.ratio.map_or(f64::INFINITY, |ratio| (ratio.high / ratio.low).ln());
    let differs = |total: &Total, other: &Total| match (total.change(), other.ratio) {
        (Some(change), Some(ratio)) => !(ratio.low..=ratio.high).contains(&change.ratio),
        (change, _) => change.is_some(),
    };
    let replaces = |charge: &Total, sampled: &Total| {
        let is_news =
            differs(charge, sampled) || charge.change().is_some() && sampled.change().is_none();
        is_news || sampled.change().is_none() && 2.0 * width(charge) < width(sampled)
    };
    let is_telling = |total: &&Total| {
        let others = || totals.iter().filter(|other| other.side == total.side);
        let mut charges = others().filter(|other| other.measure == Measure::Charged);
        let mut clocks = others().filter(|other| other.samples_cpu_time()).peekable();
        match total.measure {
            Measure::Sampled { .. } => {
                !(total.samples_cpu_time() && charges.any(|charge| replaces(charge, total)))
            }
            Measure::Charged if clocks.peek().is_none() => total.change().is_some(),
            Measure::Charged => clocks.any(|sampled| replaces(total, sampled)),
            Measure::Wall => {
                let is_notable = |ratio: f64| (ratio - 1.0).abs() >= NOTABLE_WALL_CHANGE;
                total.change().is_some_and(|change| is_notable(change.ratio))
                    && others().all(|other| other.measure == Measure::Wall || differs(total, other))
            }
        }
    };
    totals.iter().filter(|total| !is_absent(total, totals)).filter(is_telling).collect()
}

/// A program that never leaks or waits leaves no doubt about that, if anything else was sampled.
fn is_absent(total: &Total, all: &[Total]) -> bool {
    let is_empty = |total: &Total| total.means == [0.0; 2];
    is_empty(total) && all.iter().any(|other| other.description().is_some() && !is_empty(other))
}

/// The rows that have clearly changed, and by enough to matter to `total`.
pub fn notable_rows<'a>(comparison: &'a Comparison, total: &Total) -> Vec<&'a Row> {
    let Measure::Sampled { index, .. } = total.measure else { return Vec::new() };
    let event = &comparison.events[index];
    let is_notable = |row: &&Row| {
        let [old, new] = event.per_run(row.change.costs());
        let ratio = &row.change.ratio;
        ratio.verdict != Verdict::Unclear
            && unchanged_within(ratio).is_none()
            && (new - old).abs() >= NOTABLE_SHARE * total.means[0]
    };
    event.rows.iter().filter(is_notable).collect()
}

/// The total that noise leaves least known, unless all are known not to have changed.
pub fn widest_open<'a>(totals: &[&'a Total]) -> Option<&'a Total> {
    let ratios = totals.iter().filter_map(|total| Some((*total, total.ratio?)));
    let open = ratios.filter(|(_, ratio)| unchanged_within(ratio).is_none());
    open.max_by(|a, b| (a.1.high / a.1.low).total_cmp(&(b.1.high / b.1.low))).map(|widest| widest.0)
}
