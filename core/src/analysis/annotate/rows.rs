//! An annotation as lines of text, for any view to show.

use hashbrown::HashMap;
use serde::Serialize;

use super::columns::Columns;
use super::model::FEW_SAMPLES;
use super::{AnnotatedEvent, Annotation, Branching, Figures, Instruction, Line, Skid, arrows};
use crate::load::counted;
use crate::text::file_name;

/// What has a smaller part of its function is cold.
const COLD_SHARE: f64 = 0.005;
/// This many instructions stay on both sides of a warm one.
const CONTEXT: usize = 4;
/// A shorter stretch is not worth folding.
const SHORTEST_FOLD: usize = 3;

/// What to show.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowOptions {
    /// Cold stretches too.
    pub unfolded: bool,
    /// The chain of inlined calls above inlined code.
    pub inlined: bool,
}

/// What a row holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RowKind {
    /// Prose, which may be wrapped; or nothing.
    Note,
    /// The names of columns, or of a file.
    Heading,
    /// A line of source with its samples.
    Line,
    /// The source of the instructions below it.
    Source,
    /// The start of a basic block.
    Block,
    /// An instruction.
    Instruction,
    /// A cold stretch.
    Fold,
}

/// A line of text, for a font of fixed width.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// What it holds.
    pub kind: RowKind,
    /// It has names and source in it, which the view must escape.
    pub text: String,
    /// Its largest likely share of the function in any event, from 0 to 1.
    pub heat: f64,
}

impl Row {
    fn plain(kind: RowKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), heat: 0.0 }
    }
}

/// A row of the listing before its arrows are known.
struct Item {
    kind: RowKind,
    figures: Option<Figures>,
    text: String,
}

impl Annotation {
    /// All of it: what its events are worth, its lines, its instructions, and what the marks mean.
    /// Its warnings are left to the view.
    pub fn rows(&self, options: RowOptions) -> Vec<Row> {
        let columns = Columns::new(self);
        let mut rows =
            vec![Row::plain(RowKind::Heading, format!("{} in {}", self.symbol, self.dso))];
        rows.extend(self.events.iter().map(|event| Row::plain(RowKind::Note, describe(event))));
        for section in [self.line_rows(&columns, options), self.listing(&columns, options)] {
            rows.extend((!section.is_empty()).then(|| Row::plain(RowKind::Note, "")));
            rows.extend(section);
        }
        rows.push(Row::plain(RowKind::Note, ""));
        rows.extend(self.legend(&columns).map(|text| Row::plain(RowKind::Note, text)));
        rows
    }

    fn legend(&self, columns: &Columns) -> impl Iterator<Item = String> {
        let few = format!("(n) is fewer than {FEW_SAMPLES} samples, too few to mean anything.");
        let likely = "~likely is an estimate: each sample moved back to what ran just before it; \
                      ? marks a guess between paths.";
        let blocks = "Where skid spans many instructions, ~likely is given for blocks alone; the \
                      cause may lie in a block before.";
        let branches = "Runs and rates come from branch stacks; cycles are those since the previous \
                        taken branch.";
        let entries = [
            (columns.estimates(Skid::Instruction), likely),
            (columns.estimates(Skid::Block), blocks),
            (self.instructions.iter().any(|instruction| instruction.branching.is_some()), branches),
        ];
        entries.into_iter().filter(|entry| entry.0).map(|entry| entry.1.to_owned()).chain([few])
    }

    fn line_rows(&self, columns: &Columns, options: RowOptions) -> Vec<Row> {
        if self.lines.is_empty() {
            return Vec::new();
        }
        let mut rows = columns.headings("  line  source");
        for lines in self.lines.chunk_by(|a, b| a.file == b.file) {
            let name = lines[0].file.as_deref().unwrap_or("code without a line");
            let is_warm =
                |line: &Line| options.unfolded || columns.share(&line.figures) >= COLD_SHARE;
            let shown = widen(lines.iter().map(is_warm).collect(), 1);
            let margin =
                lines.iter().filter(|line| line.source.is_some()).map(|line| line.indent).min();
            rows.push(columns.row(RowKind::Heading, None, name));
            for (range, is_shown) in stretches(&shown) {
                if !is_shown {
                    let sum = Figures::sum(lines[range.clone()].iter().map(|line| &line.figures));
                    let text = format!("     ⋮  {} cold lines", range.len());
                    rows.push(columns.row(RowKind::Fold, Some(&sum), &text));
                    continue;
                }
                rows.extend(lines[range].iter().map(|line| {
                    let indent = " ".repeat(line.indent.saturating_sub(margin.unwrap_or(0)));
                    let number = line.line.map_or("?".into(), |number| number.to_string());
                    let text = format!("{number:>6}  {indent}{}", source_of(line));
                    columns.row(RowKind::Line, Some(&line.figures), &text)
                }));
            }
        }
        rows
    }

    /// Which instructions are not folded.
    fn shown(&self, columns: &Columns, options: RowOptions) -> Vec<bool> {
        let runs = |instruction: &Instruction| {
            instruction.branching.map_or(0, |branching| branching.runs.max(branching.taken)) as f64
        };
        let most_runs = self.instructions.iter().map(runs).fold(1.0, f64::max);
        let is_warm = |instruction: &Instruction| {
            options.unfolded
                || columns.share(&instruction.figures).max(runs(instruction) / most_runs)
                    >= COLD_SHARE
        };
        widen(self.instructions.iter().map(is_warm).collect(), CONTEXT)
    }

    fn listing(&self, columns: &Columns, options: RowOptions) -> Vec<Row> {
        let Some(last) = self.instructions.last() else { return Vec::new() };
        let width = format!("{:x}", last.address).len();
        let lines: HashMap<_, _> =
            self.lines.iter().map(|line| ((&line.file, line.line), line)).collect();
        let mut items = Vec::new();
        let mut row_of = HashMap::new();
        for (range, is_shown) in stretches(&self.shown(columns, options)) {
            let instructions = &self.instructions[range.clone()];
            if !is_shown {
                let figures = Some(Figures::sum(instructions.iter().map(|line| &line.figures)));
                let text = format!("⋮ {} cold instructions", range.len());
                items.push(Item { kind: RowKind::Fold, figures, text });
                continue;
            }
            let mut previous: Option<&Instruction> = None;
            for (index, instruction) in range.zip(instructions) {
                items.extend(self.block_item(index, previous.is_none()));
                let source = |text| Item { kind: RowKind::Source, figures: None, text };
                if previous.is_none_or(|before| {
                    (&before.file, before.line) != (&instruction.file, instruction.line)
                }) {
                    let line = lines
                        .get(&(&instruction.file, instruction.line))
                        .filter(|line| line.line.is_some());
                    let text = |line: &&Line| {
                        format!(
                            "{}  {}",
                            place(&instruction.file, instruction.line),
                            source_of(line)
                        )
                    };
                    items.extend(line.map(text).map(source));
                }
                if options.inlined
                    && previous.is_none_or(|before| before.inlined != instruction.inlined)
                {
                    items.extend(inlined_chain(instruction).map(source));
                }
                row_of.insert(instruction.address, items.len());
                let facts = instruction.branching.as_ref().map(branch_facts).unwrap_or_default();
                let text =
                    format!("  {:>width$x}  {}{facts}", instruction.address, instruction.text);
                items.push(Item {
                    kind: RowKind::Instruction,
                    figures: Some(instruction.figures.clone()),
                    text,
                });
                previous = Some(instruction);
            }
        }
        let jump = |instruction: &Instruction| {
            Some((*row_of.get(&instruction.address)?, *row_of.get(&instruction.jumps_to?)?))
        };
        let margins =
            arrows::draw(items.len(), self.instructions.iter().filter_map(jump).collect());
        let mut rows = columns.headings(if self.decoded { "instructions" } else { "addresses" });
        rows.extend(items.into_iter().zip(margins).map(|(item, margin)| {
            columns.row(item.kind, item.figures.as_ref(), &format!("{margin}{}", item.text))
        }));
        rows
    }

    /// The head of the block that begins at an instruction, or that goes on there after a fold.
    fn block_item(&self, index: usize, after_fold: bool) -> Option<Item> {
        let number = self.blocks.partition_point(|block| block.instructions.end <= index);
        let block = self
            .blocks
            .get(number)
            .filter(|block| after_fold || block.instructions.start == index)?;
        let runs = block
            .runs
            .map(|runs| format!(", seen to run {}", counted(runs, "time")))
            .unwrap_or_default();
        let text = format!("block {}{runs}", number + 1);
        Some(Item { kind: RowKind::Block, figures: Some(block.figures.clone()), text })
    }
}

fn describe(event: &AnnotatedEvent) -> String {
    let AnnotatedEvent { name, counts, explanation, moved_in, moved_out, .. } = event;
    let share = 100.0 * counts.period as f64 / event.profile_period.max(1) as f64;
    let verdict = if event.skid == Skid::None { "Exact" } else { "Skids" };
    let mut text = format!(
        "{name}: {}, {share:.1}% of all. {verdict}: {explanation}.",
        counted(counts.samples, "sample")
    );
    if (*moved_in, *moved_out) != (0, 0) {
        text += &format!(
            " Across calls and returns, the estimate moves {moved_in} in and {moved_out} out."
        );
    }
    text
}

fn source_of(line: &Line) -> String {
    line.source.as_deref().unwrap_or_default().replace('\t', " ")
}

fn place(file: &Option<String>, line: Option<u32>) -> String {
    let name = file.as_deref().map_or("?", file_name);
    line.map_or(name.into(), |line| format!("{name}:{line}"))
}

fn inlined_chain(instruction: &Instruction) -> impl Iterator<Item = String> {
    instruction.inlined.iter().enumerate().map(|(depth, frame)| {
        let link = if depth == 0 { "in" } else { "inlined into" };
        format!("  {link} {} at {}", frame.symbol, place(&frame.file, frame.line))
    })
}

fn branch_facts(branching: &Branching) -> String {
    let times =
        (branching.taken > 0).then(|| format!("taken {}", counted(branching.taken, "time")));
    let facts = [
        branching.taken_rate.map(|rate| format!("taken {:.1}%", 100.0 * rate)).or(times),
        branching.mispredicted_rate.map(|rate| format!("mispredicted {:.1}%", 100.0 * rate)),
        branching.cycles.map(|cycles| format!("{cycles:.1} cycles")),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    if facts.is_empty() { String::new() } else { format!("    # {}", facts.join(", ")) }
}

/// Sets the flags within `reach` of a set one, and those of gaps too short to fold.
fn widen(warm: Vec<bool>, reach: usize) -> Vec<bool> {
    let around =
        |index: usize| &warm[index.saturating_sub(reach)..warm.len().min(index + reach + 1)];
    let mut shown: Vec<_> = (0..warm.len()).map(|index| around(index).contains(&true)).collect();
    let gaps = shown.chunk_by_mut(|a, b| a == b).filter(|gap| gap.len() < SHORTEST_FOLD);
    gaps.for_each(|gap| gap.fill(true));
    shown
}

/// The runs of equal flags.
fn stretches(flags: &[bool]) -> impl Iterator<Item = (std::ops::Range<usize>, bool)> {
    flags.chunk_by(|a, b| a == b).scan(0, |start, run| {
        *start += run.len();
        Some((*start - run.len()..*start, run[0]))
    })
}
