//! The perf.data format: reading it, writing it, and putting its records in time order.

mod note;

pub use note::{Note, NoteBody, RecorderWarning};
