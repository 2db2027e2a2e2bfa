//! System calls, each behind a safe interface.

mod event;
mod hold;
mod launch;
mod ring;
mod system;
mod tracefs;
mod wait;

pub use event::{PerfEvent, Watched};
pub use hold::Held;
pub use launch::{Child, Exit, Launch, Paused, Stream};
pub use ring::Ring;
pub use system::{
    favour_this_thread, now, online_cpus, page_size, parse_cpu_list, perf_setting, raise_file_limit,
};
pub use tracefs::Tracefs;
pub use wait::{Stop, process_descriptor, wait_readable};
