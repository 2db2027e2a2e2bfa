//! This build against that of a commit, phase by phase.

use anyhow::Context;

use crate::inputs::{RIPGREP, install};
use crate::measure::Bench;

pub fn compare(bench: &Bench, commit: &str) -> anyhow::Result<()> {
    let git = format!("git -C {}/..", shlex::try_quote(env!("CARGO_MANIFEST_DIR"))?);
    let revision = shlex::try_quote(&format!("{commit}^{{commit}}"))?.into_owned();
    let id = bench.output(&format!("{git} rev-parse --verify --short {revision}"));
    let folder = format!("commits/{}", id.context("--against takes a commit")?.trim());
    if !bench.args.dir.join(&folder).join("bin/selfprof").exists() {
        eprintln!("building {commit}");
        std::fs::create_dir_all(bench.args.dir.join(&folder).join("source"))?;
        // With the time of now on each file, cargo takes nothing of another commit's for this one's.
        bench.output(&format!("{git} archive {revision} | tar -xm -C {folder}/source"))?;
        bench.output(&format!(
            "cargo install --locked --target-dir commits/target --root {folder} --path \
             {folder}/source/selfprof"
        ))?;
    }
    install(bench, "ripgrep", "rg")?;
    let runs = bench.args.runs.max(2);
    let line =
        format!("selfprof supervise --against {folder}/bin/selfprof --runs {runs} -- {RIPGREP}");
    print!("{}", bench.output(&line)?);
    Ok(())
}
