//! What one load has read of binaries and of the kernel, kept for the next.

use std::sync::Arc;

use super::kernel::Listings;
use super::symbolizer::NamesByPath;
use crate::binary::Binaries;

/// Past so many, what is known of binaries is dropped, since most of them no longer run.
const MAX_PATHS: usize = 512;

/// The names that loads of one machine's recordings share. Clones share them too.
#[derive(Clone)]
pub struct KnownNames {
    pub(super) binaries: Arc<Binaries>,
    pub(super) by_path: Arc<NamesByPath>,
    pub(super) kernel: Arc<Listings>,
}

impl KnownNames {
    /// None yet.
    pub fn new(binaries: Arc<Binaries>) -> Self {
        Self { binaries, by_path: Arc::default(), kernel: Arc::default() }
    }

    /// Where its binaries come from.
    pub fn binaries(&self) -> &Arc<Binaries> {
        &self.binaries
    }

    pub(super) fn make_room(&self) {
        if self.by_path.clear_if_over(MAX_PATHS) {
            self.binaries.close_all();
        }
    }
}
