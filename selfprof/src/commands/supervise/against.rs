//! `--against`: this build's phases beside another's, with verdicts.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;

use anyhow::ensure;
use indicatif::ProgressBar;
use selfprof_core::analysis::statistics::{Ratio, ratio_of_runs, ratios_of_parts, schedule};
use serde_json::{Value, json};

use super::outcome::Outcome;
use super::{Args, session};
use crate::commands::diff::figures::{interval, ratio, verdict};
use crate::output::Align::{Left, Right};
use crate::output::{self, Format, Output, Table, duration, object};

const COLUMNS: [&str; 8] =
    ["name", "old_ns", "new_ns", "ratio", "low", "high", "p_value", "verdict"];

/// The CPU time of a process or a phase: its mean on each side.
struct Row {
    name: String,
    means: [u64; 2],
    /// `None` if a side lacks it.
    ratio: Option<Ratio>,
}

/// The CPU time in each old and each new run.
type Sides = [Vec<f64>; 2];

/// By name.
#[derive(Default)]
struct Times(BTreeMap<String, Sides>);

impl Times {
    fn add(&mut self, name: &str, side: usize, round: usize, runs: usize, cpu_ns: u64) {
        let sides = self.0.entry(name.into()).or_insert_with(|| [0; 2].map(|_| vec![0.0; runs]));
        sides[side][round] += cpu_ns as f64;
    }

    fn rows(self, judge: fn(&[Sides]) -> Vec<Option<Ratio>>) -> Vec<Row> {
        let (names, times): (Vec<_>, Vec<_>) = self.0.into_iter().unzip();
        let mean = |runs: &Vec<f64>| (runs.iter().sum::<f64>() / runs.len() as f64) as u64;
        let row = |((name, sides), ratio): ((String, &Sides), _)| Row {
            name,
            means: sides.each_ref().map(mean),
            ratio,
        };
        names.into_iter().zip(&times).zip(judge(&times)).map(row).collect()
    }
}

pub fn compare(args: &Args, old: &OsStr) -> anyhow::Result<()> {
    let runs = args.runs.unwrap_or(session::DEFAULT_RUNS) as usize;
    let workload = session::workload(args)?;
    let programs = [Some(old), args.profiler.as_deref()];
    let (mut processes, mut phases) = (Times::default(), Times::default());
    let progress = ProgressBar::new(2 * (runs as u64 + 1));
    let mut names = [String::new(), String::new()];
    for (turn, side) in progress.wrap_iter(schedule(2, runs + 1, fastrand::u64(..))).enumerate() {
        let outcome = session::supervise(args, programs[side], &workload)?;
        let Outcome { failures, profiler, .. } = &outcome;
        ensure!(failures.is_empty(), "with {}, {}", profiler.program, failures.join("; "));
        names[side].clone_from(&profiler.program);
        // The first round fills the cache.
        let Some(round) = (turn / 2).checked_sub(1) else { continue };
        for process in &profiler.processes {
            let own = outcome.phases.iter().filter(|phase| phase.name.starts_with(process.name));
            let bookkeeping_ns = own.map(|phase| phase.bookkeeping_ns).sum();
            let cpu_ns = process.cpu_ns.saturating_sub(bookkeeping_ns);
            processes.add(process.name, side, round, runs, cpu_ns);
        }
        outcome
            .phases
            .iter()
            .for_each(|phase| phases.add(&phase.name, side, round, runs, phase.own_cpu_ns()));
    }
    progress.finish_and_clear();
    let processes =
        processes.rows(|all| all.iter().map(|[old, new]| ratio_of_runs(old, new)).collect());
    let mut phases = phases.rows(ratios_of_parts);
    phases.sort_by_key(|row| std::cmp::Reverse(row.means[0].abs_diff(row.means[1])));
    match args.format {
        Format::Text => write_text(&names, runs, &processes, &phases),
        Format::Csv => {
            let records = processes.iter().chain(&phases).map(|row| object(record(row)));
            Ok(Table::of_records(&COLUMNS, records).print_csv()?)
        }
        Format::Json => {
            let [processes, phases] =
                [processes, phases].map(|rows| Value::from_iter(rows.iter().map(record)));
            let [old, new] = names;
            let document = json!({"old": old, "new": new, "runs": runs, "processes": processes, "phases": phases});
            Ok(output::print_json(&document)?)
        }
    }
}

fn record(row: &Row) -> Value {
    let mut fields =
        object(json!({"name": row.name, "old_ns": row.means[0], "new_ns": row.means[1]}));
    fields.extend(row.ratio.into_iter().flat_map(|ratio| object(json!(ratio))));
    fields.into()
}

fn write_text(
    names: &[String; 2],
    runs: usize,
    processes: &[Row],
    phases: &[Row],
) -> anyhow::Result<()> {
    let mut out = Output::stdout()?;
    let [old, new] = names.each_ref().map(|name| output::printable(name));
    writeln!(out, "old: {old}\nnew: {new}\nCPU time, as the mean of {runs} runs each")?;
    for (title, rows) in [("process", processes), ("phase", phases)] {
        let figures = ["old", "new", "ratio", "interval", "verdict"].map(|name| (name, Right));
        let mut table = Table::new([(title, Left)].into_iter().chain(figures));
        for row in rows {
            let judged = match (&row.ratio, row.means) {
                (Some(tested), _) => [ratio(tested.ratio), interval(tested), verdict(tested)],
                (None, [old, _]) => [if old == 0 { "new" } else { "gone" }, "", ""].map(Into::into),
            };
            table.push([row.name.clone()].into_iter().chain(row.means.map(duration)).chain(judged));
        }
        writeln!(out)?;
        table.write_text(&mut out)?;
    }
    Ok(out.finish()?)
}
