//! Which phase a supervised profiler was in.

use super::Recording;
use crate::perfdata::Note;

#[derive(Debug, Default)]
pub(super) struct Phases;

impl Phases {
    pub fn learn(&mut self, _note: &Note) {}
}

impl Recording {
    /// The innermost phase that thread `tid` was in at `time`.
    pub fn phase_at(&self, _tid: i32, _time: u64) -> Option<&str> {
        None
    }
}
