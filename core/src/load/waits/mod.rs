//! What threads waited for and where, and the event in which all their time adds up.

mod activity;
mod explain;
mod life;
mod marks;
mod stand_ins;
mod variables;
mod wakers;
mod wall;

pub use activity::{Activity, Wait};
pub(super) use explain::Explainer;
pub(super) use stand_ins::StandIns;
pub(super) use wakers::Wakers;
pub(super) use wall::{Part, Seen, WallClock};
