//! Runs every command in the fenced blocks of the README and of the tutorial as a reader would: each
//! page from top to bottom in one shell. A block of `sh` is all commands, and one of `console` has
//! them after `$ `.
//!
//! The shell starts in an empty folder, which stands for a checkout. Nothing may build or test
//! selfprof again there, so the binary under test stands in: `cargo run -- ARGS` runs it, and
//! `cargo install`, `cargo build`, `cargo test` and `git clone` do nothing. In a project that a page
//! has made, cargo is the real one. `./program` is a workload, and the browser is `true`.

mod references;

use crate::support::{Run, Scratch, have, is_root, perf_events};

const STAND_INS: &str = r#"
cargo() {
    if [ -e Cargo.toml ] || [ "$1" = new ]; then command cargo "$@"; return; fi
    case $1 in
    install | build | test) ;;
    run) while [ "$1" != -- ]; do shift || return; done; shift; selfprof "$@" ;;
    *) return 1 ;;
    esac
}
git() { [ "$1" = clone ] && mkdir selfprof; }
sudo() { if [ "$IS_ROOT" = true ]; then "$@"; else echo "needs root"; fi; }
export BROWSER=true
set -o pipefail
"#;
const END_OF_BLOCK: &str = "--- end of block ---";

/// A part of a command, and what a block that has it must print.
const EXPECTED: [(&str, &[&str]); 10] = [
    ("run -- ./primes", &["6057 primes", "is_prime"]),
    ("annotate is_prime", &["n % d == 0"]),
    ("selfprof threads -- ./primes", &["3 threads", "blocked", "Timeline"]),
    ("threads --off-cpu -- ./primes", &["Where threads blocked", "count_primes"]),
    ("\n./primes-fixed\n", &["6057 primes"]),
    ("./primes ./primes-fixed", &["faster", "is_prime"]),
    ("run --wall -- ./service", &["load_config", "on stats_lock", "slow_path"]),
    ("--time-calls handle", &["request=", "slow_path"]),
    ("fn steps(", &["collatz::steps"]),
    ("-- supervise", &["count_primes"]),
];

fn blocks_of(page: &str) -> Vec<String> {
    let fenced = page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let commands = fenced.filter_map(|(language, text)| match language {
        "sh" | "bash" | "shell" => Some(format!("{text}\n")),
        "console" => Some(
            text.lines()
                .filter_map(|line| Some(format!("{}\n", line.strip_prefix("$ ")?)))
                .collect(),
        ),
        _ => None,
    });
    commands.collect()
}

/// Returns how many of the expected texts it checked.
fn follow(page: &str) -> usize {
    let (scratch, mut blocks) = (Scratch::new(), blocks_of(page));
    blocks.retain(|block| !block.contains("--time-calls") || perf_events());
    let uses = |words: &str| blocks.iter().any(|block| block.contains(words));
    assert!(!blocks.is_empty());
    if uses("./program") {
        scratch.build("workloads/shares.c", "program", "");
    }
    // `set -e` alone would let the first half of `a && b` fail.
    let ended = blocks.iter().map(|block| format!("{block}[ $? = 0 ]\necho '{END_OF_BLOCK}'\n"));
    let mut shell = scratch.shell(&format!("{STAND_INS}{}", String::from_iter(ended)));
    scratch.lend_rust(&mut shell);
    let ran = shell.env("IS_ROOT", (uses("sudo ") && is_root()).to_string()).finish();
    let outputs: Vec<_> = ran.stdout.split(END_OF_BLOCK).collect();
    assert!(ran.status.success(), "{:?} fails:\n{}", blocks.get(outputs.len() - 1), ran.stderr);
    let mut checked = 0;
    for (block, output) in
        blocks.iter().zip(outputs).filter(|(_, text)| !text.contains("needs root\n"))
    {
        let expected = EXPECTED.iter().filter(|(command, _)| block.contains(command));
        for text in expected
            .flat_map(|(_, texts)| *texts)
            .filter(|text| **text != "Timeline" || perf_events())
        {
            assert!(output.contains(text), "{block} does not print {text}:\n{output}");
            checked += 1;
        }
    }
    checked
}

#[test]
fn the_tutorial_works_as_typed() {
    let page = include_str!("../docs/tutorial.md");
    if have("cargo") {
        assert!(follow(page) >= 5, "the tutorial has changed; say in EXPECTED what it now prints");
    }
}

#[test]
fn the_readme_works_as_typed() {
    if have("cargo") {
        follow(include_str!("../README.md"));
    }
}
