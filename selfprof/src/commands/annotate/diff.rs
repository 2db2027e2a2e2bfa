//! `annotate --diff`: a function's lines in two builds.

use std::io::Write;

use selfprof_core::analysis::annotate::{EventLines, LineChange, LineComparison, LineCost};
use selfprof_core::analysis::statistics::Verdict;
use serde_json::json;

use crate::output::{self, Align, Format, Output, Table, count, duration, printable};

pub fn print(comparison: &LineComparison, format: Format, unfolded: bool) -> anyhow::Result<()> {
    comparison.warnings.iter().for_each(output::warn);
    if format == Format::Json {
        return Ok(output::print_json(comparison)?);
    }
    if format == Format::Csv {
        return Ok(csv(comparison).print_csv()?);
    }
    let mut out = Output::stdout()?;
    for event in &comparison.events {
        let [old, new] = [event.old, event.new].map(|side| amount(event, side.period));
        let title = format!("{}, {}: {old} before, {new} now", comparison.symbol, event.name);
        writeln!(out, "{}\n", printable(&title))?;
        table(event, unfolded).write_text(&mut out)?;
        writeln!(out)?;
    }
    writeln!(
        out,
        "Costs are corrected for skid, by estimate. A verdict allows only for the noise of sampling.\n\
         * marks an edited line, + one with code only now, - one with code only before."
    )?;
    Ok(out.finish()?)
}

fn amount(event: &EventLines, period: u64) -> String {
    if event.counts_time { duration(period) } else { count(period) }
}

fn table(event: &EventLines, unfolded: bool) -> Table {
    let figures = ["old", "new", "verdict", "was line"].map(|name| (name, Align::Right));
    let names = ["line", "source"].map(|name| (name, Align::Left));
    let mut table = Table::new(figures.into_iter().chain(names));
    let has_cost =
        |side: &Option<LineCost>| side.as_ref().is_some_and(|side| side.cost.samples > 0);
    let is_shown = |line: &&LineChange| {
        unfolded || line.edited == Some(true) || has_cost(&line.old) || has_cost(&line.new)
    };
    for change in event.lines.iter().filter(is_shown) {
        let LineChange { old, new, edited, ratio } = change;
        let Some(line) = new.as_ref().or(old.as_ref()) else { continue };
        let cost = |side: &Option<LineCost>| {
            side.as_ref().map(|side| amount(event, side.cost.period)).unwrap_or_default()
        };
        let verdict = match ratio.verdict {
            Verdict::Slower => "slower",
            Verdict::Faster => "faster",
            Verdict::Unclear => "",
        };
        let mark = match (old, new, edited) {
            (None, ..) => '+',
            (_, None, _) => '-',
            (.., Some(true)) => '*',
            _ => ' ',
        };
        let number = |side: &Option<LineCost>| Some(side.as_ref()?.line?.to_string());
        let file =
            line.file.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or("no line");
        table.push([
            cost(old),
            cost(new),
            verdict.into(),
            number(old).unwrap_or_default(),
            number(new).map_or(file.into(), |number| format!("{file}:{number}")),
            format!("{mark} {}", line.source.as_deref().unwrap_or_default().replace('\t', " ")),
        ]);
    }
    table
}

fn csv(comparison: &LineComparison) -> Table {
    let mut columns = vec!["event".to_owned()];
    for side in ["old", "new"] {
        columns.extend(
            ["file", "line", "source", "samples", "period"]
                .map(|column| format!("{side}_{column}")),
        );
    }
    columns.extend(["edited", "ratio", "verdict"].map(String::from));
    let records = comparison.events.iter().flat_map(|event| {
        event.lines.iter().map(|change| {
            let mut record = output::object(json!(change));
            record.insert("event".into(), event.name.clone().into());
            for (side, line) in [("old", &change.old), ("new", &change.new)] {
                let fields = output::object(json!(line)).into_iter();
                record.extend(fields.map(|(name, value)| (format!("{side}_{name}"), value)));
            }
            record
        })
    });
    Table::of_records(&columns, records)
}
