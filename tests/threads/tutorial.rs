//! Runs the tutorial's `sh` blocks in order, and checks that they show what it says they do.

use crate::support::{Run, Scratch, is_root, perf_events};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// A part of a command, and what its block must print.
const EXPECTED: [(&str, &[&str]); 8] = [
    ("run -- ./primes", &["6057 primes", "is_prime"]),
    ("annotate is_prime", &["n % d == 0"]),
    ("selfprof threads -- ./primes", &["3 threads", "blocked", "Timeline"]),
    ("threads --off-cpu", &["Where threads blocked", "count_primes"]),
    ("./primes-fixed\n", &["6057 primes"]),
    ("selfprof ab", &["faster", "is_prime"]),
    ("cargo build", &["collatz::steps"]),
    ("report --comms collatz", &["collatz::steps"]),
];

#[test]
fn its_commands_work() {
    let scratch = Scratch::new();
    let home = std::env::home_dir().unwrap_or_default();
    let rustup = std::env::var_os("RUSTUP_HOME").map_or(home.join(".rustup"), Into::into);
    let blocks: Vec<_> =
        TUTORIAL.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    for (command, _) in EXPECTED {
        assert!(blocks.iter().any(|block| block.contains(command)), "no block has {command}");
    }
    for block in blocks.iter().filter(|block| !block.starts_with("sudo ") || is_root()) {
        let mut shell = scratch.shell(block.trim_start_matches("sudo "));
        let output =
            shell.env("RUSTUP_HOME", &rustup).env_remove("CARGO_TARGET_DIR").succeed().stdout;
        let expected = EXPECTED.iter().filter(|(command, _)| block.contains(command));
        for text in expected
            .flat_map(|(_, texts)| *texts)
            .filter(|text| **text != "Timeline" || perf_events())
        {
            assert!(output.contains(text), "{block} does not print {text}:\n{output}");
        }
    }
}
