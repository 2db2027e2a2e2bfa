//! The source text and the instructions that a page holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Page;
use super::code::Code;
use super::graph::Graph;
use crate::analysis::annotate::{Annotation, Instruction};
use crate::load::Catalog;
use crate::symbol::{Source, SourceFiles, cut_to};

const MAX_SOURCE_BYTES: usize = 600_000;
const LINES_AROUND: u32 = 6;
const LONGEST_LINE: usize = 200;
const INSTRUCTIONS_AROUND: usize = 4;
/// A listing has the neighbourhoods of so many of its function's hottest instructions.
const HOT_INSTRUCTIONS: usize = 24;

/// The lines of a file that are near samples, or why it has none.
#[derive(Clone, Default, Serialize)]
pub(super) struct SourceText {
    problem: Option<&'static str>,
    lines: BTreeMap<u32, String>,
}

/// A function's hot instructions. A row without an address is a gap.
#[derive(Clone, Default, Serialize)]
pub(super) struct Listing {
    address: Vec<String>,
    text: Vec<String>,
    line: Vec<u32>,
    /// By event: each row's part of the function, in thousandths.
    shares: BTreeMap<String, Vec<u64>>,
}

impl Listing {
    pub fn of(Annotation { events, instructions, decoded, .. }: &Annotation) -> Option<Self> {
        let share = |instruction: &Instruction, event: usize| {
            let (part, whole) = (instruction.figures.0[event], events[event].counts);
            (1000.0 * part.likely_period as f64 / whole.likely_period.max(1) as f64).round() as u64
        };
        let heat = |index: &usize| {
            (0..events.len()).map(|event| share(&instructions[*index], event)).max()
        };
        let mut hot: Vec<_> =
            (0..instructions.len()).filter(|index| heat(index) > Some(0)).collect();
        hot.sort_by_key(|index| Reverse(heat(index)));
        let around = |index: usize| {
            index.saturating_sub(INSTRUCTIONS_AROUND)
                ..instructions.len().min(index + INSTRUCTIONS_AROUND + 1)
        };
        let shown: BTreeSet<_> = hot.into_iter().take(HOT_INSTRUCTIONS).flat_map(around).collect();
        let mut rows = Vec::new();
        for &index in &shown {
            rows.extend((index > 0 && !shown.contains(&(index - 1))).then_some(None));
            rows.push(Some(&instructions[index]));
        }
        let texts = |text: fn(&Instruction) -> String| {
            rows.iter().map(|row| row.map(text).unwrap_or_default()).collect()
        };
        let sampled = events.iter().enumerate().filter(|(_, event)| event.counts.likely_period > 0);
        let shares = sampled.map(|(index, event)| {
            let column = rows.iter().map(|row| row.map_or(0, |row| share(row, index)));
            (event.name.clone(), column.collect())
        });
        (*decoded && !rows.is_empty()).then(|| Self {
            address: texts(|row| format!("{:x}", row.address)),
            text: texts(|row| cut_to(&row.text, 80).into()),
            line: rows.iter().map(|row| row.and_then(|row| row.line).unwrap_or(0)).collect(),
            shares: shares.collect(),
        })
    }
}

impl Page {
    /// Embeds the text around the heaviest lines of a recording's page, and returns the files.
    #[doc(hidden)]
    pub fn embed_source(&mut self, catalog: &Catalog, sources: &SourceFiles) -> Vec<String> {
        let Some(code) = self.codes.first_mut() else { return Vec::new() };
        let mut bytes = 0;
        for (file, line) in heaviest_lines(code, &self.graphs) {
            if bytes > MAX_SOURCE_BYTES {
                break;
            }
            let Some(module) = code.modules.get(&file) else { continue };
            let embedded = code.sources.entry(file).or_default();
            let text = match sources.file(&catalog[*module].key, &code.files[file as usize]) {
                Source::Found(text) => text,
                Source::Changed(_) => {
                    embedded.problem = Some("the file has changed since the build");
                    continue;
                }
                Source::Missing(_) => {
                    embedded.problem = Some("export with --source-dir and the file's folder");
                    continue;
                }
            };
            for near in line.saturating_sub(LINES_AROUND)..=line.saturating_add(LINES_AROUND) {
                let Some(words) = text.line(near) else { continue };
                embedded.lines.entry(near).or_insert_with(|| {
                    bytes += words.len().min(LONGEST_LINE) + 12;
                    cut_to(words, LONGEST_LINE).into()
                });
            }
        }
        let with_text = code.sources.iter().filter(|(_, text)| !text.lines.is_empty());
        with_text.map(|(file, _)| code.files[*file as usize].clone()).collect()
    }
}

/// Each file and line that a stack has, by its share of the samples with those of its callees.
fn heaviest_lines(code: &Code, graphs: &[Graph]) -> Vec<(u32, u32)> {
    let mut by_stack = vec![0.0; code.stacks.site.len()];
    for Graph { samples, .. } in graphs {
        let whole = samples.period.iter().map(|period| *period as f64).sum::<f64>().max(1.0);
        for (stack, period) in samples.stack.iter().zip(&samples.period) {
            by_stack[*stack as usize] += *period as f64 / whole;
        }
    }
    let mut by_site = vec![0.0; code.site_length.len()];
    for stack in (1..by_stack.len()).rev() {
        by_site[code.stacks.site[stack] as usize] += by_stack[stack];
        by_stack[stack - code.stacks.back[stack] as usize] += by_stack[stack];
    }
    let sites = by_site.into_iter().zip(&code.site_length);
    let by_frame = sites.flat_map(|(share, length)| std::iter::repeat_n(share, *length as usize));
    let places = code.frames.file.iter().copied().zip(code.frames.line.iter().copied());
    let mut lines: Vec<(_, f64)> =
        places.zip(by_frame).filter(|((_, line), _)| *line > 0).collect();
    lines.sort_by(|left, right| right.1.total_cmp(&left.1));
    lines.into_iter().map(|(place, _)| place).collect()
}
