//! An archive names everything elsewhere, and writes nothing outside its folder.

use std::os::unix::fs::MetadataExt;

use super::{assert_hottest, record, with_program};
use crate::support::{Run, Scratch, have};

#[test]
fn an_unpacked_recording_needs_no_other_file() {
    let split = "objcopy --only-keep-debug prog prog.debug; strip prog; \
                 objcopy --add-gnu-debuglink=prog.debug prog";
    let mut builds = vec![("-Wl,--build-id=none", split), ("-gsplit-dwarf", "true")];
    builds.extend(have("dwz").then_some(("", "cp prog twin; dwz -m common prog twin")));
    for (flags, then) in builds {
        let (here, there) = (with_program(flags), Scratch::new());
        here.shell(then).succeed();
        record(&here, "./prog");
        let before = here.report("--inline");
        here.selfprof("archive").succeed();
        assert_eq!(here.path("perf.data.tar.zst").metadata().unwrap().mode() & 0o777, 0o600);
        std::fs::rename(here.path("perf.data.tar.zst"), there.path("run.tar.zst")).unwrap();
        drop(here);

        there.selfprof("archive --unpack run.tar.zst").succeed();
        let after = there.report("-i run/perf.data --inline");
        assert_hottest(&after, "inlined");
        assert_eq!(after["events"], before["events"]);
        let messages = there.selfprof("archive --unpack run.tar.zst").fail(1);
        assert!(messages.contains("already exists"), "{messages}");
    }
}

#[test]
fn packing_says_what_it_lacks_and_spares_the_recording() {
    let scratch = with_program("");
    record(&scratch, "./prog");
    scratch.shell("rm -r prog cache").succeed();
    let messages = scratch.selfprof("archive").succeed().stderr;
    assert!(messages.contains("prog was not found"), "{messages}");
    let messages = scratch.selfprof("archive -o ./perf.data").fail(2);
    assert!(messages.contains("is the recording"), "{messages}");
    scratch.report("");
}

#[test]
fn an_archive_with_a_stray_path_or_a_link_is_refused_whole() {
    if !have("zstd") {
        return;
    }
    let scratch = Scratch::new();
    let setup = "mkdir -p in/perf.data.binaries out; cd in; echo a > perf.data; echo b > x; \
                 ln -s ../../out perf.data.binaries/link; ln perf.data perf.data.binaries/hard";
    scratch.shell(setup).succeed();
    let absolute = scratch.path("out/x").display().to_string();
    let renamed = |name: &str| format!("--transform 's|^x$|{name}|' x");
    for (entries, cause) in [
        (renamed("../x"), "lies outside"),
        (renamed("perf.data.binaries/../../x"), "lies outside"),
        (renamed(&absolute), "lies outside"),
        ("perf.data.binaries/link".into(), "is a link"),
        ("perf.data.binaries/hard".into(), "is a link"),
    ] {
        scratch.shell(&format!("tar -C in -P --zstd -cf bad perf.data {entries}")).succeed();
        let messages = scratch.selfprof("archive --unpack bad -o out/new").fail(1);
        assert!(messages.contains(cause), "{entries}: {messages}");
        assert_eq!(scratch.shell("ls -A out").succeed().stdout, "", "{entries}");
    }
    scratch.shell("tar -C in --zstd -c perf.data | head -c -2 > cut").succeed();
    scratch.selfprof("archive --unpack cut -o out/new").fail(1);
    assert_eq!(scratch.shell("ls -A out").succeed().stdout, "");
}
