//! What `diff` and `ab` show of their recordings.

use std::process::ExitCode;

use selfprof_core::analysis::diff::{
    Compute, DiffOptions, EventChange, Matching, Presence, Row, compare, compare_blocks,
};
use selfprof_core::analysis::flat::SortKey;
use selfprof_core::analysis::folded_changes::Folding;
use selfprof_core::analysis::streams::{StreamOptions, compare_streams};
use selfprof_core::load::Callers;
use selfprof_core::symbol::Detail;

use super::conclusion::{Conclusion, Extent, GateFlags};
use super::perf_flags::PerfFlags;
use super::pictures::{PictureFlags, Subject};
use super::{Input, SideFlags, blocks, rows, streams};
use crate::input::{Needs, ReadingArgs, sort_keys};
use crate::output::{WrongUsage, parse_percent};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DiffFormat {
    #[default]
    Text,
    Json,
    Csv,
    Markdown,
}

const GATE_FAILED: u8 = 3;

/// Who made the recordings.
#[derive(Clone, Copy)]
pub enum Maker<'a> {
    User,
    /// `ab`, which ran each command through the shell with this file name.
    Ab {
        shell: &'a str,
    },
}

#[derive(Clone, Default, clap::Args)]
pub struct ViewArgs {
    #[arg(help = format!("What rows are told apart by: {} [default: dso,symbol]", SortKey::choices()))]
    #[arg(short, long, value_name = "KEY,…", value_delimiter = ',', conflicts_with = "stream")]
    pub(super) sort: Vec<SortKey>,
    /// Compare each function with its callees
    #[arg(long, conflicts_with = "stream")]
    pub(super) children: bool,
    /// Compare the old binary OLD with the new binary NEW
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    pub(super) map: Vec<(String, String)>,
    /// Do not read debug information: faster, but inlined functions are not followed
    #[arg(long, conflicts_with = "stream")]
    pub(super) no_inline: bool,
    #[command(flatten)]
    pub gate: GateFlags,
    /// Compare hot streams: paths of taken branches, or else call chains
    #[arg(long)]
    pub(super) stream: bool,
    /// How many streams to show in each list
    #[arg(long, value_name = "N", default_value_t = 5, requires = "stream")]
    pub(super) top: usize,
    /// Streams have their source text anyway
    #[arg(long, hide = true, requires = "stream")]
    pub(super) source: bool,
    /// Show at most this many rows of each event
    #[arg(long, value_name = "ROWS", conflicts_with = "stream")]
    pub limit: Option<usize>,
    /// Hide rows and streams whose share is smaller on every side
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub(super) percent_limit: Option<f64>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    pub format: DiffFormat,
    #[command(flatten)]
    pub(super) pictures: PictureFlags,
    #[arg(skip)]
    pub(super) perf: PerfFlags,
    /// Whether tables end after a screenful.
    #[arg(skip)]
    pub is_brief: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let names = text.split_once('=').filter(|(old, new)| !old.is_empty() && !new.is_empty());
    names.map(|(old, new)| (old.into(), new.into())).ok_or("give two binaries, as in app-1=app-2")
}

impl ViewArgs {
    /// Refuses what cannot be shown for so many sides.
    pub fn check(&self, sides: usize) -> Result<(), WrongUsage> {
        let problem = if self.stream && self.perf.compute.is_some() {
            "--stream and -c are different views; choose one"
        } else if sides > 2 && (self.stream || self.is_by_block()) {
            "streams and blocks have two sides; name two files, or repeats with --old and --new"
        } else if self.is_by_block() && (self.children || !self.sort.is_empty()) {
            "-c cycles has a row for each block; leave out -s and --children"
        } else {
            return Ok(());
        };
        Err(WrongUsage(problem.into()))
    }

    pub fn show(
        &self,
        inputs: &[Vec<Input>],
        reading: &ReadingArgs,
        flags: &SideFlags,
        maker: Maker,
    ) -> anyhow::Result<ExitCode> {
        let keys = sort_keys(&self.sort);
        let mut needs = self.needs();
        let follows_inlining = !self.no_inline && keys.contains(&SortKey::Symbol);
        let rebuilt_detail = if follows_inlining { Detail::Lines } else { Detail::Functions };
        if follows_inlining && reading.shapes_stacks() {
            needs.detail = Detail::Lines;
        }
        let mut loaded = flags.load(inputs, reading, &needs, rebuilt_detail)?;
        if let Maker::Ab { shell } = maker {
            loaded.drop_warnings_about(shell);
        }
        let sides = loaded.runs(inputs, flags);
        let matching = Matching::new(&sides, &self.map);
        let by_row = !self.stream && !self.is_by_block();
        let options = DiffOptions { keys, children: self.children };
        let mut comparison =
            (by_row || self.gate.fail_above.is_some() || self.pictures.are_given())
                .then(|| compare(&sides, &matching, &options))
                .transpose()?;
        let extent = match maker {
            _ if !reading.chooses_samples() => Extent::WholeRuns,
            Maker::User => Extent::Chosen,
            Maker::Ab { .. } => Extent::ChosenOfGatedRuns,
        };
        let conclude = |comparison| Conclusion::new(&sides, comparison, self.gate, extent);
        let conclusion = comparison.as_ref().map(conclude).transpose()?;
        let conclusion = conclusion.as_ref();
        let _phase = tracing::info_span!("report.render").entered();
        let stream_options =
            StreamOptions { top: self.top, percent_limit: self.percent_limit.unwrap_or(0.0) };
        let is_for_people = matches!(self.format, DiffFormat::Text | DiffFormat::Markdown);
        let shape = reading.folding().filter(|_| is_for_people);
        let folding = || shape.as_ref().map(|shape| Folding::of(&sides, shape));
        let streams = || {
            compare_streams(&sides, &loaded.paths, &matching, stream_options).map(|mut streams| {
                folding().inspect(|folding| folding.fold_streams(&mut streams));
                streams
            })
        };
        if let Some((comparison, conclusion)) = comparison.as_ref().zip(conclusion)
            && self.pictures.are_given()
        {
            let streams = (sides.len() == 2).then(streams).and_then(Result::ok);
            self.pictures.write(&Subject {
                sides: &sides,
                matching: &matching,
                comparison,
                streams,
                conclusion,
                folding: reading.folding(),
            })?;
        }
        let notices: Vec<_> = sides
            .iter()
            .flatten()
            .flat_map(|run| run.profile.recording.notices())
            .cloned()
            .collect();
        let shown = match comparison.as_mut().zip(conclusion) {
            Some((comparison, conclusion)) if by_row => {
                if self.no_inline {
                    comparison.warnings.retain(|warning| !warning.starts_with("without lines"));
                }
                if let Some(folding) = self.children.then(folding).flatten() {
                    folding.drop_rows(comparison);
                }
                comparison.events.iter_mut().for_each(|event| self.choose_rows(event));
                rows::write(self, comparison, conclusion, &notices)
            }
            _ if self.stream => streams::write(self.format, &streams()?, conclusion, &notices),
            _ => blocks::write(self, compare_blocks(&sides, &matching)?, conclusion, &notices),
        };
        conclusion.inspect(|conclusion| conclusion.tell(self.format));
        let has_failed = conclusion.is_some_and(Conclusion::has_failed);
        // The process is about to end, which frees it all at once.
        std::mem::forget((matching, loaded));
        // A reader that leaves early must not open the gate.
        if has_failed { Ok(ExitCode::from(GATE_FAILED)) } else { shown.map(|()| ExitCode::SUCCESS) }
    }

    fn is_by_block(&self) -> bool {
        self.perf.compute == Some(Compute::Cycles)
    }

    pub fn shows_callers(&self) -> bool {
        self.children || self.stream || self.pictures.are_given()
    }

    fn needs(&self) -> Needs {
        let embeds_source = self.pictures.html.is_some();
        let branches = self.stream || embeds_source || self.is_by_block();
        // Callers tell which functions have code of their own in a build, though no samples.
        let callers = if self.shows_callers() { Callers::Kept } else { Callers::Noted };
        let of_keys = Needs::of_keys(sort_keys(&self.sort), branches);
        let charges_waits = self.format == DiffFormat::Text;
        Needs {
            branches,
            callers,
            charges_waits,
            embeds_source,
            refuses_lines: self.no_inline,
            ..of_keys
        }
    }

    /// Drops and sorts rows as the flags say, all but `--limit`.
    fn choose_rows(&self, event: &mut EventChange) {
        let mut rows = std::mem::take(&mut event.rows);
        let is_large = |row: &Row| {
            event
                .shares(&row.change)
                .iter()
                .any(|share| *share >= self.percent_limit.unwrap_or(0.0))
        };
        rows.retain(|row| {
            is_large(row) && !(self.perf.baseline_only && row.presence == Presence::New)
        });
        if let Some(compute) = self.perf.compute {
            rows.sort_by(|a, b| compute.rank(event, b).total_cmp(&compute.rank(event, a)));
        }
        event.rows = rows;
    }
}
