//! The page of one recording.

use std::path::{Path, PathBuf};

use selfprof_core::analysis::annotate::{Annotator, hottest};
use selfprof_core::analysis::threads::ThreadsBuilder;
use selfprof_core::capture::Subject;
use selfprof_core::event::WALL_CLOCK;
use selfprof_core::export::html::{Page, TimeSlices};
use selfprof_core::load::{Notice, Recording};
use selfprof_core::perfdata::Note;

use crate::input::{InputArgs, Loaded, Opened};
use crate::output::{counted, duration, what_is_amiss, what_was_sampled};
use crate::source_text;

/// A warning that touches fewer of the samples is only a note.
const SLIGHT_SHARE: f64 = 0.01;
const ANNOTATED_FUNCTIONS: usize = 30;
/// More stretches than this could not be told apart in lanes that fit a screen.
const INTERVALS: usize = 24_000;

pub fn build(opened: Opened, input: &InputArgs) -> anyhow::Result<(Page, Recording)> {
    let mut threads = ThreadsBuilder::keeping_intervals(opened.filters(), INTERVALS);
    let mut slices = TimeSlices::default();
    let Loaded { profile, binaries, sources } =
        opened.load_beside(&mut (&mut threads, &mut slices))?;
    let mut annotator = Annotator::new(&profile, &binaries, &sources);
    let functions = hottest(&profile).into_iter().take(ANNOTATED_FUNCTIONS);
    let annotations: Vec<_> =
        functions.map(|function| (function, annotator.annotate(function))).collect();

    let recording = &profile.recording;
    let threads = threads.finish(recording);
    let mut page = Page::of_recording(recording, slices, &threads, &annotations);
    page.title = title(recording);
    page.notes = profile.events.iter().map(|event| what_was_sampled(recording, event)).collect();
    let (mut warnings, mut notes) = (Vec::new(), Vec::new());
    for warning in std::mem::take(&mut page.warnings) {
        let notice = recording.notices().iter().find(|notice| notice.message() == warning);
        let is_slight = notice.and_then(Notice::share).is_some_and(|share| share < SLIGHT_SHARE);
        if is_slight { &mut notes } else { &mut warnings }.push(warning);
    }
    page.warnings = warnings;
    page.notes.extend(notes);
    let embedded = page.embed_source(&recording.catalog, &sources);
    source_text::tell_embedded(&embedded.iter().map(String::as_str).collect());
    let holds = format!("It holds source lines of {}", embedded.join(", "));
    page.notes.extend((!embedded.is_empty()).then_some(holds));

    let is_narrowed = input.reading.chooses_samples() || input.reading.shapes_stacks();
    if is_narrowed {
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let words = words.collect::<Vec<_>>().join(" ");
        page.notes.push(format!(
            "It holds only what `selfprof {words}` left; give `report` those flags too"
        ));
    }
    let elapsed = page.elapsed();
    let threads = threads.threads.len() as u64;
    let opening = page.opening();
    opening.facts = vec![format!("{} elapsed", duration(elapsed)), counted(threads, "thread")];
    opening.facts.extend(is_narrowed.then(|| "filtered on export".into()));
    opening.facts.extend(what_is_amiss(recording));
    opening.arguments = vec!["-i".into(), input.input.display().to_string()];
    let by_elapsed_time = recording.is_weighed_by_elapsed_time();
    opening.arguments.extend(by_elapsed_time.then(|| "--weight=elapsed".into()));
    opening.first_event = input.reading.asks_for_wall().then(|| WALL_CLOCK.into());
    opening.shows_all_frames = input.reading.folding().is_none();
    Ok((page, profile.recording))
}

/// What was recorded. perf's files tell only by their command line. A program's folder says little.
pub fn title(recording: &Recording) -> String {
    let subject: Option<Subject> = recording.notes.iter().find_map(Note::get);
    let line = &recording.metadata.command_line;
    let start = line.iter().position(|word| word == "--").map_or(0, |dashes| dashes + 1);
    let words = subject.as_ref().map_or(&line[start..], |subject| &subject.words);
    let Some((program, arguments)) = words.split_first() else { return "Profile".into() };
    let program = program.rsplit('/').next().into_iter();
    let quoted = |word: &str| match word.contains([' ', '$', '\\', '(', '*', '|', ';']) {
        true if !word.contains('\'') => format!("'{word}'"),
        _ => word.to_owned(),
    };
    program.chain(arguments.iter().map(String::as_str)).map(quoted).collect::<Vec<_>>().join(" ")
}

/// Where cargo unpacks the crates of crates.io. A page gives no secret away with their source.
pub fn public_source_folders() -> Vec<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".cargo"));
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(usual);
    let registries = home.and_then(|home| home.join("registry/src").read_dir().ok());
    let is_public = |folder: &Path| {
        folder
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"index.crates.io-"))
    };
    let folders = registries.into_iter().flatten().flatten().map(|entry| entry.path());
    folders.filter(|folder| is_public(folder)).collect()
}
