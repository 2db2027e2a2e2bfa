//! How large the page of many stacks is, and how soon headless Chromium answers on it.

use std::path::Path;

use anyhow::Context;

use crate::measure::{Bench, median};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/pictures");
const ACTIONS: [&str; 8] =
    ["painted", "zoom", "time range", "thread", "search", "focus", "hide", "invert"];

pub fn measure(bench: &Bench) -> anyhow::Result<()> {
    let inputs = [
        ("Page: ten times the random descents", "tenfold.data"),
        ("Page: compiler", "compiler.data"),
        ("Page: 200,000 functions", "functions.data"),
    ];
    let inputs: Vec<_> = inputs.into_iter().filter(|(work, _)| bench.wants(work)).collect();
    if inputs.is_empty() {
        return Ok(());
    }
    if !Path::new(FOLDER).join("node_modules").exists() {
        eprintln!("the page is not measured; install Chromium, and run `npm ci` in tests/pictures");
        return Ok(());
    }
    println!("\n| work | export | size | {} |", ACTIONS.join(" | "));
    println!("|---|--:|--:|{}", "--:|".repeat(ACTIONS.len()));
    for (work, file) in inputs {
        let export = bench.measure(&format!("selfprof export -i {file} -o page.html"))?;
        let megabytes = bench.args.dir.join("page.html").metadata()?.len() as f64 / 1e6;
        let command = format!("node {}/time.mjs page.html", shlex::try_quote(FOLDER)?);
        let runs = (0..bench.args.runs.max(1)).map(|_| bench.json(&command));
        let runs = runs.collect::<anyhow::Result<Vec<_>>>()?;
        print!("| {work} | {:.1} s | {megabytes:.1} MB |", export.wall);
        for action in ACTIONS {
            let times: Option<_> = runs.iter().map(|run| run[action].as_f64()).collect();
            print!(" {:.0} ms |", median(times.with_context(|| format!("no time for {action}"))?));
        }
        println!();
    }
    Ok(())
}
