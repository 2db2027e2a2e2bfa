//! The peers, the workloads, and the recordings that all tools read. The system's perf makes
//! these, since an older perf cannot read what a newer one records.

use crate::measure::Bench;

pub const RIPGREP: &str =
    r"rg -j1 --no-ignore -r '$2 $1' -o '(\w+)\s+(\w+)\(' /usr/include /usr/include /usr/include";

/// A slower machine would take more samples, and so have another job.
const LARGEST_RECORDING: u64 = 1600 << 20;

const SOURCES: [(&str, &str); 5] = [
    ("chains.c", include_str!("chains.c")),
    ("descents.c", include_str!("descents.c")),
    ("functions.c", include_str!("functions.c")),
    ("stress.c", include_str!("stress.c")),
    ("templates.cpp", include_str!("templates.cpp")),
];

/// Each program, and what it is built from.
const WORKLOADS: [(&str, &str); 5] = [
    ("chains", "chains.c"),
    ("descents", "descents.c"),
    ("descents-2", "-DREBUILT descents.c"),
    ("functions", "functions.c"),
    ("stress", "-pthread stress.c"),
];

/// Builds a crate with debug information, unless its program is at hand.
pub fn install(bench: &Bench, package: &str, program: &str) -> anyhow::Result<()> {
    if bench.output(&format!("{program} --help")).is_err() {
        eprintln!("building {package}");
        bench.output(&format!(
            "env CARGO_PROFILE_RELEASE_DEBUG=true CARGO_PROFILE_RELEASE_STRIP=none \
             cargo install --locked --root peers {package}"
        ))?;
    }
    Ok(())
}

pub fn build(bench: &Bench) -> anyhow::Result<()> {
    let peers = [("ripgrep", "rg"), ("samply", "samply"), ("inferno", "inferno-collapse-perf")];
    for (package, program) in peers.into_iter().filter(|(package, _)| bench.has_peer(package)) {
        install(bench, package, program)?;
    }
    // perf ignores `PERF_BUILDID_DIR`, and would fill the user's own cache.
    let config = format!("[buildid]\ndir = {}\n", bench.args.dir.join("perf-cache").display());
    std::fs::write(bench.args.dir.join("perf.config"), config)?;
    // Reports are measured with what perf kept of its recordings, and nothing from an earlier run.
    let _ = std::fs::remove_dir_all(bench.args.dir.join("cache"));
    let is_missing = |name: &str| !bench.args.dir.join(name).exists();
    for (name, source) in SOURCES {
        std::fs::write(bench.args.dir.join(name), source)?;
    }
    for (name, source) in WORKLOADS.into_iter().filter(|(name, _)| is_missing(name)) {
        bench.output(&format!("cc -O2 -g -fno-omit-frame-pointer {source} -o {name}"))?;
    }
    // The compiler has no frame pointers, and perf's stacks of it would be cut.
    if is_missing("compiler.data") {
        eprintln!("recording compiler.data");
        let compile = "g++ -O2 -c templates.cpp -o /dev/null";
        bench.output(&format!(
            "selfprof record -e cpu-clock -F 9999 -m 32M -o compiler.data -- {compile}"
        ))?;
    }
    let recordings = [
        ("copies.data", format!("-F 9999 --call-graph dwarf,32000 -m 2048 -- {RIPGREP}")),
        ("chains.data", "-F 40000 -g -- ./chains 19".into()),
        ("tenth.data", "-F 40000 -g -- ./chains 1.9".into()),
        ("descents.data", "-F 40000 -g -- ./descents 7.6".into()),
        ("rebuilt.data", "-F 40000 -g -- ./descents-2 7.6".into()),
        ("tenfold.data", "-F 40000 -g -- ./descents 76".into()),
        ("functions.data", "-F 40000 -g -- ./functions 7.6".into()),
        ("samply.data", "-F 9999 -- samply import --save-only -o samply.json tenth.data".into()),
    ];
    let is_due =
        |name: &str| is_missing(name) && (name != "samply.data" || bench.has_peer("samply"));
    for (name, how) in recordings.into_iter().filter(|(name, _)| is_due(name)) {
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
