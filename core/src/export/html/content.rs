//! What a page holds. `page/types.d.ts` describes the same for the scripts.

use serde::Serialize;

use super::code::Code;
use super::graph::Graph;
use super::tracks::{Timeline, Tracks};

/// A page. Each part is shown if it is there.
#[derive(Default, Serialize)]
pub struct Page {
    /// Its heading.
    pub title: String,
    /// Lines that tell more about it.
    pub notes: Vec<String>,
    /// What was lost, cut or unnamed.
    pub warnings: Vec<String>,
    /// What happened when, for a page that has no recording.
    #[serde(serialize_with = "Tracks::serialize_timeline")]
    pub timeline: Option<Timeline>,
    /// Tables and text, below all else.
    pub sections: Vec<Section>,
    #[serde(flatten)]
    opening: Opening,
    pub(super) tracks: Option<Tracks>,
    pub(super) codes: Vec<Code>,
    pub(super) graphs: Vec<Graph>,
}

/// What a page says before its figures, and how it starts.
#[derive(Default, Serialize)]
pub struct Opening {
    /// A few words each, below the heading.
    pub facts: Vec<String>,
    /// Its answer.
    pub headline: Option<Headline>,
    /// The answer's parts.
    pub cards: Vec<Card>,
    /// What `report` must be told to read the same recording.
    pub arguments: Vec<String>,
    /// The event that it opens with, if not the first.
    pub first_event: Option<String>,
    /// Whether runtime frames start unfolded.
    pub shows_all_frames: bool,
}

/// Whether something is welcome.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    /// It is.
    Good,
    /// It is not.
    Bad,
    /// It is neither.
    #[default]
    Neutral,
}

/// The answer of a page.
#[derive(Serialize)]
pub struct Headline {
    /// Its colour.
    pub tone: Tone,
    /// The answer.
    pub sentence: String,
    /// More sentences, in smaller type.
    pub details: Vec<String>,
}

/// One part of an answer.
#[derive(Default, Serialize)]
pub struct Card {
    /// Its heading.
    pub title: String,
    /// The colour of that and of its figures.
    pub tone: Tone,
    /// Names, each with its figure.
    pub items: Vec<(String, String)>,
    /// What follows them.
    pub text: String,
}

/// A heading, with any of lines, a sortable table, and text of fixed width.
#[derive(Default, Serialize)]
pub struct Section {
    /// The heading.
    pub title: String,
    /// The lines.
    pub lines: Vec<String>,
    /// The names of the table's columns.
    pub columns: Vec<String>,
    /// Its rows.
    pub rows: Vec<Vec<Cell>>,
    /// The text of fixed width.
    pub verbatim: Vec<String>,
}

/// A cell's text and, for a figure, the number that it sorts by.
#[derive(Serialize)]
pub struct Cell(pub String, pub Option<f64>);

impl Page {
    /// What it says before its figures.
    #[doc(hidden)]
    pub fn opening(&mut self) -> &mut Opening {
        &mut self.opening
    }
}
