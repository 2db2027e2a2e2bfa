//! Which CPU the tracer runs on. From another CPU it stops a thread wherever that is. On the same
//! one it may have to wait until the scheduler switches, which is at no random place.

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);
/// How long a CPU is avoided.
const AVOIDANCE: u64 = 200_000_000;

pub(super) struct Placement {
    allowed: Option<CpuSet>,
    avoids_until: Option<u64>,
}

impl Placement {
    pub fn new() -> Self {
        Self { allowed: sched_getaffinity(THIS_THREAD).ok(), avoids_until: None }
    }

    /// Leaves `cpu` for a while, if the tracer is on it.
    pub fn avoid(&mut self, cpu: Option<u32>, now: u64) {
        if let (Some(mut others), Ok(own)) = (self.allowed, sched_getcpu())
            && cpu == Some(own as u32)
            && others.unset(own).is_ok()
            && sched_setaffinity(THIS_THREAD, &others).is_ok()
        {
            self.avoids_until = Some(now + AVOIDANCE);
        }
    }

    pub fn relax(&mut self, now: u64) {
        if let Some((_, allowed)) =
            self.avoids_until.take_if(|until| *until < now).zip(self.allowed)
        {
            let _ = sched_setaffinity(THIS_THREAD, &allowed);
        }
    }
}
