//! A comparison as a page, and as a differential flame graph.

use std::path::PathBuf;

use selfprof_core::analysis::diff::{
    Comparison, DiffOptions, EventChange, Matching, Presence, Row, Run, compare, unchanged_within,
};
use selfprof_core::analysis::flat::FlatOptions;
use selfprof_core::analysis::statistics::Verdict;
use selfprof_core::analysis::streams::StreamComparison;
use selfprof_core::export::html::{Card, ChangeRow, Headline, Page, Section, Tone};
use selfprof_core::export::{Flames, svg};
use selfprof_core::load::Shape;

use super::conclusion::Conclusion;
use super::{figures, headline, streams};
use crate::output::{Output, count};
use crate::source_text;

const NAMED_ON_A_CARD: usize = 3;
/// Rows come largest change first, and a page has this many of each event.
const MAX_ROWS: usize = 1000;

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
    pub folding: Option<Shape>,
}

impl PictureFlags {
    pub fn are_given(&self) -> bool {
        self.html.is_some() || self.svg.is_some()
    }

    pub fn write(&self, subject: &Subject) -> anyhow::Result<()> {
        let Subject { sides, matching, comparison, conclusion, .. } = subject;
        // Frames are coloured by the verdicts on functions' own costs, whatever the rows are.
        let options = DiffOptions { keys: FlatOptions::default().keys, children: false };
        let has_those = !comparison.children && comparison.keys == ["dso", "symbol"];
        let other = (!has_those).then(|| compare(sides, matching, &options)).transpose()?;
        let by_function = other.as_ref().unwrap_or(comparison);
        if let (Some(path), Some(event)) = (&self.svg, by_function.events.first()) {
            let mut out = Output::create(path)?;
            let flames = Flames::of_change(sides, matching, event);
            let flames =
                subject.folding.as_ref().map(|shape| flames.fold_runtime(shape)).unwrap_or(flames);
            let total = figures::total(by_function, event);
            svg::write(&flames, &format!("{}\n{total}", conclusion.headline.sentence), &mut out)?;
            out.finish()?;
        }
        if let Some(path) = &self.html {
            let mut out = Output::create(path)?;
            page(subject, by_function).write(&mut out)?;
            out.finish()?;
        }
        Ok(())
    }
}

fn page(subject: &Subject, by_function: &Comparison) -> Page {
    let Subject { sides, matching, comparison, streams, conclusion, folding } = subject;
    let mut page = Page::default();
    let names: Vec<_> = comparison.sides.iter().map(|runs| &*runs[0]).collect();
    page.title = format!("{} → {}", names[0], names[1..].join(", "));
    page.notes = figures::preamble(comparison, &conclusion.totals);
    page.warnings.clone_from(&comparison.warnings);
    let name = |event: &EventChange| match names.len() {
        2 => event.name.clone(),
        _ => format!("{} of {}", event.name, names[event.side]),
    };
    for (event, coloured) in comparison.events.iter().zip(&by_function.events) {
        let rows = event.rows.iter().take(MAX_ROWS).map(|row| table_row(event, row)).collect();
        let flames = Flames::of_change(sides, matching, coloured);
        page.add_change_with_rows(name(event), &flames, rows);
        page.notes.push(figures::total(comparison, event));
        page.notes.extend((event.rows.len() > MAX_ROWS).then(|| {
            let all = count(event.rows.len() as u64);
            let name = &event.name;
            format!("The table has the {MAX_ROWS} largest changes among the {all} rows of {name}")
        }));
    }
    let has_news =
        |event: &&EventChange| event.rows.iter().any(|row| verdict(row) != Verdict::Unclear);
    let telling = comparison.events.iter().find(has_news).or(comparison.events.first());
    let headline::Headline { tone, sentence, details, .. } = conclusion.headline.clone();
    let tone = match tone {
        headline::Tone::Good => Tone::Good,
        headline::Tone::Bad => Tone::Bad,
        headline::Tone::Neutral => Tone::Neutral,
    };
    let opening = page.opening();
    opening.headline = Some(Headline { tone, sentence, details });
    opening.cards = telling.map(cards).unwrap_or_default();
    opening.facts.extend(telling.map(|event| figures::total(comparison, event)));
    opening.first_event = telling.map(name);
    opening.shows_all_frames = folding.is_none();
    for event in streams.iter().flat_map(|streams| &streams.events) {
        let with_text = streams::frames(event)
            .filter(|frame| frame.source.as_ref().is_some_and(|source| source.text().is_some()));
        let files = with_text.filter_map(|frame| frame.file.as_deref()).collect();
        page.sections.push(Section {
            title: "Hot streams".into(),
            lines: source_text::tell_embedded(&files).into_iter().collect(),
            verbatim: streams::event_text(event, streams::Unknown::LeftOut),
            ..Section::default()
        });
    }
    page
}

/// A change that is real, and too small to matter, gets no colour either.
fn verdict(row: &Row) -> Verdict {
    let ratio = &row.change.ratio;
    unchanged_within(ratio).map_or(ratio.verdict, |_| Verdict::Unclear)
}

fn cards(event: &EventChange) -> Vec<Card> {
    let kinds = [
        ("Grew", Presence::Both, Verdict::Slower, Tone::Bad),
        ("Shrank", Presence::Both, Verdict::Faster, Tone::Good),
        ("Appeared", Presence::New, Verdict::Slower, Tone::Bad),
        ("Vanished", Presence::Gone, Verdict::Faster, Tone::Good),
    ];
    let item = |row: &Row| {
        let [old, new] = figures::costs(event, &row.change, false);
        (table_row(event, row).name, format!("{old} → {new}"))
    };
    let card = |(title, presence, wanted, tone): (&str, _, _, _)| {
        let mut rows =
            event.rows.iter().filter(|row| (row.presence, verdict(row)) == (presence, wanted));
        let items: Vec<_> = rows.by_ref().take(NAMED_ON_A_CARD).map(item).collect();
        let (tone, text) = match rows.count() as u64 {
            0 if items.is_empty() => (Tone::Neutral, "nothing beyond noise".into()),
            0 => (tone, String::new()),
            more => (tone, format!("and {} more", count(more))),
        };
        Card { title: title.into(), tone, items, text }
    };
    kinds.map(card).into()
}

fn table_row(event: &EventChange, row: &Row) -> ChangeRow {
    let [old, new] = event.per_run(row.change.costs());
    let tested = &row.change.ratio;
    let mut names: Vec<_> = row.values.iter().map(|(_, value)| value.to_string()).collect();
    let symbol = row.values.iter().position(|(key, _)| &**key == "symbol");
    let name = symbol.map(|at| names.remove(at)).or_else(|| names.pop()).unwrap_or_default();
    names.extend(row.file.iter().cloned().chain(row.ambiguous.then(|| "ambiguous".into())));
    let ratio = match row.presence {
        Presence::New => "appeared".into(),
        Presence::Gone => "vanished".into(),
        Presence::Both => figures::ratio(tested.ratio) + "×",
    };
    let place = names.join(", ");
    let interval = figures::interval(tested);
    ChangeRow { name, place, old, new, ratio, interval, verdict: verdict(row) }
}
