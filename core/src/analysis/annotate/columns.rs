//! The figures that stand before each row: share, samples and likely samples of every event.

use super::model::FEW_SAMPLES;
use super::{AnnotatedEvent, Annotation, Counts, Figures, Row, RowKind, Skid};

const CELL: usize = 9;

pub(super) struct Columns<'a> {
    events: &'a [AnnotatedEvent],
    decoded: bool,
}

impl<'a> Columns<'a> {
    pub fn new(annotation: &'a Annotation) -> Self {
        Self { events: &annotation.events, decoded: annotation.decoded }
    }

    /// Whether any event of this kind has an estimate.
    pub fn estimates(&self, skid: Skid) -> bool {
        self.decoded && self.events.iter().any(|event| event.skid == skid)
    }

    /// The largest part of the function, recorded or likely, in any event.
    pub fn share(&self, figures: &Figures) -> f64 {
        let recorded =
            |(event, counts): (&AnnotatedEvent, &Counts)| part(counts.period, event.counts.period);
        self.events.iter().zip(&figures.0).map(recorded).fold(self.heat(figures), f64::max)
    }

    fn heat(&self, figures: &Figures) -> f64 {
        let events = self.events.iter().zip(&figures.0);
        events
            .map(|(event, counts)| part(counts.likely_period, event.counts.likely_period))
            .fold(0.0, f64::max)
    }

    pub fn headings(&self, subject: &str) -> Vec<Row> {
        let names = self.join(|event| {
            let width = self.width(event) - 1;
            let name = format!(" {} ", event.name);
            let cut = || name.chars().take(width - 1).chain(['…']).collect();
            format!("{:─^width$} ", if name.chars().count() > width { cut() } else { name.clone() })
        });
        let titles = self.join(|event| {
            let likely = if self.has_likely(event) { "~likely" } else { "" };
            format!("{:>7}{:>CELL$}{likely:>CELL$}", "share", "samples")
        });
        let names = (self.events.len() > 1).then_some(names);
        let rows = names.into_iter().chain([format!("{titles}{subject}")]);
        rows.map(|text| Row { kind: RowKind::Heading, text, heat: 0.0 }).collect()
    }

    pub fn row(&self, kind: RowKind, figures: Option<&Figures>, text: &str) -> Row {
        let mut counts = figures.iter().flat_map(|figures| &figures.0);
        let cells = self.join(|event| {
            counts.next().map(|counts| cells(event, counts, kind)).unwrap_or_default()
        });
        let heat =
            figures.filter(|_| kind != RowKind::Block).map_or(0.0, |figures| self.heat(figures));
        Row { kind, text: format!("{cells}{text}").trim_end().into(), heat }
    }

    fn has_likely(&self, event: &AnnotatedEvent) -> bool {
        self.decoded && event.skid != Skid::None
    }

    fn width(&self, event: &AnnotatedEvent) -> usize {
        CELL * (2 + usize::from(self.has_likely(event)))
    }

    /// Each event's text, cut or padded to the event's width.
    fn join(&self, mut text: impl FnMut(&AnnotatedEvent) -> String) -> String {
        let column = |event| {
            let width = self.width(event);
            format!("{:<width$.kept$}", text(event), kept = width - 1)
        };
        self.events.iter().map(column).collect()
    }
}

/// A block has figures only for events that cannot name an instruction, and these have their
/// estimate nowhere else.
fn cells(event: &AnnotatedEvent, counts: &Counts, kind: RowKind) -> String {
    let (is_block, by_block) = (kind == RowKind::Block, event.skid == Skid::Block);
    if is_block && !by_block {
        return String::new();
    }
    let number = |samples: u64| match samples {
        0 => String::new(),
        1..FEW_SAMPLES => format!("({samples})"),
        _ => samples.to_string(),
    };
    let share = match counts.samples {
        0 => String::new(),
        _ => format!("{:.1}%", 100.0 * part(counts.period, event.counts.period)),
    };
    let is_estimated = event.skid != Skid::None && is_block == by_block;
    let likely = if is_estimated { number(counts.likely_samples) } else { String::new() };
    let is_guess = is_estimated && !by_block && counts.guessed_samples > counts.likely_samples / 2;
    let likely = if is_guess { format!("?{likely}") } else { likely };
    format!("{share:>7}{:>CELL$}{likely:>CELL$}", number(counts.samples))
}

fn part(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}
