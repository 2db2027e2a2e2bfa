//! `selfprof script`: one sample at a time, in perf's text layout.

mod fields;
mod frames;
mod printer;

use std::process::ExitCode;

use selfprof_core::load::Callers;
use selfprof_core::symbol::Detail;

use self::fields::{Field, Selection};
use self::printer::Printer;
use crate::input::{InputArgs, Needs};
use crate::output::{self, Output};

/// Print each sample, in time order and in the layout of `perf script`
#[derive(clap::Args)]
#[command(after_help = "Examples:
  selfprof script -F comm,tid,time,ip,sym
  selfprof script -F +srcline,-period --ns
  selfprof script | inferno-collapse-perf")]
pub struct Args {
    /// The fields to print, or changes to the usual ones such as +srcline,-period: comm, pid, tid,
    /// cpu, time, period, event, trace, addr, weight, data_src, ip, sym, symoff, dso, srcline,
    /// brstack, brstacksym, uregs, iregs, phys_addr
    #[arg(short = 'F', long, value_name = "FIELD,…", allow_hyphen_values = true)]
    fields: Vec<Selection>,
    /// Print times to the nanosecond
    #[arg(long)]
    ns: bool,
    /// Print times since the first sample
    #[arg(long)]
    reltime: bool,
    /// Print only the sampled address, not its callers
    #[arg(short = 'G', long)]
    hide_call_graph: bool,
    /// Print at most this many frames of a stack
    #[arg(long, value_name = "FRAMES")]
    max_stack: Option<usize>,
    /// Leave out inlined functions
    #[arg(long, overrides_with = "inline")]
    no_inline: bool,
    #[arg(long, hide = true)]
    inline: bool,
    /// Print each frame's line, with its source text
    #[arg(long)]
    source: bool,
    /// Also print forks, exits and new names
    #[arg(long)]
    show_task_events: bool,
    /// Also print new mappings
    #[arg(long)]
    show_mmap_events: bool,
    /// Also print context switches
    #[arg(long)]
    show_switch_events: bool,
    /// Also print where records were lost
    #[arg(long)]
    show_lost_events: bool,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let asks_for = |field| args.fields.iter().any(|selection| selection.adds(field));
    let lines = !args.no_inline || args.source || asks_for(Field::SrcLine);
    let detail = if lines { Detail::Lines } else { Detail::Functions };
    let branches = asks_for(Field::BranchSymbols);
    let callers = Callers::Fleeting;
    let needs = Needs { detail, branches, callers, ..Needs::default() };
    let opened = args.input.open(needs)?;
    let sources = opened.sources.clone();
    let mut printer = Printer::new(&args, &sources, opened.filters().clone(), Output::stdout()?);
    let recording = opened.stream(&mut printer);
    printer.finish()?;
    recording?.warnings.iter().for_each(output::warn);
    Ok(ExitCode::SUCCESS)
}
