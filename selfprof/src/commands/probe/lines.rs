//! `probe --line`: a function's source, with the lines that can be probed marked.

use std::collections::BTreeSet;
use std::io::Write;

use selfprof_core::probe::{FunctionLines, Program, Spec};
use selfprof_core::symbol::{Source, SourceFile, SourceFiles};
use serde_json::json;

use crate::output::{self, Format, Output, printable};

pub fn show(
    program: &Program,
    spec: &Spec,
    sources: &SourceFiles,
    format: Format,
) -> anyhow::Result<()> {
    let mut out = Output::stdout()?;
    let mut rows = Vec::new();
    for function in program.lines(spec)? {
        let source = sources.file(program.key(), &function.file);
        match &source {
            Source::Found(_) => {}
            Source::Changed(_) => {
                output::warn(format!("{} has changed since the build", function.file))
            }
            Source::Missing(why) => {
                output::warn(format!("{}: {why}; --source-dir says where it is", function.file))
            }
        }
        let text = source.text().map(|text| &**text);
        if format == Format::Text {
            write_text(&function, text, &mut out)?;
        }
        rows.extend(function.lines.iter().map(|(line, addresses)| {
            json!({
                "symbol": function.name, "file": function.file, "line": line,
                "relative_line": line - function.first, "addresses": addresses,
                "source": text.and_then(|text| Some(text.line(*line)?.trim())),
            })
        }));
    }
    if format != Format::Text {
        let columns = ["symbol", "file", "line", "relative_line", "addresses", "source"];
        super::print_rows("lines", &columns, rows, format)?;
    }
    Ok(out.finish()?)
}

fn write_text(
    function: &FunctionLines,
    text: Option<&SourceFile>,
    out: &mut Output,
) -> std::io::Result<()> {
    writeln!(out, "{} in {}", printable(&function.name), printable(&function.file))?;
    writeln!(out, " line  FUNC:N  (* can be probed)")?;
    let last = function
        .lines
        .keys()
        .last()
        .map_or(0, |line| text.map_or(0, |text| text.lines.len() as u32).min(*line));
    let shown: BTreeSet<u32> =
        (function.first..=last).chain(function.lines.keys().copied()).collect();
    for line in shown {
        let mark = match function.lines.contains_key(&line) {
            true => format!("* {:>4}", line - function.first),
            false => String::new(),
        };
        let source = text
            .and_then(|text| text.line(line))
            .map_or(String::new(), |source| source.replace('\t', "    "));
        writeln!(out, "{}", format!("{line:>5}  {mark:6}  {}", printable(&source)).trim_end())?;
    }
    Ok(())
}
