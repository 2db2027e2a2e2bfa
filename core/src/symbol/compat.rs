//! Names that releases had.

/// The earlier name of [`SourceFiles`](super::SourceFiles).
#[deprecated(note = "it is now called `SourceFiles`")]
pub type Sources = super::SourceFiles;

#[cfg(test)]
#[allow(deprecated)]
mod tests {
    use std::sync::Arc;

    use crate::binary::{Binaries, SearchOptions};
    use crate::symbol::{SourceFiles, Sources};

    #[test]
    fn the_old_name_is_the_same_type() {
        let sources = Sources::new(Arc::new(Binaries::new(SearchOptions::nowhere())), Vec::new());
        assert!((&sources as &dyn std::any::Any).is::<SourceFiles>());
    }
}
