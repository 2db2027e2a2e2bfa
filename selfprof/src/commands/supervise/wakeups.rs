//! How the kernel wakes the threads that drain.
//!
//! No perf event can see that: while the kernel wakes a ring's reader it blocks them all, lest they
//! feed themselves. So this uses an instance of ftrace, limited to the profiler and its children.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use selfprof_core::sys::Tracefs;
use serde_json::json;

use super::outcome::{Drain, Hit, ThreadName};
use crate::output::object;

const INSTANCE_PREFIX: &str = "selfprof-supervise-";
/// The inode of the first namespace of process ids, the only one that ftrace knows.
const FIRST_PID_NAMESPACE: u64 = 0xefff_fffc;

/// Wake-ups, and the threads that happened to run when they came.
#[derive(Debug, Default)]
pub struct Wakeups {
    pub hits: Vec<Hit>,
    pub wakers: Vec<ThreadName>,
}

/// An instance of ftrace, which is removed with this value.
pub struct WakeupTracer {
    folder: PathBuf,
    /// The kernel refuses to remove an instance that has an open file.
    claim: Option<File>,
    _mount: Tracefs,
}

impl WakeupTracer {
    /// Starts tracing process `pid`. It fails without privilege.
    pub fn start(pid: i32) -> io::Result<Self> {
        if fs::metadata("/proc/self/ns/pid")?.ino() != FIRST_PID_NAMESPACE {
            return Err(io::Error::other("ftrace does not know a container's process ids"));
        }
        let mount = Tracefs::open()?;
        remove_abandoned(&mount.path("instances"))?;
        let folder = mount.path(&format!("instances/{INSTANCE_PREFIX}{}", std::process::id()));
        fs::create_dir(&folder)?;
        let mut tracer = Self { folder, claim: None, _mount: mount };
        tracer.claim = Some(File::open(tracer.folder.join("tracing_on"))?);
        for (file, value) in [
            ("trace_clock", "mono"),
            ("options/stacktrace", "1"),
            ("options/event-fork", "1"),
            ("options/irq-info", "0"),
            ("set_event_pid", &pid.to_string()),
            ("events/sched/sched_waking/filter", r#"comm == "drain""#),
            ("events/sched/sched_waking/enable", "1"),
        ] {
            fs::write(tracer.folder.join(file), value)?;
        }
        Ok(tracer)
    }

    /// The wake-ups of the threads that made `drains`.
    pub fn finish(self, drains: &[Drain]) -> io::Result<Wakeups> {
        let trace = fs::read(self.folder.join("trace"))?;
        let mut tids: Vec<_> = drains.iter().map(|drain| drain.tid).collect();
        tids.sort_unstable();
        tids.dedup();
        Ok(parse(&String::from_utf8_lossy(&trace), &tids))
    }
}

impl Drop for WakeupTracer {
    fn drop(&mut self) {
        self.claim = None;
        // If it fails, the next supervisor removes it.
        let _ = fs::remove_dir(&self.folder);
    }
}

/// Removes what a supervisor left when it was killed.
fn remove_abandoned(instances: &Path) -> io::Result<()> {
    for entry in fs::read_dir(instances)?.flatten() {
        let owner = entry
            .file_name()
            .to_str()
            .and_then(|name| name.strip_prefix(INSTANCE_PREFIX)?.parse().ok());
        if owner.is_some_and(|pid: u32| {
            pid == std::process::id() || !Path::new(&format!("/proc/{pid}")).exists()
        }) {
            let _ = fs::remove_dir(entry.path());
        }
    }
    Ok(())
}

/// A stack follows its event on the same CPU, but lines of other CPUs may come between.
fn parse(trace: &str, woken: &[i32]) -> Wakeups {
    let mut found = Wakeups::default();
    let (mut last_on_cpu, mut current) = (HashMap::new(), None::<usize>);
    for line in trace.lines() {
        if let Some(frame) = line.strip_prefix(" => ") {
            let is_tracing = frame.starts_with("trace_event_") || frame.starts_with("__traceiter_");
            if let Some(index) = current.filter(|_| !is_tracing) {
                found.hits[index].chain.push(frame.into());
            }
        } else if let Some(head) = line.strip_suffix(": <stack trace>") {
            current = parse_head(head).and_then(|(_, cpu, _)| last_on_cpu.remove(&cpu));
        } else if let Some((head, fields)) = line.rsplit_once(": sched_waking: ")
            && let Some((waker, cpu, time_ns)) = parse_head(head)
        {
            last_on_cpu.remove(&cpu);
            let pid = fields.split(' ').find_map(|field| field.strip_prefix("pid=")?.parse().ok());
            if pid.is_some_and(|pid| woken.contains(&pid)) {
                last_on_cpu.insert(cpu, found.hits.len());
                found.hits.push(Hit {
                    time_ns,
                    tid: waker.tid,
                    cpu: Some(cpu),
                    event: "sched:sched_waking".into(),
                    fields: object(json!({"comm": "drain", "pid": pid})),
                    chain: Vec::new(),
                });
                found.wakers.push(waker);
            }
        }
    }
    found.wakers.sort_by_key(|waker| waker.tid);
    found.wakers.dedup_by_key(|waker| waker.tid);
    found
}

/// Reads `NAME-TID [CPU] SECONDS.MICROSECONDS`.
fn parse_head(head: &str) -> Option<(ThreadName, u32, u64)> {
    let (rest, time) = head.rsplit_once(']')?;
    let (thread, cpu) = rest.rsplit_once('[')?;
    let (name, tid) = thread.trim().rsplit_once('-')?;
    let microseconds: u64 = time.trim().replace('.', "").parse().ok()?;
    let thread = ThreadName { tid: tid.parse().ok()?, name: name.into() };
    Some((thread, cpu.parse().ok()?, microseconds.checked_mul(1000)?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn gives_each_wakeup_the_stack_of_its_own_cpu() {
        let trace = "\
   a-b [1]-7   [000]   12.000034: sched_waking: comm=drain pid=5 prio=100 target_cpu=000
    <idle>-0   [001]   12.000035: sched_waking: comm=drain pid=6 prio=100 target_cpu=001
   a-b [1]-7   [000]   12.000036: <stack trace>
 => __traceiter_sched_waking
 => try_to_wake_up
 => perf_pending_irq
    <idle>-0   [001]   12.000037: <stack trace>
 => hrtimer_wakeup";
        let found = super::parse(trace, &[5]);
        let [hit] = &found.hits[..] else { panic!("{found:?}") };
        assert_eq!((hit.time_ns, hit.tid, hit.cpu), (12_000_034_000, 7, Some(0)));
        assert_eq!(hit.chain, ["try_to_wake_up", "perf_pending_irq"]);
        assert_eq!(found.wakers[0].name, "a-b [1]");
    }
}
