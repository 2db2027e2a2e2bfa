//! Runs scripts in a QEMU guest, for what would disturb or watch the machine that tests.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Run, Scratch, skip};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/guest");

/// Runs `script`, a file of this folder, with selfprof and the scratch folder's `files` (or modules
/// such as `loop.ko`), and returns its output. Skips if `tests/guest/fetch` has not been run.
pub fn run_in_guest(scratch: &Scratch, script: &str, cpus: u32, files: &[&str]) -> Option<String> {
    let usual = || std::env::home_dir().unwrap_or_default().join(".cache/selfprof-guest");
    let tools = std::env::var_os("SELFPROF_GUEST").map_or_else(usual, PathBuf::from);
    if !tools.join("vmlinuz").exists() {
        skip("QEMU and a kernel, which tests/guest/fetch unpacks");
        return None;
    }
    // Emulation is slow enough without unpacking and caching debug information.
    let small = scratch.path("small/selfprof");
    std::fs::create_dir_all(scratch.path("small")).unwrap();
    Command::new("strip").arg("-o").arg(&small).arg(scratch.binary()).succeed();
    let mut guest = Command::new(Path::new(FOLDER).join("run"));
    guest
        .current_dir(scratch.path(""))
        .env("SELFPROF_GUEST", tools)
        .env("GUEST_CPUS", cpus.to_string());
    Some(guest.arg(Path::new(FOLDER).join(script)).arg(small).args(files).succeed().stdout)
}
