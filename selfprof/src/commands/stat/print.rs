//! `stat` as text and CSV.

use std::io::{self, Write};

use selfprof_core::analysis::counts::{EventFigures, Figures, TIMES, ThreadFigures};
use serde_json::json;

use crate::output::Align::{Left, Right};
use crate::output::{Table, bytes, count, duration, object};

const CSV_COLUMNS: [&str; 10] = [
    "tid",
    "comm",
    "name",
    "status",
    "count",
    "error",
    "counted_share",
    "user_only",
    "rate",
    "rate_unit",
];

pub fn write_text(figures: &Figures, out: &mut impl Write) -> io::Result<()> {
    let columns = [("count", Right), ("event", Left), ("rate", Right), ("", Left), ("", Left)];
    let mut table = Table::new(columns);
    for event in &figures.events {
        let rate = event.rate.value.map(|rate| match rate {
            ..1000.0 => format!("{rate:.2}"),
            _ => count(rate.round() as u64),
        });
        let unit = event.rate.unit.unwrap_or_default().into();
        table.push([amount(event), name(event), rate.unwrap_or_default(), unit, remarks(event)]);
    }
    table.write_text(out)?;
    if !figures.threads.is_empty() {
        writeln!(out)?;
        by_thread(figures).write_text(out)?;
    }
    write!(out, "\n{} elapsed", duration(figures.elapsed_ns))?;
    if let Some(error) = figures.elapsed_error {
        write!(
            out,
            " ({}; means of {} runs, with standard errors)",
            plus_minus(error),
            figures.runs
        )?;
    }
    if let Some(charged) = &figures.charged {
        write!(
            out,
            "\n{} user, {} kernel, ",
            duration(charged.user_ns),
            duration(charged.kernel_ns)
        )?;
        let (voluntary, forced) =
            (count(charged.voluntary_switches), count(charged.forced_switches));
        write!(out, "{voluntary} voluntary and {forced} forced switches, ")?;
        write!(out, "{} at most", bytes(charged.peak_rss_bytes))?;
    }
    writeln!(out)
}

/// As `perf stat -x`: the value, its unit, the event, with -r the error, the nanoseconds and the
/// percentage for which it was counted, a rate, and its unit.
pub fn write_fields(figures: &Figures, separator: &str, out: &mut impl Write) -> io::Result<()> {
    for event in &figures.events {
        let (value, unit) = match event.count {
            None => (format!("<{}>", event.status), ""),
            Some(time) if TIMES.contains(&&*event.name) => (time.to_string(), "ns"),
            Some(time) if event.attr.is_clock() => (format!("{:.2}", time as f64 / 1e6), "msec"),
            Some(number) => (number.to_string(), ""),
        };
        let error =
            (figures.runs > 1).then(|| format!("{:.2}%", 100.0 * event.error.unwrap_or(0.0)));
        let share = event.counted_share.unwrap_or(0.0);
        let rest = [
            ((event.own_time * share) as u64).to_string(),
            format!("{:.2}", 100.0 * share),
            event.rate.value.map(|rate| format!("{rate:.3}")).unwrap_or_default(),
            event.rate.unit.unwrap_or_default().into(),
        ];
        let fields: Vec<_> =
            [value, unit.into(), name(event)].into_iter().chain(error).chain(rest).collect();
        writeln!(out, "{}", fields.join(&separator.replace("\\t", "\t")))?;
    }
    Ok(())
}

/// The totals, and then the threads.
pub fn spreadsheet(figures: &Figures) -> Table {
    let totals = figures.events.iter().map(|event| object(json!(event)));
    let of_threads = figures.threads.iter().flat_map(|ThreadFigures { tid, comm, events }| {
        let thread = object(json!({ "tid": tid, "comm": comm }));
        events
            .iter()
            .map(move |event| object(json!(event)).into_iter().chain(thread.clone()).collect())
    });
    Table::of_records(&CSV_COLUMNS, totals.chain(of_threads))
}

fn by_thread(figures: &Figures) -> Table {
    let counted = || figures.events.iter().enumerate().filter(|(_, event)| event.count.is_some());
    let labels = [("tid".into(), Right), ("thread".into(), Left)];
    let mut table =
        Table::new(labels.into_iter().chain(counted().map(|event| (name(event.1), Right))));
    for thread in &figures.threads {
        let counts = counted().map(|(index, _)| amount(&thread.events[index]));
        table.push([thread.tid.to_string(), thread.comm.clone()].into_iter().chain(counts));
    }
    table
}

fn name(event: &EventFigures) -> String {
    format!("{}{}", event.name, if event.user_only { ":u" } else { "" })
}

fn amount(event: &EventFigures) -> String {
    let estimate = if is_scaled(event) { "~" } else { "" };
    match event.count {
        None => event.status.into(),
        Some(time) if event.attr.is_clock() => format!("{estimate}{}", duration(time)),
        Some(number) => format!("{estimate}{}", count(number)),
    }
}

fn is_scaled(event: &EventFigures) -> bool {
    event.count.is_some() && event.counted_share.is_some_and(|share| share < 0.9995)
}

fn remarks(event: &EventFigures) -> String {
    let share = event.counted_share.filter(|_| is_scaled(event));
    let scaled = share.map(|share| format!("scaled from {:.1}% of the time", 100.0 * share));
    event.error.map(plus_minus).into_iter().chain(scaled).collect::<Vec<_>>().join(", ")
}

fn plus_minus(error: f64) -> String {
    format!("±{:.2}%", 100.0 * error)
}
