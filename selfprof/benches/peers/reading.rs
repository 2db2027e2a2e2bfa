//! The work of reading recordings.

use crate::measure::Bench;

pub fn compare(bench: &Bench) -> anyhow::Result<()> {
    let perfs = |arguments: &str| bench.for_perfs(|perf| format!("{perf} {arguments}"));
    let samply = |file: &str| {
        ("samply import".into(), format!("samply import --save-only -o samply.json {file}"))
    };
    let cat = |file: &str| ("cat".into(), format!("cat {file}"));
    for (work, file) in
        [("Copied stacks: tree", "copies.data"), ("Call chains: tree", "chains.data")]
    {
        let peers =
            [perfs(&format!("report --stdio --inline -i {file}")), vec![samply(file), cat(file)]];
        bench.race(work, &format!("selfprof report --tree -i {file}"), peers.concat())?;
    }
    let flat = |file: &str| perfs(&format!("report --stdio --no-children -g none -i {file}"));
    bench.race("Call chains: flat", "selfprof report -i chains.data", flat("chains.data"))?;
    let diff = "diff chains.data chains.data";
    bench.race("Call chains: diff", &format!("selfprof {diff}"), perfs(diff))?;
    let folded = perfs("script -i chains.data | inferno-collapse-perf");
    let folded = folded.into_iter().map(|(name, line)| (format!("{name} and inferno"), line));
    bench.race(
        "Call chains: folded",
        "selfprof export --format folded -i chains.data",
        folded.collect(),
    )?;
    bench.race(
        "Call chains: script",
        "selfprof script -i chains.data",
        perfs("script -i chains.data"),
    )?;
    let tenfold =
        ("selfprof, ten times the samples".into(), "selfprof report --tree -i chains.data".into());
    bench.race("A tenth of the samples", "selfprof report --tree -i tenth.data", vec![tenfold])?;
    if !bench.has_peer("samply") {
        return Ok(());
    }
    bench.race(
        "Large debug information: flat",
        "selfprof report -i samply.data",
        flat("samply.data"),
    )
}
