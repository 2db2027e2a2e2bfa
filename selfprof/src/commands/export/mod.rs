//! `selfprof export`: a profile for other tools.

mod page;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ValueEnum;
use selfprof_core::analysis::threads::ThreadsBuilder;
use selfprof_core::event::EventKind;
use selfprof_core::export::firefox::FirefoxBuilder;
use selfprof_core::export::folded::{self, FoldedOptions};
use selfprof_core::export::trace::TraceWriter;
use selfprof_core::export::{Flames, pprof, svg};
use selfprof_core::load::Callers;
use selfprof_core::profile::{EventProfile, Profile};
use selfprof_core::symbol::Detail;

pub use self::page::public_source_folders;
use crate::input::{InputArgs, Needs, Opened};
use crate::output::{self, Output, WrongUsage};
use crate::weight::Weight;

/// Shorter stretches of a thread's states are merged once a trace has this many.
const TRACE_INTERVALS: usize = 2_000_000;

/// Convert a recording for a browser or another viewer
#[derive(clap::Args)]
#[command(mut_arg("weight", crate::weight::with_samples))]
#[command(after_help = "Examples:
  selfprof export -o profile.html         one page with everything; needs no network
  selfprof export -o flames.svg
  selfprof export -o profile.pb.gz        for `go tool pprof`, Pyroscope and Parca
  selfprof export --format firefox -o profile.json
  selfprof export --format folded | inferno-flamegraph > flames.svg")]
pub struct Args {
    /// The format [default: by the ending of -o, else folded]
    #[arg(long, value_enum)]
    format: Option<ExportFormat>,
    /// Where to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Leave out inlined functions and lines
    #[arg(long)]
    no_inline: bool,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ExportFormat {
    /// One page with a flame graph, functions, threads and source (.html)
    Html,
    /// A flame graph (.svg)
    Svg,
    /// A line for each stack (.folded, .txt)
    Folded,
    /// pprof's gzipped protocol buffer (.pb.gz, .pprof)
    Pprof,
    /// For profiler.firefox.com (.firefox.json)
    Firefox,
    /// A timeline for ui.perfetto.dev (.trace.json, .trace)
    Trace,
}

const ENDINGS: [(&str, ExportFormat); 9] = [
    (".html", ExportFormat::Html),
    (".svg", ExportFormat::Svg),
    (".folded", ExportFormat::Folded),
    (".txt", ExportFormat::Folded),
    (".pb.gz", ExportFormat::Pprof),
    (".pprof", ExportFormat::Pprof),
    ("firefox.json", ExportFormat::Firefox),
    ("trace.json", ExportFormat::Trace),
    (".trace", ExportFormat::Trace),
];

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let format = args.format.map_or_else(|| guess_format(&args.output), Ok)?;
    let mut out = Output::create(&args.output)?;
    if format == ExportFormat::Pprof && out.is_terminal() {
        Err(WrongUsage("pprof's format is binary; name a file with -o".into()))?;
    }
    // Source files tell whose code a function is, and so its colour.
    let detail = if args.no_inline && format != ExportFormat::Svg {
        Detail::Functions
    } else {
        Detail::Lines
    };
    let embeds_source = format == ExportFormat::Html;
    let callers = match format {
        ExportFormat::Firefox => Callers::Fleeting,
        ExportFormat::Trace => Callers::Skipped,
        _ => Callers::Kept,
    };
    let refuses_lines = args.no_inline;
    // The page charges waits itself, as its reader chooses.
    let wall_clock = format == ExportFormat::Html;
    let charges_waits = format == ExportFormat::Svg;
    let needs = Needs {
        detail,
        refuses_lines,
        callers,
        embeds_source,
        wall_clock,
        charges_waits,
        ..Needs::default()
    };
    let opened = args.input.open(needs)?;
    args.write(format, opened, &mut out)?.iter().for_each(output::warn);
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}

/// Writes the page of a recording.
pub fn write_page(input: &InputArgs, path: &Path) -> anyhow::Result<()> {
    let mut out = Output::create(path)?;
    let needs =
        Needs { detail: Detail::Lines, embeds_source: true, wall_clock: true, ..Needs::default() };
    page::build(input.open(needs)?, input)?.0.write(&mut out)?;
    Ok(out.finish()?)
}

fn guess_format(path: &Path) -> Result<ExportFormat, WrongUsage> {
    let name = path.to_string_lossy().to_lowercase();
    if name == "-" {
        return Ok(ExportFormat::Folded);
    }
    let by_ending = ENDINGS.into_iter().find(|(ending, _)| name.ends_with(ending));
    by_ending.map(|(_, format)| format).ok_or_else(|| {
        let endings = ENDINGS.map(|(ending, _)| ending).join(", ");
        WrongUsage(format!(
            "the name {} does not tell a format; give --format, or end it with one of {endings}",
            path.display()
        ))
    })
}

impl Args {
    /// Returns the warnings.
    fn write(
        &self,
        format: ExportFormat,
        opened: Opened,
        out: &mut Output,
    ) -> anyhow::Result<Vec<String>> {
        let recording = match format {
            ExportFormat::Folded => {
                let profile = opened.load()?.profile;
                let weight = self.input.reading.weight();
                let is_of_heap = (profile.events.first())
                    .is_some_and(|event| event.description().bytes_per_sample().is_some());
                let options = FoldedOptions {
                    inline: true,
                    by_period: weight.map_or(is_of_heap, |weight| weight != Weight::Samples),
                };
                if let Some(event) = only_event(&profile) {
                    folded::write(&profile.recording.catalog, event, options, out)?;
                    if !options.by_period && counts_mislead(event) {
                        output::warn(format_args!(
                            "the samples of {} differ much in their periods, so their numbers \
                             distort the shares; export with `--weight period`",
                            event.name
                        ));
                    }
                }
                profile.recording
            }
            ExportFormat::Html => {
                let (page, recording) = page::build(opened, &self.input)?;
                page.write(out)?;
                recording
            }
            ExportFormat::Svg => {
                let mut profile = opened.load()?.profile;
                let shape = self.input.reading.folding().unwrap_or_default();
                profile.reshape(&if self.no_inline { shape.hide_inlined() } else { shape });
                let recording = &profile.recording;
                let nothing = EventProfile::default();
                let event = only_event(&profile).unwrap_or(&nothing);
                let sampled = output::what_was_sampled(recording, event);
                let amiss = output::what_is_amiss(recording).map(|words| format!("; {words}"));
                let heading = page::title(recording).replace('\n', " ");
                let title = format!("{heading}\n{sampled}{}", amiss.unwrap_or_default());
                svg::write(&Flames::of(&recording.catalog, event), &title, out)?;
                profile.recording
            }
            ExportFormat::Pprof => {
                let profile = opened.load()?.profile;
                pprof::write(&profile, out)?;
                profile.recording
            }
            ExportFormat::Firefox => {
                let mut builder = FirefoxBuilder::default();
                let recording = opened.stream(&mut builder)?;
                builder.write(out)?;
                recording
            }
            ExportFormat::Trace => {
                let mut threads =
                    ThreadsBuilder::keeping_intervals(opened.filters(), TRACE_INTERVALS);
                let mut writer = TraceWriter::new(out);
                let recording = opened.stream(&mut (&mut threads, &mut writer))?;
                writer.finish(&recording, &threads.finish(&recording))?;
                recording
            }
        };
        Ok(recording.warnings)
    }
}

/// Whether a twentieth of the samples would have to move for their numbers to match their periods.
/// A counter starts each thread with tiny periods, and varies them to keep its rate.
fn counts_mislead(event: &EventProfile) -> bool {
    let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
    let excess = event.entries.iter().map(|entry| {
        let by_count = share(entry.weight.samples, event.total.samples);
        (by_count - share(entry.weight.period, event.total.period)).max(0.0)
    });
    matches!(event.description().kind(), EventKind::Cycles | EventKind::Counter)
        && event.total.period > 0
        && excess.sum::<f64>() > 0.05
}

/// The first event, for a format that has room for one.
fn only_event(profile: &Profile) -> Option<&EventProfile> {
    let (first, others) = profile.events.split_first()?;
    if !others.is_empty() {
        output::warn(format!("only {} is exported; choose another with --event", first.name));
    }
    Some(first)
}
