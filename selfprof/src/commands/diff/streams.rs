//! `diff --stream`: hot streams side by side, each line with its source text.

use selfprof_core::analysis::flat::short_line;
use selfprof_core::analysis::streams::{
    EventStreams, Stream, StreamComparison, StreamFrame, StreamKind,
};
use selfprof_core::load::Notice;
use selfprof_core::symbol::Source;
use serde_json::{Map, Value, json};
use unicode_width::UnicodeWidthStr;

use super::DiffFormat;
use super::conclusion::Conclusion;
use super::page::Page;
use super::rows::print_csv;
use crate::output::{self, fit, printable, terminal_width};
use crate::source_text::{self, Line};

const FIELDS: &str = "event kind list stream side hits cycles depth dso symbol offset file line \
                      source source_state changed";
const GAP: usize = 4;
const NARROWEST: usize = 48;

pub fn write(
    format: DiffFormat,
    comparison: &StreamComparison,
    conclusion: Option<&Conclusion>,
    notices: &[Notice],
) -> anyhow::Result<()> {
    let StreamComparison { events, warnings } = comparison;
    warnings.iter().for_each(output::warn);
    match format {
        DiffFormat::Json => {
            let events: Vec<_> = events.iter().map(event_json).collect();
            let mut document = json!({"events": events, "warnings": warnings});
            Conclusion::add_to(conclusion, &mut document);
            Ok(output::print_json_with(document, notices, "comparison")?)
        }
        DiffFormat::Csv => print_csv(FIELDS.split_whitespace(), events.iter().flat_map(records)),
        DiffFormat::Text | DiffFormat::Markdown => {
            let mut page = Page::new(format)?;
            conclusion.iter().try_for_each(|conclusion| page.headline(&conclusion.headline))?;
            events
                .iter()
                .try_for_each(|event| page.verbatim(&event_text(event, Unknown::Marked)))?;
            Ok(page.finish(warnings)?)
        }
    }
}

fn kind(event: &EventStreams) -> &'static str {
    if event.kind == StreamKind::Branches { "branches" } else { "calls" }
}

/// The frames of all of an event's streams.
pub fn frames(event: &EventStreams) -> impl Iterator<Item = &StreamFrame> {
    let streams = event.matched.iter().flatten().chain(&event.old_only).chain(&event.new_only);
    streams.flat_map(|stream| &stream.frames)
}

fn frame_json(frame: &StreamFrame) -> Map<String, Value> {
    let mut fields = output::object(json!({
        "dso": &*frame.dso, "symbol": &*frame.symbol, "offset": frame.offset,
    }));
    let source = frame.source.clone().map(Line);
    fields.extend(source_text::fields(frame.file.as_deref(), frame.line, source));
    fields.insert("changed".into(), frame.changed.into());
    fields
}

fn event_json(event: &EventStreams) -> Value {
    let stream = |stream: &Stream| {
        let frames: Vec<_> = stream.frames.iter().map(frame_json).collect();
        json!({"hits": stream.hits, "cycles": stream.cycles, "frames": frames})
    };
    let matched =
        event.matched.iter().map(|[old, new]| json!({"old": stream(old), "new": stream(new)}));
    json!({
        "name": event.name,
        "kind": kind(event),
        "matched": matched.collect::<Value>(),
        "old_only": event.old_only.iter().map(stream).collect::<Value>(),
        "new_only": event.new_only.iter().map(stream).collect::<Value>(),
    })
}

fn records(event: &EventStreams) -> Vec<Map<String, Value>> {
    let lists: [(_, _, Vec<&Stream>); 4] = [
        ("matched", "old", event.matched.iter().map(|[old, _]| old).collect()),
        ("matched", "new", event.matched.iter().map(|[_, new]| new).collect()),
        ("old_only", "old", event.old_only.iter().collect()),
        ("new_only", "new", event.new_only.iter().collect()),
    ];
    let mut records = Vec::new();
    for (list, side, streams) in lists {
        for (number, stream) in (1..).zip(streams) {
            records.extend(stream.frames.iter().enumerate().map(|(depth, frame)| {
                let mut record = frame_json(frame);
                record.extend(output::object(json!({
                    "event": event.name, "kind": kind(event), "list": list, "stream": number,
                    "side": side, "hits": stream.hits, "cycles": stream.cycles, "depth": depth,
                })));
                record
            }));
        }
    }
    records
}

/// What becomes of cycles that were not recorded. Text keeps perf's layout.
#[derive(Clone, Copy)]
pub enum Unknown {
    Marked,
    LeftOut,
}

pub fn event_text(event: &EventStreams, unknown: Unknown) -> Vec<String> {
    let origin = match event.kind {
        StreamKind::Branches => {
            "branch stacks, newest first: each branch's target, then its source"
        }
        StreamKind::Calls => "call chains, innermost first",
    };
    let mut lines = vec![format!("{}: streams come from {origin}", event.name)];
    if frames(event).any(|frame| frame.changed) {
        lines.push("* marks a line that differs between the two sources".into());
    }
    let pairs: Vec<&[Stream]> = event.matched.iter().map(|pair| &pair[..]).collect();
    for (title, heading, list) in [
        ("Matched hot streams", "hot chain pair", pairs),
        ("Hot streams in old perf data only", "hot chain", event.old_only.chunks(1).collect()),
        ("Hot streams in new perf data only", "hot chain", event.new_only.chunks(1).collect()),
    ] {
        lines.extend([String::new(), format!("[ {title} ]")]);
        for (number, streams) in (1..).zip(list) {
            lines.extend([String::new(), format!("{heading} {number}:")]);
            lines.extend(side_by_side(streams, unknown));
        }
    }
    lines.push(String::new());
    lines
}

fn side_by_side(streams: &[Stream], unknown: Unknown) -> Vec<String> {
    let across = |cell: &dyn Fn(&Stream) -> String| -> Vec<String> {
        streams.iter().map(|stream| printable(&cell(stream)).into_owned()).collect()
    };
    let mut rows = vec![across(&|stream| {
        let cycles = match (stream.cycles, unknown) {
            (Some(cycles), _) => format!("cycles: {cycles:.0}, "),
            (None, Unknown::Marked) => "cycles: n/a, ".into(),
            (None, Unknown::LeftOut) => String::new(),
        };
        format!("{cycles}hits: {:.2}%", stream.hits)
    })];
    let mut width = NARROWEST;
    for depth in 0..streams[0].frames.len() {
        let places = across(&|stream| place(&stream.frames[depth]));
        let texts = across(&|stream| {
            let source = stream.frames[depth].source.clone();
            source.map_or_else(String::new, |source| match source {
                // A column has no room for the cause.
                Source::Missing(_) => "    [source missing: see --source-dir]".into(),
                known => format!("    {}", Line(known)),
            })
        });
        width = places.iter().chain(&texts).map(|cell| cell.width()).fold(width, usize::max);
        rows.push(places);
        rows.extend(Some(texts).filter(|texts| texts.iter().any(|text| !text.is_empty())));
    }
    if let Some(room) = terminal_width() {
        width = width.min((room.saturating_add(GAP) / streams.len()).saturating_sub(GAP).max(20));
    }
    rows.insert(1, vec!["-".repeat(width); streams.len()]);
    let padded = |cell: &String| {
        let cell = fit(cell, width);
        format!("{cell}{}", " ".repeat((width + GAP).saturating_sub(cell.width())))
    };
    rows.iter().map(|row| row.iter().map(padded).collect::<String>().trim_end().into()).collect()
}

fn place(frame: &StreamFrame) -> String {
    let symbol = &frame.symbol;
    let mark = if frame.changed { " *" } else { "" };
    match (frame.file.as_ref().zip(frame.line), frame.offset) {
        (Some((file, line)), _) => format!("{symbol} {}{mark}", short_line(file, line)),
        (None, Some(offset)) => format!("{symbol}+{offset:#x} ({})", frame.dso),
        (None, None) => format!("{symbol} ({})", frame.dso),
    }
}
