//! One function's source lines and instructions with their samples, and how far to trust them.
//!
//! An [`Annotator`] gives an [`Annotation`], a plain value whose serialised form is the JSON of
//! `selfprof annotate`; [`Annotation::rows`] lays it out as lines of text.

mod annotator;
mod arrows;
mod branching;
mod choice;
mod code;
mod columns;
mod compare;
mod counting;
mod flow;
mod likely;
mod lines;
mod model;
mod pairing;
mod precision;
mod rows;
mod slots;

pub use annotator::Annotator;
pub use choice::{Choice, ChoiceError, choose, hottest};
pub use compare::{CompareError, EventLines, LineChange, LineComparison, LineCost, compare_lines};
pub use model::{
    AnnotatedEvent, Annotation, Block, Branching, Counts, Figures, InlinedFrame, Instruction, Line,
    SourceState,
};
pub use precision::{Precision, Skid};
pub use rows::{Row, RowKind, RowOptions};

pub use crate::arch::instructions::Syntax;
