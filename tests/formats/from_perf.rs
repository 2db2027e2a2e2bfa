//! What people type because they know perf, and the help that they then read.

use super::recorded_calls;
use crate::support::{Run, Scratch};

#[test]
fn flags_of_report_and_script_give_what_their_equivalents_give() {
    let scratch = recorded_calls("");
    let output = |line: &str| scratch.selfprof(line).succeed().stdout;
    for (habit, own) in [
        ("report -nf --stdio -g none --header --no-demangle --max-stack 3", "report"),
        ("report -g", "report --tree"),
        ("report -G", "report --tree"),
        ("report -g graph,40,caller -n", "report --tree --percent-limit 40"),
        ("report --sort overhead,sym", "report -s symbol"),
        (
            "report -S main -dcalls -c calls -C 0-999",
            "report --symbols main --dsos calls --comms calls",
        ),
        ("script --header -f --no-demangle", "script"),
    ] {
        assert_eq!(output(habit), output(own), "{habit}");
    }
    let first_time = |line| output(line).lines().next().unwrap().trim().to_owned();
    assert_eq!(first_time("script --reltime -F time"), "0.000000:");
    assert!(scratch.selfprof("report --header").succeed().stderr.contains("selfprof inspect"));
    assert!(!scratch.selfprof("report --comms nobody").succeed().stderr.is_empty());
    assert_eq!(scratch.selfprof("report -q --comms nobody").succeed().stderr, "");
}

#[test]
fn what_cannot_be_done_names_its_equivalent() {
    let scratch = Scratch::new();
    for (line, equivalent) in [
        ("report -g callee", "--callers"),
        ("report --call-graph=folded", "export --format folded"),
        ("stat -I 100 true", "--duration"),
        ("record -D -1 --control fd:3,4 true", "-D TIME"),
        ("record --control=fifo:a true", "-D TIME"),
        ("record --all-user true", "cpu-clock:u"),
        ("record -k realtime true", "-k mono"),
    ] {
        let message = scratch.selfprof(line).fail(2);
        assert!(message.contains(equivalent), "{line}: {message}");
    }
}

#[test]
fn flags_of_record_are_taken_and_the_workloads_are_left_alone() {
    let scratch = Scratch::new();
    let flags = "-gz3 -g -k mono -N -s -F 99 -F 499 --sample-cpu --buildid-mmap -D 0";
    let ran =
        scratch.selfprof(&format!("record {flags} -o=-N printf '%s ' -N -z3 --all-user")).succeed();
    assert_eq!(ran.stdout, "-N -z3 --all-user ");
    assert!(ran.stderr.contains("499 Hz"), "{}", ran.stderr);
    assert!(scratch.selfprof("inspect -i ./-N").succeed().stdout.contains("COMPRESSED"));
}

#[test]
fn stat_can_leave_standard_output_to_the_workload() {
    let scratch = Scratch::new();
    for format in ["", "--format json", "-j", "-x,"] {
        let ran = scratch.selfprof(&format!("stat {format} -dd -o counts echo data")).succeed();
        assert_eq!(ran.stdout, "data\n");
        assert!(std::fs::read_to_string(scratch.path("counts")).unwrap().contains("task-clock"));
    }
    let mixed = scratch.shell("selfprof stat echo data > both").succeed().stderr;
    assert!(mixed.contains("-o FILE"), "{mixed}");
    assert!(!scratch.shell("selfprof stat true > alone").succeed().stderr.contains("-o FILE"));

    let ran = scratch
        .selfprof("stat -x ';' -e duration_time,task-clock sh -c 'echo data; sleep 0.1'")
        .succeed();
    assert_eq!(ran.stdout, "data\n");
    let fields_of = |event| {
        let mut lines = ran.stderr.lines().map(|line| line.split(';').collect::<Vec<_>>());
        lines
            .find(|fields| fields.get(2) == Some(&event))
            .unwrap_or_else(|| panic!("{}", ran.stderr))
    };
    assert!(fields_of("duration_time")[0].parse::<u64>().unwrap() >= 100_000_000);
    assert_eq!((fields_of("task-clock")[1], fields_of("task-clock").len()), ("msec", 7));
    let alone = scratch.selfprof("stat -j -e duration_time true").json();
    assert_eq!(alone["events"].as_array().unwrap().len(), 1);
    assert_eq!(alone["events"][0]["count"], alone["elapsed_ns"]);
}

#[test]
fn each_help_has_a_few_flags_first_and_an_example() {
    let scratch = Scratch::new();
    let overview = scratch.selfprof("--help").succeed().stdout;
    let listed =
        overview.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.len() > 15, "{overview}");
    for command in commands.into_iter().filter(|command| !matches!(*command, "help" | "")) {
        let help = scratch.selfprof(&format!("{command} -h")).succeed().stdout;
        let first = help.split_once("\nOptions:\n").unwrap().1.split("\n\n").next().unwrap();
        let flags =
            first.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        assert!(flags.count() <= 12, "{help}");
        assert!(
            help.contains("\nExample") && help.contains(&format!("  selfprof {command}")),
            "{help}"
        );
    }
}
