//! `selfprof cargo` and `run --open`.

use std::process::Command;
use std::time::{Duration, Instant};

use super::with_jobs;
use crate::support::{Run, Scratch, User, have, is_root, row, rows};

const MANIFEST: &str = "[package]
name = 'app'
edition = '2021'

[profile.release]
strip = true
";
const MAIN: &str = r#"#[inline(never)]
fn work() -> u64 {
    (0..150_000_000).fold(0, |sum, step| std::hint::black_box(sum ^ step))
}

fn main() {
    println!("{:?} {:?}", std::env::args().nth(1), std::env::var("CARGO_PKG_NAME"));
    work();
    std::process::exit(3);
}

#[test]
fn in_its_folder() {
    assert!(std::path::Path::new("Cargo.toml").exists() && std::env::var("CARGO_PKG_NAME").is_ok());
    work();
}
"#;
const BENCH: &str = "#[test]
#[inline(never)]
fn apart() {
    (0..100_000_000_u64).for_each(|step| _ = std::hint::black_box(step));
}
";

fn cargo(scratch: &Scratch, arguments: &str) -> Command {
    let mut command = scratch.selfprof(&format!("cargo {arguments}"));
    scratch.lend_rust(&mut command);
    command
}

#[test]
fn the_program_is_profiled_with_lines_and_the_build_is_not() {
    if !have("cargo") {
        return;
    }
    let scratch = Scratch::new();
    scratch.shell("mkdir -p 'my app'/{src,benches}").succeed();
    scratch.write("my app/Cargo.toml", MANIFEST);
    scratch.write("my app/src/main.rs", MAIN);
    scratch.write("my app/benches/other.rs", BENCH);
    let project = "--release --manifest-path 'my app/Cargo.toml'";

    let ran =
        cargo(&scratch, &format!("--format json -s comm,symbol,srcfile run {project} -- '--a b'"))
            .finish();
    assert_eq!(ran.status.code(), Some(3), "{}", ran.stderr);
    assert!(ran.stderr.contains(r#"Some("--a b") Ok("app")"#), "{}", ran.stderr);
    let report = serde_json::from_str(&ran.stdout).unwrap();
    assert!(rows(&report).iter().all(|row| row["comm"] == "app"), "{report:#}");
    assert!(row(&report, "app::work")["srcfile"].is_string(), "{report:#}");
    assert_eq!(std::fs::read_to_string(scratch.path("my app/Cargo.toml")).unwrap(), MANIFEST);

    // Both programs are in one recording.
    let report =
        cargo(&scratch, &format!("--format json --children test {project} --all-targets")).json();
    row(&report, "app::work");
    row(&report, "other::apart");
    assert!(rows(&report).iter().all(|row| !row["dso"].as_str().unwrap().contains("cargo")));

    let file = std::fs::read(scratch.path("perf.data")).unwrap();
    assert!(!file.windows(15).any(|bytes| bytes == b"CARGO_PKG_NAME="));

    let misplaced = cargo(&scratch, &format!("run {project} --open")).fail(1);
    assert!(misplaced.contains("such as --open, go before `run`"), "{misplaced}");
    assert!(cargo(&scratch, "build").fail(2).contains("`run`, `test` or `bench`"));
}

#[test]
fn the_page_is_opened_or_its_path_is_printed() {
    let scratch = with_jobs(User::Current);
    let page =
        scratch.path("perf.data.html").canonicalize().unwrap_or(scratch.path("perf.data.html"));
    let run = || {
        let mut run = scratch.selfprof("run --open -- ./jobs spin 30");
        ["BROWSER", "DISPLAY", "WAYLAND_DISPLAY"].iter().for_each(|name| _ = run.env_remove(name));
        run
    };
    let told = run().succeed().stderr;
    assert!(told.contains("no browser") && told.contains("/perf.data.html"), "{told}");
    assert!(std::fs::read_to_string(&page).unwrap().contains("<html"));

    scratch.shell("mkdir -m 777 seen").succeed();
    scratch
        .write("browser", "echo $(id -u) $(stat -c %u \"$1\") > seen/part; mv seen/part seen/ids");
    let ids_seen_by = |run: &mut Command| {
        assert!(
            run.env("BROWSER", "no-such-browser:sh browser").succeed().stderr.contains("opened /")
        );
        let (ids, started) = (scratch.path("seen/ids"), Instant::now());
        while !ids.exists() && started.elapsed() < Duration::from_secs(30) {
            std::thread::sleep(Duration::from_millis(20));
        }
        scratch.shell("cat seen/ids; rm seen/ids").succeed().stdout
    };
    assert_eq!(ids_seen_by(&mut run()), format!("{0} {0}\n", nix::unistd::geteuid()));
    if is_root() {
        let mut run = run();
        assert_eq!(
            ids_seen_by(run.env("SUDO_UID", "65534").env("SUDO_GID", "65534")),
            "65534 65534\n"
        );
    }
}

#[test]
fn under_sudo_the_invoking_user_builds_and_root_runs() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::new();
    // The real cargo may be in a folder that is closed to that user.
    let stand_in = r#"#!/bin/sh
echo "built by $(id -u)" >&2
runner=$(printenv "CARGO_TARGET_$(uname -m | tr a-z A-Z)_UNKNOWN_LINUX_GNU_RUNNER")
for program in one two; do env my-name=$program $runner printenv my-name HOME; done
$runner id -u
"#;
    scratch.write("stand-in", stand_in);
    let script = "mkdir -m 755 bin; install stand-in bin/cargo
                  PATH=$PWD/bin:$PATH SUDO_UID=65534 SUDO_GID=65534 selfprof cargo bench";
    let ran = scratch.shell(script).succeed();
    assert!(ran.stderr.contains("built by 65534"), "{}", ran.stderr);
    let home = scratch.shell("echo $HOME").succeed().stdout;
    assert!(ran.stdout.starts_with(&format!("one\n{home}two\n{home}0\n")), "{}", ran.stdout);
}
