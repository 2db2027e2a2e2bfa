//! Only the file that ran may lend its names.

use super::{
    assert_hottest, assert_unnamed, is_cached, record, record_until, symbols, with_program,
};
use crate::support::{Run, Scratch, User, have, is_root, perf_events, rows, share};

const SAME_ID: &str = "-Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567";

#[test]
fn every_kind_of_build_id_survives_a_rebuild_and_never_takes_its_names() {
    for id in ["sha1", "md5", "0x0123456789abcdef", "0x0123456789abcd00", "none"] {
        let flags = format!("-Wl,--build-id={id}");
        let scratch = with_program(&flags);
        record(&scratch, "./prog");
        scratch.shell("mv cache kept").succeed();
        assert_hottest(&scratch.report(""), "hot");
        scratch.build("names/named.c", "prog", &format!("{flags} -DHOT=odd"));
        assert_unnamed(&scratch.report(""), "prog", "differ");
        scratch.shell("rm -rf cache; mv kept cache").succeed();
        assert_hottest(&scratch.report(""), "hot");
    }
}

#[test]
fn perfs_recordings_resolve_until_the_binary_is_rebuilt() {
    if !have("perf") {
        return;
    }
    for (id, mode) in [("md5", "-N"), ("0x0123456789abcdef", "--buildid-mmap"), ("none", "-N")] {
        let scratch = with_program(&format!("-Wl,--build-id={id}"));
        let perf = format!("perf record --no-bpf-event {mode} -e cpu-clock:u -o perf.data ./prog");
        scratch.shell(&perf).succeed();
        assert_hottest(&scratch.report(""), "hot");
        let id = if id == "none" { id } else { "md5" };
        scratch.build("names/named.c", "other", &format!("-Wl,--build-id={id} -DHOT=odd"));
        // Writing in place keeps even the inode.
        scratch.shell("mkdir root; cp --parents $PWD/prog root; cp other prog").succeed();
        assert_unnamed(&scratch.report(""), "prog", "--symfs");
        assert_hottest(&scratch.report("--symfs root"), "hot");
    }
}

#[test]
fn a_program_replaced_while_it_runs_keeps_its_names() {
    for (user, id) in User::both().into_iter().zip(["none", "sha1"]) {
        let scratch = Scratch::of(user);
        scratch.build("names/named.c", "prog", &format!("-Wl,--build-id={id} -DHOT=old_name"));
        scratch.build("names/named.c", "new", &format!("-Wl,--build-id={id} -DHOT=new_name"));
        record_until(&scratch, "./prog 'mv new prog'", || is_cached(&scratch, "old_name"));
        assert_hottest(&scratch.report(""), "old_name");
    }
}

#[test]
fn a_library_overwritten_between_two_runs_never_lends_the_wrong_names() {
    let scratch = Scratch::new();
    scratch.build("names/plugin.c", "a.so", "-shared -fPIC -DHOT=in_a");
    scratch.build("names/plugin.c", "b.so", "-shared -fPIC -DHOT=in_b");
    scratch.build("names/plugin.c", "first", "-ldl");
    let script = "./first ./a.so 50; : > a.so; sleep 0.3; cp b.so a.so; ./second ./a.so 50";
    scratch.shell("cp first second").succeed();
    record(&scratch, &format!("sh -c '{script}'"));
    assert_eq!(share(&scratch.report("--comms first"), "in_b"), 0.0);
    assert_hottest(&scratch.report("--comms second"), "in_b");
}

#[test]
fn a_program_without_an_id_that_is_overwritten_at_once_never_takes_the_new_names() {
    if !perf_events() {
        return;
    }
    let scratch = with_program("-Wl,--build-id=none");
    scratch.build("names/named.c", "new", "-Wl,--build-id=none -DHOT=odd");
    // A stopped recorder first looks at the file when it is too late.
    record(&scratch, "sh -c 'kill -STOP $PPID; ./prog; cp new prog; kill -CONT $PPID'");
    assert_unnamed(&scratch.report("--comms prog"), "prog", "overwritten");
}

#[test]
fn two_binaries_with_one_build_id_keep_their_own_names() {
    let scratch = Scratch::new();
    for name in ["one", "two", "six"] {
        scratch.build("names/named.c", name, &format!("{SAME_ID} -DHOT=in_{name}"));
    }
    scratch.shell("strip six").succeed();
    record(&scratch, "sh -c './one; ./two; ./six'");
    scratch.shell("mv one swap; mv two one; mv swap two").succeed();
    let report = scratch.report("");
    assert_unnamed(&report, "six", "stripped");
    for name in ["one", "two"] {
        let hottest = rows(&report).iter().find(|row| row["dso"] == name).unwrap();
        assert_eq!(hottest["symbol"], format!("in_{name}"));
    }
}

#[test]
fn two_binaries_with_one_build_id_and_one_path_stay_unnamed() {
    let scratch = with_program(&format!("{SAME_ID} -DHOT=in_one"));
    scratch.build("names/named.c", "two", &format!("{SAME_ID} -DHOT=in_two"));
    let wait = "until grep -rqs in_one cache/contents; do sleep 0.1; done";
    record(&scratch, &format!("timeout 60 sh -c './prog; {wait}; mv two prog; ./prog'"));
    assert_unnamed(&scratch.report(""), "prog", "different files ran");
}

#[test]
fn a_process_in_another_mount_namespace_is_named_from_the_file_inside() {
    if !is_root() {
        return;
    }
    for id in ["-Wl,--build-id=sha1", "-Wl,--build-id=none", SAME_ID] {
        let scratch = Scratch::new();
        scratch.shell("mkdir bin").succeed();
        scratch.build("names/named.c", "bin/prog", &format!("{id} -DHOT=outside"));
        scratch.build("names/named.c", "source", &format!("{id} -DHOT=from_inside"));
        let inside = "mount -t tmpfs none bin; cd bin; cp ../source prog; \
                      objcopy --only-keep-debug prog prog.debug; strip prog; \
                      objcopy --add-gnu-debuglink=prog.debug prog; exec ./prog";
        let command = format!("unshare --mount sh -ec '{inside}'");
        record_until(&scratch, &command, || is_cached(&scratch, "from_inside"));
        let report = scratch.report("--comms prog");
        assert_hottest(&report, "from_inside");
        assert!(!symbols(&report).contains(&"outside"));
    }
}

#[test]
fn a_mapped_path_that_names_a_fifo_or_a_device_is_not_read() {
    let scratch = with_program("");
    record(&scratch, "./prog");
    for replace in ["mkfifo prog", "ln -s /dev/zero prog"] {
        scratch.shell(&format!("rm -rf cache prog; {replace}")).succeed();
        assert_unnamed(&scratch.report(""), "prog", "not a regular file");
    }
}
