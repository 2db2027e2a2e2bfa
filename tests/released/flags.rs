//! Every command, flag and listed value of the release is still taken.

use super::Both;
use crate::support::Run;

/// Values that the help does not list in a form of its own.
const ALSO: [(&str, &str); 3] = [
    ("record", "--call-graph=dwarf --call-graph=dwarf,8192 --call-graph=fp --call-graph=lbr"),
    ("record", "--call-graph=none --freq=max --mmap-pages=4M --delay=2s --duration=500ms -z=9"),
    ("report", "--sort=comm,pid,tid,dso,symbol,srcline --time=10%-20%"),
];

/// Each spelling of each flag in a long help text, with each listed value or else with a number.
fn uses_in(help: &str) -> Vec<String> {
    let is_flag = |line: &str| line.starts_with("  -") || line.starts_with("      --");
    let lines: Vec<_> = help.lines().collect();
    let mut uses = Vec::new();
    for entry in lines.chunk_by(|_, next| !is_flag(next)).filter(|entry| is_flag(entry[0])) {
        let (heading, text) = (entry[0].trim().split("  ").next().unwrap(), entry.join(" "));
        let in_brackets = text.split_once("[possible values:").map_or("", |(_, rest)| rest);
        let in_brackets = in_brackets.split(']').next().unwrap().split(',').map(str::trim);
        let in_list =
            entry.iter().filter_map(|line| line.trim().strip_prefix("- ")?.split(':').next());
        let mut values: Vec<_> =
            in_brackets.chain(in_list).filter(|value| !value.is_empty()).collect();
        if values.is_empty() && heading.contains('<') {
            values.push("1");
        }
        for flag in heading.split([' ', ',', '[']).filter(|word| word.starts_with('-')) {
            uses.extend(values.iter().map(|value| format!("{flag}={value}")));
            uses.extend(values.is_empty().then(|| flag.trim_end_matches('.').to_owned()));
        }
    }
    uses
}

#[test]
fn the_releases_flags_are_taken() {
    let Some(both) = Both::new() else { return };
    let overview = both.old("--help").succeed().stdout;
    let listed = overview.split_once("Commands:\n").unwrap().1.lines();
    let commands = listed.map_while(|line| line.split_whitespace().next());
    let mut checked = 0;
    for command in commands.filter(|command| *command != "help") {
        let mut uses = uses_in(&both.old(&format!("{command} --help")).succeed().stdout);
        let also = ALSO.iter().filter(|(name, _)| *name == command);
        uses.extend(also.flat_map(|(_, flags)| flags.split(' ').map(String::from)));
        for flag in uses {
            // Flags are read in order, so the help comes only if this one is taken.
            let line = format!("{command} {flag} --help");
            let present = both.present(&line).finish();
            if !present.status.success() {
                assert!(!both.old(&line).finish().status.success(), "{line}: {}", present.stderr);
                assert!(
                    !present.stderr.contains("unexpected argument"),
                    "{line}: {}",
                    present.stderr
                );
            }
            checked += 1;
        }
    }
    assert!(checked > 450, "only {checked} uses were found in the release's help");
}
