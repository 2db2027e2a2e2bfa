//! How often `ab` at its defaults finds a tenth more work in one of five functions, and how often
//! it finds a change where there is none.

use serde_json::Value;

use crate::measure::Bench;

const SECONDS_A_RUN: f64 = 0.2;
const CALIBRATION_STEPS: f64 = 2e7;

/// Each line of the table, and what makes a trial count for it.
type Finding = (&'static str, fn(&Value) -> bool);

const FINDINGS: [Finding; 5] = [
    ("`third` called slower", |trial| called_changed(trial).any(is_third_slower)),
    ("another row called changed", |trial| called_changed(trial).any(|row| !is_third_slower(row))),
    ("the total called changed", |trial| trial["events"][0]["verdict"] != "unclear"),
    ("the first sentence names a change", |trial| {
        let sentence = trial["headline"]["sentence"].as_str().unwrap_or_default();
        [" rose by ", " fell by "].iter().any(|words| sentence.contains(words))
    }),
    ("a gate of 5% would fail", |trial| {
        [&trial["events"][0], &trial["charged"]]
            .iter()
            .any(|change| change["low"].as_f64() > Some(1.05))
    }),
];

fn called_changed(trial: &Value) -> impl Iterator<Item = &Value> {
    let rows = trial["events"][0]["rows"].as_array().into_iter().flatten();
    rows.filter(|row| row["verdict"] != "unclear")
}

fn is_third_slower(row: &Value) -> bool {
    row["symbol"] == "third" && row["verdict"] == "slower"
}

pub fn run(bench: &Bench, trials: usize) -> anyhow::Result<()> {
    std::fs::write(bench.args.dir.join("five.c"), include_str!("five.c"))?;
    bench.output("cc -O2 -g five.c -o five")?;
    let seconds = bench.measure(&format!("./five {CALIBRATION_STEPS} 100 1"))?.cpu;
    let steps = (CALIBRATION_STEPS * SECONDS_A_RUN / seconds) as u64;
    let mut counts = [[0; 2]; FINDINGS.len()];
    for trial in 0..trials {
        // The functions run one after another, or take many turns.
        let turns = [1, 50][trial % 2];
        for (column, percent) in [110, 100].into_iter().enumerate() {
            let commands =
                format!("'./five {steps} 100 {turns}' './five {steps} {percent} {turns}'");
            let result = bench.json(&format!("selfprof ab --format json {commands}"))?;
            for ((_, counts_for), counts) in FINDINGS.iter().zip(&mut counts) {
                counts[column] += usize::from(counts_for(&result));
            }
        }
    }
    println!("| of {trials} trials | `third` does 10% more | nothing changed |\n|---|--:|--:|");
    for ((finding, _), [slowed, same]) in FINDINGS.iter().zip(counts) {
        println!("| {finding} | {slowed} | {same} |");
    }
    Ok(())
}
