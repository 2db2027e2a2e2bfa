//! Running services: the flight recorder, switched files, `top` and `serve`.

mod files;
mod serving;
mod watching;

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::{Scratch, User, rows};

/// A folder with `./service`, whose user samples with perf events if those are allowed.
fn with_service() -> Scratch {
    build_service(Scratch::new())
}

/// That, and one of an ordinary user who samples with ptrace.
fn with_each_sampler() -> [Scratch; 2] {
    [with_service(), build_service(Scratch::of(User::Ordinary).without_perf_events())]
}

fn build_service(scratch: Scratch) -> Scratch {
    scratch.build("services/service.c", "libwork.so", "-DLIBRARY -shared -fPIC");
    scratch.build("services/service.c", "service", "-ldl");
    scratch
}

/// selfprof with the service as its command. All that either prints goes to one log.
struct Running<'a> {
    scratch: &'a Scratch,
    selfprof: Child,
    orders: usize,
}

impl<'a> Running<'a> {
    fn start(scratch: &'a Scratch, arguments: &str) -> Self {
        let log = File::create(scratch.path("log")).unwrap();
        let mut command = scratch.selfprof(&format!("{arguments} -- ./service"));
        command.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        let running = Self { scratch, selfprof: command.spawn().unwrap(), orders: 0 };
        running.says("ready\n");
        running
    }

    fn log(&self) -> String {
        fs::read_to_string(self.scratch.path("log")).unwrap()
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn() -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !holds() {
            assert!(Instant::now() < deadline, "waited in vain for {what} after\n{}", self.log());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Waits until the log has `text`, and returns what follows it.
    #[track_caller]
    fn says(&self, text: &str) -> String {
        self.until(text, || self.log().contains(text));
        self.log().split_once(text).unwrap().1.into()
    }

    /// Has the service do something, and waits until it has.
    #[track_caller]
    fn order(&mut self, line: &str) {
        writeln!(self.selfprof.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.orders += 1;
        self.until(line, || self.log().matches("done\n").count() == self.orders);
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.selfprof.id() as i32), signal).unwrap();
    }

    /// Gives the service its `last` line and ends its input, and waits for selfprof.
    fn end(&mut self, last: &str) -> ExitStatus {
        let _ = write!(self.selfprof.stdin.take().unwrap(), "{last}");
        self.selfprof.wait().unwrap()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.selfprof.stdin.take();
        let _ = self.selfprof.kill();
        let _ = self.selfprof.wait();
    }
}

/// The milliseconds of `symbol` with its callees, in a report's first event.
fn milliseconds(report: &Value, symbol: &str) -> f64 {
    let named = rows(report).iter().filter(|row| row["symbol"] == symbol);
    named.map(|row| row["total_period"].as_f64().unwrap()).sum::<f64>() / 1e6
}
