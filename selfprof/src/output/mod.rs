//! Results go to standard output, and messages to standard error.

mod document;
mod messages;
mod pager;
mod progress;
mod quality;
mod records;
mod stream;
mod summary;
mod table;
mod text;

pub use document::{print_json, print_json_with, write_json};
pub use messages::{
    WrongUsage, be_quiet, is_closed_pipe, print_error, tell, unless_reader_left, warn,
};
pub use progress::while_waiting;
pub use quality::quality;
pub use records::{cell, object};
pub use stream::{Format, Output};
pub use summary::{amount, what_is_amiss, what_was_sampled};
pub use table::{Align, Table};
pub use text::{
    bytes, count, duration, fit, fixed, parse_percent, percent, printable, terminal_width,
};
