//! Folded stacks: a line for each stack, with its frames from the outermost on, and its weight.

use std::borrow::Cow;
use std::io::{self, Write};

use rayon::prelude::*;

use crate::analysis::by_location::ByLocation;
use crate::load::{Catalog, FunctionId, FunctionKind};
use crate::process::{ModuleId, Thread};
use crate::profile::{EventProfile, Weight};
use crate::symbol::own_name;
use crate::text::file_name;

/// How to fold.
#[derive(Clone, Copy, Debug, Default)]
pub struct FoldedOptions {
    /// Whether inlined functions are frames too.
    pub inline: bool,
    /// Whether lines end with the sum of periods rather than the number of samples.
    pub by_period: bool,
}

/// Writes the stacks of `event`, in the order of their names.
pub fn write(
    catalog: &Catalog,
    event: &EventProfile,
    options: FoldedOptions,
    out: &mut impl Write,
) -> io::Result<()> {
    let _phase = tracing::info_span!("report.export", records = event.entries.len()).entered();
    let functions =
        (0..catalog.functions.len() as u32).map(|id| frame_name(catalog, FunctionId(id)));
    let commands = catalog.threads.iter().map(|thread| command_name(thread).replace(' ', "_"));
    let names: Vec<String> = functions.chain(commands).map(|name| name.replace(';', ":")).collect();
    let mut sorted: Vec<&str> = names.iter().map(String::as_str).collect();
    sorted.sort_unstable();
    sorted.dedup();
    let ranks: Vec<u32> =
        names.iter().map(|name| sorted.partition_point(|other| *other < &**name) as u32).collect();

    let mut ranks_at = ByLocation::default();
    for location in &catalog.locations {
        let frames = location.visible_frames(options.inline).iter();
        ranks_at.push(frames.map(|frame| ranks[frame.function.0 as usize].to_be_bytes()));
    }

    // A line is its names' ranks, in a byte order in which lines can be compared as bytes.
    let mut all_ranks = Vec::<[u8; 4]>::new();
    let mut ends = vec![0];
    for entry in &event.entries {
        let start = all_ranks.len();
        catalog.walk(entry.stack).for_each(|location| {
            ranks_at[location].iter().for_each(|rank| all_ranks.push(*rank));
        });
        all_ranks.push(ranks[catalog.functions.len() + entry.thread.0 as usize].to_be_bytes());
        all_ranks[start..].reverse();
        ends.push(all_ranks.len());
    }
    let of_entries = ends.array_windows().zip(&event.entries);
    let mut lines: Vec<_> =
        of_entries.map(|([start, end], entry)| (&all_ranks[*start..*end], entry.weight)).collect();
    lines.par_sort_unstable_by(|a, b| a.0.as_flattened().cmp(b.0.as_flattened()));

    // A line mostly starts like the one before, whose text is kept with the end of each name.
    let mut text = Vec::new();
    let mut name_ends = vec![0];
    let mut before = &[][..];
    for alike in lines.chunk_by(|a, b| a.0 == b.0) {
        let line = alike[0].0;
        let shared = line.iter().zip(before).take_while(|(new, old)| new == old).count();
        name_ends.truncate(shared + 1);
        text.truncate(name_ends[shared]);
        for rank in &line[shared..] {
            text.push(b';');
            text.extend_from_slice(sorted[u32::from_be_bytes(*rank) as usize].as_bytes());
            name_ends.push(text.len());
        }
        let weight: Weight = alike.iter().map(|(_, weight)| *weight).sum();
        writeln!(text, " {}", if options.by_period { weight.period } else { weight.samples })?;
        out.write_all(&text[1..])?;
        before = line;
    }
    Ok(())
}

/// A thread's name as tools that read stacks line by line can take it.
pub fn command_name(thread: &Thread) -> String {
    match one_line(thread.name().trim()) {
        name if name.is_empty() => format!(":{}", thread.tid),
        // Such a line would be a comment.
        name if name.starts_with('#') => format!("\\{name}"),
        name => name.into_owned(),
    }
}

/// A function's name as those tools can take it: they drop a frame that starts with a
/// parenthesis, and split one at an arrow.
pub fn function_name(name: &str) -> String {
    let name = one_line(name).replace("(anonymous namespace)", "{anonymous}").replace("->", "→");
    if name.starts_with('(') { format!("_{name}") } else { name }
}

/// Unnamed addresses go by their module, so that they do not shatter a flame graph.
fn frame_name(catalog: &Catalog, id: FunctionId) -> String {
    match catalog[id].kind {
        FunctionKind::Unnamed if catalog[id].module == ModuleId::UNKNOWN => "[unknown]".into(),
        FunctionKind::Unnamed => {
            let path = catalog.module_of(id).key.path.to_string_lossy();
            format!("[{}]", module_path(file_name(&path)))
        }
        _ => {
            let name = function_name(&catalog[id].name);
            let (own, sharers) = name.split_at(own_name(&name).len());
            [without_parameters(own), sharers].concat()
        }
    }
}

/// A module's path as those tools can take it: they look for it after a line's last space.
pub fn module_path(path: &str) -> String {
    one_line(path.strip_suffix(" (deleted)").unwrap_or(path)).replace(' ', "\\x20")
}

fn one_line(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// By convention, overloads share a frame. Go's `pkg.(*Type).Method` has no parameters.
fn without_parameters(name: &str) -> &str {
    let mut nesting = 0_i64;
    let opens_parameters = |&(at, letter): &(usize, char)| {
        let opens = letter == '(' && nesting == 0 && !name[..at].ends_with('.');
        nesting += i64::from("<{[(".contains(letter)) - i64::from(">}])".contains(letter));
        opens
    };
    name.char_indices().find(opens_parameters).map_or(name, |(at, _)| &name[..at])
}
