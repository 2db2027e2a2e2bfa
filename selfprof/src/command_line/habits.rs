//! Flags that people type because perf has them, and what becomes of each.

use self::Meaning::{Becomes, Ignored, Refused};

pub enum Meaning {
    /// These words take its place; none if selfprof does it anyway.
    Becomes(Vec<String>),
    /// It is left out, and the user is told why.
    Ignored(&'static str),
    /// To go on would give something else than was asked for. The text names what to use.
    Refused(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    None,
    Required,
    /// The next word is its value unless that is a flag.
    Optional,
    /// Only what follows in the same word is.
    Attached,
}

pub struct Habit {
    commands: &'static str,
    spellings: &'static str,
    pub value: Value,
    /// Takes the value, or an empty text.
    pub meaning: fn(&str) -> Meaning,
    /// Whether it holds even though the command has a flag of this spelling.
    extends_own_flag: bool,
}

const RECORDING: &str = "record run cargo";
const CONTROL: &str = "a recording cannot be paused and resumed; wait with `-D TIME`, attach at \
    the right moment with -p, or keep only the latest with --keep-last";

const HABITS: &[Habit] = &[
    flag("report", "-n --show-nr-samples --show-total-period", |_| done_anyway()),
    flag("report script annotate diff", "-f --force", |_| done_anyway()),
    flag("report", "-G --inverted", |_| becomes("--tree")),
    taking(Value::Optional, "report", "-g --call-graph", call_graph),
    flag("report script", "--header", |_| Ignored("`selfprof inspect` shows the header")),
    flag("report script", "--header-only", |_| Refused("use `selfprof inspect`")),
    flag("report script annotate", "--demangle", |_| done_anyway()),
    flag("report script annotate", "--no-demangle", |_| {
        Ignored("names are always demangled; `nm` on the binary has the raw ones")
    }),
    taking(Value::Required, "report", "--max-stack", |_| {
        Ignored(
            "stacks are read whole; --percent-limit shortens a tree, and `script` has this flag",
        )
    }),
    taking(Value::Required, "report script", "-S", |names| with("--symbols", names)),
    taking(Value::Required, "report", "-d", |names| with("--dsos", names)),
    taking(Value::Required, "report script", "-c", |names| with("--comms", names)),
    taking(Value::Required, "report script", "-C", |cpus| with("--cpu", cpus)),
    taking(Value::Required, "report", "-s --sort", sort_keys).extending(),
    flag("stat", "-j --json-output", |_| becomes("--format=json")),
    taking(Value::Required, "stat", "-I --interval-print", |_| {
        Refused(
            "counts are printed only at the end; use --duration in a loop, or `selfprof top --interval`",
        )
    }),
    flag(RECORDING, "--sample-cpu --buildid-mmap -T --timestamp -P --period", |_| done_anyway()),
    flag("record", "-s --stat", |_| {
        Ignored("`selfprof threads` has each thread's times, and `stat --per-thread` its counts")
    }),
    flag(RECORDING, "-N --no-buildid-cache", |_| {
        Ignored("binaries are always cached; SELFPROF_CACHE names the folder")
    }),
    flag(RECORDING, "--all-user", |_| Refused("add `:u` to each event, as in `-e cpu-clock:u`")),
    flag(RECORDING, "--all-kernel", |_| Refused("add `:k` to each event, as in `-e cpu-clock:k`")),
    taking(Value::Required, "record", "-k --clockid", clock),
    taking(Value::Required, "record run cargo stat", "--control", |_| Refused(CONTROL)),
    taking(Value::Required, "record run cargo stat", "-D --delay", |time| match time {
        "-1" => Refused(CONTROL),
        _ => with("--delay", time),
    })
    .extending(),
    taking(Value::Attached, "record run cargo ab supervise", "-z", |level| match level {
        "" => becomes("--compression-level"),
        _ => with("--compression-level", level),
    })
    .extending(),
];

/// `is_own` tells whether the command has a flag of this `spelling`, such as `-n` or `--force`.
pub fn find(command: &str, spelling: &str, is_own: bool) -> Option<&'static Habit> {
    let has = |list: &str, word| list.split(' ').any(|listed| listed == word);
    let habit =
        HABITS.iter().find(|habit| has(habit.commands, command) && has(habit.spellings, spelling));
    habit.filter(|habit| habit.extends_own_flag || !is_own)
}

const fn flag(
    commands: &'static str,
    spellings: &'static str,
    meaning: fn(&str) -> Meaning,
) -> Habit {
    taking(Value::None, commands, spellings, meaning)
}

const fn taking(
    value: Value,
    commands: &'static str,
    spellings: &'static str,
    meaning: fn(&str) -> Meaning,
) -> Habit {
    Habit { commands, spellings, value, meaning, extends_own_flag: false }
}

impl Habit {
    const fn extending(self) -> Self {
        Self { extends_own_flag: true, ..self }
    }
}

fn done_anyway() -> Meaning {
    Becomes(Vec::new())
}

fn becomes(word: &str) -> Meaning {
    Becomes(vec![word.into()])
}

fn with(flag: &str, value: &str) -> Meaning {
    becomes(&format!("{flag}={value}"))
}

/// `graph,0.5,caller`, in any order.
fn call_graph(terms: &str) -> Meaning {
    let has = |wanted| terms.split(',').any(|term| term == wanted);
    if has("none") {
        done_anyway()
    } else if has("folded") {
        Refused("use `selfprof export --format folded`")
    } else if has("callee") {
        Refused("use `--callers FUNC` for the callers of a function, or --tree for all calls")
    } else {
        let limit = terms.split(',').find(|term| term.parse::<f64>().is_ok());
        let limit = limit.map(|percent| format!("--percent-limit={percent}"));
        Becomes(["--tree".into()].into_iter().chain(limit).collect())
    }
}

/// perf counts the columns of figures among its keys. Rows always have those, and are sorted by them.
fn sort_keys(keys: &str) -> Meaning {
    let is_figure = |key: &&str| {
        matches!(key.trim(), "overhead" | "overhead_children" | "period" | "sample" | "samples")
    };
    let (figures, keys): (Vec<_>, Vec<_>) = keys.split(',').partition(is_figure);
    let children = figures.contains(&"overhead_children").then(|| "--children".into());
    let keys = (!keys.is_empty()).then(|| format!("--sort={}", keys.join(",")));
    Becomes(children.into_iter().chain(keys).collect())
}

fn clock(name: &str) -> Meaning {
    match name.to_lowercase().trim_start_matches("clock_") {
        "mono" | "monotonic" | "1" => done_anyway(),
        _ => Refused("times are always on CLOCK_MONOTONIC, which is `-k mono`"),
    }
}
