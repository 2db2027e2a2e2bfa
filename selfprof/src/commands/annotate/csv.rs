//! An annotation as a table, with a row for each event and instruction or line.

use selfprof_core::analysis::annotate::{Annotation, Figures};
use serde_json::json;

use crate::output::{Table, object};

const COUNTS: [&str; 6] =
    ["samples", "period", "likely_samples", "likely_period", "guessed_samples", "too_few"];

pub fn table(annotation: &Annotation, by_line: bool) -> Table {
    let subjects: Vec<(_, &Figures)> = if by_line {
        let lines = annotation.lines.iter();
        lines
            .map(|line| {
                (
                    json!({"file": line.file, "line": line.line, "source": line.source}),
                    &line.figures,
                )
            })
            .collect()
    } else {
        let instructions = annotation.instructions.iter().map(|instruction| {
            let address = format!("{:#x}", instruction.address);
            (
                json!({"address": address, "text": instruction.text, "file": instruction.file, "line": instruction.line}),
                &instruction.figures,
            )
        });
        instructions.collect()
    };
    let records = annotation.events.iter().enumerate().flat_map(|(index, event)| {
        subjects.iter().map(move |(subject, figures)| {
            let counts = figures.0[index];
            let mut record = object(json!({
                "event": event.name, "precision": event.precision, "too_few": counts.is_too_few(),
            }));
            record.extend(object(subject.clone()).into_iter().chain(object(json!(counts))));
            record
        })
    });
    let subject: &[&str] =
        if by_line { &["file", "line", "source"] } else { &["address", "text", "file", "line"] };
    let columns = [&["event", "precision"], subject, &COUNTS].concat();
    Table::of_records(&columns, records)
}
