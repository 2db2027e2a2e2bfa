//! Opening an event: settling for what the kernel grants, and explaining what it refuses.

use std::io;

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::geteuid;

use super::{EventSpec, features, modifiers};
use crate::capture::{Error, Refusal};
use crate::event::{AttrFlags, EventType, SampleType};
use crate::sys::{PerfEvent, Watched, perf_setting};

impl EventSpec {
    /// Opens it on one CPU or on any. Where the kernel grants less than was asked for, and less
    /// will do, `self` changes to what was granted: user code alone, or a lower precision.
    pub(crate) fn open(
        &mut self,
        watched: &Watched,
        cpu: Option<u32>,
        mut leader: Option<&mut PerfEvent>,
    ) -> Result<PerfEvent, Error> {
        let mut tried = self.clone();
        if self.best_precision && cfg!(target_arch = "aarch64") {
            // Arm's counters accept any precision, and have none.
            tried.attr.set_precision(0);
        }
        let event = loop {
            match PerfEvent::open(&tried.attr.to_bytes(), watched, cpu, leader.as_deref_mut()) {
                Ok(event) => break event,
                Err(error) if tried.settle_for_less(errno(&error)) => {}
                Err(error) => return Err(self.explain(&error, watched)),
            }
        };
        *self = tried;
        if let Some(filter) = &self.filter {
            event.set_filter(filter).map_err(|_| self.bad_filter(filter))?;
        }
        Ok(event)
    }

    fn settle_for_less(&mut self, errno: Errno) -> bool {
        let attr = &mut self.attr;
        let denied = matches!(errno, Errno::EACCES | Errno::EPERM);
        let invalid = matches!(errno, Errno::EINVAL | Errno::EOPNOTSUPP | Errno::ENOENT);
        let has_kernel = !attr.flags.contains(AttrFlags::EXCLUDE_KERNEL);
        if denied && has_kernel && !self.needs_kernel {
            attr.flags |= AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
            if attr.sample_type.contains(SampleType::CALLCHAIN) {
                attr.flags |= AttrFlags::EXCLUDE_CALLCHAIN_KERNEL;
            }
            let last = self.name.rsplit_once([':', '/']).map(|(_, last)| last);
            self.name += if last.is_some_and(modifiers::are_modifiers) { "u" } else { ":u" };
        } else if errno == Errno::EINVAL && features::drop_unknown(attr) {
            // The precision was not at fault.
        } else if (invalid || denied) && self.best_precision && attr.precision() > 0 {
            attr.set_precision(attr.precision() - 1);
        } else {
            return false;
        }
        true
    }

    fn explain(&self, error: &io::Error, watched: &Watched) -> Error {
        let event = self.name.clone();
        if let Some(refusal) = Refusal::find() {
            return Error::Refused {
                event,
                reason: refusal.advice_for(self.highest_level(watched).1),
            };
        }
        let reason = match errno(error) {
            Errno::ESRCH => return Error::Gone,
            Errno::ENOENT if matches!(watched, Watched::Cgroup(_)) && !self.is_hardware() => {
                "the cgroup is gone, or lacks the perf_event controller, which it gets once any \
                 controller is switched on: `echo +pids > /sys/fs/cgroup/cgroup.subtree_control`"
                    .into()
            }
            Errno::ENOENT | Errno::EOPNOTSUPP | Errno::ENODEV | Errno::EINVAL | Errno::E2BIG => {
                return Error::Unsupported { event, reason: self.why_unsupported(error) };
            }
            Errno::EACCES | Errno::EPERM => self.why_denied(watched),
            Errno::EMFILE | Errno::ENFILE => format!(
                "each event needs a file for each thread and CPU, and the limit is {}; raise \
                 `ulimit -Hn`, or choose fewer threads (-t) or events",
                getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft)
            ),
            Errno::ENOSPC => "the CPU's breakpoint registers are all in use; ask for fewer".into(),
            Errno::EBUSY => "another program has this PMU to itself; stop it first".into(),
            _ => error.to_string(),
        };
        Error::Refused { event, reason }
    }

    /// What opening it amounts to, and the highest `perf_event_paranoid` that lets anyone do that.
    pub(in crate::capture) fn highest_level(&self, watched: &Watched) -> (&'static str, i64) {
        match watched {
            Watched::Cgroup(_) | Watched::Everything => ("watching whole CPUs", 0),
            Watched::Thread(_) if self.tracepoint.is_some() => ("reading tracepoints", -1),
            Watched::Thread(_) if self.needs_kernel => ("watching the kernel", 1),
            Watched::Thread(_) => ("any profiling", 2),
        }
    }

    fn why_denied(&self, watched: &Watched) -> String {
        let paranoid = perf_setting("perf_event_paranoid").unwrap_or(2);
        let (what, needed) = self.highest_level(watched);
        if paranoid > needed && !geteuid().is_root() {
            return format!(
                "{what} needs privilege while kernel.perf_event_paranoid is {paranoid}; run as \
                 root, or with CAP_PERFMON, or after `sysctl kernel.perf_event_paranoid={needed}`"
            );
        }
        match watched {
            Watched::Thread(tid) if !geteuid().is_root() => format!(
                "thread {tid} belongs to another user or is not dumpable; run as root or with \
                 CAP_PERFMON"
            ),
            _ => format!("{what} needs CAP_PERFMON, and a security policy that allows it"),
        }
    }

    fn why_unsupported(&self, error: &io::Error) -> String {
        let attr = &self.attr;
        let generic = matches!(attr.kind, EventType::HARDWARE | EventType::CACHE | EventType::RAW);
        if let Some(lack) = features::lack(attr) {
            lack.into()
        } else if generic && errno(error) == Errno::ENOENT {
            "this CPU does not count it, or a virtual machine hides its counters; `-e cpu-clock` \
             works everywhere"
                .into()
        } else if attr.sample_type.contains(SampleType::BRANCH_STACK) {
            "this CPU does not record the branches asked for; leave out -b, -j and \
             `--call-graph lbr`"
                .into()
        } else if attr.precision() > 0 && !self.best_precision {
            "this CPU cannot sample it so precisely; `:P` takes the best that it can".into()
        } else if self.in_group {
            format!("it does not fit in its group ({error}); make the group smaller")
        } else if attr.sample_period != 0 {
            format!("it cannot be sampled as asked ({error}); `selfprof stat` may still count it")
        } else {
            format!("the kernel does not accept it ({error}); check its terms and modifiers")
        }
    }

    fn bad_filter(&self, filter: &str) -> Error {
        let fields = self.tracepoint.iter().flat_map(|format| &format.fields);
        let fields: Vec<_> = fields.map(|field| field.name.as_str()).collect();
        let problem = match self.tracepoint {
            Some(_) => format!(
                "the kernel rejects the filter `{filter}`; the fields are {}",
                fields.join(", ")
            ),
            None => "only a tracepoint takes a filter".into(),
        };
        Error::BadEvent { text: self.name.clone(), problem }
    }
}

/// perf-event2 replaces `E2BIG` by an error without a number.
fn errno(error: &io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::E2BIG, Errno::from_raw)
}
