//! The two ways of taking samples.

use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::perfdata::{Note, NoteBody};

/// How samples are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sampler {
    /// With perf events, or with ptrace where they are refused.
    #[default]
    Auto,
    /// The kernel takes them, through `perf_event_open`.
    Perf,
    /// A thread of the recorder stops each running thread for a moment. It samples CPU time alone.
    ///
    /// That thread is woken by a real-time signal, whose handler stays installed. While it runs,
    /// Ctrl-Z stops this process a tenth of a second late, and the caller must wait for no child
    /// process that has not ended. With many threads it also handles `SIGCHLD`, if nothing else does.
    Ptrace,
}

impl Sampler {
    /// What this choice comes to, here and for this user: never `Auto`.
    pub fn resolve(self) -> Self {
        match self {
            Self::Auto if Refusal::find().is_some() => Self::Ptrace,
            Self::Auto => Self::Perf,
            chosen => chosen,
        }
    }

    /// The sampler of the recording that has these notes.
    pub fn of_recording(notes: &[Note]) -> Self {
        notes.iter().find_map(Note::get).unwrap_or(Self::Perf)
    }
}

impl NoteBody for Sampler {
    const KIND: &'static str = "sampler";
}
