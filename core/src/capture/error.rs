//! Why a recording could not be made.

use std::io;

/// Why a recording could not be made. Its text names the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An event's text is wrong.
    #[error("bad event `{text}`: {problem}")]
    BadEvent {
        /// The event as it was given.
        text: String,
        /// What is wrong with it.
        problem: String,
    },
    /// This machine does not have an event, or cannot use it as asked.
    #[error("cannot open {event}: {reason}")]
    Unsupported {
        /// Its name.
        event: String,
        /// The cause and the remedy.
        reason: String,
    },
    /// The kernel refused an event, for lack of privilege or of a resource.
    #[error("cannot open {event}: {reason}")]
    Refused {
        /// Its name.
        event: String,
        /// The cause and the remedy.
        reason: String,
    },
    /// The thread to be watched has ended.
    #[error("the target has ended, or never existed; `ps -eL` lists what runs")]
    Gone,
    /// The request cannot be met as it stands.
    #[error("{0}")]
    Impossible(String),
    /// The workload could not be run.
    #[error("cannot run `{program}`: {cause}")]
    Launch {
        /// The first word of its command.
        program: String,
        /// What exec said.
        cause: io::Error,
    },
    /// A system call failed.
    #[error("cannot {action}: {cause}")]
    System {
        /// What it was for.
        action: String,
        /// What it said.
        cause: io::Error,
    },
}

impl Error {
    /// The exit code that `env` would give.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Launch { cause, .. } if cause.kind() == io::ErrorKind::NotFound => 127,
            Self::Launch { .. } => 126,
            _ => 125,
        }
    }

    /// For `map_err`, on a system call that was meant to do `action`.
    pub(super) fn failed_to(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::System { action: action.into(), cause }
    }
}
