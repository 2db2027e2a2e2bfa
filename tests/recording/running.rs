//! A process that a test talks to while it runs.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::Scratch;

/// It leads a process group of its own, which is killed when it is dropped.
pub struct Running {
    child: Child,
    pub stdout: BufReader<ChildStdout>,
    pub stderr: BufReader<ChildStderr>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(0).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    /// Starts a script, and returns the numbers in the first line that it prints.
    pub fn until_ready(scratch: &Scratch, script: &str) -> (Self, Vec<i32>) {
        let mut running = Self::start(&mut scratch.shell(&format!("exec {script}")));
        let line = line_of(&mut running.stdout);
        (running, line.split_whitespace().filter_map(|word| word.parse().ok()).collect())
    }

    /// Starts a script that ends by attaching a recorder, and waits until that samples.
    pub fn attached(scratch: &Scratch, script: &str) -> Self {
        let mut recorder = Self::start(&mut scratch.shell(script));
        let mut line = line_of(&mut recorder.stderr);
        if line.contains("sampling with ptrace") {
            line = line_of(&mut recorder.stderr);
        }
        assert!(line.contains("recording;"), "{line}");
        recorder
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Sends the line that the workloads wait for.
    pub fn go(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid()), signal).unwrap();
    }

    /// As a terminal does.
    pub fn signal_group(&self, signal: Signal) {
        killpg(Pid::from_raw(self.pid()), signal).unwrap();
    }

    /// Its status and its remaining messages.
    pub fn finish(mut self) -> (ExitStatus, String) {
        let mut messages = String::new();
        self.stderr.read_to_string(&mut messages).unwrap();
        (self.child.wait().unwrap(), messages)
    }

    #[track_caller]
    pub fn succeed(self) -> String {
        let (status, messages) = self.finish();
        assert!(status.success(), "{status}: {messages}");
        messages
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Once it has been waited for, its number may be another's.
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal_group(Signal::SIGKILL);
            self.child.wait().unwrap();
        }
    }
}

#[track_caller]
pub fn line_of(stream: &mut impl BufRead) -> String {
    let mut line = String::new();
    stream.read_line(&mut line).unwrap();
    assert!(!line.is_empty(), "the process ended early");
    line
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}
