//! Debug information, wherever it lives.

use selfprof_core::address::ElfAddress;
use selfprof_core::binary::SearchOptions;
use selfprof_core::symbol::{Detail, SourceFrame};

use super::{assert_hottest, assert_unnamed, has_inlined_lines, names_of, record, with_program};
use crate::support::{Run, Scratch, have, is_root};

const SPLIT: &str = "objcopy --only-keep-debug prog prog.debug; strip prog";
const LINK: &str = "objcopy --add-gnu-debuglink=prog.debug prog";
const ID_PATH: &str = "id=$(readelf -n prog | sed -n 's/.*Build ID: //p'); \
                       at=.build-id/${id:0:2}/${id:2}";

fn has_lines(scratch: &Scratch) -> bool {
    has_inlined_lines(&names_of(scratch, "prog", SearchOptions::nowhere()))
}

#[test]
fn every_form_of_dwarf_gives_inlined_frames_and_lines() {
    let forms = [
        ("cc", "-gdwarf-4", "true"),
        ("cc", "-gdwarf-5", "true"),
        ("clang", "-gdwarf-4", "true"),
        ("clang", "-gdwarf-5", "true"),
        ("cc", "-flto", "true"),
        ("cc", "-gz=zlib", "true"),
        ("cc", "", "objcopy --compress-debug-sections=zlib-gnu prog"),
        ("cc", "", "objcopy --compress-debug-sections=zstd prog"),
        ("cc", "-gsplit-dwarf -gdwarf-4", "true"),
        ("cc", "-gsplit-dwarf -gdwarf-5", "true"),
        ("cc", "-gsplit-dwarf -gdwarf-4", "dwp -e prog -o prog.dwp; rm *.dwo"),
        ("clang", "-gsplit-dwarf -gdwarf-5", "llvm-dwp *.dwo -o prog.dwp; rm *.dwo"),
        ("cc", "", "cp prog twin; dwz -m common -M common prog twin; test -s common"),
        ("cc", "", "cp prog twin; dwz --dwarf-5 -m common -M common prog twin; test -s common"),
    ];
    for (compiler, flags, then) in forms {
        let tool = then.trim_start_matches("cp prog twin; ").split(' ').next().unwrap();
        if have(compiler) && have(tool) {
            let scratch = Scratch::new();
            scratch.build_with(compiler, "names/named.c", "prog", flags);
            scratch.shell(then).succeed();
            assert!(has_lines(&scratch), "{compiler} {flags}; {then}");
        }
    }
}

#[test]
fn split_units_and_supplements_of_another_build_are_not_used() {
    let scratch = with_program("-gsplit-dwarf");
    scratch.shell("sed -i s/inlined/renamed/ named.c; mv prog old").succeed();
    scratch.shell("cc -O2 -g -gsplit-dwarf named.c -o prog; mv old prog").succeed();
    let others = [scratch].into_iter().chain(have("dwz").then(|| {
        let scratch = with_program("");
        let pair = |name| format!("cp {name} twin; dwz -m common -M common {name} twin");
        let other = "sed -i s/inlined/renamed/ named.c; cc -O2 -g named.c -o other";
        scratch.shell(&format!("{}; {other}; {}", pair("prog"), pair("other"))).succeed();
        scratch
    }));
    for scratch in others {
        let names = names_of(&scratch, "prog", SearchOptions::nowhere());
        let hot = names.functions().find(|symbol| &*symbol.name == "hot").unwrap();
        let addresses: Vec<_> = (0..hot.size).map(|at| ElfAddress(hot.start.0 + at)).collect();
        let resolved = names.resolve(&addresses, Detail::Lines);
        assert!(
            resolved
                .iter()
                .flat_map(|resolved| &resolved.frames)
                .all(|frame| &*frame.name != "renamed")
        );
        assert!(
            resolved.iter().any(|resolved| !resolved.frames.is_empty()),
            "the line table still serves"
        );
    }
}

#[test]
fn the_last_address_has_no_lines() {
    let names = names_of(&with_program(""), "prog", SearchOptions::nowhere());
    assert!(names.resolve(&[ElfAddress(u64::MAX)], Detail::Lines)[0].frames.is_empty());
}

/// With very many units, the first lookup reads only those that it needs.
#[test]
fn a_binary_of_many_units_gives_the_same_lines() {
    let scratch = with_program("");
    scratch.shell("echo 'static int unused;' | cc -g -xc -c - -o empty.o").succeed();
    // Link-time optimisation refers from one unit to another.
    for flags in ["", "-flto"] {
        scratch.build("names/named.c", "prog", &format!("{flags} {}", "empty.o ".repeat(1100)));
        assert!(has_lines(&scratch), "{flags}");
    }
}

/// The linker leaves the entries of a function that it dropped, at address 0.
#[test]
fn a_dropped_function_lends_no_lines() {
    let scratch = with_program("");
    let dropped = "static inline __attribute__((always_inline)) void ghost(void) \
                   { __asm__(\".skip 65536, 0x90\"); }\nvoid dropped(void) { ghost(); }";
    scratch.shell(&format!("echo '{dropped}' | tee dropped.c >> named.c")).succeed();
    scratch.shell("sed -i s/dropped/also/ dropped.c").succeed();
    let linkers = ["bfd", "lld", "mold"].into_iter().filter(|linker| have(&format!("ld.{linker}")));
    let mut builds: Vec<_> = linkers.map(|linker| (linker, "cc", "dropped.c named.c")).collect();
    if have("clang") {
        // Only gcc's units are in the index of address ranges.
        scratch.shell("echo 'int kept(void) { return 1; }' > kept.c; cc -g -c kept.c").succeed();
        builds.push(("bfd", "clang", "-Wl,-u,kept dropped.c named.c kept.o"));
    }
    for (linker, compiler, files) in builds {
        let flags = format!("-O2 -g -ffunction-sections -Wl,--gc-sections -fuse-ld={linker}");
        scratch.shell(&format!("{compiler} {flags} {files} -o prog")).succeed();
        let names = names_of(&scratch, "prog", SearchOptions::nowhere());
        let addresses =
            names.functions().flat_map(|symbol| symbol.start.0..symbol.start.0 + symbol.size);
        let addresses: Vec<_> = addresses.map(ElfAddress).collect();
        for resolved in names.resolve(&addresses, Detail::Lines) {
            let is_dropped = |frame: &SourceFrame| {
                &*frame.name == "ghost"
                    || frame.file.as_ref().is_some_and(|file| {
                        file.ends_with("dropped.c")
                            || (file.ends_with("named.c") && frame.line > Some(23))
                    })
            };
            assert!(!resolved.frames.iter().any(is_dropped), "{linker}: {resolved:?}");
        }
        scratch.shell(&format!("{compiler} {flags} -no-pie {files} -o prog")).succeed();
        assert!(has_lines(&scratch), "{linker}: code beyond their reach keeps its lines");
    }
}

#[test]
fn a_debuglink_gives_names_and_lines_but_not_those_of_another_build() {
    for id in ["sha1", "none", "0x0123456789abcdef"] {
        let flags = format!("-Wl,--build-id={id}");
        let scratch = with_program(&flags);
        scratch.shell(&format!("{SPLIT}; {LINK}")).succeed();
        assert!(has_lines(&scratch));
        scratch.shell("mkdir .debug; mv prog.debug .debug").succeed();
        assert!(has_lines(&scratch));
        scratch.build("names/named.c", "other", &format!("{flags} -DHOT=odd"));
        scratch.shell("rm -r .debug; objcopy --only-keep-debug other prog.debug").succeed();
        record(&scratch, "./prog");
        assert_unnamed(&scratch.report(""), "prog", "prog.debug: it belongs to another build");
    }
}

#[test]
fn the_debug_file_outlives_a_rebuild() {
    let scratch = with_program("");
    scratch.shell(&format!("{SPLIT}; {LINK}")).succeed();
    record(&scratch, "./prog");
    scratch.build("names/named.c", "prog", "-DHOT=rebuilt");
    scratch.shell(&format!("{SPLIT}; {LINK}")).succeed();
    assert_hottest(&scratch.report("--inline"), "inlined");
}

#[test]
fn the_fuller_file_wins_over_the_stripped_one_in_the_cache() {
    let scratch = with_program("");
    scratch.shell("cp prog full; strip prog").succeed();
    record(&scratch, "./prog");
    assert_unnamed(&scratch.report(""), "prog", "stripped");
    for (place, flags) in [
        ("root/usr/lib/debug/$at.debug", "--symfs root"),
        ("root/$PWD/prog", "--symfs root"),
        (".debug/$at/elf", ""),
    ] {
        // A stripped copy and one without DWARF lie on the way.
        let decoys = "install -D prog root/$at.debug; strip -g full -o root/$at";
        let script = format!("{ID_PATH}; rm -rf root; {decoys}; install -D full {place}");
        scratch.shell(&script).succeed();
        assert_hottest(&scratch.report(&format!("--inline {flags}")), "inlined");
    }
}

#[test]
fn mini_debug_info_gives_names() {
    if have("xz") {
        let scratch = with_program("");
        let mini = "strip -g prog.debug -o mini; xz mini; \
                    objcopy --add-section .gnu_debugdata=mini.xz prog";
        scratch.shell(&format!("{SPLIT}; {mini}; rm prog.debug")).succeed();
        record(&scratch, "./prog");
        assert_hottest(&scratch.report(""), "hot");
    }
}

#[test]
fn a_section_that_claims_three_gigabytes_is_left_unread() {
    let scratch = with_program("-gz=zlib");
    let listing = scratch.shell("readelf -SW prog | grep ' .debug_info '").succeed().stdout;
    let offset = listing.split_once("PROGBITS").unwrap().1.split_whitespace().nth(1).unwrap();
    let size_at = usize::from_str_radix(offset, 16).unwrap() + 8;
    let mut bytes = std::fs::read(scratch.path("prog")).unwrap();
    bytes[size_at..size_at + 8].copy_from_slice(&(3u64 << 30).to_le_bytes());
    scratch.write("prog", bytes);
    let names = names_of(&scratch, "prog", SearchOptions::nowhere());
    assert!(names.functions().any(|function| &*function.name == "hot"));
    assert!(!has_inlined_lines(&names));
}

/// The server listens on every interface, so the test gets a network with loopback alone.
#[test]
fn debuginfod_supplies_what_is_missing_once() {
    if !(have("debuginfod") && have("ip") && is_root()) {
        return;
    }
    let scratch = with_program("");
    scratch
        .shell(&format!("{SPLIT}; mkdir served; mv prog.debug served; cp prog served"))
        .succeed();
    record(&scratch, "./prog");
    let script = r#"
        ip link set lo up
        rm -r prog cache
        mkdir -p .cache/debuginfod_client; echo 0 > .cache/debuginfod_client/cache_miss_s
        debuginfod -F served -d index.sqlite -c 1 -p 8002 > log 2>&1 &
        server=$!
        export DEBUGINFOD_URLS=http://127.0.0.1:8002/ NO_PROXY='*'
        report() { selfprof report --format json --inline; }
        until report | grep -q '"inlined"' || ((SECONDS > 60)); do sleep 0.1; done
        kill -9 $server
        wait
        report > remembered.json
        rm -r cache
        report > unreachable.json
    "#;
    scratch.write("script", script);
    scratch.shell("unshare --net bash script").succeed();
    assert_hottest(&scratch.shell("cat remembered.json").json(), "inlined");
    assert_unnamed(&scratch.shell("cat unreachable.json").json(), "prog", "http://127.0.0.1:8002");
}
