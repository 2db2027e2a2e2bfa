//! A comparison as a page, and as a differential flame graph.

use std::path::PathBuf;

use selfprof_core::analysis::diff::{Comparison, EventChange, Matching, Presence, Row, Run};
use selfprof_core::analysis::streams::StreamComparison;
use selfprof_core::export::html::{Cell, Page, Section};
use selfprof_core::export::{Flames, svg};

use super::conclusion::Conclusion;
use super::{figures, streams};
use crate::output::Output;
use crate::source_text;

#[derive(Clone, Default, clap::Args)]
pub struct PictureFlags {
    /// Also write a page with a differential flame graph, the rows and the hot streams
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Also write the differential flame graph of the first event
    #[arg(long, value_name = "FILE")]
    pub svg: Option<PathBuf>,
}

pub struct Subject<'a> {
    pub sides: &'a [Vec<Run<'a>>],
    pub matching: &'a Matching,
    pub comparison: &'a Comparison,
    pub streams: Option<StreamComparison>,
    pub conclusion: &'a Conclusion,
}

impl PictureFlags {
    pub fn are_given(&self) -> bool {
        self.html.is_some() || self.svg.is_some()
    }

    pub fn write(&self, subject: &Subject) -> anyhow::Result<()> {
        let Subject { sides, matching, comparison, .. } = subject;
        if let (Some(path), Some(event)) = (&self.svg, comparison.events.first()) {
            let mut out = Output::create(path)?;
            svg::write(
                &Flames::of_change(sides, matching, event),
                &figures::total(comparison, event),
                &mut out,
            )?;
            out.finish()?;
        }
        if let Some(path) = &self.html {
            let mut out = Output::create(path)?;
            page(subject).write(&mut out)?;
            out.finish()?;
        }
        Ok(())
    }
}

fn page(Subject { sides, matching, comparison, streams, conclusion }: &Subject) -> Page {
    let mut page = Page::default();
    page.title.clone_from(&conclusion.headline.sentence);
    page.notes = figures::preamble(comparison, &conclusion.totals);
    page.warnings.clone_from(&comparison.warnings);
    for event in &comparison.events {
        let total = figures::total(comparison, event);
        let name = format!("{}, against {}", event.name, comparison.sides[event.side][0]);
        page.add_change(name, Flames::of_change(sides, matching, event));
        let columns = ["old", "new", "delta", "ratio", "interval", "verdict"].map(String::from);
        page.sections.push(Section {
            title: total,
            columns: [&columns[..], &comparison.keys].concat(),
            rows: event.rows.iter().map(|row| cells(event, row)).collect(),
            ..Section::default()
        });
    }
    for event in streams.iter().flat_map(|streams| &streams.events) {
        let with_text = streams::frames(event)
            .filter(|frame| frame.source.as_ref().is_some_and(|it| it.text().is_some()));
        let files = with_text.filter_map(|frame| frame.file.as_deref()).collect();
        page.sections.push(Section {
            title: "Hot streams".into(),
            lines: source_text::tell_embedded(&files).into_iter().collect(),
            verbatim: streams::event_text(event),
            ..Section::default()
        });
    }
    page
}

fn cells(event: &EventChange, row: &Row) -> Vec<Cell> {
    let ([old, new], tested) = (figures::costs(event, &row.change, false), &row.change.ratio);
    let [old_cost, new_cost] = event.per_run(row.change.costs());
    let ratio = match row.presence {
        Presence::New => Cell("new".into(), Some(f64::MAX)),
        Presence::Gone => Cell("gone".into(), Some(0.0)),
        Presence::Both => Cell(figures::ratio(tested.ratio), Some(tested.ratio)),
    };
    let delta = Cell(format!("{:+.2}%", row.delta), Some(row.delta));
    let words = [figures::interval(tested), figures::verdict(tested)]
        .into_iter()
        .chain(figures::names(row));
    let figures = [Cell(old, Some(old_cost)), Cell(new, Some(new_cost)), delta, ratio];
    figures.into_iter().chain(words.map(|text| Cell(text, None))).collect()
}
