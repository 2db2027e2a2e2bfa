//! What looks at blocked threads cost, and how near they come to the length of a wait.

use anyhow::Context;

use crate::measure::{Bench, median};

const SLEEPERS: usize = 1000;
/// Two lengths of recording, in milliseconds. Their difference leaves out what starting costs.
const LENGTHS: [u64; 2] = [1000, 5000];

pub fn compare(bench: &Bench) -> anyhow::Result<()> {
    if !bench.wants("Waits") {
        return Ok(());
    }
    let workload = include_str!("../../../tests/waiting/workloads/waits.c");
    std::fs::write(bench.args.dir.join("waits.c"), workload)?;
    bench.output("cc -O2 -g -pthread waits.c -o waits")?;
    println!(
        "\n| sampler | of a core with {SLEEPERS} sleeping threads, median | worst | error of a wait of \
         10 ms, median | worst |\n|---|--:|--:|--:|--:|"
    );
    for sampler in ["perf", "ptrace"] {
        let record = |mode: &str| {
            let line =
                format!("selfprof record -o out.data --sampler {sampler} --off-cpu ./waits {mode}");
            let printed = bench.output(&line)?;
            anyhow::Ok((
                printed,
                bench.json("selfprof report -i out.data --event off-cpu --format json")?,
            ))
        };
        let cpu_time = |length: u64| {
            let (_, report) = record(&format!("crowd {SLEEPERS} {length}"))?;
            report["recorder"]["cpu_ns"].as_f64().context("the recorder did not tell its cost")
        };
        let share = |_| {
            let [short, long] = LENGTHS;
            anyhow::Ok((cpu_time(long)? - cpu_time(short)?) / (long - short) as f64 / 1e4)
        };
        let error = |_| {
            let (printed, report) = record("crowd 0 10")?;
            let truth: f64 = printed.trim().trim_start_matches("napping ").parse()?;
            let mut waits = report["events"][0]["waits"].as_array().into_iter().flatten();
            let wait = waits.find(|wait| wait["symbol"] == "napping");
            let found = wait.and_then(|wait| wait["blocked_ns"].as_f64()).unwrap_or(0.0);
            anyhow::Ok(100.0 * (found / truth - 1.0).abs())
        };
        let runs = bench.args.runs.max(1);
        let shares = (0..runs).map(share).collect::<anyhow::Result<Vec<_>>>()?;
        let errors = (0..4 * runs).map(error).collect::<anyhow::Result<Vec<_>>>()?;
        let cells = [shares, errors].map(|values| {
            let worst = values.iter().copied().fold(f64::MIN, f64::max);
            format!("{:.1}% | {worst:.1}%", median(values))
        });
        println!("| {sampler} | {} |", cells.join(" | "));
    }
    Ok(())
}
