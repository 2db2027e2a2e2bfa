//! What recording costs, and what it loses under strain.

use anyhow::Context;

use crate::inputs::RIPGREP;
use crate::measure::{Bench, median};

pub fn compare(bench: &Bench) -> anyhow::Result<()> {
    let perfs = bench.for_perfs(|perf| format!("{perf} record --no-bpf-event -o out.data -- true"));
    bench.race("Record `true`", "selfprof record -o out.data -- true", perfs)?;
    if bench.wants("Recorder's own CPU") {
        own_cpu(bench)?;
    }
    if bench.wants("Strain") {
        strain(bench)?;
    }
    Ok(())
}

fn own_cpu(bench: &Bench) -> anyhow::Result<()> {
    let perfs = bench
        .for_perfs(|perf| format!("{perf} record --no-bpf-event -F 999 --call-graph dwarf,32768"));
    let recorders = [vec![("selfprof".into(), "selfprof record".into())], perfs].concat();
    let mut shares = vec![Vec::new(); recorders.len()];
    for _ in 0..bench.args.runs.clamp(1, 3) {
        for ((_, recorder), shares) in recorders.iter().zip(&mut shares) {
            let (own, workload) = split_cpu(bench, recorder, RIPGREP)?;
            shares.push(100.0 * own / workload);
        }
    }
    println!("\n| recorder, on ripgrep | its own CPU over the workload's |\n|---|--:|");
    for ((name, _), shares) in recorders.iter().zip(shares) {
        println!("| {name} | {:.2}% |", median(shares));
    }
    Ok(())
}

/// The CPU seconds of the recorder, and of the workload, which a shell around it reports.
fn split_cpu(bench: &Bench, recorder: &str, workload: &str) -> anyhow::Result<(f64, f64)> {
    let script = format!("{workload}; LC_ALL=C times > times.txt");
    let all = bench
        .measure(&format!("{recorder} -o out.data -- bash -c {}", shlex::try_quote(&script)?))?;
    let seconds = |time: &str| {
        let (minutes, seconds) = time.strip_suffix('s')?.split_once('m')?;
        Some(60.0 * minutes.parse::<f64>().ok()? + seconds.parse::<f64>().ok()?)
    };
    let times = std::fs::read_to_string(bench.args.dir.join("times.txt"))?;
    let workload: f64 =
        times.split_whitespace().map(seconds).sum::<Option<_>>().context("odd `times`")?;
    Ok((all.cpu - workload, workload))
}

fn strain(bench: &Bench) -> anyhow::Result<()> {
    let cores = std::thread::available_parallelism()?.get();
    let everywhere = |workload: &str| {
        let script = format!("{}wait", format!("{workload} & ").repeat(cores));
        shlex::try_quote(&script).map(|script| format!("sh -c {script}"))
    };
    let mut loads = vec![
        (
            "9,999 Hz, ripgrep on every core, 4 MB rings",
            format!("-F 9999 -m 4M -- {}", everywhere(RIPGREP)?),
        ),
        ("2,000 threads", "-- ./stress threads 2000".into()),
        ("2,000 short processes", "-- ./stress processes 2000".into()),
        ("1,000,000 switches", "-- ./stress switches 1000000".into()),
    ];
    loads.extend(bench.args.long.then(|| ("10 minutes", "-- ./chains 600".into())));
    println!(
        "\n| strain | time | samples | lost | cut stacks | peak memory, record | report |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for (load, how) in loads {
        let recording = bench.measure(&format!("selfprof record -o out.data {how}"))?;
        let reporting = bench.measure("selfprof report -i out.data")?;
        let report = bench.json("selfprof report --format json --limit 0 -i out.data")?;
        let (samples, quality) = (&report["events"][0]["samples"], &report["quality"]);
        println!(
            "| {load} | {:.1} s | {samples} | {} | {} | {:.0} MB | {:.0} MB |",
            recording.wall,
            quality["lost_samples"],
            quality["truncated_stacks"],
            recording.peak_megabytes,
            reporting.peak_megabytes
        );
    }
    Ok(())
}
