//! What a release offered still works. The release's own binary says what that was.

mod fields;
mod files;
mod flags;

use std::process::Command;

use crate::support::{Scratch, skip};

/// A folder in which both the release and this build run.
struct Both {
    scratch: Scratch,
    release: String,
}

impl Both {
    /// Skips without the release.
    fn new() -> Option<Self> {
        let Ok(release) = std::env::var("SELFPROF_RELEASE") else {
            skip("SELFPROF_RELEASE, the path of a binary that .ci/build-release makes");
            return None;
        };
        Some(Self { scratch: Scratch::new(), release })
    }

    /// With `./program`, which spends 60, 30 and 10% of its time in three functions.
    fn with_program() -> Option<Self> {
        Self::new().inspect(|both| drop(both.scratch.build("workloads/shares.c", "program", "")))
    }

    fn old(&self, arguments: &str) -> Command {
        let mut command = self.scratch.command(&self.release);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    fn present(&self, arguments: &str) -> Command {
        self.scratch.selfprof(arguments)
    }
}
