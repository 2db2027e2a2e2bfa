//! The order of a command's help: its common flags first, then the others in groups.

use clap::{Arg, Command};

/// By command: the long names of the flags that most people need, or the letters of those without.
const COMMON: [(&str, &str); 14] = [
    ("run", "tree open wall heap own focus weight freq output"),
    ("cargo", "tree open wall heap own focus freq output"),
    ("record", "output pid descendants duration freq event off-cpu heap keep-last"),
    ("report", "input tree callers children sort own focus wall tui limit format"),
    ("diff", "old new sort children fail-above html format"),
    ("ab", "runs warmup fail-above html keep format"),
    ("threads", "p descendants duration off-cpu input group limit format"),
    ("stat", "event repeat pid duration output format"),
    ("annotate", "input lines inline diff format"),
    ("supervise", "pid runs budget sweep html verbose format"),
    ("script", "input fields ns source"),
    ("export", "output format input own focus weight"),
    ("top", "pid descendants window interval count wall own focus"),
    ("serve", "pid descendants listen token-file freq heap"),
];

/// For the commands that do not bring their own.
const EXAMPLES: [(&str, &str); 4] = [
    (
        "record",
        "Examples:
  selfprof record -- ./program --its --arguments
  selfprof record -p postgres --descendants --duration 10
  selfprof record -e page-faults -o faults.data -- ./program",
    ),
    (
        "archive",
        "Examples:
  selfprof archive -o slow.tar.zst       ./perf.data, with its binaries
  selfprof archive -x slow.tar.zst       on the other machine",
    ),
    (
        "inspect",
        "Examples:
  selfprof inspect                       the machine, events and binaries of ./perf.data
  selfprof inspect --records | less",
    ),
    (
        "doctor",
        "Examples:
  selfprof doctor
  selfprof doctor --events",
    ),
];

/// Flags without a group come first, under "Options".
pub fn arrange(mut command: Command) -> Command {
    if let Some(examples) =
        entry(&EXAMPLES, &command).filter(|_| command.get_after_help().is_none())
    {
        command = command.after_help(examples);
    }
    let Some(common) = entry(&COMMON, &command) else { return command };
    let place = |flag: &Arg| {
        let name = flag.get_long().map(String::from).or(flag.get_short().map(String::from))?;
        common.split(' ').position(|known| known == name)
    };
    let is_other = |flag: &&Arg| {
        !flag.is_positional() && flag.get_help_heading().is_none() && place(flag).is_none()
    };
    let others: Vec<_> =
        command.get_arguments().filter(is_other).map(Arg::get_id).cloned().collect();
    let command = command.mut_args(|flag| match place(&flag) {
        Some(place) => flag.help_heading(None).display_order(place),
        None => flag,
    });
    // This also moves them, and so their group, to the end.
    others.iter().fold(command, |command, id| command.mut_arg(id, |flag| flag.help_heading("More")))
}

fn entry(table: &[(&str, &'static str)], command: &Command) -> Option<&'static str> {
    table.iter().find(|(name, _)| *name == command.get_name()).map(|(_, entry)| *entry)
}
