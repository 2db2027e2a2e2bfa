//! A supervision as a page: the phases and the rings' fill over time.

use std::path::Path;

use selfprof_core::export::html::{self, Cell, Lane, Page, Section};

use super::outcome::{Outcome, Phase, Timeline};
use super::text;
use crate::output::{Output, bytes, count, duration};

pub fn write(outcome: &Outcome, path: &Path) -> anyhow::Result<()> {
    let mut page = Page::default();
    page.title = format!("What {} cost", outcome.profiler.program);
    page.notes = outcome.workload.iter().map(|workload| workload.description.clone()).collect();
    let findings =
        outcome.findings.iter().map(|it| format!("{}: {}; {}", it.problem, it.evidence, it.remedy));
    page.warnings =
        outcome.failures.iter().chain(&outcome.warnings).cloned().chain(findings).collect();
    page.timeline = outcome.timeline.as_ref().map(lanes);
    let columns = [
        "phase",
        "wall",
        "CPU",
        "page faults",
        "switches",
        "bytes",
        "records",
        "samples",
        "hottest",
    ];
    page.sections.push(Section {
        title: "Cost by phase".into(),
        columns: columns.map(Into::into).into(),
        rows: outcome.phases.iter().map(cells).collect(),
        ..Section::default()
    });
    let mut summary = Vec::new();
    text::write_summary(outcome, &mut summary)?;
    let verbatim = String::from_utf8_lossy(&summary).lines().map(Into::into).collect();
    page.sections.push(Section { title: "In full".into(), verbatim, ..Section::default() });
    let mut out = Output::create(path)?;
    page.write(&mut out)?;
    Ok(out.finish()?)
}

fn cells(phase: &Phase) -> Vec<Cell> {
    let figure = |show: fn(u64) -> String, value: u64| Cell(show(value), Some(value as f64));
    vec![
        Cell(phase.name.clone(), None),
        figure(duration, phase.wall_ns),
        figure(duration, phase.cpu_ns),
        figure(count, phase.page_faults),
        phase.switches.map_or(Cell("?".into(), None), |switches| figure(count, switches)),
        figure(bytes, phase.bytes),
        figure(count, phase.records),
        figure(count, phase.samples),
        Cell(phase.top.first().map(|hot| hot.symbol.clone()).unwrap_or_default(), None),
    ]
}

fn lanes(timeline: &Timeline) -> html::Timeline {
    let since = |time: u64| time.saturating_sub(timeline.start_ns);
    let mut shown = html::Timeline::default();
    shown.kinds = timeline.spans.iter().map(|span| span.phase.clone()).collect();
    shown.kinds.sort();
    shown.kinds.dedup();
    for thread in &timeline.threads {
        let spans = timeline.spans.iter().filter(|span| span.tid == thread.tid);
        let stretches: Vec<_> = spans
            .map(|it| {
                (
                    since(it.start_ns),
                    since(it.end_ns),
                    shown.kinds.partition_point(|kind| *kind < it.phase),
                )
            })
            .collect();
        let name = format!("{} {}", thread.name, thread.tid);
        shown.lanes.extend((!stretches.is_empty()).then_some(Lane { name, stretches }));
    }
    shown.fills = timeline.drains.iter().map(|drain| (since(drain.time_ns), drain.fill)).collect();
    shown.length = timeline.spans.iter().map(|span| since(span.end_ns)).max().unwrap_or(0);
    shown
}
