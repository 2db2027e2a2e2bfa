//! One page that needs no network. Rust gathers its data; the scripts in `page/` draw it.

mod content;
mod slices;

use std::io::{self, Write};

pub use content::{Cell, Lane, Page, Section, Timeline};
pub use slices::TimeSlices;

const STYLE: &str = include_str!("page/style.css");
const SCRIPTS: [&str; 7] = [
    include_str!("page/elements.js"),
    include_str!("page/model.js"),
    include_str!("page/table.js"),
    include_str!("page/flame.js"),
    include_str!("page/timeline.js"),
    include_str!("page/functions.js"),
    include_str!("page/main.js"),
];

impl Page {
    /// Writes the page. All text from a recording travels as JSON, and is never parsed as markup.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let _phase = tracing::info_span!("report.export").entered();
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        write!(
            out,
            include_str!("page/frame.html"),
            style = STYLE,
            data = data,
            script = SCRIPTS.concat()
        )
    }
}
