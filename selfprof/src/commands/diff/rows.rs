//! The rows of a comparison, as JSON and CSV.

use selfprof_core::analysis::diff::{Comparison, EventChange, Measure, Row};
use selfprof_core::load::Notice;
use serde_json::{Map, Value, json};

use super::conclusion::Conclusion;
use super::{DiffFormat, ViewArgs, text};
use crate::output::{self, Table};

const FIGURES: &str = "file old_samples old_period new_samples new_period delta ratio low high \
                       p_value verdict presence ambiguous";

pub fn write(
    view: &ViewArgs,
    comparison: &mut Comparison,
    conclusion: &Conclusion,
    notices: &[Notice],
) -> anyhow::Result<()> {
    comparison.warnings.iter().for_each(output::warn);
    if matches!(view.format, DiffFormat::Text | DiffFormat::Markdown) {
        return text::write(view, comparison, conclusion);
    }
    for event in &mut comparison.events {
        event.rows.truncate(view.limit.unwrap_or(usize::MAX));
    }
    let weighted = |event: &EventChange, row: &Row| {
        let exact = view.perf.compute?.weighted(event, row)?;
        Some(i64::try_from(exact).map_or(json!(exact as f64), Value::from))
    };
    if view.format == DiffFormat::Json {
        let mut document = serde_json::to_value(&*comparison)?;
        for (index, event) in comparison.events.iter().enumerate() {
            for (at, value) in event.rows.iter().map_while(|row| weighted(event, row)).enumerate() {
                document["events"][index]["rows"][at]["wdiff"] = value;
            }
        }
        for total in &conclusion.totals {
            if let Measure::Sampled { index, .. } = total.measure {
                document["events"][index]["unit"] = json!(total.unit());
            }
        }
        Conclusion::add_to(Some(conclusion), &mut document);
        return Ok(output::print_json_with(document, notices, "comparison")?);
    }
    let mut records = Vec::new();
    for event in &comparison.events {
        for row in &event.rows {
            let mut record = flattened(serde_json::to_value(row)?);
            record.extend(output::object(json!({"event": event.name, "side": event.side})));
            record.extend(weighted(event, row).map(|value| ("wdiff".into(), value)));
            records.push(record);
        }
    }
    let has_wdiff = records.first().is_some_and(|record| record.contains_key("wdiff"));
    let keys = comparison.keys.iter().map(String::as_str);
    let columns = ["event", "side"].into_iter().chain(keys).chain(FIGURES.split_whitespace());
    print_csv(columns.chain(has_wdiff.then_some("wdiff")), records)
}

/// An object whose `old: {period}` has become `old_period`.
pub fn flattened(object: Value) -> Map<String, Value> {
    let fields = output::object(object).into_iter().flat_map(|(name, value)| match value {
        Value::Object(inner) => {
            inner.into_iter().map(|(of, value)| (format!("{name}_{of}"), value)).collect()
        }
        value => vec![(name, value)],
    });
    fields.collect()
}

pub fn print_csv<'a>(
    columns: impl Iterator<Item = &'a str>,
    records: impl IntoIterator<Item = Map<String, Value>>,
) -> anyhow::Result<()> {
    Ok(Table::of_records(&columns.collect::<Vec<_>>(), records).print_csv()?)
}
