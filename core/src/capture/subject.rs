//! What a recording is of, for its title.

use serde::{Deserialize, Serialize};

use super::{Options, Target};
use crate::perfdata::NoteBody;
use crate::sys::{command_line, thread_name};

/// The command that was started, or that the first process of an attach runs. It is a note.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// A program and its arguments, or else a description.
    pub words: Vec<String>,
}

impl NoteBody for Subject {
    const KIND: &'static str = "subject";
}

impl Subject {
    pub(super) fn of(options: &Options, stores_arguments: bool) -> Self {
        let line = match &options.target {
            Target::Command => {
                let words = options.command.iter().flat_map(|command| &command.arguments);
                let words = words.take(if stores_arguments { usize::MAX } else { 1 });
                return Self { words: words.map(|word| word.to_string_lossy().into()).collect() };
            }
            Target::Processes(ids) | Target::Threads(ids) => ids.first().and_then(|id| {
                command_line(*id).filter(|_| stores_arguments).or_else(|| thread_name(*id))
            }),
            Target::Cgroups(folders) => {
                folders.first().map(|folder| format!("cgroup {}", folder.display()))
            }
            Target::System => Some("The whole machine".into()),
        };
        Self { words: line.iter().flat_map(|line| line.split(' ')).map(Into::into).collect() }
    }
}
