//! A supervision as a page: what it cost and lost, and the phases and the rings' fill over time.

use std::cmp::Reverse;
use std::path::Path;

use selfprof_core::export::html::{self, Card, Cell, Headline, Lane, Page, Section, Tone};

use super::outcome::{Outcome, Phase, Timeline};
use super::text;
use crate::output::{Output, bytes, count, duration};

const COLUMNS: [&str; 9] =
    ["phase", "CPU", "wall", "page faults", "switches", "bytes", "records", "samples", "hottest"];

pub fn write(outcome: &Outcome, path: &Path) -> anyhow::Result<()> {
    let mut phases: Vec<_> = outcome.phases.iter().collect();
    phases.sort_by_key(|phase| Reverse(phase.cpu_ns));
    let mut page = Page::default();
    let program = outcome.profiler.program.rsplit('/').next().unwrap_or_default();
    page.title = format!("What {program} cost");
    page.warnings = outcome.failures.iter().chain(&outcome.warnings).cloned().collect();
    page.timeline = outcome.timeline.as_ref().map(|timeline| lanes(timeline, &phases));
    let opening = page.opening();
    opening.facts.extend(
        outcome.workload.iter().map(|workload| format!("the workload's {}", workload.description)),
    );
    (opening.headline, opening.cards) = (Some(headline(outcome)), cards(outcome));
    page.sections.push(Section {
        title: "Cost by phase".into(),
        columns: COLUMNS.map(Into::into).into(),
        rows: phases.into_iter().map(cells).collect(),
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

fn capitalised(text: &str) -> String {
    let mut text = text.to_owned();
    text.get_mut(..1).map(str::make_ascii_uppercase);
    text
}

fn headline(Outcome { headline, findings, failures, .. }: &Outcome) -> Headline {
    let tone = match headline.changes.is_empty() {
        _ if headline.is_lossy || !failures.is_empty() => Tone::Bad,
        true => Tone::Good,
        false => Tone::Neutral,
    };
    let problems = findings.iter().map(|found| format!("{}: {}", found.problem, found.evidence));
    let parts = headline.cost.split("; ").map(String::from).chain(failures.iter().cloned());
    let mut sentences = parts.chain(problems).map(|text| capitalised(&text) + ".");
    Headline { tone, sentence: sentences.next().unwrap_or_default(), details: sentences.collect() }
}

fn cards(Outcome { headline, .. }: &Outcome) -> Vec<Card> {
    let card = |title: &str, is_bad: bool, text: String| {
        let tone = if is_bad { Tone::Bad } else { Tone::Neutral };
        Card { title: title.into(), tone, text: capitalised(&text), items: Vec::new() }
    };
    let changes: Vec<_> = headline.changes.iter().map(|change| capitalised(change)).collect();
    let advice = if changes.is_empty() { "nothing".into() } else { changes.join("\n") };
    let mut cards = vec![
        card("Lost", headline.is_lossy, headline.losses.clone()),
        card("To change", !changes.is_empty(), advice),
        Card {
            title: "Costliest".into(),
            text: headline.costliest.replace(", ", "\n"),
            ..Card::default()
        },
    ];
    cards.extend(headline.one_time.clone().map(|text| card("One-time cost", false, text)));
    cards
}

fn cells(phase: &Phase) -> Vec<Cell> {
    let figure = |show: fn(u64) -> String, value: u64| Cell(show(value), Some(value as f64));
    vec![
        Cell(phase.name.clone(), None),
        figure(duration, phase.cpu_ns),
        figure(duration, phase.wall_ns),
        figure(count, phase.page_faults),
        phase.switches.map_or(Cell("?".into(), None), |switches| figure(count, switches)),
        figure(bytes, phase.bytes),
        figure(count, phase.records),
        figure(count, phase.samples),
        Cell(phase.top.first().map(|hot| hot.symbol.clone()).unwrap_or_default(), None),
    ]
}

/// `phases` are costliest first, which gives those the colours.
fn lanes(timeline: &Timeline, phases: &[&Phase]) -> html::Timeline {
    let since = |time: u64| time.saturating_sub(timeline.start_ns);
    let mut shown = html::Timeline::default();
    shown.kinds = phases.iter().map(|phase| phase.name.clone()).collect();
    for thread in &timeline.threads {
        let spans = timeline.spans.iter().filter(|span| span.tid == thread.tid);
        let stretches = spans.filter_map(|span| {
            let kind = phases.iter().position(|phase| phase.name == span.phase)?;
            Some((since(span.start_ns), since(span.end_ns), kind))
        });
        let stretches: Vec<_> = stretches.collect();
        let name = format!("{} {}", thread.name, thread.tid);
        shown.lanes.extend((!stretches.is_empty()).then_some(Lane { name, stretches }));
    }
    shown.fills = timeline.drains.iter().map(|drain| (since(drain.time_ns), drain.fill)).collect();
    shown.length = timeline.spans.iter().map(|span| since(span.end_ns)).max().unwrap_or(0);
    shown
}
