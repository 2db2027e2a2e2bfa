//! A real terminal, by way of a tmux server of the test's own.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crate::support::{Run, Scratch};

pub struct Terminal<'a> {
    scratch: &'a Scratch,
    /// Of its socket. Each has its own, as a server that is told to end lingers for a moment.
    name: String,
}

impl<'a> Terminal<'a> {
    /// Runs a shell script on a screen of 100 by 24, which then stays open.
    pub fn run(scratch: &'a Scratch, script: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("terminal{}", COUNT.fetch_add(1, Ordering::Relaxed));
        scratch
            .write(&format!("{name}.sh"), format!("{script}\necho \"ended with $?\"\nsleep 300\n"));
        let start = format!("-u -f /dev/null new-session -d -x 100 -y 24 'bash {name}.sh'");
        let terminal = Self { scratch, name };
        terminal.tmux(&start).succeed();
        terminal
    }

    fn tmux(&self, arguments: &str) -> Command {
        self.scratch.shell(&format!("tmux -S {}.socket {arguments}", self.name))
    }

    pub fn press(&self, keys: &str) -> &Self {
        self.tmux(&format!("send-keys {keys}")).succeed();
        self
    }

    /// Waits until the screen has `text`, and returns the screen with its colours' escapes.
    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        let capture = |flags| self.tmux(&format!("capture-pane -p {flags}")).succeed().stdout;
        while !capture("").contains(text) {
            assert!(Instant::now() < deadline, "no `{text}` on\n{}", capture(""));
            std::thread::sleep(Duration::from_millis(100));
        }
        capture("-e")
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux("kill-server").finish();
    }
}
