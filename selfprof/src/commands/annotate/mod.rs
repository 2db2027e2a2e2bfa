//! `selfprof annotate`: one function's source and instructions with their samples.

mod csv;
mod diff;
mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use selfprof_core::analysis::annotate::{
    Annotation, Annotator, ChoiceError, RowOptions, Syntax, choose, compare_lines,
};
use selfprof_core::analysis::diff::Run;
use selfprof_core::symbol::Detail;

use crate::input::{InputArgs, Loaded, Needs, describe};
use crate::output::{self, Format};

/// Show a function's source and instructions with their samples
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof annotate                    the hottest function of ./perf.data
  selfprof annotate parse --inline     with the chain of inlined calls
  selfprof annotate --diff old.data new.data parse")]
pub struct Args {
    /// The function [default: the hottest]
    #[arg(value_name = "FUNC")]
    function: Option<String>,
    /// Compare the function's lines in two recordings
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"], action = clap::ArgAction::Set)]
    #[arg(conflicts_with_all = ["input", "inline"])]
    diff: Vec<PathBuf>,
    /// Show the chain of inlined calls above inlined code
    #[arg(long)]
    inline: bool,
    /// Show cold stretches too
    #[arg(long)]
    unfold: bool,
    /// How instructions are written
    #[arg(short = 'M', long, value_name = "STYLE", value_enum, default_value_t)]
    disassembler_style: Style,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// As CSV, give a row for each line and not for each instruction
    #[arg(long)]
    lines: bool,
    /// Accepted for those used to perf
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Style {
    #[default]
    Att,
    Intel,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let [old, new] = &args.diff[..] {
        args.compare([old, new])?;
        return Ok(ExitCode::SUCCESS);
    }
    let annotation = args.annotate()?;
    let _phase = tracing::info_span!("report.render").entered();
    annotation.warnings.iter().for_each(output::warn);
    match args.format {
        Format::Json => output::print_json(&annotation)?,
        Format::Text => text::print(
            &annotation.rows(RowOptions { unfolded: args.unfold, inlined: args.inline }),
        )?,
        Format::Csv => csv::table(&annotation, args.lines).print_csv()?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn load(&self, path: &Path, detail: Detail) -> anyhow::Result<Loaded> {
        self.input.reading.open(path, Needs { detail, branches: true, ..Needs::default() })?.load()
    }

    fn compare(&self, paths: [&Path; 2]) -> anyhow::Result<()> {
        let loaded = [self.load(paths[0], Detail::Lines)?, self.load(paths[1], Detail::Lines)?];
        let names = paths.map(describe);
        let runs = [0, 1].map(|side| Run {
            binaries: Some(&loaded[side].binaries),
            sources: Some(&loaded[side].sources),
            ..Run::new(&names[side], &loaded[side].profile)
        });
        let mut annotators = loaded
            .each_ref()
            .map(|side| Annotator::new(&side.profile, &side.binaries, &side.sources));
        let comparison = compare_lines(runs, &mut annotators, self.function.as_deref())?;
        let _phase = tracing::info_span!("report.render").entered();
        diff::print(&comparison, self.format, self.unfold)
    }

    /// The annotation has the recording's warnings too.
    fn annotate(&self) -> anyhow::Result<Annotation> {
        let (path, name) = (self.input.input.as_path(), self.function.as_deref());
        let load = |detail| self.load(path, detail);
        // Inlined functions are known only with the lines of every module, which take long to read.
        let can_reread = path != Path::new("-") && path.is_file();
        let mut loaded = load(if can_reread { Detail::Functions } else { Detail::Lines })?;
        let mut choice = choose(&loaded.profile, name);
        if can_reread && matches!(choice, Err(ChoiceError::NoSuchFunction { .. })) {
            loaded = load(Detail::Lines)?;
            choice = choose(&loaded.profile, name);
        }
        let Loaded { profile, binaries, sources } = &loaded;
        let choice = choice.map_err(|error| {
            profile.recording.warnings.iter().for_each(output::warn);
            anyhow::Error::new(error).context(describe(path))
        })?;
        let syntax = match self.disassembler_style {
            Style::Att => Syntax::Att,
            Style::Intel => Syntax::Intel,
        };
        let mut annotation = Annotator::new(profile, binaries, sources)
            .with_syntax(syntax)
            .annotate(choice.function);
        annotation
            .warnings
            .splice(..0, profile.recording.warnings.iter().cloned().chain(choice.remarks));
        Ok(annotation)
    }
}
