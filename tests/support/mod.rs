//! What the tests share: a scratch folder, workloads, and checks of the binary's output.

mod needs;
mod run;
mod scratch;

pub use needs::{
    can_attach, have, have_header, is_root, perf_events, perfs, public_recordings, runtime, skip,
};
pub use run::{Finished, Run, row, rows, share};
pub use scratch::{Scratch, User};
