//! The text of a location, which is kept for the next stack that holds it.

use std::fmt::Write;

use selfprof_core::export::folded::{function_name, module_path};
use selfprof_core::load::{Catalog, Frame, FunctionKind, Location, LocationId};
use selfprof_core::symbol::SourceFiles;

use super::fields::{Field, Fields};
use crate::output::printable;
use crate::source_text;

/// When the texts take this much, they are made anew; a large program has most of them only once.
const MAX_KEPT_BYTES: usize = 4 << 20;

pub struct FrameTexts<'a> {
    fields: Fields,
    inline: bool,
    sources: Option<&'a SourceFiles>,
    by_location: Vec<Option<Box<str>>>,
    kept_bytes: usize,
}

impl<'a> FrameTexts<'a> {
    pub fn new(fields: Fields, inline: bool, sources: Option<&'a SourceFiles>) -> Self {
        Self { fields, inline, sources, by_location: Vec::new(), kept_bytes: 0 }
    }

    /// The lines of a location in a stack.
    pub fn in_stack(&mut self, catalog: &Catalog, id: LocationId) -> &str {
        let index = id.0 as usize;
        if self.by_location.len() <= index {
            self.by_location.resize(index + 1, None);
        }
        if self.by_location[index].is_none() {
            let location = &catalog[id];
            let address = location.place.recorded_offset();
            let lines = location.visible_frames(self.inline).iter().map(|frame| {
                let (name, source) =
                    (self.name(catalog, location, frame), self.source(catalog, frame));
                format!("\t{address:16x}{name}{source}\n")
            });
            let text: String = lines.collect();
            self.kept_bytes += text.len();
            if self.kept_bytes > MAX_KEPT_BYTES {
                self.by_location.fill(None);
                self.kept_bytes = 0;
            }
            self.by_location[index] = Some(text.into());
        }
        self.by_location[index].as_deref().unwrap_or_default()
    }

    /// What follows the address of a sample that is shown without its stack.
    pub fn alone(&self, catalog: &Catalog, id: LocationId) -> String {
        let location = &catalog[id];
        let physical = &location.visible_frames(false)[0];
        self.name(catalog, location, physical) + &self.source(catalog, &location.frames[0])
    }

    fn name(&self, catalog: &Catalog, location: &Location, frame: &Frame) -> String {
        let mut text = String::new();
        if self.fields.has(Field::Symbol) {
            text = format!(
                " {}",
                symbol(catalog, location, frame, self.fields.has(Field::SymbolOffset))
            );
        }
        if self.fields.has(Field::Dso) {
            let place = match catalog[frame.function].kind {
                FunctionKind::Inlined => "inlined".into(),
                _ => module_path(&catalog[location.place.module].key.path.to_string_lossy()),
            };
            let _ = write!(text, " ({place})");
        }
        printable(&text).into_owned()
    }

    fn source(&self, catalog: &Catalog, frame: &Frame) -> String {
        if !self.fields.has(Field::SrcLine) && self.sources.is_none() {
            return String::new();
        }
        let line = source_text::short_line_of(frame);
        let mut text = format!("\n  {}", printable(line.as_deref().unwrap_or("??:0")));
        if let Some(source) =
            self.sources.and_then(|sources| source_text::of_frame(sources, catalog, frame))
        {
            let _ = write!(text, "\n      {}", printable(&source.to_string()));
        }
        text
    }
}

/// `name+0x1f`, or `[unknown]`.
pub fn symbol(catalog: &Catalog, location: &Location, frame: &Frame, with_offset: bool) -> String {
    let function = &catalog[frame.function];
    if matches!(function.kind, FunctionKind::Unnamed) {
        return "[unknown]".into();
    }
    match &catalog[location.physical_function()].kind {
        FunctionKind::Physical(symbol) if with_offset => {
            let address = location.address.map_or(location.place.offset.0, |address| address.0);
            let offset =
                address.wrapping_sub(symbol.start.0).wrapping_add(location.place.is_call.into());
            format!("{}+{offset:#x}", function_name(&function.name))
        }
        _ => function_name(&function.name),
    }
}
