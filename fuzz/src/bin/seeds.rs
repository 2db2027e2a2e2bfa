//! Writes the first inputs of each target into the folder given as the argument.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use arbitrary::{Arbitrary, Unstructured};
use flate2::{Compression, write::GzEncoder};
// The instrumented code calls into the fuzzer's runtime.
use libfuzzer_sys as _;
use selfprof_fuzz::{Recording, TRACEPOINT, runtimes};

const REQUESTS: [&str; 2] = [
    "GET /debug/pprof/profile?seconds=9 HTTP/1.1\r\nHost: [::1]:1\r\nAuthorization: Bearer key\r\n\r\n",
    "GET /debug/pprof/heap HTTP/1.0\r\nHost: localhost\r\nAuthorization: Basic OmtleQ==\r\n\r\n",
];
const EVENTS: [&str; 6] = [
    "cycles:ppu,instructions:k",
    "{cpu-clock,page-faults}:S",
    "cpu_core/event=0x3c,umask=1,period=1000,name=x/u",
    "L1-dcache-load-misses,r1a8,mem-loads,power/energy/",
    "mem:0x1000/8:rw,sched:sched_*",
    "any_call,u",
];

const SYMBOLS: [&str; 5] = [
    "_D3geo__T4sortTiVii3ZQkFS3geo5PointZv",
    "camlOps__$3e$3d_9",
    "_ZNSt6vectorIiSaIiEE9push_backERKi.cold",
    "_ZN4core3fmt5write17h0123456789abcdefE.llvm.1",
    "_RNvMs_NtCs1234_5alloc3vecINtB4_3VechE4push",
];

fn main() -> io::Result<()> {
    let corpus = PathBuf::from(env::args_os().nth(1).expect("usage: seeds FOLDER"));
    let seed = |target: &str, number: usize, bytes: &[u8]| {
        fs::create_dir_all(corpus.join(target))?;
        fs::write(corpus.join(target).join(format!("seed-{number}")), bytes)
    };
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..64 {
        // A list goes on for as long as its bytes are odd.
        let noise: Vec<_> =
            (0..1000).map(|_| random.u8(..) | u8::from(random.u8(..8) > 0)).collect();
        let noise =
            [&[number as u8 & 1, number as u8 >> 1, number as u8 >> 2][..], &noise].concat();
        seed("records", number, &noise)?;
        seed("diff", number, &noise)?;
        seed("unwind", number, &noise)?;
        let recording = Recording::arbitrary_take_rest(Unstructured::new(&noise)).unwrap();
        let mut bytes = recording.to_bytes();
        if number >= 60 {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
            gzip.write_all(&bytes)?;
            bytes = gzip.finish()?;
        }
        seed("file", number, &bytes)?;
        seed("pipe", number, &bytes)?;
    }
    for (target, texts) in [("events", &EVENTS[..]), ("demangle", &SYMBOLS), ("request", &REQUESTS)]
    {
        for (number, text) in texts.iter().enumerate() {
            seed(target, number, text.as_bytes())?;
        }
    }
    seed("tracepoint", 0, &[TRACEPOINT.as_bytes(), b"\0..1234\x0e\0\x03\0abc\0de\0"].concat())?;
    seed("jit", 0, b"1000 20 JS:*run a.js:1\n0x1010 0x8 other\n")?;
    seed("jit", 1, &jitdump())?;
    seed("heap", 0, &selfprof_fuzz::heap::seed())?;
    seed("jitdump", 0, &runtimes::jitdump_seed())?;
    for (target, seeds) in
        [("gopclntab", &runtimes::go_seeds()[..]), ("dynamic", &runtimes::dynamic_seeds())]
    {
        seeds.iter().enumerate().try_for_each(|(number, bytes)| seed(target, number, bytes))?;
    }
    for (number, flags) in [["-gdwarf-4", "-gz"], ["-gdwarf-5", "-fno-plt"]].iter().enumerate() {
        seed("binary", number, &[])?;
        compile(flags, &corpus.join(format!("binary/seed-{number}")))?;
    }
    Ok(())
}

/// A header, a function that is loaded, and its move.
fn jitdump() -> Vec<u8> {
    let header = [1 << 32 | 0x4a69_5444, 40, 0, 0, 0];
    let load = [64 << 32, 5, 0, 0x100, 0x100, 16, 9, u64::from(b'f')];
    let moved = [64 << 32 | 1, 6, 0, 0x200, 0x100, 0x200, 16, 9];
    [&header[..], &load, &moved].concat().into_iter().flat_map(u64::to_le_bytes).collect()
}

/// A small library with symbols, stubs, lines and an inlined function.
fn compile(flags: &[&str], output: &Path) -> io::Result<()> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/workloads/shares.c");
    let small = ["-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"];
    let status =
        Command::new("cc").args(small).args(flags).arg(source).arg("-o").arg(output).status()?;
    status.success().then_some(()).ok_or_else(|| io::Error::other("cc failed on a seed"))
}
