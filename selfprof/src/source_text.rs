//! The source text that stands below a `file:line`, in every view.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use selfprof_core::analysis::flat::short_line;
use selfprof_core::load::{Catalog, Frame};
use selfprof_core::symbol::{Source, SourceFiles};
use serde_json::{Map, Value, json};

use crate::output;

/// A line of source, or the reason why it cannot be vouched for.
pub struct Line(pub Source<Arc<str>>);

/// `None` for a frame without a line.
pub fn of_frame(sources: &SourceFiles, catalog: &Catalog, frame: &Frame) -> Option<Line> {
    let module = &catalog.module_of(frame.function).key;
    let frame = Some(frame).filter(|frame| frame.folded_frames().is_none())?;
    Some(Line(sources.line(module, frame.file.as_ref()?, frame.line?)))
}

/// A frame's `file:line`, if it has one.
pub fn short_line_of(frame: &Frame) -> Option<String> {
    Some(short_line(frame.file.as_ref()?, frame.line?))
}

/// Tells the user whose text a page gives away, if any, and returns those words.
pub fn tell_embedded(files: &BTreeSet<&str>) -> Option<String> {
    const FILES_NAMED: usize = 3;
    let names = files.iter().take(FILES_NAMED).map(|file| file.rsplit('/').next().unwrap_or(file));
    let mut names = names.collect::<Vec<_>>().join(", ");
    if files.len() > FILES_NAMED {
        let rest = output::counted((files.len() - FILES_NAMED) as u64, "other file");
        names += &format!(" and {rest}");
    }
    let words = (!files.is_empty()).then(|| format!("the page holds lines of {names}"));
    words.inspect(|words| output::tell(words))
}

/// The JSON fields of a line. `source` holds only text that is known to be the build's.
pub fn fields(file: Option<&str>, line: Option<u32>, source: Option<Line>) -> Map<String, Value> {
    let (text, state) = match source.as_ref().map(|source| &source.0) {
        Some(Source::Found(text)) => (Some(text.trim()), Some("found")),
        Some(Source::Changed(_)) => (None, Some("changed")),
        Some(Source::Missing(_)) => (None, Some("missing")),
        None => (None, None),
    };
    output::object(json!({"file": file, "line": line, "source": text, "source_state": state}))
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tidy = |text: &str| text.trim().replace('\t', " ");
        match &self.0 {
            Source::Found(text) => f.write_str(&tidy(text)),
            Source::Changed(text) => write!(f, "[source changed since the build] {}", tidy(text)),
            // The line above names the file, whose whole path would push the remedy off the screen.
            Source::Missing(why) => {
                let cause = why.split_once(": ").map_or(&**why, |(_, cause)| cause);
                write!(f, "[source missing: {cause}]")
            }
        }
    }
}
