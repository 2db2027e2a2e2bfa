//! Credits instructions to lines of source.

use std::collections::BTreeMap;

use super::{Figures, InlinedFrame, Instruction, Line, SourceState};
use crate::binary::ModuleKey;
use crate::load::counted;
use crate::symbol::{Source, SourceFiles, SourceFrame, is_library_source};

const FILES_EXPLAINED: usize = 2;
const TAB_COLUMNS: usize = 4;

/// Gives an instruction the user's own line among `frames`, and the whole chain.
pub(super) fn credit(instruction: &mut Instruction, frames: &[SourceFrame]) {
    let located = || frames.iter().filter(|frame| frame.file.is_some() && frame.line.is_some());
    let is_own = |frame: &&SourceFrame| !frame.file.as_deref().is_some_and(is_library_source);
    // In a library's function, that library stands in for the user's code.
    let host = located().next_back().and_then(package);
    let of_host = || located().find(|frame| package(frame) == host);
    if let Some(frame) = located().find(is_own).or_else(of_host) {
        (instruction.file, instruction.line) =
            (frame.file.as_deref().map(String::from), frame.line);
    }
    if frames.len() > 1 {
        let plain = |frame: &SourceFrame| InlinedFrame {
            symbol: frame.name.to_string(),
            file: frame.file.as_deref().map(String::from),
            line: frame.line,
        };
        instruction.inlined = frames.iter().map(plain).collect();
    }
}

/// The folder that holds a frame's `src`, or else its file.
fn package(frame: &SourceFrame) -> Option<&str> {
    let file = frame.file.as_deref()?;
    Some(file.rsplit_once("/src/").or_else(|| file.rsplit_once('/'))?.0)
}

/// The lines of `instructions`; says in `warnings` which files are missing or have changed.
pub(super) fn sum(
    instructions: &[Instruction],
    sources: &SourceFiles,
    module: &ModuleKey,
    warnings: &mut Vec<String>,
) -> Vec<Line> {
    let Some(own_file) = instructions.iter().find_map(|instruction| instruction.file.as_ref())
    else {
        return Vec::new();
    };
    let mut sums = BTreeMap::<_, Figures>::new();
    for Instruction { file, line, figures, .. } in instructions {
        let order = (file.is_none(), file.as_ref() != Some(own_file));
        sums.entry((order, file, *line)).or_default().add(figures);
    }
    sums.retain(|(_, file, _), sum| {
        file.is_some() || sum.0.iter().any(|counts| *counts != Default::default())
    });
    let mut problems = Vec::new();
    let lines = sums.into_iter().map(|((_, file, line), figures)| {
        let source = file.as_ref().zip(line).map(|(file, line)| sources.line(module, file, line));
        let (text, source_state, problem) = match &source {
            None => (None, None, None),
            Some(Source::Found(text)) => (Some(&**text), Some(SourceState::Found), None),
            Some(Source::Missing(why)) => (None, Some(SourceState::Missing), Some(why.to_string())),
            Some(Source::Changed(_)) => {
                let file = file.as_deref().unwrap_or_default();
                let why = format!(
                    "{file} has changed since the build; name a folder that has the build's \
                     version with --source-dir"
                );
                (None, Some(SourceState::Changed), Some(why))
            }
        };
        problems.extend(problem);
        let margin =
            text.unwrap_or_default().chars().take_while(|character| character.is_whitespace());
        let indent = margin.map(|character| if character == '\t' { TAB_COLUMNS } else { 1 }).sum();
        let source = text.map(|text| text.trim().to_owned());
        Line { file: file.clone(), line, source, source_state, indent, figures }
    });
    let lines = lines.collect();
    problems.dedup();
    // Code inlined from libraries would bury the function's own file, which comes first.
    let others = problems.split_off(problems.len().min(FILES_EXPLAINED)).len();
    warnings.extend(problems.iter().map(|why| format!("no source text: {why}")));
    warnings.extend(
        (others > 0).then(|| format!("no source text for {}", counted(others as u64, "more file"))),
    );
    lines
}
