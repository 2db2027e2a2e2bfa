//! A fast answer only counts if it is the same answer.

use std::collections::BTreeMap;

use anyhow::ensure;

use crate::measure::Bench;

const CHAIN_FUNCTIONS: [&str; 5] = ["main", "north", "east", "south", "west"];

pub fn check(bench: &Bench) -> anyhow::Result<()> {
    if !bench.wants("Agreement") {
        return Ok(());
    }
    for (name, perf) in &bench.perfs {
        for (file, key) in
            [("copies.data", "dso"), ("chains.data", "dso"), ("chains.data", "symbol")]
        {
            let keep = |name: &str| key == "dso" || CHAIN_FUNCTIONS.contains(&name);
            let ours = bench.output(&format!("selfprof report --format csv -s {key} -i {file}"))?;
            let theirs = bench.output(&format!(
                "{perf} report --stdio -q --no-children -g none -F sample,{key} -i {file}"
            ))?;
            let ours = sum(
                ours.lines().filter_map(|line| line.split(',').nth(1).zip(line.split(',').nth(2))),
                keep,
            );
            let theirs = theirs.lines().map(str::split_whitespace).filter_map(|mut words| {
                let samples = words.next()?;
                Some((words.find(|word| *word != "[.]")?, samples))
            });
            let theirs = sum(theirs, keep);
            ensure!(
                !ours.is_empty() && ours == theirs,
                "{file} by {key}: selfprof {ours:?}, {name} {theirs:?}"
            );
        }
        let ours = paths(&bench.output("selfprof export --format folded -i tenth.data")?);
        let script = format!("{perf} script -F -period -i tenth.data | inferno-collapse-perf");
        ensure!(ours == paths(&bench.output(&script)?), "the folded stacks of {name} differ");
    }
    println!("\nSamples by binary, by function and by call path agree with every perf's.");
    Ok(())
}

fn sum<'a>(
    rows: impl Iterator<Item = (&'a str, &'a str)>,
    keep: impl Fn(&str) -> bool,
) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for (name, samples) in
        rows.filter_map(|(name, samples)| Some((name, samples.parse::<u64>().ok()?)))
    {
        *sums.entry(name.into()).or_default() += samples;
    }
    sums.retain(|name: &String, _| keep(name));
    sums
}

/// Samples by the workload's own frames; tools choose differently among libc's aliases.
fn paths(folded: &str) -> BTreeMap<String, u64> {
    let own = |(stack, samples): (&str, _)| {
        (
            stack
                .split(';')
                .filter(|frame| CHAIN_FUNCTIONS.contains(frame))
                .collect::<Vec<_>>()
                .join(";"),
            samples,
        )
    };
    let lines: Vec<(String, &str)> =
        folded.lines().filter_map(|line| line.rsplit_once(' ')).map(own).collect();
    sum(lines.iter().map(|(path, samples)| (path.as_str(), *samples)), |_| true)
}
