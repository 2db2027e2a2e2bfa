//! Builds the library that a heap recording preloads. It travels inside this crate.

use std::env;
use std::path::Path;
use std::process::Command;

const FOLDER: &str = "src/capture/heap/preload";
const SOURCES: [&str; 6] = ["channel.c", "entry.S", "hooks.c", "picks.c", "report.c", "stack.c"];
/// They come last, and so overrule `CFLAGS`: the hooks must jump to the real allocator, and must
/// bring no runtime into other programs.
const FLAGS: [&str; 14] = [
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-O2",
    "-g0",
    "-foptimize-sibling-calls",
    "-fasynchronous-unwind-tables",
    "-fno-builtin",
    "-fno-lto",
    "-fno-sanitize=all",
    "-fvisibility=hidden",
    "-Wno-unused-parameter",
    "-shared",
    "-Wl,-z,now,--build-id",
    "-ldl",
];

fn main() {
    println!("cargo::rerun-if-changed={FOLDER}");
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let compiler = cc::Build::new().pic(true).get_compiler();
    let mut command = Command::new(compiler.path());
    command.args(compiler.args().iter().filter(|flag| *flag != "-static"));
    command.args(SOURCES.map(|name| Path::new(FOLDER).join(name))).args(FLAGS);
    command.arg("-o").arg(Path::new(&out).join("libselfprof-heap.so"));
    let status = command.status().expect("selfprof needs a C compiler; name one in CC");
    assert!(status.success(), "{command:?} failed");
}
