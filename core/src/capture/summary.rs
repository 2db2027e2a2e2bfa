//! What a recorder tells its caller, and the reader of its file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::event::Attr;
use crate::perfdata::{Note, NoteBody};
use crate::sys::Exit;
use crate::unwind::Cut;

/// A moment of a recording at which a user may want a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The events are open, and the workload runs.
    Started {
        /// The workload's process, if one was launched.
        pid: Option<i32>,
    },
    /// The command has ended, and the recording goes on because its children are working.
    ChildrenOutlive,
}

/// Why a recording ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The command or the target ended.
    Exited,
    /// Its duration was over.
    TimeUp,
    /// It was asked to stop.
    Stopped,
}

/// An event as the kernel granted it.
#[derive(Clone, Debug)]
pub struct RecordedEvent {
    /// Its name in the recording.
    pub name: String,
    /// Its attributes, with the rate, precision and privilege levels that it got.
    pub attr: Attr,
    /// How many samples were written.
    pub samples: u64,
}

/// What a recording holds.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Its events, in the file's order.
    pub events: Vec<RecordedEvent>,
    /// Records that did not fit in a ring.
    pub lost_in_ring: u64,
    /// Samples and switches that did not fit in the recorder's queue.
    pub lost_in_queue: u64,
    /// Samples that were kept without their stack copy.
    pub dropped_copies: u64,
    /// Cut stacks, by cause.
    pub cut_stacks: BTreeMap<Cut, u64>,
    /// The size of each CPU's ring.
    pub ring_bytes: usize,
    /// The size of the recording.
    pub bytes: u64,
    /// When sampling began and ended.
    pub span: RecordedSpan,
    /// Why it ended.
    pub ending: Ending,
    /// How the launched command ended.
    pub workload: Option<Exit>,
    /// What the user should know. The file holds these too.
    pub warnings: Vec<String>,
}

impl Summary {
    /// The samples of all events.
    pub fn samples(&self) -> u64 {
        self.events.iter().map(|event| event.samples).sum()
    }

    /// The records that were lost anywhere.
    pub fn lost(&self) -> u64 {
        self.lost_in_ring + self.lost_in_queue
    }

    /// The workload's status, or 0 if there was none or its time was up.
    pub fn exit_code(&self) -> u8 {
        self.workload.filter(|_| self.ending != Ending::TimeUp).map_or(0, |exit| exit.code())
    }
}

/// When sampling began and ended, on the records' clock. It is a note at a recording's end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedSpan {
    /// Nanoseconds.
    pub start: u64,
    /// Nanoseconds.
    pub end: u64,
}

impl NoteBody for RecordedSpan {
    const KIND: &'static str = "span";
}

/// How many stacks were completed from the live process. It is a note at a recording's end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompletedStacks {
    /// Of all events.
    pub samples: u64,
}

impl CompletedStacks {
    /// Those of the recording that has these notes.
    pub fn of_recording(notes: &[Note]) -> u64 {
        notes.iter().rev().find_map(Note::get).map_or(0, |completed: Self| completed.samples)
    }
}

impl NoteBody for CompletedStacks {
    const KIND: &'static str = "completed";
}
