//! Errors, warnings and progress, on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anstyle::{AnsiColor, Style};

use super::printable;

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// An error in the command line that clap cannot see; it exits with 2.
#[derive(Debug)]
pub struct WrongUsage(pub String);

impl Display for WrongUsage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongUsage {}

pub fn print_error(error: &anyhow::Error) {
    labelled("error", AnsiColor::Red.on_default().bold(), format_args!("{error:#}"));
}

pub(super) fn print_warning(message: impl Display) {
    labelled("warning", AnsiColor::Yellow.on_default().bold(), message);
}

/// Says what is going on, or what was done.
pub fn tell(message: impl Display) {
    labelled("selfprof", Style::new().bold(), message);
}

fn labelled(label: &str, style: Style, message: impl Display) {
    let line = format!("{style}{label}:{style:#} {}\n", printable(&message.to_string()));
    if label != "error" && IS_QUIET.load(Relaxed) {
        return;
    }
    // With standard error closed there is nobody left to tell.
    let _ = anstream::stderr().write_all(line.as_bytes());
}

/// From now on only errors are printed.
pub fn be_quiet() {
    IS_QUIET.store(true, Relaxed);
}

/// For a command whose status is its workload's, however much of its output is read.
pub fn unless_reader_left(shown: anyhow::Result<()>) -> anyhow::Result<()> {
    shown.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// Whether the reader of our output has left, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
