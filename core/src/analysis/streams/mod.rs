//! The hot paths of two builds, side by side: runs of taken branches, or else call chains.

mod pairing;
mod paths;
mod trie;

pub use pairing::{
    EventStreams, Stream, StreamComparison, StreamFrame, StreamKind, StreamOptions, StreamPair,
    compare_streams,
};
pub use paths::BranchPaths;
