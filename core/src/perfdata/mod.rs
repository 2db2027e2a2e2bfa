//! The perf.data format: reading it, writing it, and putting its records in time order.

mod error;
mod features;
mod header;
mod inflate;
mod metadata;
mod note;
mod open;
mod order;
mod reader;
mod record_stream;
mod source;
mod tracing_data;
mod writer;

pub use error::ReadError;
pub use metadata::{Group, ListedBuildId, Metadata};
pub use note::{Note, NoteBody, RecorderWarning};
pub use order::TimeOrder;
pub use reader::{Layout, Reader, Skipped};
pub use record_stream::StoredRecord;
pub use writer::Writer;
