//! The cache of binaries is private, bounded, shared safely, and checked.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{
    RECORD, assert_hottest, assert_unnamed, assert_warns, is_cached, record, with_program,
};
use crate::support::{Run, Scratch, User, is_root};

const NOBODY: &str = "65534";

fn output(scratch: &Scratch, script: &str) -> String {
    scratch.shell(script).succeed().stdout
}

#[test]
fn it_is_private_and_an_unchanged_file_is_copied_once() {
    let scratch = with_program("-DHOT=unusual");
    let copy = "stat -c '%i %z' $(grep -rl unusual cache/contents)";
    record(&scratch, "./prog");
    let first = output(&scratch, copy);
    record(&scratch, "./prog");
    assert_eq!(output(&scratch, copy), first);
    assert_eq!(output(&scratch, "find cache -perm /077"), "");
}

#[test]
fn a_changed_copy_is_noticed_and_replaced() {
    let scratch = with_program("-DHOT=unusual");
    record(&scratch, "./prog");
    let forge = "copy=$(grep -rl unusual cache/contents); sed s/unusual/forgery/g $copy > forged; \
                 touch -r $copy forged; cp -p forged $copy; mv prog away";
    scratch.shell(forge).succeed();
    assert_unnamed(&scratch.report(""), "prog", "was not found");
    scratch.shell("mv away prog").succeed();
    record(&scratch, "./prog");
    assert!(is_cached(&scratch, "unusual") && !is_cached(&scratch, "forgery"));
}

#[test]
fn the_oldest_files_leave_when_it_is_full() {
    let scratch = Scratch::new();
    for name in ["in_first", "in_second"] {
        scratch.build("names/named.c", "prog", &format!("-static -DHOT={name}"));
        fs::File::options()
            .write(true)
            .open(scratch.path("prog"))
            .unwrap()
            .set_len(1500 << 10)
            .unwrap();
        scratch.selfprof(&format!("{RECORD} -- ./prog")).env("SELFPROF_CACHE_MB", "2").succeed();
    }
    assert!(is_cached(&scratch, "in_second") && !is_cached(&scratch, "in_first"));
    scratch.shell("truncate -s 3M prog").succeed();
    scratch.selfprof(&format!("{RECORD} -- ./prog")).env("SELFPROF_CACHE_MB", "2").succeed();
    assert_warns(&scratch.report(""), "raise SELFPROF_CACHE_MB");
}

#[test]
fn recorders_share_it() {
    let scratch = with_program("");
    let all = format!("seq 4 | xargs -P4 -I% selfprof {RECORD} -o %.data -- ./prog; rm prog");
    scratch.shell(&all).succeed();
    for number in 1..=4 {
        assert_hottest(&scratch.report(&format!("-i {number}.data")), "hot");
    }
    assert_eq!(output(&scratch, "find cache -name 'draft-*'"), "");
}

#[test]
fn under_sudo_it_belongs_to_the_invoking_user() {
    if !is_root() {
        return;
    }
    let scratch = Scratch::of(User::Ordinary);
    scratch.build("names/named.c", "prog", "");
    sudo_record(&scratch);
    assert_eq!(output(&scratch, &format!("find cache ! -uid {NOBODY}; rm prog")), "");
    assert_hottest(&scratch.report(""), "hot");
}

#[test]
fn under_sudo_no_link_makes_it_write_or_give_away_what_is_roots() {
    if !is_root() {
        return;
    }
    let (scratch, roots) = (Scratch::of(User::Ordinary), Scratch::new());
    scratch.build("names/named.c", "prog", "");
    let secret = roots.write("secret", "root's");
    sudo_record(&scratch);
    let (file, folder) = (secret.display(), secret.parent().unwrap().display());
    for (link, is_refused) in [
        (format!("for entry in cache/*/*; do ln -sf {file} $entry; done"), false),
        (format!("rm -r cache/contents; ln -s {folder} cache/contents"), true),
        (format!("rm -r cache; ln -s {folder} cache"), true),
        (format!("rm cache; ln -s {file} cache"), true),
    ] {
        scratch.shell(&link).succeed();
        let messages = sudo_record(&scratch);
        assert_eq!(messages.contains("is a link"), is_refused, "{link}: {messages}");
        assert_eq!(output(&roots, "ls -A; cat secret"), "secret\nroot's", "{link}");
        assert_eq!(
            (secret.metadata().unwrap().uid(), roots.path("").metadata().unwrap().uid()),
            (0, 0)
        );
        assert_hottest(&scratch.report(""), "hot");
    }
}

/// Records as root, with the variables that sudo sets.
fn sudo_record(scratch: &Scratch) -> String {
    use std::os::unix::process::CommandExt;
    let mut command = scratch.selfprof(&format!("{RECORD} -- ./prog"));
    command.uid(0).gid(0).env("SUDO_UID", NOBODY).env("SUDO_GID", NOBODY).succeed().stderr
}
