//! JSON documents. Each that has `warnings` has the same as `notices`, with their kinds.

use std::io::{self, Write};

use selfprof_core::load::Notice;
use serde::Serialize;
use serde_json::{Value, json};

use super::Output;

/// Prints a document whose warnings have no kinds of their own.
pub fn print_json(document: &impl Serialize) -> io::Result<()> {
    print_json_with(serde_json::to_value(document)?, &[], "other")
}

/// The same, to `out`.
pub fn write_json(document: &impl Serialize, out: &mut Output) -> io::Result<()> {
    write_json_with(serde_json::to_value(document)?, &[], "other", out)
}

/// Prints a document some of whose warnings are `known`. The rest get the kind `otherwise`.
pub fn print_json_with(
    document: Value,
    known: &[Notice],
    otherwise: &'static str,
) -> io::Result<()> {
    let mut out = Output::stdout()?;
    write_json_with(document, known, otherwise, &mut out)?;
    out.finish()
}

fn write_json_with(
    mut document: Value,
    known: &[Notice],
    otherwise: &'static str,
    out: &mut Output,
) -> io::Result<()> {
    let notice = |message: &str| {
        // A comparison puts the recording's name first.
        let known = known.iter().find(|notice| message.ends_with(notice.message()));
        let (kind, share) = (known.map_or(otherwise, Notice::kind), known.and_then(Notice::share));
        json!({"kind": kind, "message": message, "share": share})
    };
    if let Some(warnings) = document["warnings"].as_array() {
        document["notices"] = warnings.iter().filter_map(Value::as_str).map(notice).collect();
    }
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}
