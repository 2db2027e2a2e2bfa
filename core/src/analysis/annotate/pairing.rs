//! Pairs the lines of a function in two builds.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::{Annotation, Line};
use crate::analysis::diff::LineMap;

/// An old and a new line.
pub(super) type Pair<'a> = [Option<&'a Line>; 2];

/// Pairs lines by their files' text or, where a build's text is lost, by their instructions.
pub(super) fn pair<'a>(
    [old, new]: &'a [Annotation; 2],
    by_text: impl Fn([&str; 2]) -> Option<LineMap>,
    warnings: &mut Vec<String>,
) -> Vec<Pair<'a>> {
    let files = |annotation: &'a Annotation| {
        annotation.lines.chunk_by(|a, b| a.file == b.file).collect::<Vec<_>>()
    };
    let mut old_files = files(old);
    let codes = [old, new].map(code_of_lines);
    let mut pairs = Vec::new();
    for new_lines in files(new) {
        let likeness = |lines: &[Line]| common_end(&lines[0].file, &new_lines[0].file);
        let best = (0..old_files.len()).rev().max_by_key(|index| likeness(old_files[*index]));
        let best = best.filter(|index| likeness(old_files[*index]) > 0);
        let old_lines = best.map_or(&[][..], |index| old_files.remove(index));
        let names = old_lines
            .first()
            .and_then(|first| first.file.as_deref())
            .zip(new_lines[0].file.as_deref());
        let partners: Vec<Option<usize>> = match names.and_then(|names| by_text(names.into())) {
            Some(map) => {
                let index = |line| {
                    new_lines.binary_search_by_key(&Some(line), |candidate| candidate.line).ok()
                };
                old_lines.iter().map(|line| index(map.new_line(line.line?)?)).collect()
            }
            None => {
                warnings.extend(names.map(|(_, file)| {
                    format!("the lines of {file} are paired by their instructions, as a build's text is lacking")
                }));
                let code = |side: usize, lines: &'a [Line]| -> Vec<&str> {
                    lines
                        .iter()
                        .map(|line| {
                            codes[side].get(&(&line.file, line.line)).map_or("", String::as_str)
                        })
                        .collect()
                };
                let map = LineMap::between(&code(0, old_lines), &code(1, new_lines));
                (1..=old_lines.len() as u32)
                    .map(|number| Some(map.new_line(number)? as usize - 1))
                    .collect()
            }
        };
        pairs.extend(merge(old_lines, new_lines, &partners));
    }
    pairs.extend(old_files.into_iter().flatten().map(|line| [Some(line), None]));
    pairs
}

/// How many parts two paths end with alike. Code without a line is alike too.
fn common_end(a: &Option<String>, b: &Option<String>) -> usize {
    let [a, b] = [a, b].map(|path| path.as_deref().unwrap_or_default().rsplit('/'));
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// Each line's mnemonics, since registers and addresses change with every build.
fn code_of_lines(annotation: &Annotation) -> HashMap<(&Option<String>, Option<u32>), String> {
    let mut codes = HashMap::<_, String>::new();
    for instruction in
        annotation.instructions.iter().filter(|instruction| !instruction.text.contains("nop"))
    {
        let mnemonic = instruction.text.split(' ').next().unwrap_or_default();
        codes.entry((&instruction.file, instruction.line)).or_default().extend([mnemonic, " "]);
    }
    codes
}

/// `partners` has the index in `new` for each of `old`.
fn merge<'a>(old: &'a [Line], new: &'a [Line], partners: &[Option<usize>]) -> Vec<Pair<'a>> {
    let mut after = None;
    let mut pairs: Vec<_> = (old.iter().zip(partners))
        .map(|(line, partner)| {
            after = partner.or(after);
            ((after, partner.is_none()), [Some(line), partner.map(|index| &new[index])])
        })
        .collect();
    let paired: BTreeSet<_> = partners.iter().flatten().collect();
    let added = new.iter().enumerate().filter(|(index, _)| !paired.contains(index));
    pairs.extend(added.map(|(index, line)| ((Some(index), false), [None, Some(line)])));
    pairs.sort_by_key(|(order, _)| *order);
    pairs.into_iter().map(|(_, pair)| pair).collect()
}
