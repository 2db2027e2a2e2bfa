//! The workload for when none is given: three threads that each do a fixed amount of work.

use std::ffi::OsString;
use std::hint::black_box;
use std::time::Duration;
use std::{io, thread};

use selfprof_core::sys::thread_cpu_time;

const CPU_TIME: Duration = Duration::from_millis(900);
type Job = fn(u64) -> u64;

const JOBS: [(&str, Job); 3] =
    [("primes", count_primes), ("collatz", longest_collatz), ("scatter", scatter)];

/// The command that runs it, with as many rounds as take about `CPU_TIME` on this machine.
pub fn command() -> io::Result<Vec<OsString>> {
    let start = thread_cpu_time();
    JOBS.iter().for_each(|(_, job)| repeat(*job, 2));
    let rounds = 2.0 * CPU_TIME.div_duration_f64(Duration::from_nanos(thread_cpu_time() - start));
    let flag = format!("--built-in-workload={}", rounds.clamp(1.0, 1e6) as u64);
    Ok(vec![std::env::current_exe()?.into(), "supervise".into(), flag.into()])
}

pub fn work(rounds: u64) {
    thread::scope(|scope| {
        for (name, job) in JOBS {
            let worker = thread::Builder::new().name(name.into());
            if worker.spawn_scoped(scope, move || repeat(job, rounds)).is_err() {
                repeat(job, rounds);
            }
        }
    });
}

fn repeat(job: Job, rounds: u64) {
    for _ in 0..rounds {
        black_box(job(black_box(10_000)));
    }
}

#[inline(never)]
fn count_primes(size: u64) -> u64 {
    let mut primes = 0;
    for number in 2..4 * size {
        let mut divisor = 2;
        while divisor * divisor <= number && number % divisor != 0 {
            divisor += 1;
        }
        primes += u64::from(divisor * divisor > number);
    }
    primes
}

#[inline(never)]
fn longest_collatz(size: u64) -> u64 {
    let mut longest = 0;
    for mut number in 1..size {
        let mut steps = 0;
        while number != 1 {
            number = if number % 2 == 0 { number / 2 } else { 3 * number + 1 };
            steps += 1;
        }
        longest = longest.max(steps);
    }
    longest
}

#[inline(never)]
fn scatter(size: u64) -> u64 {
    let mut counts = vec![0_u64; 1 << 14];
    let mut state = size;
    let mut left = 30 * size;
    while left > 0 {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        counts[(state >> 50) as usize] += 1;
        left -= 1;
    }
    counts[state as usize % counts.len()]
}
