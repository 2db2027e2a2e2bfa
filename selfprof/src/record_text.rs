//! One line of text for a record.

use selfprof_core::event::{Record, Sample};

/// The record's type, and what it holds apart from its origin.
pub fn describe(record: &Record) -> String {
    let text = String::from_utf8_lossy;
    match *record {
        Record::Sample(ref sample) => describe_sample(sample),
        Record::Mmap(mmap) => {
            let identity = match (mmap.build_id, mmap.inode) {
                (Some(id), _) => format!(" <{id}>"),
                (_, Some(inode)) => {
                    format!(" {:02x}:{:02x} {}", inode.major, inode.minor, inode.number)
                }
                _ => String::new(),
            };
            let pid = mmap.pid;
            let tid = mmap.tid;
            let access = if mmap.executable { "r-xp" } else { "r--p" };
            let place = format!("{:#x}({:#x}) @ {:#x}", mmap.start, mmap.length, mmap.file_offset);
            format!("MMAP2 {pid}/{tid}: [{place}{identity}]: {access} {}", text(mmap.path))
        }
        Record::Comm(comm) => {
            let cause = if comm.exec { " exec" } else { "" };
            format!("COMM{cause}: {}:{}/{}", text(comm.name), comm.pid, comm.tid)
        }
        Record::Fork(task) | Record::Exit(task) => {
            let kind = if matches!(record, Record::Fork(_)) { "FORK" } else { "EXIT" };
            format!("{kind}({}:{}):({}:{})", task.pid, task.tid, task.parent_pid, task.parent_tid)
        }
        Record::Switch(switch) => {
            let (direction, other) = if switch.out { ("OUT", "next") } else { ("IN", "prev") };
            let preempted = if switch.preempted { " preempt" } else { "" };
            match switch.other {
                Some((pid, tid)) => {
                    format!("SWITCH_CPU_WIDE {direction}{preempted} {other} pid/tid: {pid}/{tid}")
                }
                None => format!("SWITCH {direction}{preempted}"),
            }
        }
        Record::Lost { count, .. } => format!("LOST lost {count}"),
        Record::LostSamples(count) => format!("LOST_SAMPLES lost {count}"),
        Record::Throttle(paused) => if paused { "THROTTLE" } else { "UNTHROTTLE" }.into(),
        Record::KernelSymbol { address, length, name, removed } => {
            format!(
                "KSYMBOL {address:#x}({length:#x}) {}{}",
                text(name),
                if removed { " removed" } else { "" }
            )
        }
        Record::DeferredChain { cookie, chain } => {
            format!(
                "CALLCHAIN_DEFERRED cookie {cookie:#x}: {:x?}",
                chain.iter().collect::<Vec<_>>()
            )
        }
        Record::Other => String::new(),
    }
}

fn describe_sample(sample: &Sample) -> String {
    let parts = [
        (true, format!("SAMPLE {:?} ip {:#x} period {}", sample.mode, sample.ip, sample.period)),
        (sample.exact, "exact".into()),
        (sample.address != 0, format!("addr {:#x}", sample.address)),
        (sample.weight != 0, format!("weight {:#x}", sample.weight)),
        (!sample.chain.is_empty(), format!("chain {:x?}", sample.chain.iter().collect::<Vec<_>>())),
        (!sample.branches.is_empty(), format!("{} branches", sample.branches.len())),
        (!sample.raw.is_empty(), format!("{} raw bytes", sample.raw.len())),
        (!sample.stack.is_empty(), format!("{} stack bytes", sample.stack.len())),
    ];
    parts
        .into_iter()
        .filter_map(|(present, text)| present.then_some(text))
        .collect::<Vec<_>>()
        .join(", ")
}
