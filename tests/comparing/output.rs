//! The formats.

use super::built::two_kernels;
use crate::support::Run;

#[test]
fn every_format_has_the_figures_and_keeps_names_as_text() {
    let name = "=a|<b>\x1b[2J";
    let scratch = two_kernels(&[(name, 100), ("gone", 20)], &[(name, 400)]);
    let show =
        |format: &str| scratch.selfprof(&format!("diff a b --format {format}")).succeed().stdout;
    let (text, markdown, csv) = (show("text"), show("markdown"), show("csv"));
    assert!([&text, &markdown, &csv].iter().all(|output| !output.contains('\x1b')));
    assert!(text.contains("cpu-clock: 120 ms → 400 ms, ratio 3.33 (2.71–4.11): slower"), "{text}");
    assert!(text.contains("run-to-run noise is unknown") && text.contains("  gone  "), "{text}");
    assert!(markdown.contains("| 83.33% | 100 ms | 400 ms | +16.67% | 4.00 |"), "{markdown}");
    assert!(markdown.contains("| `=a\\|<b>\\u{1b}[2J` |\n"), "{markdown}");
    assert!(csv.contains(",'=a|<b>\\u{1b}[2J,,100,100000000,400,400000000,"), "{csv}");
}

#[test]
fn a_closed_pipe_is_quiet_and_does_not_open_the_gate() {
    let scratch = two_kernels(&[("f", 100)], &[("f", 400)]);
    for (gate, code) in [("", 0), ("--fail-above 5", 3)] {
        let (_, closed) = std::io::pipe().unwrap();
        let messages = scratch.selfprof(&format!("diff a b {gate}")).stdout(closed).fail(code);
        assert!(!messages.contains("error"), "{messages}");
    }
    scratch.shell("selfprof diff - b < a | grep -q slower").succeed();
}
