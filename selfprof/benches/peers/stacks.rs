//! The work of reading recordings in which most samples have a stack of their own.

use crate::measure::{Bench, WITHIN_10_GB};

pub fn compare(bench: &Bench) -> anyhow::Result<()> {
    let perfs = |arguments: &str| bench.for_perfs(|perf| format!("{perf} {arguments}"));
    let diff = |work: &str, files: &str| {
        bench.race(work, &format!("selfprof diff {files}"), perfs(&format!("diff {files}")))
    };
    for (input, file, callee) in [
        ("Random descents", "descents.data", "step_a"),
        ("Compiler", "compiler.data", "ggc_internal_alloc"),
        ("200,000 functions", "functions.data", "choose"),
    ] {
        let ours = |command: &str| format!("selfprof {command} -i {file}");
        let tree = ours("report --tree");
        // perf's trees of many stacks are slow and take gigabytes, so two inputs must do.
        if file != "functions.data" {
            let theirs =
                bench.for_perfs(|perf| format!("{WITHIN_10_GB} {perf} report --stdio -i {file}"));
            bench.race(&format!("{input}: tree"), &tree, theirs)?;
        }
        let flat = perfs(&format!("report --stdio --no-children -g none -i {file}"));
        bench.race(&format!("{input}: flat"), &ours("report"), flat)?;
        diff(&format!("{input}: diff"), &format!("{file} {file}"))?;
        let views = [
            "report --children",
            &format!("report --callers {callee}"),
            "export --format svg",
            "export --format folded",
            "export --format pprof",
            "export --format firefox",
            "threads",
            "script",
        ];
        let views = views.map(|view| (format!("`{view}`"), ours(view)));
        bench.race(&format!("{input}: tree, and other views"), &tree, views.into())?;
    }
    diff("Random descents: diff of two builds", "descents.data rebuilt.data")?;
    for command in ["report --tree -i", "diff descents.data", "threads -i", "script -i"] {
        let view = command.trim_end_matches(" -i").trim_end_matches(" descents.data");
        let line = format!("selfprof {command} descents.data");
        let tenfold = ("ten times the samples".into(), line.replace("descents", "tenfold"));
        bench.race(&format!("Growth: `{view}`"), &line, vec![tenfold])?;
    }
    Ok(())
}
