//! Schedules written by hand, and random ones with losses.

use proptest::prelude::*;

use super::State::{Blocked, Preempted, Running, Unknown};
use super::*;
use crate::event::{Attr, AttrFlags, Comm, Event, Origin, Record, Switch, Task};
use crate::load::{Filters, Recording, Sink};
use crate::process::Machine;

/// A time, a CPU, a thread, and what happens to it.
type Step = (u64, u32, i32, &'static str);

fn follow(steps: &[Step], filters: &Filters, intervals: usize) -> Threads {
    let mut recording = Recording::default();
    let attr = Attr { flags: AttrFlags::CONTEXT_SWITCH | AttrFlags::INHERIT, ..Attr::default() };
    recording.metadata.events.push(Event { name: "dummy".into(), attr, ids: Vec::new() });
    let mut builder = ThreadsBuilder::keeping_intervals(filters, intervals);
    let mut machine = Machine::default();
    for &(time, cpu, tid, what) in steps {
        let task = Task { pid: 1, tid, parent_pid: 1, parent_tid: 1, time, preexisting: time == 0 };
        let switch = |out, preempted| Record::Switch(Switch { out, preempted, other: None });
        let record = match what {
            "fork" => Record::Fork(task),
            "exit" => Record::Exit(task),
            "in" => switch(false, false),
            "block" => switch(true, false),
            "preempt" => switch(true, true),
            "lost" => Record::Lost { id: 0, count: 1 },
            name => Record::Comm(Comm { pid: 1, tid, name: name.as_bytes(), exec: name == "exec" }),
        };
        machine.apply(&record);
        let id = machine.thread(1, tid);
        recording.catalog.threads = machine.threads().to_vec();
        let origin = Origin { pid: 1, tid, time, cpu: Some(cpu), ..Origin::default() };
        builder.record(&recording, &origin, Some(id), &record);
    }
    builder.finish(&recording)
}

fn times(threads: &Threads) -> Vec<(i32, [u64; 4])> {
    threads
        .threads
        .iter()
        .map(|thread| (thread.tid, State::ALL.map(|s| thread.figures.times[s])))
        .collect()
}

const TWO_THREADS: [Step; 11] = [
    (100, 0, 1, "exec"),
    (110, 0, 2, "fork"),
    (115, 1, 2, "in"),
    (116, 1, 2, "worker-7"),
    (120, 0, 1, "block"),
    (140, 1, 2, "preempt"),
    (150, 0, 2, "in"),
    (170, 0, 2, "exit"),
    (171, 0, 2, "block"),
    (180, 0, 1, "in"),
    (200, 0, 1, "exit"),
];

#[test]
fn every_moment_of_a_renamed_thread_goes_to_one_state() {
    let found = follow(&TWO_THREADS, &Filters::default(), 100);
    assert_eq!(times(&found), [(1, [40, 0, 60, 0]), (2, [45, 15, 0, 0])]);
    assert_eq!(found.parallelism, Parallelism { levels: vec![20, 75, 5], unknown: 0 });
    let worker = &found.threads[1];
    assert_eq!((worker.comm.as_str(), worker.ids.len()), ("worker-7", 2));
    let Figures { voluntary_switches, forced_switches, migrations, .. } = worker.figures;
    assert_eq!((voluntary_switches, forced_switches, migrations), (0, 1, 1));
    assert_eq!(
        worker.figures.longest_wait,
        Some(Wait { start: 140, length: 10, state: Preempted })
    );
    let states: Vec<_> = found.threads[0].intervals.iter().map(Interval::state).collect();
    assert_eq!(states, [Running, Blocked, Running]);
    let halves = columns(&found.threads[0].intervals, (100, 200), 2);
    assert_eq!(halves.iter().map(|times| times[Blocked]).collect::<Vec<_>>(), [30, 30]);
}

#[test]
fn filters_cut_time_and_choose_threads() {
    let time = Some("0.000000130,0.000000160".parse().unwrap());
    let found = follow(&TWO_THREADS, &Filters { time, tids: vec![2], ..Filters::default() }, 0);
    assert_eq!(times(&found), [(2, [20, 10, 0, 0])]);
    assert_eq!(found.parallelism.levels, [10, 20]);
}

#[test]
fn threads_that_existed_before_are_judged_by_what_they_do_first() {
    let existing = [1, 2, 3].map(|tid| (0, 0, tid, "fork"));
    let steps = [(100, 0, 4, "fork"), (130, 0, 1, "block"), (150, 1, 2, "in"), (200, 1, 2, "exit")];
    let found = follow(&[&existing[..], &steps].concat(), &Filters::default(), 0);
    let expected = [(1, [30, 0, 70, 0]), (2, [50, 0, 50, 0]), (3, [0, 0, 100, 0])];
    assert_eq!(times(&found)[..3], expected);
    assert_eq!(found.parallelism.levels, [20, 80]);
}

#[test]
fn a_reused_number_is_another_thread() {
    let steps = [(10, 0, 2, "fork"), (11, 0, 2, "in"), (15, 0, 2, "exit")];
    let again = steps.map(|(time, cpu, tid, what)| (2 * time, cpu, tid, what));
    let found = follow(&[steps, again].concat(), &Filters::default(), 0);
    assert_eq!(times(&found), [(2, [4, 1, 0, 0]), (2, [8, 2, 0, 0])]);
}

#[test]
fn a_thread_that_calls_exec_goes_on_as_its_process() {
    let steps = [
        (10, 0, 1, "exec"),
        (20, 0, 2, "fork"),
        (20, 1, 2, "in"),
        (30, 0, 1, "exit"),
        (40, 1, 1, "exec"),
        (90, 1, 1, "exit"),
    ];
    let found = follow(&steps, &Filters::default(), 0);
    assert_eq!(times(&found), [(1, [20, 0, 0, 0]), (2, [20, 0, 0, 0]), (1, [50, 0, 0, 0])]);
}

#[test]
fn pools_gather_names_that_differ_in_numbers() {
    let thread = |comm: &str| ThreadTimes { comm: comm.into(), ..ThreadTimes::default() };
    let threads = ["io-1", "x264", "io-12", "x264", "io"].map(thread);
    let found: Vec<_> =
        pools(&threads).into_iter().map(|pool| (pool.name, pool.members.len())).collect();
    assert_eq!(found, [("io-*".into(), 2), ("x264".into(), 2), ("io".into(), 1)]);
}

/// Three threads on two CPUs, each choice being a pause, a CPU, a thread and a way to leave.
fn schedule(choices: &[(u64, u32, i32, bool)]) -> Vec<Step> {
    let mut steps = vec![(1, 0, 1, "fork"), (1, 1, 2, "fork"), (1, 0, 3, "fork")];
    let mut time = 1;
    let mut on_cpu = [None; 2];
    for &(pause, cpu, tid, preempted) in choices {
        time += pause;
        if let Some(leaving) = on_cpu[cpu as usize].take() {
            steps.push((time, cpu, leaving, if preempted { "preempt" } else { "block" }));
        } else if !on_cpu.contains(&Some(tid)) {
            on_cpu[cpu as usize] = Some(tid);
            steps.push((time, cpu, tid, "in"));
        }
    }
    steps
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_loss_makes_time_unknown_and_never_wrong(
        choices in prop::collection::vec((1..50_u64, 0..2_u32, 1..4, any::<bool>()), 10..80),
        from in 2..800_u64,
        length in 1..600_u64,
        reported_late in any::<bool>(),
    ) {
        let mut steps = schedule(&choices);
        steps.push((5000, 0, 9, "fork"));
        let truth = follow(&steps, &Filters::default(), usize::MAX);
        steps.retain(|(time, cpu, ..)| *cpu == 1 || !(from..from + length).contains(time));
        let resumes = steps.iter().position(|step| step.0 >= from + length && step.1 == 0).unwrap();
        steps.insert(resumes + usize::from(reported_late), (steps[resumes].0, 0, 1, "lost"));
        let found = follow(&steps, &Filters::default(), usize::MAX);
        prop_assert_eq!(found.threads.len(), 3);
        for (thread, real) in found.threads.iter().zip(&truth.threads) {
            prop_assert_eq!(thread.figures.times.total(), 4999);
            for interval in thread.intervals.iter().filter(|interval| interval.state() != Unknown) {
                prop_assert_eq!(columns(&real.intervals, (interval.start, interval.end), 1), [interval.times]);
            }
        }
    }

    #[test]
    fn merged_intervals_stay_few_and_keep_their_time(
        choices in prop::collection::vec((1..5000_u64, 0..2_u32, 1..4, any::<bool>()), 10..300),
        limit in 1..40_usize,
    ) {
        let found = follow(&schedule(&choices), &Filters::default(), limit);
        prop_assert!(found.threads.iter().map(|thread| thread.intervals.len()).sum::<usize>() <= limit + 3);
        for thread in &found.threads {
            let whole = columns(&thread.intervals, (thread.start, thread.end), 1);
            prop_assert_eq!(whole, [thread.figures.times]);
        }
    }
}
