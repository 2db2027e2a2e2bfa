//! The one model of a profile, which every view reads.

mod builder;
mod entries;
mod heap;
mod joining;
mod labels;
mod model;
mod reshaping;

pub use builder::ProfileBuilder;
pub(crate) use heap::Figure;
pub use model::{
    BlockCount, BranchCount, Entry, EventProfile, Label, LabelValue, LabelsId, Profile, Weight,
};
