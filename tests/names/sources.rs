//! Source text is shown as the compiler read it, or flagged.

use std::sync::Arc;

use selfprof_core::binary::{Binaries, ModuleKey, ModuleKind, SearchOptions};
use selfprof_core::symbol::{Source, SourceFiles, SourceFolder};

use super::with_program;
use crate::support::{Run, Scratch, have};

const LINE: &str = "static NOINLINE void HOT(void) { inlined(); }";

fn sources(folders: Vec<SourceFolder>) -> SourceFiles {
    SourceFiles::new(Arc::new(Binaries::new(SearchOptions::nowhere())), folders)
}

/// Line 14 of `file`, as the debug information of `./prog` would name it.
fn line(scratch: &Scratch, sources: SourceFiles, file: &str) -> Source<Arc<str>> {
    let path = scratch.path("prog");
    let build_id = Binaries::new(SearchOptions::nowhere()).open_path(&path).unwrap().build_id();
    let key = ModuleKey { build_id, ..ModuleKey::new(ModuleKind::File, path) };
    sources.line(&key, scratch.path(file).to_str().unwrap(), 14)
}

#[track_caller]
fn assert_missing(source: Source<Arc<str>>, cause: &str) {
    assert!(matches!(&source, Source::Missing(why) if why.contains(cause)), "{source:?}");
}

#[test]
fn a_newer_file_is_flagged_and_a_moved_one_is_found() {
    let scratch = with_program("");
    let read = |folders| line(&scratch, sources(folders), "named.c");
    assert_eq!(read(vec![]), Source::Found(LINE.into()));
    scratch.shell("mkdir moved; cp -p named.c moved; touch -d tomorrow named.c").succeed();
    assert_eq!(read(vec![]), Source::Changed(LINE.into()));
    for old in [None, Some(scratch.path(""))] {
        let folder = SourceFolder { old, new: scratch.path("moved") };
        assert_eq!(read(vec![folder]), Source::Found(LINE.into()));
    }
}

#[test]
fn a_checksum_counts_for_more_than_a_time() {
    if have("clang") {
        let scratch = Scratch::new();
        scratch.build_with("clang", "names/named.c", "prog", "-gdwarf-5");
        scratch.shell("touch -d tomorrow named.c").succeed();
        assert_eq!(line(&scratch, sources(vec![]), "named.c"), Source::Found(LINE.into()));
        scratch.shell("echo >> named.c; touch -d yesterday named.c").succeed();
        assert_eq!(line(&scratch, sources(vec![]), "named.c"), Source::Changed(LINE.into()));
    }
}

#[test]
fn only_regular_files_of_a_sane_size_are_read() {
    let scratch = with_program("");
    scratch.shell("mkfifo fifo; ln -s /dev/zero device; truncate -s 1G huge").succeed();
    for (file, cause) in [
        ("fifo", "not a regular file"),
        ("device", "not a regular file"),
        ("huge", "larger than 32 MB"),
        ("absent", "--source-dir"),
    ] {
        assert_missing(line(&scratch, sources(vec![]), file), cause);
    }
}

#[test]
fn confined_sources_come_only_from_the_chosen_folders() {
    let scratch = with_program("");
    scratch.shell("mkdir work; cp -p named.c work/own.c; ln -s ../named.c work/link.c").succeed();
    let read = |file| line(&scratch, sources(vec![]).confined_to(&scratch.path("work")), file);
    assert_eq!(read("work/own.c"), Source::Found(LINE.into()));
    for file in ["named.c", "work/../named.c", "work/link.c"] {
        assert_missing(read(file), "outside the chosen folders");
    }
}
