//! Event attributes and records, decoded from borrowed bytes and encoded back. No I/O.

mod attr;
mod branch;
mod build_id;
mod bytes;
mod decode;
mod description;
mod encode;
mod heap;
mod name;
mod record;
mod sample;
mod tracepoint;
mod wait;

pub(crate) use attr::LINK_REGISTER_ALONE;
pub use attr::{Attr, AttrFlags, Event, EventType, ReadFormat, SampleType};
pub use branch::{Branch, BranchStack};
pub use build_id::BuildId;
pub(crate) use bytes::Cursor;
pub(crate) use bytes::little_endian;
pub use bytes::{ByteOrder, Malformed, Words};
pub use decode::Decoder;
pub use description::{EventDescription, EventKind, Unit};
pub(crate) use description::{OFF_CPU, TIME_OF_ALL_CORES, selector_of};
pub use encode::{encode_record, encode_sample};
pub(crate) use heap::{HeapEvent, Pick, Release, UNSEEN_HEAP};
pub use record::{
    Comm, CpuMode, Inode, Mmap, Origin, RawRecord, Record, RecordKind, Switch, Task, misc,
};
pub use sample::{CounterValue, Registers, Sample, context};
pub(crate) use tracepoint::is_in_interrupt;
pub use tracepoint::{FieldFormat, FieldValue, TracepointFormat};
pub(crate) use wait::WaitDetail;
pub use wait::{WALL_CLOCK, WaitKind};
