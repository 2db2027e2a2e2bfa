//! How much each sampler slows a busy thread, and what the ptrace sampler makes of a real program.

use crate::inputs::RIPGREP;
use crate::measure::{Bench, median};

pub fn compare(bench: &Bench) -> anyhow::Result<()> {
    if !bench.wants("Samplers") {
        return Ok(());
    }
    std::fs::write(bench.args.dir.join("stalls.c"), include_str!("stalls.c"))?;
    bench.output("cc -O2 -pthread stalls.c -o stalls")?;
    println!("\n| sampler | sleeping threads | slowdown, median | worst |\n|---|--:|--:|--:|");
    for (sampler, sleepers) in [("perf", 0), ("ptrace", 0), ("ptrace", 500)] {
        let running_share = |recorder: &str| {
            let still: f64 =
                bench.output(&format!("{recorder} ./stalls {sleepers}"))?.trim().parse()?;
            anyhow::Ok(1.0 - still)
        };
        let recorder = format!("selfprof record -o out.data --sampler {sampler} --");
        let slowdown =
            |_| anyhow::Ok(100.0 * (running_share("")? / running_share(&recorder)? - 1.0));
        let slowdowns = (0..bench.args.runs.max(1)).map(slowdown).collect::<Result<Vec<_>, _>>()?;
        let worst = slowdowns.iter().copied().fold(f64::MIN, f64::max);
        println!("| {sampler} | {sleepers} | {:.1}% | {worst:.1}% |", median(slowdowns));
    }
    bench.measure(&format!("selfprof record -o out.data --sampler ptrace -- {RIPGREP}"))?;
    let report = bench.json("selfprof report --format json --limit 0 -i out.data")?;
    let (cut, samples) = (&report["quality"]["truncated_stacks"], &report["events"][0]["samples"]);
    println!("\nripgrep by ptrace: {cut} of {samples} stacks are cut.");
    Ok(())
}
