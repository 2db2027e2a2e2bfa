//! A fast answer only counts if it is the same answer.

use std::collections::BTreeMap;

use anyhow::ensure;

use crate::measure::Bench;

/// Tools choose differently among libc's aliases, so only the workloads' own functions are compared.
fn is_workloads(function: &str) -> bool {
    ["main", "north", "east", "south", "west"].contains(&function)
        || function.strip_prefix("step_").is_some_and(|letter| letter.len() == 1)
        || function.strip_prefix("function_").is_some_and(|number| number.parse::<u32>().is_ok())
}

pub fn check(bench: &Bench) -> anyhow::Result<()> {
    if !bench.wants("Agreement") {
        return Ok(());
    }
    for (name, perf) in &bench.perfs {
        for (file, key) in [
            ("copies.data", "dso"),
            ("chains.data", "dso"),
            ("chains.data", "symbol"),
            ("descents.data", "symbol"),
            ("functions.data", "symbol"),
            ("compiler.data", "dso"),
        ] {
            let keep = |name: &str| key == "dso" || is_workloads(name);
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
        for file in ["tenth.data", "descents.data"] {
            let folded = bench.output(&format!("selfprof export --format folded -i {file}"))?;
            let script = bench.output(&format!("{perf} script -F ip,sym --no-inline -i {file}"))?;
            ensure!(
                folded_paths(&folded) == script_paths(&script),
                "{file}: the stacks of {name} differ"
            );
        }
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

fn path<'a>(frames: impl Iterator<Item = &'a str>) -> String {
    frames.filter(|frame| is_workloads(frame)).collect::<Vec<_>>().join(";")
}

fn folded_paths(folded: &str) -> BTreeMap<String, u64> {
    let lines = folded.lines().filter_map(|line| line.rsplit_once(' '));
    let lines: Vec<_> = lines.map(|(stack, samples)| (path(stack.split(';')), samples)).collect();
    sum(lines.iter().map(|(path, samples)| (path.as_str(), *samples)), |_| true)
}

fn script_paths(script: &str) -> BTreeMap<String, u64> {
    let samples = script.split("\n\n").filter(|sample| !sample.trim().is_empty());
    let paths: Vec<_> = samples.map(|sample| path(sample.split_whitespace().rev())).collect();
    sum(paths.iter().map(|path| (path.as_str(), "1")), |_| true)
}
