//! `selfprof report`: where the time went.

mod branches;
mod commands;
mod flat;
mod latency;
mod slow_calls;
mod tree;
mod waits;

use std::io::Write;
use std::process::ExitCode;

use selfprof_core::analysis::flat::SortKey;
use selfprof_core::analysis::heap::Allocations;
use selfprof_core::analysis::waits::TimeTables;
use selfprof_core::capture::RecorderCost;
use selfprof_core::event::EventKind;
use selfprof_core::load::Callers;
use selfprof_core::profile::EventProfile;
use serde_json::{Map, Value, json};

use crate::explorer;
use crate::input::{InputArgs, Loaded, Needs, Opened, ReadingArgs, sort_keys};
use crate::output::{self, Format, Output, Table, printable};

/// Show where the time went
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof report                      the hottest functions of ./perf.data
  selfprof report --children           each function with its callees
  selfprof report --callers malloc     who calls it
  selfprof report --tree --source      the call tree, with source lines
  selfprof report -s comm,dso --format csv")]
pub struct Args {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    input: InputArgs,
    /// Print no warnings
    #[arg(short, long, help_heading = "Messages")]
    quiet: bool,
}

/// What to show of a profile.
#[derive(Clone, Default, clap::Args)]
pub struct ViewArgs {
    #[arg(help = format!("What rows are told apart by: {} [default: dso,symbol]", SortKey::choices()))]
    #[arg(short, long, value_name = "KEY,…", value_delimiter = ',')]
    sort: Vec<SortKey>,
    /// Add the samples of each function's callees, and sort by that
    #[arg(long, overrides_with = "no_children")]
    children: bool,
    #[arg(long, hide = true)]
    no_children: bool,
    /// Show the call tree, from the outermost function down
    #[arg(long, group = "view")]
    tree: bool,
    /// Show who calls this function
    #[arg(long, value_name = "FUNC", group = "view")]
    callers: Option<String>,
    /// Show taken branches, from a recording made with -b or -j
    #[arg(long, alias = "branch-stack", group = "view")]
    branches: bool,
    /// Explore it in the terminal: functions, callers, tree and annotation; ? shows the keys
    #[arg(long, group = "view", conflicts_with = "format")]
    pub tui: bool,
    /// Show how long this function's calls took, from a recording made with --time-calls
    #[arg(long, value_name = "FUNC", group = "view")]
    pub latency: Option<String>,
    /// Give inlined functions rows of their own; trees have them anyway
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,
    /// Leave inlined functions out of trees
    #[arg(long)]
    no_inline: bool,
    /// Show the source text of each line
    #[arg(long)]
    source: bool,
    /// Show at most this many rows of each event
    #[arg(long, value_name = "ROWS")]
    limit: Option<usize>,
    /// Hide rows with a smaller share [default: 0.5 for trees as text, else 0]
    #[arg(long, value_name = "PERCENT", value_parser = output::parse_percent)]
    percent_limit: Option<f64>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Accepted for those used to perf
    #[arg(long, hide = true)]
    stdio: bool,
    /// Whether to look for lines only to say so if there are none.
    #[arg(skip)]
    pub checks_lines: bool,
}

/// One way of showing an event, in each format.
trait View {
    fn write_text(&self, event: &EventProfile, out: &mut Output) -> anyhow::Result<()>;
    /// The fields that it adds to the event's object.
    fn json(&self, event: &EventProfile) -> Map<String, Value>;
    /// Rows for CSV, as JSON objects that all have the same fields.
    fn records(&self, event: &EventProfile) -> Vec<Map<String, Value>>;
    fn columns(&self) -> Vec<String>;
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.quiet.then(output::be_quiet);
    args.view.show(&args.input)?;
    Ok(ExitCode::SUCCESS)
}

impl ViewArgs {
    pub fn show(&self, input: &InputArgs) -> anyhow::Result<()> {
        if self.tui {
            explorer::check_terminal()?;
            return explorer::explore(&input.open(self.needs())?.load()?, input.reading.folding());
        }
        if let Some(function) = &self.latency {
            return latency::show(function, input, self);
        }
        let (mut loaded, tables) = self.load(input.open(self.needs())?, &input.reading)?;
        loaded.profile.recording.warnings.iter().for_each(output::warn);
        self.show_loaded(&mut loaded, tables, &input.reading)?;
        // The process is about to end, which frees it all at once.
        std::mem::forget(loaded);
        Ok(())
    }

    /// Loads what was opened with [`Self::needs`], and the tables of its waits if they are shown.
    pub fn load(
        &self,
        opened: Opened,
        reading: &ReadingArgs,
    ) -> anyhow::Result<(Loaded, TimeTables)> {
        let names_events = !opened.filters().events.is_empty();
        let mut tables = TimeTables::default();
        let mut loaded = match self.is_usual_table() && reading.charges_waits() {
            true => opened.load_beside(&mut tables)?,
            false => opened.load()?,
        };
        if self.format == Format::Text && !names_events {
            waits::leave_out_wake_ups(&mut loaded.profile);
        }
        Ok((loaded, tables))
    }

    /// Prints the table or the tree of what [`Self::load`] gave.
    pub fn show_loaded(
        &self,
        loaded: &mut Loaded,
        tables: TimeTables,
        reading: &ReadingArgs,
    ) -> anyhow::Result<()> {
        let folding = reading.folding().filter(|_| self.format == Format::Text);
        let folds = folding.is_some();
        if let Some(folding) = folding.filter(|_| self.is_tree()) {
            tree::fold(self, &mut loaded.profile, folding)?;
        }
        let _phase = tracing::info_span!("report.render").entered();
        if self.branches {
            self.write(loaded, &branches::Branches::new(self, loaded)?)
        } else if self.is_tree() {
            self.write(loaded, &tree::Tree::new(self, loaded)?)
        } else {
            let recording = &loaded.profile.recording;
            let rest = flat::Flat::new(self, loaded).folding(folds);
            let catalog = &recording.catalog;
            let tables = tables.finish(recording);
            self.write(loaded, &waits::WithWaits { args: self, catalog, tables, rest })
        }
    }

    /// Whether a flag asks for what only printed tables have.
    pub fn asks_for_text(&self) -> bool {
        let has_own_rows = !self.sort.is_empty() || self.children || self.branches || self.source;
        self.stdio || self.format != Format::Text || self.is_tree() || has_own_rows
    }

    /// Sets a limit unless one was given; a tree has its own way of staying short.
    pub fn limit_flat_rows(&mut self, rows: usize) {
        self.limit = self.limit.or((!self.is_tree() && self.latency.is_none()).then_some(rows));
    }

    /// Shows the calls of a function that is being timed, unless another view was asked for.
    pub fn default_to_latency(&mut self, function: &str) {
        if self.is_usual_table() && !self.tui && self.latency.is_none() {
            self.latency = Some(function.into());
        }
    }

    fn is_usual_table(&self) -> bool {
        let is_flat = !self.is_tree() && !self.branches && self.format != Format::Csv;
        is_flat && self.sort.is_empty() && !self.children && !self.source && !self.inline
    }

    fn is_tree(&self) -> bool {
        self.tree || self.callers.is_some()
    }

    /// Source text needs a line to stand below.
    fn keys(&self) -> Vec<SortKey> {
        let mut keys = sort_keys(&self.sort);
        if self.source && !self.is_tree() && !keys.contains(&SortKey::SrcLine) {
            keys.push(SortKey::SrcLine);
        }
        keys
    }

    pub fn needs(&self) -> Needs {
        let follows_stacks = self.inline || self.is_tree() || self.tui;
        let wants_lines = follows_stacks || self.checks_lines;
        // JSON and CSV give each row's total with its callees in any case.
        let skip_callers = !follows_stacks && !self.children && self.format == Format::Text;
        let callers = match skip_callers {
            true if self.names_own_callers() => Callers::Estimated,
            true => Callers::Skipped,
            false => Callers::Kept,
        };
        let charges_waits = self.format == Format::Text && self.callers.is_none();
        Needs {
            branches: self.branches,
            callers,
            charges_waits,
            ..Needs::of_keys(self.keys(), wants_lines)
        }
    }

    /// Whether each row is a function, so that one of a library can say who mostly calls it.
    fn names_own_callers(&self) -> bool {
        let is_of_functions =
            matches!(self.keys()[..], [SortKey::Symbol] | [SortKey::Dso, SortKey::Symbol]);
        is_of_functions && !self.children && !self.branches
    }

    fn least_percent(&self) -> f64 {
        let default = if self.is_tree() && self.format == Format::Text { 0.5 } else { 0.0 };
        self.percent_limit.unwrap_or(default)
    }

    /// Whether a row of this weight is large enough to be shown.
    fn shows(&self, part: u64, whole: u64) -> bool {
        100.0 * part as f64 >= self.least_percent() * whole as f64
    }

    fn row_limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    fn write(&self, loaded: &Loaded, view: &impl View) -> anyhow::Result<()> {
        let recording = &loaded.profile.recording;
        let events = &loaded.profile.events;
        if self.format == Format::Json {
            let describe = |event: &EventProfile| {
                let mut object = output::object(json!({
                    "name": event.name, "samples": event.total.samples, "period": event.total.period,
                    "unit": event.description().unit(),
                    "estimated_ns": recording.estimated_time(&event.name, event.total.period),
                }));
                let of_heap = Allocations::of_event(recording, event);
                object.extend(of_heap.into_iter().flat_map(|all| output::object(json!(all))));
                object.extend(view.json(event));
                Value::Object(object)
            };
            let events: Vec<_> = events.iter().map(describe).collect();
            let quality = output::quality(recording);
            let warnings = &recording.warnings;
            let mut document = json!({"events": [], "quality": quality, "warnings": warnings});
            document["events"] = Value::Array(events);
            document["recorder"] = json!(RecorderCost::of_recording(&recording.notes));
            return Ok(output::print_json_with(document, recording.notices(), "other")?);
        }
        let mut out = Output::stdout()?;
        if self.format == Format::Csv {
            let records = events.iter().flat_map(|event| {
                view.records(event).into_iter().map(|mut record| {
                    record.insert("event".into(), event.name.clone().into());
                    record
                })
            });
            let columns = [vec!["event".into()], view.columns()].concat();
            Table::of_records(&columns, records).write_csv(&mut out)?;
        } else {
            // Whoever has recorded waits wants them on the first screen.
            let mut events: Vec<_> = events.iter().collect();
            events.sort_by_key(|event| event.description().kind() != EventKind::Blocked);
            for (index, event) in events.into_iter().enumerate() {
                let gap = if index == 0 { "" } else { "\n" };
                writeln!(out, "{gap}{}", printable(&output::what_was_sampled(recording, event)))?;
                if let Some(amiss) = output::what_is_amiss(recording).filter(|_| index == 0) {
                    writeln!(out, "{amiss}")?;
                }
                if event.total.samples == 0 && event.description().bytes_per_sample().is_some() {
                    continue;
                }
                writeln!(out)?;
                view.write_text(event, &mut out)?;
            }
        }
        Ok(out.finish()?)
    }
}
