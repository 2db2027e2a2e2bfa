//! What each process was started with, or called itself.

use selfprof_core::process::brief;

use super::{share_of, with_jobs};
use crate::support::{Run, User};

#[test]
fn a_build_tells_which_file_took_the_time() {
    let scratch = with_jobs(User::Ordinary);
    let flags = "-quiet -imultiarch x86_64-linux-gnu -dumpbase-ext .c -mtune=generic -O2";
    let jobs = format!("./jobs spin 400 {flags} big.c &\n./jobs spin 100 {flags} small.c\nwait");
    scratch.write("build", jobs);
    for sampler in ["auto", "ptrace"] {
        let screen =
            scratch.selfprof(&format!("run --sampler {sampler} -- sh build")).succeed().stdout;
        let mut table = screen.lines().skip_while(|line| !line.ends_with("command")).skip(1);
        assert!(table.next().is_some_and(|row| row.ends_with("jobs … big.c")), "{screen}");
        assert!(table.next().is_some_and(|row| row.ends_with("jobs … small.c")), "{screen}");
        let report = scratch.report("-s cmdline");
        let big = share_of(&report, &format!("./jobs spin 400 {flags} big.c"));
        assert!((60.0..92.0).contains(&big), "{report:#}");

        let threads = scratch.selfprof("threads --format json").json();
        let [shell, big, small] = &threads["processes"].as_array().unwrap()[..] else {
            panic!("{threads:#}")
        };
        assert_eq!((&shell["cmdline"], &shell["depth"]), (&"sh build".into(), &0.into()));
        assert!(big["cmdline"].as_str().unwrap().ends_with("big.c"), "{big}");
        assert_eq!((&big["ppid"], &small["ppid"]), (&shell["pid"], &shell["pid"]));
        let sum: u64 =
            [shell, big, small].iter().map(|row| row["running_ns"].as_u64().unwrap()).sum();
        assert_eq!(shell["running_with_children_ns"], sum);
        let text = scratch.selfprof("threads").succeed().stdout;
        assert!(text.contains("  sh build\n") && text.contains("    jobs … big.c\n"), "{text}");
    }
}

#[test]
fn brief_processes_keep_their_own_arguments() {
    let scratch = with_jobs(User::Ordinary);
    scratch.write("many", "for job in $(seq 40); do ./jobs spin 3 job-$job; done");
    // A perf event does not hold the process, so a busy machine may let some get away.
    for (sampler, least) in [("auto", 20), ("ptrace", 40)] {
        let threads = scratch
            .selfprof(&format!("threads --sampler {sampler} --format json -- sh many"))
            .json();
        let mut processes = threads["processes"].as_array().unwrap().clone();
        processes.retain(|process| process["cmdline"].as_str().unwrap().contains("jobs"));
        processes.sort_by_key(|process| process["start_ns"].as_u64());
        assert_eq!(processes.len(), 40, "{threads:#}");
        let mut known = 0;
        for (job, process) in (1..).zip(&processes).filter(|(_, row)| row["cmdline"] != "[jobs]") {
            assert_eq!(process["cmdline"], format!("./jobs spin 3 job-{job}"));
            known += 1;
        }
        assert!(known >= least, "{sampler}: {known}");
    }
}

#[test]
fn samples_follow_a_title_that_changes() {
    let scratch = with_jobs(User::Ordinary);
    scratch.selfprof("record -- ./jobs titles").succeed();
    let report = scratch.report("-s cmdline");
    assert!(
        ["phase one", "phase two"].iter().all(|title| share_of(&report, title) > 10.0),
        "{report:#}"
    );
    assert!(share_of(&scratch.report("-s cmdline --time +0,+0.3"), "phase two") < 1.0);
}

#[test]
fn arguments_can_be_kept_out_of_the_file() {
    let scratch = with_jobs(User::Ordinary);
    scratch.write("job", "./jobs spin 150 hunter2; true");
    for (flag, is_stored) in [("", true), ("--no-arguments", false)] {
        scratch.selfprof(&format!("record {flag} -- sh job sesame7")).succeed();
        let file = std::fs::read(scratch.path("perf.data")).unwrap();
        for secret in [b"hunter2", b"sesame7"] {
            assert_eq!(file.windows(7).any(|bytes| bytes == secret), is_stored);
        }
    }
    assert!(share_of(&scratch.report("-s cmdline"), "[jobs]") > 50.0);
}

#[test]
fn a_picture_is_named_after_the_whole_command() {
    let scratch = with_jobs(User::Ordinary);
    scratch.selfprof("record ./jobs spin 60 -- tail").succeed();
    let svg = scratch.selfprof("export --format svg -o -").succeed().stdout;
    assert!(svg.contains(">jobs spin 60 -- tail"), "{svg}");
}

#[test]
fn a_long_command_line_keeps_what_tells_it_apart() {
    let filler = "-Wall -Wextra -fno-plt -I /usr/local/include/something -O2";
    for (whole, short) in [
        (format!("/usr/lib/gcc/cc1 {filler} src/a.c -dumpbase a.c -o /tmp/x.s"), "cc1 … src/a.c"),
        (format!("clang -cc1 -main-file-name a.cpp {filler} b/a.cpp"), "clang … b/a.cpp"),
        (format!("/bin/rustc --crate-name syn src/lib.rs {filler}"), "rustc … --crate-name syn"),
        (format!("/usr/bin/ld {filler} -o app a.o b.o"), "ld … -o app"),
        ("postgres: me db [local] SELECT".into(), "postgres: me db [local] SELECT"),
        ("[kworker/0:1]".into(), "[kworker/0:1]"),
    ] {
        assert_eq!(brief(&whole), short);
    }
}
