//! What /proc tells of threads and processes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::str::{FromStr, SplitAsciiWhitespace};

/// A short file of a thread that is kept open, because opening costs more than reading.
#[derive(Debug)]
pub(crate) struct KeptFile(File);

impl KeptFile {
    pub fn open(tid: i32, name: &str) -> io::Result<Self> {
        File::open(path(tid, name)).map(Self)
    }

    /// Parses its present contents. `None` once the thread is gone.
    pub fn read<T>(&self, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let mut text = [0; 1024];
        let length = self.0.read_at(&mut text, 0).ok()?;
        parse(&text[..length])
    }
}

/// /proc/TID alone would sum some figures over the whole process.
pub(super) fn path(tid: i32, name: &str) -> String {
    format!("/proc/{tid}/task/{tid}/{name}")
}

fn word<T: FromStr>(text: &[u8], index: usize) -> Option<T> {
    str::from_utf8(text).ok()?.split_ascii_whitespace().nth(index)?.parse().ok()
}

fn numbers_in(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The processes that exist now.
pub fn process_ids() -> Vec<i32> {
    numbers_in("/proc")
}

/// The threads that process `pid` has now; none if it has ended.
pub(crate) fn threads_of(pid: i32) -> Vec<i32> {
    numbers_in(&format!("/proc/{pid}/task"))
}

/// The processes that thread `tid` of process `pid` has started.
pub(crate) fn children_of(pid: i32, tid: i32) -> Vec<i32> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{tid}/children")).unwrap_or_default();
    list.split(' ').filter_map(|child| child.parse().ok()).collect()
}

/// A thread's name, which need not be UTF-8.
pub(crate) fn raw_thread_name(tid: i32) -> Option<Vec<u8>> {
    let mut name = fs::read(path(tid, "comm")).ok()?;
    name.pop_if(|last| *last == b'\n');
    Some(name)
}

/// A thread's name, for people.
pub(crate) fn thread_name(tid: i32) -> Option<String> {
    Some(String::from_utf8_lossy(&raw_thread_name(tid)?).into())
}

/// The arguments of a process or the title that it has put in their place, joined by spaces and cut
/// at 16 kB. `None` for the kernel's threads, during an exec, and after the end.
pub(crate) fn command_line(pid: i32) -> Option<String> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(path(pid, "cmdline")).ok()?.take(16 << 10).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes).replace('\0', " ");
    Some(text.trim_end().to_owned()).filter(|text| !text.is_empty())
}

/// The file `schedstat`. While the thread runs, its running time may be a scheduler tick behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SchedStat {
    pub running_ns: u64,
    /// The time for which it could have run, and waited for a CPU.
    pub queued_ns: u64,
    /// How often it was given a CPU.
    pub turns: u64,
}

impl SchedStat {
    pub fn parse(text: &[u8]) -> Option<Self> {
        Some(Self { running_ns: word(text, 0)?, queued_ns: word(text, 1)?, turns: word(text, 2)? })
    }
}

/// The file `stat`.
pub(crate) struct TaskStat<'a> {
    pub name: &'a [u8],
    /// The fields from the third on.
    rest: &'a [u8],
}

impl<'a> TaskStat<'a> {
    pub fn read_text(tid: i32) -> io::Result<Vec<u8>> {
        fs::read(path(tid, "stat"))
    }

    /// Reads a thread's file, and takes something from it.
    pub fn read<T>(tid: i32, take: impl FnOnce(&TaskStat) -> Option<T>) -> Option<T> {
        take(&TaskStat::parse(&Self::read_text(tid).ok()?)?)
    }

    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (open, close) = (memchr::memchr(b'(', text)?, memchr::memrchr(b')', text)?);
        Some(Self { name: text.get(open + 1..close)?, rest: &text[close + 1..] })
    }

    /// Whether it runs, or waits only for a CPU.
    pub fn is_runnable(&self) -> bool {
        self.rest.starts_with(b" R")
    }

    /// Whether it waits for something other than a CPU or its tracer.
    pub fn is_blocked(&self) -> bool {
        !self.is_runnable() && !self.rest.starts_with(b" t")
    }

    /// The process that started its own.
    pub fn parent(&self) -> Option<i32> {
        self.field(4)
    }

    /// How many threads its process has.
    pub fn threads(&self) -> Option<u32> {
        self.field(20)
    }

    /// When it began, in the kernel's ticks since the boot.
    pub fn start(&self) -> Option<u64> {
        self.field(22)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.field(3), Some('Z' | 'X'))
    }

    /// Whether it and all other threads of its process have ended.
    pub fn has_process_ended(&self) -> bool {
        self.has_ended() && self.threads().is_none_or(|count| count <= 1)
    }

    pub fn is_uninterruptible(&self) -> bool {
        self.rest.starts_with(b" D")
    }

    /// Whether it has run an exec since its fork.
    pub fn has_run_exec(&self) -> bool {
        const FORKED_WITHOUT_EXEC: u32 = 0x40;
        self.field::<u32>(9).is_some_and(|flags| flags & FORKED_WITHOUT_EXEC == 0)
    }

    /// Where its program's code ends and its first stack starts; zeros once it has no memory.
    pub fn program(&self) -> Option<[u64; 2]> {
        Some([self.field(27)?, self.field(28)?])
    }

    /// The CPU that it last ran on.
    pub fn cpu(&self) -> Option<u32> {
        self.field(39)
    }

    /// Fields have the numbers that proc_pid_stat(5) gives them.
    pub(super) fn field<T: FromStr>(&self, number: usize) -> Option<T> {
        word(self.rest, number - 3)
    }
}

/// The file `status`.
pub(crate) struct TaskStatus(String);

impl TaskStatus {
    pub fn read(tid: i32) -> io::Result<Self> {
        Self::from_file(File::open(path(tid, "status"))?)
    }

    pub fn from_file(mut file: File) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(4096);
        file.read_to_end(&mut bytes)?;
        Ok(Self(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The first word of a line.
    pub fn get<T: FromStr>(&self, key: &str) -> Option<T> {
        self.words(key).next()?.parse().ok()
    }

    /// The real and the effective user.
    pub fn users(&self) -> Option<[u32; 2]> {
        let mut users = self.words("Uid").map(|user| user.parse().ok());
        Some([users.next()??, users.next()??])
    }

    /// Its number in its own namespace.
    pub fn inner_pid(&self) -> Option<i32> {
        self.words("NSpid").next_back()?.parse().ok()
    }

    /// The first thread may end before the others do.
    pub fn has_process_ended(&self) -> bool {
        matches!(self.get("State"), Some('Z' | 'X')) && self.get::<u32>("Threads") <= Some(1)
    }

    fn words(&self, key: &str) -> SplitAsciiWhitespace<'_> {
        let rest = self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        rest.unwrap_or_default().split_ascii_whitespace()
    }

    pub fn has_seccomp_filter(&self) -> bool {
        self.get("Seccomp") == Some(2)
    }

    /// Whether `signal` would do nothing to the process.
    pub fn ignores(&self, signal: i32) -> bool {
        let is_in = |key| {
            let mask = self.get::<String>(key).and_then(|hex| u128::from_str_radix(&hex, 16).ok());
            mask.is_some_and(|mask| mask >> (signal - 1) & 1 != 0)
        };
        let by_default = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH];
        is_in("SigIgn") || by_default.contains(&signal) && !is_in("SigCgt")
    }
}

/// The most memory that a running process has held since its exec. `getrusage` would also count
/// the program that it was forked from.
pub fn peak_rss_bytes(pid: i32) -> Option<u64> {
    Some(TaskStatus::read(pid).ok()?.get::<u64>("VmHWM")? << 10)
}

/// What the file `stat` of a whole process tells, even once it has ended.
#[derive(Clone, Copy, Debug)]
pub struct ProcessStat {
    /// Its parent's process id.
    pub parent: i32,
    /// Those of all its threads, minor and major.
    pub page_faults: u64,
    /// The CPU time of all its threads, in the kernel's coarse ticks.
    pub cpu_ticks: u64,
}

impl ProcessStat {
    /// `None` once it has been waited for.
    pub fn read(pid: i32) -> Option<Self> {
        let text = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = TaskStat::parse(&text)?;
        let page_faults = stat.field::<u64>(10)? + stat.field::<u64>(12)?;
        let cpu_ticks = stat.field::<u64>(14)? + stat.field::<u64>(15)?;
        Some(Self { parent: stat.parent()?, page_faults, cpu_ticks })
    }
}

#[cfg(test)]
mod tests {
    use super::{TaskStat, TaskStatus};

    #[test]
    fn a_name_may_hold_anything() {
        let fields: Vec<_> = (4..=52).map(|number| number.to_string()).collect();
        let text = [&b"7 (a) S (\xff\n) R "[..], fields.join(" ").as_bytes()].concat();
        let stat = TaskStat::parse(&text).unwrap();
        assert_eq!((stat.name, stat.is_runnable()), (&b"a) S (\xff\n"[..], true));
        assert_eq!(stat.cpu(), Some(39));
    }

    #[test]
    fn a_signal_is_ignored_by_choice_or_by_default() {
        let status = TaskStatus("SigIgn:\t0000000000001000\nSigCgt:\t0000000000010000\n".into());
        let signals = [libc::SIGPIPE, libc::SIGWINCH, libc::SIGCHLD, libc::SIGTERM];
        assert_eq!(signals.map(|signal| status.ignores(signal)), [true, true, false, false]);
    }
}
