//! Results go to standard output, and messages to standard error.

mod document;
pub mod heap;
mod markdown;
mod messages;
mod pager;
mod progress;
mod quality;
mod records;
mod stream;
mod summary;
mod table;
mod text;
mod tree;
mod warnings;

pub use document::{print_json, print_json_with, write_json};
pub use markdown::in_markdown;
pub use messages::{WrongUsage, be_quiet, is_closed_pipe, print_error, tell, unless_reader_left};
pub use progress::{while_waiting, without_spinner};
pub use quality::quality;
pub use records::{cell, object};
pub use stream::{Format, Output};
pub use summary::{amount, what_is_amiss, what_was_sampled};
pub use table::{Align, Table};
pub use text::{
    bytes, count, counted, duration, fit, fit_end, fixed, parse_percent, percent, printable,
    terminal_width, with_short_names,
};
pub use tree::{guides, node_label};
pub use warnings::{be_verbose, forget_kinds, learn_kinds, notify, say_warnings, warn};
