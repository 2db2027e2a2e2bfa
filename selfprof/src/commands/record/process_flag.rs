//! The values of `-p`: processes by number or by name.

use selfprof_core::capture::{Error, RunningProcesses, Target};

pub const HELP: &str =
    "Watch running processes, by number or by name, with their threads and new children";
pub const DESCENDANTS_HELP: &str = "With -p: also watch the children that they have already";

#[derive(Clone, Debug)]
pub enum Process {
    Number(i32),
    Name(String),
}

pub fn process(text: &str) -> Result<Process, &'static str> {
    let text = text.trim();
    match text.parse() {
        Ok(pid @ 1..) => Ok(Process::Number(pid)),
        _ if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => {
            Err("give a process's number, which is at least 1, or its name")
        }
        _ if text.split_whitespace().all(|word| word.parse::<u32>().is_ok()) => {
            Err("separate the numbers by commas, as `pgrep -d,` does")
        }
        _ => Ok(Process::Name(text.into())),
    }
}

pub fn target(processes: &[Process], descendants: bool) -> Result<Target, Error> {
    let running = std::cell::LazyCell::new(RunningProcesses::list);
    let pids = processes.iter().map(|process| match process {
        Process::Number(pid) => Ok(*pid),
        Process::Name(name) => running.find(name, descendants),
    });
    RunningProcesses::target(pids.collect::<Result<_, _>>()?, descendants)
}
