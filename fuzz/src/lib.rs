//! What the fuzz targets feed to selfprof, and what they expect of it beyond not crashing.

pub mod diff;
pub mod event_names;
pub mod heap;
mod program;
pub mod read;
mod recording;
pub mod report;
pub mod runtimes;
mod step;
pub mod symbols;
pub mod tracepoint;
pub mod unwind;

use std::path::PathBuf;

pub use recording::{Recording, TRACEPOINT};

/// A path of this process's own, in the temporary folder.
fn scratch_path(name: &str) -> PathBuf {
    std::env::temp_dir().join(format!("selfprof-fuzz-{}-{name}", std::process::id()))
}

/// Makes a new file, which no earlier execution can still have mapped.
fn scratch_file(name: &str, contents: &[u8]) -> PathBuf {
    let path = scratch_path(name);
    std::fs::remove_file(&path).ok();
    std::fs::write(&path, contents).unwrap();
    path
}
