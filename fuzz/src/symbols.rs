//! What a profiled program controls: its binaries, its symbols' names, its JIT maps and jitdumps.

use std::sync::Arc;

use selfprof_core::address::ElfAddress;
use selfprof_core::binary::Binary;
use selfprof_core::symbol::{Detail, Names, ShortNames, demangle, parse_jitdump, parse_perf_map};

/// Half of a map or a dump, as a runtime is still writing it, gives the first of its functions.
pub fn check_jit(bytes: &[u8]) {
    let half = &bytes[..bytes.len() / 2];
    assert!(parse_perf_map(bytes).starts_with(&parse_perf_map(half)));
    if let Ok(symbols) = parse_jitdump(bytes) {
        assert!(symbols.starts_with(&parse_jitdump(half).unwrap()));
    }
}

pub fn check_demangling(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let demangled = demangle(&text);
    let short = ShortNames::new([(&*text, 20), (&*demangled, 20)]);
    assert_eq!(short.get(&text) == short.get(&demangled), text == demangled);
}

pub fn check_binary(bytes: &[u8]) {
    let Ok(binary) = Binary::from_bytes(bytes.to_vec()) else { return };
    let names = Names::new(Arc::new(binary));
    let starts = names.functions().take(32).map(|function| function.start);
    let addresses: Vec<_> = starts.chain([0, 0x1010, u64::MAX].map(ElfAddress)).collect();
    assert_eq!(names.resolve(&addresses, Detail::Lines).len(), addresses.len());
    std::hint::black_box((names.problem(), names.line_problem()));
}
