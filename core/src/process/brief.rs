//! Command lines that are short enough to read.

use crate::text::file_name;

/// A command line of at most so many bytes is short enough as it is.
const SHORT: usize = 60;
const SOURCE_ENDINGS: [&str; 20] = [
    "c", "cc", "cpp", "cxx", "c++", "C", "cppm", "cu", "m", "mm", "S", "rs", "go", "zig", "f",
    "f90", "java", "py", "js", "ts",
];
/// What follows these is not what a compiler reads, whatever it ends with.
const NOT_BEFORE_INPUT: [&str; 6] =
    ["-o", "-dumpbase", "-dumpbase-ext", "-main-file-name", "-include", "-MT"];

/// A command line without its program's folder. Of a long one that compiles or links, only what
/// tells it from the others of a build is left: `cc1 … big.c`.
pub fn brief(cmdline: &str) -> String {
    let (program, arguments) = cmdline.split_at(cmdline.find(' ').unwrap_or(cmdline.len()));
    let program = if program.starts_with('[') { program } else { file_name(program) };
    let words: Vec<_> = arguments.split(' ').collect();
    let pairs = || words.array_windows().map(|[before, word]| (*before, *word));
    let with_value = |flag| {
        pairs()
            .find(|(before, _)| *before == flag)
            .map(|(_, value)| format!("{flag} {}", end_of(value)))
    };
    let is_source = |(before, word): &(&str, &str)| {
        !word.starts_with('-')
            && !NOT_BEFORE_INPUT.contains(before)
            && word.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending))
    };
    let sources = || {
        let sources: Vec<_> = pairs().filter(is_source).map(|(_, word)| end_of(word)).collect();
        (!sources.is_empty()).then(|| sources.join(" "))
    };
    let gist = || with_value("--crate-name").or_else(sources).or_else(|| with_value("-o"));
    match (program.len() + arguments.len() > SHORT).then(gist).flatten() {
        Some(gist) => format!("{program} … {gist}"),
        None => format!("{program}{arguments}"),
    }
}

/// A long path's file with the two folders above it.
fn end_of(path: &str) -> &str {
    let third_last_slash = path.rmatch_indices('/').nth(2).filter(|_| path.len() > SHORT / 2);
    third_last_slash.map_or(path, |(at, _)| &path[at + 1..])
}
