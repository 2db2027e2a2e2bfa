//! `selfprof inspect`: what a file holds, without naming anything.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use selfprof_core::event::{Event, Origin, Record, RecordKind};
use selfprof_core::perfdata::{ListedBuildId, Reader, StoredRecord};
use serde_json::{Map, Value, json};

use crate::input::{describe, open_reader};
use crate::output::{self, Align, Format, Output, Table, count, printable};
use crate::record_text;

/// Show a recording's header, events and record counts
#[derive(clap::Args)]
pub struct Args {
    /// The recording; - reads standard input
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    input: PathBuf,
    /// First print each record with its offset, in the order of the file
    #[arg(long, conflicts_with = "format")]
    records: bool,
    /// Fail if the recording is cut or unfinished
    #[arg(long)]
    strict: bool,
    /// The form of the output; CSV has the record counts
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Default)]
struct Counts {
    /// Records and their bytes.
    by_kind: BTreeMap<RecordKind, (u64, u64)>,
    samples_by_event: BTreeMap<usize, u64>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut reader = open_reader(&args.input)?;
    let mut out = Output::stdout()?;
    let counts = read(&mut reader, args.records.then_some(&mut out));
    out.flush()?;
    let counts = counts.with_context(|| describe(&args.input))?;
    if let Some(gap) = reader.gap() {
        ensure!(!args.strict, "{}: {gap}", describe(&args.input));
        output::warn(format!("the recording is not whole: {gap}"));
    }
    let kinds = counts.by_kind.iter().map(|(kind, (count, bytes))| {
        output::object(json!({"type": kind.to_string(), "count": count, "bytes": bytes}))
    });
    let columns = ["type", "count", "bytes"];
    match args.format {
        Format::Csv => Table::of_records(&columns, kinds).write_csv(&mut out)?,
        Format::Json => {
            let mut document = header(&reader);
            let events = reader.metadata().events.iter().enumerate();
            let events: Vec<_> =
                events.map(|(index, event)| event_json(event, counts.samples(index))).collect();
            document.extend(output::object(json!({
                "events": events, "records": kinds.collect::<Vec<_>>(),
                "whole_file": reader.gap().is_none(), "warnings": Vec::from_iter(reader.gap()),
            })));
            output::print_json(&document)?;
        }
        Format::Text => {
            write_text(&reader, &counts, &mut out)?;
            Table::of_records(&columns, kinds).write_text(&mut out)?;
        }
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}

impl Counts {
    fn samples(&self, event: usize) -> u64 {
        self.samples_by_event.get(&event).copied().unwrap_or(0)
    }
}

fn read(reader: &mut Reader, mut dump: Option<&mut Output>) -> anyhow::Result<Counts> {
    let _phase = tracing::info_span!("report.read").entered();
    let mut counts = Counts::default();
    while let Some(stored) = reader.next_record()? {
        let (records, bytes) = counts.by_kind.entry(stored.kind).or_default();
        (*records, *bytes) = (*records + 1, *bytes + stored.size() as u64);
        let decoded = reader.decoder().decode(stored.raw(), stored.event());
        let (origin, record) = decoded.map_err(|cause| stored.damaged(cause))?;
        if stored.kind == RecordKind::SAMPLE {
            *counts.samples_by_event.entry(stored.event()).or_default() += 1;
        }
        let notes = reader.take_notes();
        if let Some(out) = &mut dump {
            writeln!(out, "{}", printable(&dump_line(&stored, &origin, &record)))?;
            for note in notes {
                writeln!(
                    out,
                    "{:>18} {}",
                    "note",
                    printable(&String::from_utf8_lossy(note.as_bytes()))
                )?;
            }
        }
    }
    Ok(counts)
}

fn dump_line(stored: &StoredRecord, origin: &Origin, record: &Record) -> String {
    let start = format!("{:#010x} {:5} B {}", stored.offset, stored.size(), stored.kind);
    if !stored.kind.is_from_kernel() {
        return start;
    }
    let description = record_text::describe(record);
    let contents = description.trim_start_matches(|character: char| {
        character.is_ascii_uppercase() || "_2".contains(character)
    });
    let cpu = origin.cpu.map_or(String::new(), |cpu| format!(" cpu {cpu}"));
    let Origin { pid, tid, time, .. } = origin;
    format!(
        "{start} event {} time {time} thread {pid}/{tid}{cpu} {}",
        stored.event(),
        contents.trim()
    )
}

fn header(reader: &Reader) -> Map<String, Value> {
    let metadata = reader.metadata();
    let skipped = reader.skipped();
    let build_id = |listed: &ListedBuildId| json!({"build_id": listed.id, "path": listed.path.to_string_lossy()});
    output::object(json!({
        "layout": format!("{:?}", reader.layout()).to_lowercase(),
        "byte_order": format!("{:?}", reader.decoder().order()).to_lowercase(),
        "recorder": metadata.version,
        "command": metadata.command_line.join(" "),
        "hostname": metadata.hostname,
        "kernel": metadata.os_release,
        "arch": metadata.arch,
        "cpu": metadata.cpu_description,
        "cpus_online": metadata.cpus_online,
        "skipped_records": skipped.records,
        "skipped_features": skipped.features,
        "skipped_trace_payloads": skipped.trace_payloads,
        "build_ids": metadata.build_ids.iter().map(build_id).collect::<Vec<_>>(),
    }))
}

fn event_json(event: &Event, samples: u64) -> Value {
    let attr = &event.attr;
    json!({
        "name": event.name, "samples": samples, "type": attr.kind.0, "config": attr.config,
        "frequency": attr.frequency(),
        "sample_period": attr.frequency().is_none().then_some(attr.sample_period),
        "precision": attr.precision(),
        "fields": attr.sample_type.iter_names().map(|(name, _)| name).collect::<Vec<_>>(),
        "flags": attr.flags.iter_names().map(|(name, _)| name).collect::<Vec<_>>(),
    })
}

fn write_text(reader: &Reader, counts: &Counts, out: &mut Output) -> anyhow::Result<()> {
    for (name, value) in header(reader) {
        if value.is_string() || value.as_u64() > Some(0) {
            writeln!(out, "{:<24}{}", name.replace('_', " "), printable(&output::cell(&value)))?;
        }
    }
    let metadata = reader.metadata();
    for listed in &metadata.build_ids {
        writeln!(
            out,
            "{:<24}{} {}",
            "build id",
            listed.id,
            printable(&listed.path.to_string_lossy())
        )?;
    }
    let columns = [
        ("event", Align::Left),
        ("samples", Align::Right),
        ("rate", Align::Right),
        ("fields", Align::Left),
    ];
    let mut table = Table::new(columns);
    for (index, Event { name, attr, .. }) in metadata.events.iter().enumerate() {
        let rate = attr
            .frequency()
            .map_or(format!("1/{}", attr.sample_period), |hertz| format!("{hertz} Hz"));
        let fields: Vec<_> = attr.sample_type.iter_names().map(|(name, _)| name).collect();
        table.push([
            name.clone(),
            count(counts.samples(index)),
            rate,
            fields.join(",").to_lowercase(),
        ]);
    }
    writeln!(out)?;
    table.write_text(out)?;
    Ok(writeln!(out)?)
}
