//! The page of one recording.

use std::collections::BTreeSet;

use selfprof_core::analysis::annotate::{Annotator, hottest};
use selfprof_core::analysis::threads::ThreadsBuilder;
use selfprof_core::export::html::{Page, Section, TimeSlices};
use selfprof_core::load::Recording;

use crate::input::{Loaded, Opened};
use crate::output::{what_is_amiss, what_was_sampled};
use crate::source_text;

const ANNOTATED_FUNCTIONS: usize = 30;
/// More stretches than this could not be told apart in lanes that fit a screen.
const INTERVALS: usize = 50_000;

pub fn build(opened: Opened) -> anyhow::Result<(Page, Recording)> {
    let mut threads = ThreadsBuilder::keeping_intervals(opened.filters(), INTERVALS);
    let mut slices = TimeSlices::default();
    let Loaded { profile, binaries, sources } =
        opened.load_beside(&mut (&mut threads, &mut slices))?;
    let mut annotator = Annotator::new(&profile, &binaries, &sources);
    let functions = hottest(&profile).into_iter().take(ANNOTATED_FUNCTIONS);
    let annotations: Vec<_> =
        functions.map(|function| (function, annotator.annotate(function))).collect();

    let recording = &profile.recording;
    let mut page = Page::of_recording(recording, slices, &threads.finish(recording), &annotations);
    page.title = title(recording);
    page.notes = profile
        .events
        .iter()
        .map(|event| what_was_sampled(recording, event))
        .chain(what_is_amiss(recording))
        .collect();
    let lines = annotations.iter().flat_map(|(_, annotation)| &annotation.lines);
    let embedded: BTreeSet<_> = lines
        .filter(|line| line.source.is_some())
        .filter_map(|line| line.file.as_deref())
        .collect();
    source_text::tell_embedded(&embedded);
    let mut lines: Vec<_> = embedded.into_iter().map(String::from).collect();
    lines.push(
        "Source is taken only from the working folder, and from those that --source-dir names."
            .into(),
    );
    page.sections.push(Section { title: "Embedded source".into(), lines, ..Section::default() });
    Ok((page, profile.recording))
}

/// The recorded command, or else the recorder's whole command line.
pub fn title(recording: &Recording) -> String {
    let words = &recording.metadata.command_line;
    let start = words.iter().position(|word| word == "--").map_or(0, |dashes| dashes + 1);
    words[start..].join(" ")
}
