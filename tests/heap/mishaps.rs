//! Bursts, and the failures of either side.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use super::{ALLOCATED, LEAKED, MB, PEAK, bytes, figure, profile, with_known};
use crate::support::{Run, Scratch};

#[test]
fn a_burst_larger_than_all_buffers_loses_nothing() {
    let scratch = with_known(Scratch::new());
    let report = profile(&scratch, "--heap=1 --queue-size 16M -- ./known burst 5000");
    assert_eq!(figure(&report, ALLOCATED, "tiny", "samples"), 20_000);
    assert_eq!(bytes(&report, LEAKED, "tiny"), 0);
    assert_eq!(report["quality"]["lost_samples"], 0);
    assert_eq!(report["quality"]["truncated_stacks"], 0);
}

#[test]
fn a_program_that_crashes_or_is_killed_leaves_a_whole_profile() {
    let scratch = with_known(Scratch::new());
    for signal in [libc::SIGSEGV, libc::SIGKILL] {
        let script = format!("ulimit -c 0; selfprof record --heap -- ./known peak {signal}");
        scratch.shell(&script).fail(128 + signal);
        let report = scratch.report("");
        let of = |name| ["leaks", "held"].map(|symbol| bytes(&report, name, symbol) / MB);
        assert_eq!([PEAK, LEAKED].map(of), [[50, 200]; 2]);
        assert_eq!(report["quality"]["whole_file"], true);
    }
}

#[test]
fn a_program_goes_on_when_its_recorder_dies() {
    let scratch = with_known(Scratch::new());
    // Its output is read to the end, and so until the program has ended too.
    scratch.selfprof(&format!("record --heap=1 -- ./known orphaned {}", libc::SIGKILL)).finish();
    assert!(scratch.path("went-on").exists());
}

#[test]
fn a_program_goes_on_when_its_recorder_stalls_and_the_loss_is_counted() {
    let scratch = with_known(Scratch::new());
    let report = profile(&scratch, &format!("--heap=1 -- ./known orphaned {}", libc::SIGSTOP));
    let lost = report["quality"]["lost_samples"].as_u64().unwrap();
    let recorded = figure(&report, ALLOCATED, "tiny", "samples");
    assert!(lost > 0 && (100_000..100_100).contains(&(recorded + lost)), "{recorded} + {lost}");
    assert!(report["warnings"].to_string().contains("stood still"));
}

#[test]
fn rubbish_in_the_shared_memory_is_reported() {
    let report = profile(&with_known(Scratch::new()), "--heap=1 -- ./known scribble");
    assert!(report["warnings"].to_string().contains("wrote over"), "{report:#}");
}

#[test]
fn the_library_is_only_where_no_other_user_can_replace_it() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("tmp")).unwrap();
    let record = || {
        let mut command = scratch.selfprof("record --heap -- printenv LD_PRELOAD");
        command.env("TMPDIR", scratch.path("tmp")).env_remove("LD_PRELOAD").finish()
    };
    let first = record().stdout;
    let (library, open) = (Path::new(first.trim()), fs::Permissions::from_mode(0o777));
    assert!(library.starts_with(scratch.path("cache").canonicalize().unwrap()), "{first}");
    assert_eq!(library.metadata().unwrap().mode() & 0o022, 0);

    let contents = fs::read(library).unwrap();
    fs::write(library, "something else").unwrap();
    assert_eq!(record().stdout, first);
    assert!(fs::read(library).unwrap() == contents);

    fs::set_permissions(scratch.path("cache"), open.clone()).unwrap();
    assert!(record().stdout.contains("/tmp/selfprof-preload-"));
    fs::set_permissions(scratch.path("tmp"), open).unwrap();
    let refused = record();
    assert!(refused.status.code() == Some(125) && refused.stderr.contains("TMPDIR"), "{refused:?}");
}
