//! Results go to standard output, and messages to standard error.

mod messages;
mod stream;
mod table;
mod text;

pub use messages::{WrongUsage, is_closed_pipe, print_error, tell, warn};
pub use stream::{Format, Output, print_json};
pub use table::{Align, Cell, Table};
pub use text::{bytes, count, duration, fit, percent, printable, terminal_width};
