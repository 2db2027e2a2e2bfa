//! What a comparison comes to: its totals, its headline, and the gate of `--fail-above`.

use std::io::IsTerminal;

use anyhow::ensure;
use selfprof_core::analysis::diff::{Comparison, Gate, Measure, Run, Total};
use serde_json::{Value, json};

use super::DiffFormat;
use super::headline::Headline;
use crate::output::{parse_percent, tell};

#[derive(Clone, Copy, Default, clap::Args)]
pub struct GateFlags {
    /// Exit with 3 if an event's total, or the CPU time that the kernel charged, clearly rose by
    /// more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub fail_above: Option<f64>,
    /// Let --fail-above judge wall time too
    #[arg(long, requires = "fail_above")]
    pub gate_wall: bool,
}

/// Which samples a comparison is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    WholeRuns,
    /// Some, which the costs of whole runs say nothing of.
    Chosen,
    /// Some, but the gate is for the whole of the commands.
    ChosenOfGatedRuns,
}

pub struct Conclusion {
    pub totals: Vec<Total>,
    pub headline: Headline,
}

impl Conclusion {
    pub fn new(
        sides: &[Vec<Run>],
        comparison: &Comparison,
        flags: GateFlags,
        extent: Extent,
    ) -> anyhow::Result<Self> {
        let mut totals = Total::all(sides, comparison);
        let is_sampled = |total: &Total| total.description().is_some();
        if extent == Extent::Chosen {
            totals.retain(|total| {
                is_sampled(total) || flags.gate_wall && total.measure == Measure::Wall
            });
        }
        let walls =
            totals.iter().filter(|total| total.measure == Measure::Wall && total.ratio.is_some());
        ensure!(
            !flags.gate_wall || walls.count() == sides.len() - 1,
            "--gate-wall needs repeated recordings that selfprof made of whole commands; make them \
             with `selfprof ab --keep`, and name them with --old and --new"
        );
        let mut shown = totals.clone();
        shown.retain(|total| extent == Extent::WholeRuns || is_sampled(total));
        let gate = |percent| Gate { allowed: percent / 100.0, judges_wall: flags.gate_wall };
        let gated = flags.fail_above.map(|percent| (gate(percent), &totals[..]));
        let headline = Headline::new(comparison, &shown, gated);
        Ok(Self { totals, headline })
    }

    pub fn has_failed(&self) -> bool {
        self.headline.gate.as_ref().is_some_and(|gate| !gate.passed)
    }

    /// Repeats a gate's bad news on standard error, unless the user has just read it.
    pub fn tell(&self, format: DiffFormat) {
        let was_read = format == DiffFormat::Text && std::io::stdout().is_terminal();
        match &self.headline.gate {
            Some(gate) if !gate.passed && !was_read => {
                tell(format!("the gate failed: {}", gate.reason));
            }
            Some(gate) if !gate.settled && !was_read => {
                tell(format!("the gate passed, but {}", gate.reason))
            }
            _ => {}
        }
    }

    /// Adds it to a JSON document.
    pub fn add_to(conclusion: Option<&Self>, document: &mut Value) {
        document["gate"] =
            json!(conclusion.and_then(|conclusion| conclusion.headline.gate.as_ref()));
        let Some(Self { totals, headline }) = conclusion else { return };
        document["headline"] = json!(headline);
        for (name, measure) in [("charged", Measure::Charged), ("wall", Measure::Wall)] {
            let Some(total) =
                totals.iter().find(|total| total.measure == measure && total.side == 1)
            else {
                continue;
            };
            let [old_ns, new_ns] = total.means.map(|mean| mean as u64);
            let mut fields = crate::output::object(json!({"old_ns": old_ns, "new_ns": new_ns}));
            fields.extend(
                total.ratio.into_iter().flat_map(|ratio| crate::output::object(json!(ratio))),
            );
            document[name] = fields.into();
        }
    }
}
