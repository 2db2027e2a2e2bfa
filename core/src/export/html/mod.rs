//! One page that needs no network. Rust gathers its data; the scripts in `page/` draw it.

mod change;
mod code;
mod content;
mod graph;
mod merging;
mod recording;
mod slices;
mod source;
mod tracks;

use std::io::{self, Write};

#[doc(hidden)]
pub use change::ChangeRow;
#[doc(hidden)]
pub use content::{Card, Headline, Opening, Tone};
pub use content::{Cell, Page, Section};
pub use slices::TimeSlices;
pub use tracks::{Lane, Timeline};

const STYLE: &str = include_str!("page/style.css");
/// One script, in which each file may use those before it as it starts.
const SCRIPT: &str = concat!(
    include_str!("page/elements.js"),
    include_str!("page/canvas.js"),
    include_str!("page/words.js"),
    include_str!("page/state.js"),
    include_str!("page/tree.js"),
    include_str!("page/shaping.js"),
    include_str!("page/waits.js"),
    include_str!("page/picture.js"),
    include_str!("page/samples.js"),
    include_str!("page/boxes.js"),
    include_str!("page/view.js"),
    include_str!("page/flame.js"),
    include_str!("page/flame_panel.js"),
    include_str!("page/lanes.js"),
    include_str!("page/timeline.js"),
    include_str!("page/table.js"),
    include_str!("page/source.js"),
    include_str!("page/functions.js"),
    include_str!("page/details.js"),
    include_str!("page/header.js"),
    include_str!("page/main.js"),
);

impl Page {
    /// Writes the page. All text from a recording travels as JSON, and is never parsed as markup.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let _phase = tracing::info_span!("report.export").entered();
        let data = serde_json::to_string(self)?;
        // In a script, only these two can end the element or change how it ends.
        let data = data.replace("</", "<\\/").replace("<!", "\\u003c!");
        write!(out, include_str!("page/frame.html"), style = STYLE, data = data, script = SCRIPT)
    }
}

/// Writes a long column as the differences of its neighbours, which are shorter.
fn as_steps<S: serde::Serializer>(column: &[u64], to: S) -> Result<S::Ok, S::Error> {
    let pairs = column.iter().zip([&0].into_iter().chain(column));
    to.collect_seq(pairs.map(|(value, last)| i128::from(*value) - i128::from(*last)))
}
