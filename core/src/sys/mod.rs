//! System calls, each behind a safe interface.

mod event;
mod hold;
mod launch;
mod loan;
mod memory;
mod ring;
mod system;
mod task;
pub(crate) mod trace;
mod tracefs;
mod usage;
mod wait;

pub use launch::{Child, Exit, Launch, Paused, Stream};
pub use system::{now, online_cpus, page_size, parse_cpu_list, perf_setting};
#[doc(hidden)]
pub use system::{process_cpu_time, thread_cpu_time};
#[doc(hidden)]
pub use task::{ProcessStat, peak_rss_bytes, process_ids};
pub use tracefs::Tracefs;
#[doc(hidden)]
pub use usage::Usage;
pub use wait::{Stop, wait_readable};

pub(crate) use event::{PerfEvent, Watched};
pub(crate) use hold::Held;
pub(crate) use loan::Loan;
pub(crate) use memory::{copy_memory, read_memory};
pub(crate) use ring::Ring;
pub(crate) use system::{favour_this_thread, raise_file_limit};
pub(crate) use task::{
    KeptFile, SchedStat, TaskStat, TaskStatus, children_of, command_line, raw_thread_name,
    thread_name, threads_of,
};
pub(crate) use wait::process_descriptor;
