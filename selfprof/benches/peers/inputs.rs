//! The peers, the workloads, and the recordings that all tools read. The system's perf makes
//! these, since an older perf cannot read what a newer one records.

use crate::measure::Bench;

pub const RIPGREP: &str =
    r"rg -j1 --no-ignore -r '$2 $1' -o '(\w+)\s+(\w+)\(' /usr/include /usr/include /usr/include";

/// A slower machine would take more samples, and so have another job.
const LARGEST_RECORDING: u64 = 1600 << 20;

const WORKLOADS: [(&str, &str); 2] =
    [("chains", include_str!("chains.c")), ("stress", include_str!("stress.c"))];

pub fn build(bench: &Bench) -> anyhow::Result<()> {
    for (package, program) in
        [("ripgrep", "rg"), ("samply", "samply"), ("inferno", "inferno-collapse-perf")]
    {
        if bench.output(&format!("{program} --help")).is_err() {
            eprintln!("building {package}");
            bench.output(&format!(
                "env CARGO_PROFILE_RELEASE_DEBUG=true CARGO_PROFILE_RELEASE_STRIP=none \
                 cargo install --locked --root peers {package}"
            ))?;
        }
    }
    // perf ignores `PERF_BUILDID_DIR`, and would fill the user's own cache.
    let config = format!("[buildid]\ndir = {}\n", bench.args.dir.join("perf-cache").display());
    std::fs::write(bench.args.dir.join("perf.config"), config)?;
    // Reports are measured with what perf kept of its recordings, and nothing from an earlier run.
    let _ = std::fs::remove_dir_all(bench.args.dir.join("cache"));
    let is_missing = |name: &str| !bench.args.dir.join(name).exists();
    for (name, source) in WORKLOADS.into_iter().filter(|(name, _)| is_missing(name)) {
        std::fs::write(bench.args.dir.join(format!("{name}.c")), source)?;
        bench.output(&format!("cc -O2 -g -fno-omit-frame-pointer -pthread {name}.c -o {name}"))?;
    }
    let recordings = [
        ("copies.data", format!("-F 9999 --call-graph dwarf,32000 -m 2048 -- {RIPGREP}")),
        ("chains.data", "-F 40000 -g -- ./chains 19".into()),
        ("tenth.data", "-F 40000 -g -- ./chains 1.9".into()),
        ("samply.data", "-F 9999 -- samply import --save-only -o samply.json tenth.data".into()),
    ];
    for (name, how) in recordings.into_iter().filter(|(name, _)| is_missing(name)) {
        eprintln!("recording {name}");
        let (flags, partial) = ("--no-bpf-event -e cpu-clock", bench.args.dir.join("partial.data"));
        let line =
            format!("perf record {flags} --max-size {LARGEST_RECORDING}B -o partial.data {how}");
        let recorded = bench.measure(&line);
        // At that size, perf ends its workload and itself with a signal.
        if !partial.metadata().is_ok_and(|file| file.len() >= LARGEST_RECORDING) {
            recorded?;
        }
        std::fs::rename(partial, bench.args.dir.join(name))?;
    }
    Ok(())
}
