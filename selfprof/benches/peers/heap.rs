//! What recording the heap costs, beside heaptrack. Each time includes the profiler's start and end.

use crate::inputs::RIPGREP;
use crate::measure::{Bench, median};

pub fn compare(bench: &Bench) -> anyhow::Result<()> {
    if !bench.wants("Heap") {
        return Ok(());
    }
    std::fs::write(bench.args.dir.join("allocations.c"), include_str!("allocations.c"))?;
    bench.output("cc -O2 -g allocations.c -o allocations")?;
    // heaptrack follows no children, and clang's driver starts none.
    let compile = "clang++ -std=c++17 -c templates.cpp -o /dev/null";
    println!("\n| heap of | bare | with selfprof | with heaptrack |\n|---|--:|--:|--:|");
    for (work, command) in
        [("ripgrep", RIPGREP), ("clang++", compile), ("20 million blocks", "./allocations")]
    {
        let tools = ["", "selfprof record --heap -o out.data --", "heaptrack -o heaptrack"];
        let run = |tool: &str| Ok(bench.measure(&format!("{tool} {command}"))?.wall);
        run(tools[1])?;
        let round = |_| tools.into_iter().map(run).collect::<anyhow::Result<Vec<f64>>>();
        let rounds = (0..bench.args.runs.max(1)).map(round).collect::<Result<Vec<_>, _>>()?;
        let bare = median(rounds.iter().map(|times| times[0]).collect());
        let [ours, theirs] =
            [1, 2].map(|tool| median(rounds.iter().map(|times| times[tool] / times[0]).collect()));
        println!("| {work} | {bare:.2} s | {ours:.3} times | {theirs:.2} times |");
    }
    Ok(())
}
