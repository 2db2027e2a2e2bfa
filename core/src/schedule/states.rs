//! Follows the threads that are alive, by their numbers.

use hashbrown::HashMap;

use super::{Losses, Standing, State, Stretch};
use crate::event::{Origin, Record};

/// Turns switch records, in time order, into stretches.
#[derive(Default)]
pub struct ThreadStates {
    threads: HashMap<i32, Standing>,
    losses: Losses,
}

impl ThreadStates {
    /// Takes a record, and gives `ended` each stretch that it ends, with its thread's number.
    pub fn follow(
        &mut self,
        origin: &Origin,
        record: &Record,
        mut ended: impl FnMut(i32, Stretch),
    ) {
        let Origin { tid, time, cpu, .. } = *origin;
        match record {
            Record::Lost { .. } => {
                self.losses.lose(origin);
                for (tid, standing) in &mut self.threads {
                    standing.doubt(cpu, time).into_iter().for_each(|stretch| ended(*tid, stretch));
                }
            }
            Record::Switch(switch) => {
                self.losses.hear(origin);
                let Some(standing) = self.standing(tid, time) else { return };
                match switch.out {
                    true => ended(tid, standing.leave(cpu, switch.preempted, time)),
                    false => ended(tid, standing.enter(cpu, time)),
                }
            }
            // Recording starts at the exec of a thread that is running already.
            Record::Comm(comm) if comm.exec => self.see_running(comm.tid, origin),
            // An earlier thread of this number may have been seen to leave once more after its exit.
            Record::Fork(task) if !task.preexisting && time > 0 => {
                self.threads.insert(task.tid, Standing::new(State::Preempted, time));
            }
            Record::Exit(task) => {
                if let Some(mut standing) = self.threads.remove(&task.tid) {
                    ended(task.tid, standing.leave(cpu, false, time));
                }
            }
            _ => {}
        }
    }

    /// Takes a sample of a thread that was running.
    pub fn take_sample(&mut self, origin: &Origin) {
        self.losses.hear(origin);
        self.see_running(origin.tid, origin);
    }

    /// Says what a thread was doing when switch records began, unless they have told of it `since`.
    /// Before a delayed start, there are records of forks and execs alone.
    pub(crate) fn assume(&mut self, tid: i32, state: State, since: u64) {
        if self.threads.get(&tid).is_none_or(|known| known.since < since) {
            self.threads.insert(tid, Standing::new(state, since));
        }
    }

    /// The stretch that a thread is in, up to `now`.
    pub fn so_far(&self, tid: i32, now: u64) -> Option<Stretch> {
        let mut standing = *self.threads.get(&tid)?;
        Some(standing.change(true, State::Unknown, now))
    }

    /// What precedes the first of the losses so far that may hide the stretch's end.
    pub fn certain_part(&self, stretch: Stretch) -> Stretch {
        self.losses.certain_part(stretch)
    }

    fn see_running(&mut self, tid: i32, origin: &Origin) {
        if let Some(standing) = self.standing(tid, origin.time) {
            standing.see_running(origin.cpu, origin.time);
        }
    }

    /// 0 is any CPU's idle thread, and -1 one that has ended or is in another namespace.
    fn standing(&mut self, tid: i32, time: u64) -> Option<&mut Standing> {
        let new = Standing::new(State::Unknown, time);
        (tid > 0 && time > 0).then(|| self.threads.entry(tid).or_insert(new))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Switch;

    /// Each step is a time, a CPU, a thread, and what happens.
    fn certain_stretches(steps: &[(u64, u32, i32, &str)]) -> Vec<(i32, State, u64, u64)> {
        let mut states = ThreadStates::default();
        let mut ended = Vec::new();
        for &(time, cpu, tid, what) in steps {
            let origin = Origin { tid, time, cpu: Some(cpu), ..Origin::default() };
            let record = match what {
                "lost" => Record::Lost { id: 0, count: 1 },
                _ => Record::Switch(Switch { out: what == "out", preempted: false, other: None }),
            };
            states.follow(&origin, &record, |tid, stretch| ended.push((tid, stretch)));
        }
        let certain = ended.into_iter().map(|(tid, stretch)| (tid, states.certain_part(stretch)));
        let known = certain.filter(|(_, part)| part.state != State::Unknown && part.length() > 0);
        known.map(|(tid, part)| (tid, part.state, part.start, part.end)).collect()
    }

    #[test]
    fn a_wait_ends_where_any_cpu_loses_records_and_running_only_where_its_own_does() {
        // Thread 1 may have run on CPU 0 between 30 and 80, which is reported only after it woke.
        let steps = [
            (10, 1, 1, "in"),
            (20, 1, 1, "out"),
            (30, 0, 2, "in"),
            (60, 1, 1, "in"),
            (80, 0, 2, "out"),
            (80, 0, 2, "lost"),
            (90, 1, 1, "out"),
            (95, 1, 1, "in"),
        ];
        let expected = [
            (1, State::Running, 10, 20),
            (1, State::Blocked, 20, 30),
            (1, State::Running, 60, 90),
            (1, State::Blocked, 90, 95),
        ];
        assert_eq!(certain_stretches(&steps), expected);
    }

    #[test]
    fn a_stretch_whose_end_does_not_fit_is_unknown() {
        let steps = [(10, 0, 1, "in"), (20, 1, 1, "out"), (30, 0, 1, "out"), (40, 0, 1, "in")];
        assert_eq!(certain_stretches(&steps), [(1, State::Blocked, 30, 40)]);
    }
}
