//! Facts and settings of this machine and process.

use std::sync::OnceLock;
use std::{fs, io};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::time::ClockId;

/// Above what any kernel can be built for.
const MAX_CPUS: u32 = 1 << 16;

/// The soft and hard limits on open files that this process started with, once they were raised.
pub(super) static ORIGINAL_FILE_LIMIT: OnceLock<(u64, u64)> = OnceLock::new();

/// Nanoseconds on `CLOCK_MONOTONIC`, the clock of every record that selfprof takes.
pub fn now() -> u64 {
    read_clock(ClockId::CLOCK_MONOTONIC)
}

/// Nanoseconds of CPU time that the calling thread has used.
pub fn thread_cpu_time() -> u64 {
    read_clock(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// Nanoseconds of CPU time that all threads of this process have used.
pub fn process_cpu_time() -> u64 {
    read_clock(ClockId::CLOCK_PROCESS_CPUTIME_ID)
}

fn read_clock(clock: ClockId) -> u64 {
    let time = clock.now().expect("every Linux has this clock");
    std::time::Duration::from(time).as_nanos() as u64
}

/// The size of a page of memory.
pub fn page_size() -> usize {
    procfs::page_size() as usize
}

/// The CPUs that are online, whichever of them this process may run on.
pub fn online_cpus() -> io::Result<Vec<u32>> {
    let list = fs::read_to_string("/sys/devices/system/cpu/online")?;
    parse_cpu_list(&list).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// Parses a list such as `0,2-3` into ascending, distinct numbers.
pub fn parse_cpu_list(list: &str) -> Option<Vec<u32>> {
    let mut cpus = std::collections::BTreeSet::new();
    for range in list.trim().split_terminator(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        if first > last || last >= MAX_CPUS {
            return None;
        }
        cpus.extend(first..=last);
    }
    Some(cpus.into_iter().collect())
}

/// The number in `/proc/sys/kernel/NAME`.
pub fn perf_setting(name: &str) -> Option<i64> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// Lets this process open as many files as it may. Launched workloads keep the old limit.
pub(crate) fn raise_file_limit() -> io::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    ORIGINAL_FILE_LIMIT.get_or_init(|| (soft, hard));
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}

/// Asks the scheduler to run the calling thread soon after it wakes: by a high priority where
/// that is allowed, and by a short time slice, which anyone may ask for since Linux 6.12.
pub(crate) fn favour_this_thread() {
    const KEEP_POLICY: u64 = 0x08;
    // SAFETY: the call takes no pointers.
    let present = unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
    for nice in [-20, present] {
        let attr = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: 0,
            sched_flags: KEEP_POLICY,
            sched_nice: nice,
            sched_priority: 0,
            sched_runtime: 300_000,
            sched_deadline: 0,
            sched_period: 0,
        };
        // SAFETY: the kernel reads `attr`, which states its own size.
        if unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attr, 0) } == 0 {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::parse_cpu_list;

    #[test]
    fn cpu_lists() {
        assert_eq!(parse_cpu_list("0,2-3\n"), Some(vec![0, 2, 3]));
        assert_eq!(parse_cpu_list("3,1-3"), Some(vec![1, 2, 3]));
        assert_eq!(parse_cpu_list("\n"), Some(vec![]));
        for bad in ["3-1", "a", "1,,2", "-1", "0-4000000000"] {
            assert_eq!(parse_cpu_list(bad), None, "{bad}");
        }
    }
}
