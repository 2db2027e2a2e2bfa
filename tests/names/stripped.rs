//! What can still be said of code whose symbols are gone, bare, or shared.
#![cfg(target_arch = "x86_64")]

use std::fs;

use super::{assert_hottest, assert_warns, record, symbols};
use crate::support::{Run, Scratch, have, share};

fn address_of(scratch: &Scratch, name: &str) -> String {
    let line = scratch.shell(&format!("nm bare | grep ' {name}$'")).succeed().stdout;
    format!("{:#x}", u64::from_str_radix(&line[..16], 16).unwrap())
}

#[test]
fn stripped_code_has_a_row_for_each_function() {
    if !(have("nm") && have("strip")) {
        return;
    }
    // The tables of the second have no index.
    for flags in ["", "-Wl,--no-eh-frame-hdr"] {
        let scratch = Scratch::new();
        scratch.build("names/bare.c", "bare", flags);
        let wide = address_of(&scratch, "wide");
        scratch.shell("strip bare").succeed();
        record(&scratch, "./bare");
        let report = scratch.report("--dsos bare");
        assert!(share(&report, &wide) > 35.0 && symbols(&report).len() < 10, "{report:#}");
        assert_warns(&report, "build it with -g");
        assert!(!report["warnings"].to_string().contains("CARGO"));
    }
}

#[test]
fn exported_symbols_need_neither_sections_nor_sizes() {
    for hash in ["gnu", "sysv"] {
        let scratch = Scratch::new();
        let path =
            scratch.build("names/bare.c", "bare", &format!("-rdynamic -Wl,--hash-style={hash}"));
        let mut bytes = fs::read(&path).unwrap();
        bytes[40..48].fill(0);
        bytes[60..64].fill(0);
        scratch.write("headless", bytes);
        scratch.shell("cat headless > bare").succeed();
        record(&scratch, "./bare");
        let report = scratch.report("");
        assert!(symbols(&report)[0].starts_with("0x"), "{report:#}");
        assert!(
            share(&report, "exported") > 12.0 && share(&report, "sizeless") > 12.0,
            "{report:#}"
        );
    }
}

#[test]
fn a_row_says_which_functions_were_folded_into_it() {
    if !(have("clang") && have("ld.lld")) {
        return;
    }
    let scratch = Scratch::new();
    let flags = "-ffunction-sections -fuse-ld=lld -Wl,--icf=all";
    scratch.build_with("clang", "names/bare.c", "bare", flags);
    record(&scratch, "./bare twin");
    assert_hottest(&scratch.report(""), "twin (same code as decoy)");
    scratch.selfprof("annotate twin").succeed();
    let folded = scratch.selfprof("export --format folded -o -").succeed().stdout;
    assert!(folded.contains(";twin (same code as decoy) "), "{folded}");
}

#[test]
fn a_deep_name_is_demangled_and_a_malformed_one_does_not_hang() {
    let nested = |inner| format!("_Z1fI1WI{}{inner}{}Evv", "S0_I".repeat(59), "E".repeat(60));
    for (symbol, start) in [(nested("i"), "f<W<W<"), (nested(""), "_Z1f")] {
        let scratch = Scratch::new();
        scratch.build("names/bare.c", "bare", &format!("-Dwide={symbol}"));
        record(&scratch, "./bare");
        let report = scratch.report("");
        assert!(symbols(&report).iter().any(|name| name.starts_with(start)), "{report:#}");
    }
}
