//! Text for a terminal, which goes through a pager if it is longer than the screen.

use std::fs::File;
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

pub struct Pager {
    terminal: File,
    /// Output comes in large pieces, so the first shows whether it is long.
    decided: bool,
    child: Option<Child>,
}

impl Pager {
    pub fn new(terminal: File) -> Self {
        Self { terminal, decided: false, child: None }
    }

    fn is_too_long(&self, text: &[u8]) -> bool {
        let lines = text.iter().filter(|byte| **byte == b'\n').count();
        terminal_size::terminal_size_of(&self.terminal)
            .is_some_and(|(_, height)| lines >= height.0.into())
    }
}

/// Without a pager, or with one that cannot be started, the text goes to the terminal.
fn start() -> Option<Child> {
    let chosen = std::env::var("SELFPROF_PAGER").or_else(|_| std::env::var("PAGER"));
    let words = shlex::split(chosen.as_deref().unwrap_or("less"))?;
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    command.env("LESS", std::env::var_os("LESS").unwrap_or("FRSX".into()));
    command.args(arguments).stdin(Stdio::piped()).spawn().ok()
}

impl Write for Pager {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.decided, true) && self.is_too_long(bytes) {
            self.child = start();
        }
        match self.child.as_mut().and_then(|child| child.stdin.as_mut()) {
            Some(pipe) => pipe.write(bytes),
            None => self.terminal.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Pager {
    /// The terminal is the pager's until its user quits it.
    fn drop(&mut self) {
        self.child.iter_mut().for_each(|child| drop(child.wait()));
    }
}
