//! What the user asks of cargo, and what is added so that it can be profiled.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use crate::output::WrongUsage;

/// Each chooses what `cargo test` builds.
const TARGET_FLAGS: [&str; 10] = [
    "--lib",
    "--bin",
    "--bins",
    "--example",
    "--examples",
    "--test",
    "--tests",
    "--bench",
    "--benches",
    "--all-targets",
];

pub struct Request<'a> {
    /// `+nightly`, if it is there.
    toolchain: &'a [OsString],
    pub task: &'static str,
    arguments: &'a [OsString],
}

impl<'a> Request<'a> {
    pub fn parse(words: &'a [OsString]) -> Result<Self, WrongUsage> {
        let has_toolchain =
            words.first().is_some_and(|word| word.as_encoded_bytes().starts_with(b"+"));
        let (toolchain, words) = words.split_at(has_toolchain.into());
        let task = match words.first().and_then(|word| word.to_str()) {
            Some("run" | "r") => "run",
            Some("test" | "t") => "test",
            Some("bench") => "bench",
            _ => Err(WrongUsage(
                "say `run`, `test` or `bench`; `selfprof run -- cargo …` profiles any other command \
                 of cargo's"
                    .into(),
            ))?,
        };
        let request = Self { toolchain, task, arguments: &words[1..] };
        if request.has("--doc") {
            Err(WrongUsage(
                "doc tests are built while they run; use `selfprof run -- cargo test --doc`".into(),
            ))?;
        }
        Ok(request)
    }

    /// Makes `cargo` build with names and lines, and hand each program to `runner`.
    pub fn prepare(&self, cargo: &mut Command, runner: &OsStr) {
        cargo.args(self.toolchain).arg(self.task);
        // All but the doc tests, whose programs are gone before they could be run.
        if self.task == "test" && !TARGET_FLAGS.iter().any(|flag| self.has(flag)) {
            cargo.arg("--tests");
        }
        cargo.args(self.arguments);
        let variable = |name: String| name.to_uppercase().replace(['-', '.'], "_");
        for (setting, value) in [("debug", "true"), ("strip", "none")] {
            let name = variable(format!("cargo-profile-{}-{setting}", self.profile()));
            if std::env::var_os(&name).is_none() {
                cargo.env(name, value);
            }
        }
        let native =
            ["gnu", "musl"].map(|libc| format!("{}-unknown-linux-{libc}", std::env::consts::ARCH));
        for target in native.iter().map(String::as_str).chain(self.value_of("--target")) {
            cargo.env(variable(format!("cargo-target-{target}-runner")), runner);
        }
    }

    /// Whether it is so only because no profile was chosen.
    pub fn is_unoptimised(&self) -> bool {
        !self.has("--profile") && matches!(self.profile(), "dev" | "test")
    }

    /// The words that are cargo's, and not the program's.
    pub fn flags(&self) -> impl Iterator<Item = &'a str> {
        self.arguments.iter().take_while(|word| *word != "--").filter_map(|word| word.to_str())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags().any(|word| word.split('=').next() == Some(flag))
    }

    fn value_of(&self, flag: &str) -> Option<&'a str> {
        let mut rest = self.flags().skip_while(|word| word.split('=').next() != Some(flag));
        rest.next()?.split_once('=').map(|(_, value)| value).or_else(|| rest.next())
    }

    fn profile(&self) -> &'a str {
        let has_short_release = |word: &str| {
            word.strip_prefix('-')
                .is_some_and(|letters| letters.trim_start_matches(['q', 'v']).starts_with('r'))
        };
        let is_release = self.has("--release") || self.flags().any(has_short_release);
        self.value_of("--profile").unwrap_or(match self.task {
            _ if is_release => "release",
            "run" => "dev",
            task => task,
        })
    }
}
