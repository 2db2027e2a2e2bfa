//! Notices the programs from which the kernel takes the events away as they start. Their records
//! tell of an `exec` and then of an exit, without a mapping in between.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use crate::event::Record;

const NAMES_SHOWN: usize = 5;

#[derive(Default)]
pub(crate) struct Detached {
    /// The programs that have mapped nothing yet, by process.
    starting: HashMap<i32, String>,
    names: BTreeSet<String>,
}

impl Detached {
    /// Takes the records in time order.
    #[inline]
    pub fn follow(&mut self, record: &Record) {
        match record {
            Record::Comm(comm) if comm.exec => {
                self.starting.insert(comm.pid, String::from_utf8_lossy(comm.name).into());
            }
            Record::Mmap(mmap) => drop(self.starting.remove(&mmap.pid)),
            Record::Exit(task) if task.tid == task.pid => {
                self.names.extend(self.starting.remove(&task.pid));
            }
            Record::Lost { .. } => self.starting.clear(),
            _ => {}
        }
    }

    /// It holds only for a recording of all mappings, which the ptrace sampler does not make.
    pub fn warning(&self) -> Option<String> {
        let names: Vec<_> = self.names.iter().take(NAMES_SHOWN).map(String::as_str).collect();
        let more = if self.names.len() > NAMES_SHOWN { " and others" } else { "" };
        (!names.is_empty()).then(|| {
            format!(
                "the time of {}{more} is missing, with that of any children: the kernel stops \
                 sampling a program that is set-user-ID or set-group-ID, has file capabilities or \
                 is unreadable; as root, record it with -a, or with -p once it runs",
                names.join(", ")
            )
        })
    }
}
