//! Kernel probes, and programs' probes on an older kernel, in a guest.

use super::build;
use crate::recording::guest::run_in_guest;
use crate::support::Scratch;

#[test]
fn kernel_functions_are_probed_in_a_guest() {
    let scratch = Scratch::new();
    build(&scratch, "calls.c", "");
    let Some(output) = run_in_guest(&scratch, "probes.sh", 1, &["program"]) else { return };
    for (expected, times) in [
        ("probe:ksys_write: fd=1 size=7 first=104 wild=<fault>", 3),
        ("probe:ksys_write__return: retval=7", 3),
        ("ksys_write: 3 calls", 1),
        ("left out", 0),
        ("did you mean ksys_write", 1),
        ("probes left: 0", 1),
        ("wild: count=<fault> deep=<fault> code=<fault>", 9),
        ("deep=<fault> code=\"\"", 9),
    ] {
        assert_eq!(output.matches(expected).count(), times, "{expected} in {output}");
    }
}
