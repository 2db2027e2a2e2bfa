//! A real terminal, by way of a tmux server of the test's own.

use std::time::{Duration, Instant};

use crate::support::{Run, Scratch};

pub struct Terminal<'a>(&'a Scratch);

impl<'a> Terminal<'a> {
    /// Runs a shell script on a screen of 100 by 24, which then stays open.
    pub fn run(scratch: &'a Scratch, script: &str) -> Self {
        scratch.write("terminal.sh", format!("{script}\necho \"ended with $?\"\nsleep 300\n"));
        scratch
            .shell("tmux -u -f /dev/null -S socket new-session -d -x 100 -y 24 'bash terminal.sh'")
            .succeed();
        Self(scratch)
    }

    pub fn press(&self, keys: &str) -> &Self {
        self.0.shell(&format!("tmux -S socket send-keys {keys}")).succeed();
        self
    }

    /// Waits until the screen has `text`, and returns the screen with its colours' escapes.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        let capture = |flags| {
            self.0.shell(&format!("tmux -S socket capture-pane -p {flags}")).succeed().stdout
        };
        while !capture("").contains(text) {
            assert!(Instant::now() < deadline, "no `{text}` on\n{}", capture(""));
            std::thread::sleep(Duration::from_millis(100));
        }
        capture("-e")
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.0.shell("tmux -S socket kill-server").finish();
    }
}
