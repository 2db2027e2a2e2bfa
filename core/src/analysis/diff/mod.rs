//! What changed between recordings, matched by name across builds.
//!
//! The things compared are sides, each a list of runs; the first side is the old one.

mod alignment;
mod binaries;
mod blocks;
mod compute;
mod events;
mod gate;
mod homonyms;
mod lines;
mod matching;
mod names;
mod outcome;
mod rows;
mod side;
mod sites;
mod tally;
mod totals;

use alignment::align;
use binaries::BinaryId;
pub use binaries::Renamed;
pub use blocks::{BlockChange, BlockComparison, BlockCost, EventBlocks, compare_blocks};
#[doc(hidden)]
pub use compute::Compute;
pub use events::Incomparable;
pub(crate) use events::{CommonEvent, common_events};
#[doc(hidden)]
pub use gate::{Gate, Ruling, notable_rows, telling_totals, widest_open};
pub use lines::LineMap;
pub(crate) use matching::MatchId;
pub use matching::Matching;
pub use names::normalize;
pub use outcome::{Change, Comparison, EventChange, Presence, Row};
pub use rows::{DiffOptions, compare};
pub use side::Run;
pub(crate) use side::{RunId, each_run};
pub(super) use sites::{Position, Sites, follow};
#[doc(hidden)]
pub use totals::{Measure, Total, unchanged_within};
